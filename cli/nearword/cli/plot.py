"""`nearword plot`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from nearword.cli import options
from nearword.errors import InvalidQueryError, missing_extra

if TYPE_CHECKING:
    from nearword.protocols import WordVectors

MAX_WORDS = 300


@click.command()
@click.argument("chosen", metavar="WORD...", nargs=-1)
@click.option("-o", "--output", type=options.PATH, required=True, help="A .png or .svg file.")
@click.option(
    "--neighbours",
    type=click.IntRange(min=0),
    default=0,
    metavar="N",
    help="Add each WORD's N nearest.",
)
@click.option(
    "--arrow", "arrows", nargs=2, multiple=True, metavar="A B", help="Join A to B. Repeatable."
)
@options.force
@options.on_words
def plot(
    words: "WordVectors",
    chosen: tuple[str, ...],
    output: Path,
    neighbours: int,
    arrows: tuple[tuple[str, str], ...],
    force: bool,
) -> None:
    """Draw words on the plane of their first two SVD components.

    For example: nearword plot --arrow man woman --arrow king queen -o royals.png --index glove
    """
    if output.suffix.lower() not in (".png", ".svg"):
        raise click.UsageError("The output's name must end in .png or .svg.")
    with missing_extra("plot"):
        from nearword.cli import drawing
    from nearword.index_builder.output import replacing

    main = list(dict.fromkeys([*chosen, *(word for arrow in arrows for word in arrow)]))
    if len(main) + len(set(chosen)) * neighbours > MAX_WORDS:
        raise InvalidQueryError(f"a plot holds at most {MAX_WORDS} words")
    words.vectors(main)  # names every unknown word at once
    groups = {word: at if neighbours else 0 for at, word in enumerate(main)}
    for word in chosen if neighbours else ():
        for near in words.neighbours(word, neighbours, exclude=main):
            groups.setdefault(near.word, groups[word])
    if len(groups) < 2:
        raise InvalidQueryError("a plot needs at least two words, or one with --neighbours")
    figure = drawing.draw(groups, words.vectors(groups, unit=True), set(main), arrows)
    with replacing(output, force) as pending:
        pending.write_bytes(drawing.rendered(figure, output.suffix.lower()[1:]))
