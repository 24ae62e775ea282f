"""Writes words' neighbours as a TSV table, or as synonym rules for Solr and Elasticsearch."""

import csv
import logging
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import IO, Any

from nearword.errors import NearwordError, quote
from nearword.index import Index
from nearword.index_builder.output import replacing
from nearword.index_builder.progress import progress
from nearword.results import Neighbour

_Rankings = Iterable[tuple[str, list[Neighbour]]]

_NEIGHBOURS_PER_BATCH = 20_000
# Apostrophes before the sign count too, so that a reader can tell which one was added.
_FORMULA = re.compile(r"'*\s*[=+\-@]")
_SYNONYM_SYNTAX = re.compile(r"[\\,=#]")
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]")


def as_cell(word: str) -> str:
    """Marks a word as text, where a spreadsheet would run it as a formula."""
    return f"'{word}" if _FORMULA.match(word) else word


def write(
    index: Index,
    words: list[str],
    target: Path,
    format: str,
    k: int,
    options: dict[str, Any],
    force: bool,
) -> None:
    header, write_rankings = _FORMATS[format]
    with (
        replacing(target, force) as path,
        path.open("w", encoding="utf-8", newline="") as file,
    ):
        file.write(header)
        write_rankings(_rankings(index, words, k, options), file)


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


def _write_table(rankings: _Rankings, file: IO[str]) -> None:
    table = csv.writer(file, csv.excel_tab)
    for word, ranking in rankings:
        table.writerows((as_cell(word), as_cell(near), f"{score:.6f}") for near, score in ranking)


def _write_synonyms(rankings: _Rankings, file: IO[str]) -> None:
    """Rules of the form `word => word, near, ...`, as Lucene's SolrSynonymParser reads them.

    A rule goes one way, as nearness does. It replaces its left side, which is therefore repeated.
    """
    left_out = set()

    def is_term(word: str) -> bool:
        # One term that the engine's analyser reduces to nothing makes it refuse the whole file.
        if any(map(str.isalnum, word)) and not _CONTROL.search(word):
            return True
        left_out.add(word)
        return False

    for word, ranking in rankings:
        if is_term(word) and (near := [other for other, _ in ranking if is_term(other)]):
            terms = [_SYNONYM_SYNTAX.sub(r"\\\g<0>", term) for term in (word, *near)]
            file.write(f"{terms[0]} => {', '.join(terms)}\n")
    if left_out:
        logging.getLogger("nearword").warning(
            "words with no letter or digit, or with a control character, were left out: "
            "%d, such as %s",
            len(left_out),
            quote(min(left_out)),
        )


_FORMATS: dict[str, tuple[str, Callable[[_Rankings, IO[str]], None]]] = {
    "neighbours": ("word\tneighbour\tscore\r\n", _write_table),
    "synonyms": ("# Written by `nearword export --format synonyms`\n", _write_synonyms),
}
