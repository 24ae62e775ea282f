"""`nearword evaluate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from nearword.cli import options
from nearword.cli.printing import show

if TYPE_CHECKING:
    from nearword.index.evaluation import Correlation, Tally


@click.command()
@click.argument("file", type=options.PATH)
@click.option("--index", type=options.PATH, required=True, help="The index folder to score.")
@options.method
@click.option(
    "--approximate", is_flag=True, help="Answer as queries do, not by scoring every word."
)
@options.encoding
@options.as_json
def evaluate(
    file: Path, index: Path, method: Any, approximate: bool, encoding: str | None, as_json: bool
) -> None:
    """Score an index on analogy questions or rated word pairs.

    A line of FILE is four words (a is to b as c is to d), under optional ": section" lines, or two
    words and a rating. Items with an unknown word are skipped and counted.
    """
    from nearword.index import Index, evaluation
    from nearword.index_builder.reading import evaluation_sets

    items, words = evaluation_sets.read(file, encoding), Index.open(index)
    if isinstance(items, dict):
        _show_tallies(*evaluation.analogies(words, items, method, not approximate), as_json)
    else:
        _show_correlation(evaluation.pairs(words, items), as_json)


def _show_tallies(total: "Tally", sections: dict[str, "Tally"], as_json: bool) -> None:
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
    show(fields(total) | {"sections": by_section}, lines, as_json)


def _show_correlation(result: "Correlation", as_json: bool) -> None:
    spearman = "undefined" if result.spearman is None else f"{result.spearman:.4f}"
    line = f"Spearman {spearman} on {result.asked:,} pairs; {result.skipped:,} skipped as unknown"
    show(vars(result), [line], as_json)
