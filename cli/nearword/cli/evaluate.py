"""`nearword evaluate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from nearword.cli import options
from nearword.cli.printing import show
from nearword.errors import InputFileError, quote

if TYPE_CHECKING:
    from nearword.index.evaluation import Correlation, Tally


@click.command()
@click.argument("file", type=options.PATH)
@click.option("--index", type=options.PATH, required=True, help="The index folder to score.")
@options.method
@click.option(
    "--approximate", is_flag=True, help="Answer as queries do, not by scoring every word."
)
@click.option(
    "--columns",
    metavar="C,C,C",
    help="Two words and a rating, four words, or a section and four words: "
    "column names, or numbers from 1.",
)
@options.encoding
@options.as_json
def evaluate(
    file: Path,
    index: Path,
    method: Any,
    approximate: bool,
    columns: str | None,
    encoding: str | None,
    as_json: bool,
) -> None:
    """Score an index on analogy questions or rated pairs of words or sentences.

    A line of FILE is four words (a is to b as c is to d), under optional ": section" lines, or two
    words or sentences and a rating. Items with an unknown word, or a sentence with no known word,
    are skipped and counted, and it is an error if all are.
    """
    from nearword.index import Index, evaluation
    from nearword.index_builder.reading import evaluation_sets

    items, words = evaluation_sets.read(file, encoding, columns), Index.open(index)
    unknown = evaluation.unknown_words(words, items)
    if isinstance(items, dict):
        _show_tallies(
            *evaluation.analogies(words, items, method, not approximate), unknown, as_json
        )
    else:
        _show_correlation(evaluation.pairs(words, items), unknown, as_json)


def _show_tallies(
    total: "Tally", sections: dict[str, "Tally"], unknown: list[str], as_json: bool
) -> None:
    def fields(tally: "Tally") -> dict[str, Any]:
        return vars(tally) | {"accuracy": tally.accuracy}

    rows = [(name, tally) for name, tally in sections.items() if name] + [("total", total)]
    width = max(len("section"), *(len(name) for name, _ in rows))
    lines = [f"{'section':{width}}  correct    asked  accuracy  skipped as unknown"]
    for name, tally in rows:
        share = "-" if tally.accuracy is None else f"{tally.accuracy:.2%}"
        lines.append(
            f"{name:{width}}  {tally.correct:7,}  {tally.asked:7,}  {share:>8}  {tally.skipped:18,}"
        )
    by_section = {name: fields(tally) for name, tally in sections.items()}
    _show(fields(total) | {"sections": by_section}, lines, unknown, as_json)


def _show_correlation(result: "Correlation", unknown: list[str], as_json: bool) -> None:
    spearman = "undefined" if result.spearman is None else f"{result.spearman:.4f}"
    line = f"Spearman {spearman} on {result.asked:,} pairs; {result.skipped:,} skipped as unknown"
    _show(vars(result), [line], unknown, as_json)


def _show(result: dict[str, Any], lines: list[str], unknown: list[str], as_json: bool) -> None:
    examples = ", ".join(map(quote, unknown))
    if not result["asked"]:
        raise InputFileError(
            f"nothing could be asked: every item has an unknown word, such as {examples}. "
            "If those are not the words, name their columns with --columns"
        )
    show(result | {"unknown_examples": unknown}, lines, as_json)
    if unknown and not as_json:
        click.echo(f"Unknown words include {examples}", err=True)
