"""Writes words' neighbours as a TSV table, or as synonym rules for Solr and Elasticsearch."""

import csv
import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import IO, Any

import numpy as np

from nearword.errors import BuildError, NearwordError, quote
from nearword.index import Index
from nearword.index_builder import synonym_rules
from nearword.index_builder.output import replacing
from nearword.index_builder.progress import progress
from nearword.results import Neighbour

_Rankings = Iterable[tuple[str, list[Neighbour]]]

_NEIGHBOURS_PER_BATCH = 20_000
# Apostrophes before the sign count too, so that a reader can tell which one was added.
_FORMULA = re.compile(r"'*\s*[=+\-@]")
_EXAMPLES = 5


def as_cell(word: str) -> str:
    """Marks a word as text, where a spreadsheet would run it as a formula."""
    return f"'{word}" if _FORMULA.match(word) else word


def words_of(index: Index, set_name: str) -> list[str]:
    """The stored words that a set's lines find, in the index's order. Warns of the other lines."""
    info = index.info()
    # A ranking of the whole set, by any vector, holds just those words.
    members = dict(index.search(np.ones(info.dimension), info.size, among_set=set_name))
    _report_skipped(
        f"lines of the set {set_name} that are no word or phrase of the index",
        index.unknown_lines(set_name),
    )
    return [word for word in index.vocabulary() if word in members]


def write(
    index: Index,
    words: list[str],
    target: Path,
    format: str,
    k: int,
    options: dict[str, Any],
    weight: float | None,
    force: bool,
) -> None:
    if not words:
        raise BuildError(f"{target} was not written: the index knows no line of the set")
    with (
        replacing(target, force) as path,
        path.open("w", encoding="utf-8", newline="") as file,
    ):
        rankings = _rankings(index, words, k, options)
        if format == "synonyms":
            written = _write_synonyms(rankings, file, weight)
        else:
            written = _write_table(rankings, file)
        if not written:
            raise BuildError(
                f"{target} was not written: no word is left with a neighbour; "
                "choose other words, or loosen filters such as --min-score"
            )


def _rankings(
    index: Index, words: list[str], k: int, options: dict[str, Any]
) -> Iterator[tuple[str, list[Neighbour]]]:
    step = max(1, _NEIGHBOURS_PER_BATCH // k)
    with progress("Writing", len(words)) as bar:
        for start in range(0, len(words), step):
            part = words[start : start + step]
            for word, ranking in zip(part, index.neighbours_many(part, k, **options), strict=True):
                if isinstance(ranking, NearwordError):
                    raise ranking
                yield word, ranking
            bar.update(len(part))


def _write_table(rankings: _Rankings, file: IO[str]) -> int:
    """Gives how many words have rows."""
    table = csv.writer(file, csv.excel_tab)
    table.writerow(("word", "neighbour", "score"))
    written, alone = 0, []
    for word, ranking in rankings:
        table.writerows((as_cell(word), as_cell(near), f"{score:.6f}") for near, score in ranking)
        if ranking:
            written += 1
        else:
            alone.append(word)
    _report_skipped("words with no neighbour to write", alone)
    return written


def _write_synonyms(rankings: _Rankings, file: IO[str], weight: float | None) -> int:
    """Gives how many words have a rule."""
    file.write("# Written by `nearword export --format synonyms`\n")
    file.write("# Review each rule before use: neighbours include opposites and rivals.\n")
    if weight is not None:
        file.write("# The weights need a whitespace tokenizer and the delimited boost filter.\n")
    written, alone, unfit = 0, [], dict[str, None]()

    def fits(word: str) -> bool:
        if not synonym_rules.can_hold(word, weighted=weight is not None):
            unfit[word] = None
        return word not in unfit

    for word, ranking in rankings:
        if not fits(word):
            continue
        if rule := synonym_rules.rule(word, (near for near in ranking if fits(near.word)), weight):
            file.write(rule)
            written += 1
        else:
            alone.append(word)
    _report_skipped("words that a search engine may refuse", list(unfit))
    _report_skipped("words with no neighbour to write", alone)
    return written


def _report_skipped(kind: str, skipped: Sequence[str]) -> None:
    if skipped:
        examples = ", ".join(map(quote, skipped[:_EXAMPLES]))
        more = f" and {len(skipped) - _EXAMPLES:,} more" if len(skipped) > _EXAMPLES else ""
        logging.getLogger("nearword").warning("skipped %s: %s%s", kind, examples, more)
