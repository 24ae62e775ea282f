"""`nearword diff`."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import TYPE_CHECKING

import click

from nearword import arguments
from nearword.cli import options
from nearword.cli.printing import columns, printable, show
from nearword.errors import NearwordError, quote

if TYPE_CHECKING:
    from nearword.index_builder.comparing import Diff, Moved, Side

_MOVED_SHOWN = 8
_BAR = 30
_LONGEST_PLAIN_WORD = 40
_SUBWORDS = {
    "same": "the same",
    "gained": "gained, so words that are not stored get vectors",
    "lost": "lost, so words that are not stored become errors",
    "changed": "changed, so words that are not stored get other vectors",
}
_BANDS = {"all": (10, 11), "8-9": (8, 10), "5-7": (5, 8), "1-4": (1, 5), "none": (0, 1)}


@click.command()
@click.argument("old")
@click.argument("new", required=False)
@click.option(
    "--min-overlap",
    type=click.FloatRange(0, 1),
    metavar="X",
    help="Exit with status 1 if a smaller share of neighbours is kept.",
)
@options.as_json
def diff(old: str, new: str | None, min_overlap: float | None, as_json: bool) -> None:
    """Show what changes from one version to another: words, subwords, neighbours and word sets.

    OLD and NEW are each FOLDER, for its current version, or FOLDER@N. One folder alone compares
    its current version with the one that `promote` would take or, if there is none, the previous
    with the current. FOLDER@N alone compares the current version with that one.

    The overlap is the share of its ten exact neighbours that a shared word keeps, on average.
    Rotating the vectors does not change it. A neighbour that is removed, or pushed out by an added
    word, is lost. Versions of up to 20,000 words are compared in full; larger ones by a sample of
    at least 1,000, half of them the commonest words.
    """
    from nearword import index_builder

    least = arguments.number(min_overlap or 0, "--min-overlap")  # NaN passes click's range
    found = index_builder.diff(old, new)
    show(asdict(found), _report(found), as_json)
    if found.overlap < least:
        raise NearwordError(f"the overlap is {found.overlap:g}, below --min-overlap {least:g}")


def _report(found: "Diff") -> Iterator[str]:
    yield from columns([_side("old", found.old), _side("new", found.new)])
    yield ""
    yield f"Words: {found.shared:,} shared, {found.added:,} added, {found.removed:,} removed"
    if found.added:
        yield f"  added    {_listed(found.added_examples, found.added)}"
    if found.removed:
        yield f"  removed  {_listed(found.removed_examples, found.removed)}"
    if found.subwords in _SUBWORDS:
        yield f"Subwords: {_SUBWORDS[found.subwords]}"
    yield ""
    yield from _neighbours(found)
    if found.moved:
        yield ""
        yield "Moved most (- lost, + gained):"
        for moved in found.moved[:_MOVED_SHOWN]:
            yield from _moved(moved)
    if found.sets:
        yield ""
        yield "Word sets:"
    width = max(map(len, found.sets), default=0)
    for name, loss in found.sets.items():
        lost = f"{loss.lost:,} of {loss.lines:,} lines: {_listed(loss.examples, loss.lost)}"
        yield f"  {name:{width}}  loses {lost if loss.lost else 'nothing'}"


def _side(label: str, side: "Side") -> tuple[str, str]:
    subwords = f" and {side.subwords} subwords" if side.subwords else ""
    facts = f"{side.size:,} words of {side.dimension:,} values{subwords}, from {side.source}"
    return f"{label}  {side.folder}@{side.version}", facts


def _neighbours(found: "Diff") -> Iterator[str]:
    size, commonest = found.sample.size, found.sample.commonest
    if not size:
        yield "Neighbours: overlap 0, since no word is shared"
        return
    # Rounded down, so that only a perfect overlap reads as 1.
    overlap = int(round(found.overlap * 1000, 6)) / 1000
    yield f"Neighbours: overlap {overlap:.3f}, the share of its ten nearest that a word keeps"
    if size == found.shared:
        yield f"  Sample: all {size:,} shared words"
    elif commonest:
        rest = f"{size - commonest:,} spread evenly over the rest"
        yield f"  Sample: the {commonest:,} commonest shared words, and {rest}"
    else:
        yield f"  Sample: {size:,} shared words spread evenly, since their frequencies are unknown"
    for band, (start, stop) in _BANDS.items() if found.moved else ():
        count = sum(found.words_keeping[start:stop])
        yield f"  keep {band:4} {count:7,}  {'#' * round(_BAR * count / size)}".rstrip()


def _moved(moved: "Moved") -> Iterator[str]:
    def marked(words: list[str], sign: str, other: list[str]) -> str:
        return " ".join(("" if word in other else sign) + _shown(word) for word in words)

    kept = round(moved.overlap * len(moved.before))
    yield f"  {_shown(moved.word)} keeps {kept} of {len(moved.before)}"
    yield f"    before  {marked(moved.before, '-', moved.after)}"
    yield f"    after   {marked(moved.after, '+', moved.before)}"


def _listed(examples: list[str], total: int) -> str:
    more = f" (and {total - len(examples):,} more)" if total > len(examples) else ""
    return " ".join(map(_shown, examples)) + more


def _shown(word: str) -> str:
    """Quoted where it could be misread as two words, or as marked."""
    is_plain = word[0] not in "+-" and " " not in word and len(word) <= _LONGEST_PLAIN_WORD
    return printable(word) if is_plain else quote(word)
