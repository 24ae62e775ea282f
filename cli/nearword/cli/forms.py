"""How each kind of answer is written: for people, as JSON and as TSV."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from nearword.cli.printing import columns, printable
from nearword.results import Lookup, Neighbour

# What a terminal obeys. Joiners and no-break spaces are parts of words, and stay as they are.
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
# Nearly every word needs no escaping, and finding that out the long way would dominate a big job.
_PLAIN = re.compile(r"\w[\w .,:/'-]*")


class Form(NamedTuple):
    """Three functions of an answer."""

    data: Callable[[Any], object]
    """Its JSON value."""
    lines: Callable[[Any], Iterable[str]]
    """Its lines for people."""
    rows: Callable[[Any], list[str]]
    """Its TSV rows, without the question's columns."""


def cell(text: str) -> str:
    """Text as `export --format neighbours` writes it, but with control characters spelled out."""
    return text if text.isalnum() or _PLAIN.fullmatch(text) else _escaped(text)


@lru_cache(maxsize=4096)
def _escaped(text: str) -> str:
    from nearword.index_builder.neighbour_files import as_cell

    guarded = as_cell(text)
    row = io.StringIO()
    table = csv.writer(row, csv.excel_tab, lineterminator="")
    table.writerow([_CONTROL.sub(lambda found: printable(found[0]), guarded)])
    return row.getvalue()


def _single(name: str, spec: str = "") -> Form:
    def lines(value: object) -> list[str]:
        return [format(value, spec)]

    return Form(lambda value: {name: value}, lines, lines)


def _ranking_data(ranking: Sequence[Neighbour]) -> object:
    return [{"word": word, "score": score} for word, score in ranking]


def _reading(lookup: Lookup) -> str:
    close = f"; did you mean {' or '.join(lookup.suggestions)}?" if lookup.suggestions else ""
    return f"(unknown{close})" if lookup.stored is None else lookup.stored


def _stored_cell(lookup: Lookup) -> str:
    return cell(lookup.stored) if lookup.stored else ""


def _truths(answers: Sequence[bool]) -> list[str]:
    return [str(answer).lower() for answer in answers]


SCORE = _single("score", ".7f")
RANK = _single("rank")
WORD = _single("word")._replace(rows=lambda word: [cell(word)])
TRUTHS = Form(list, _truths, _truths)
RANKING = Form(
    _ranking_data,
    lambda ranking: columns([(word, f"{score: .4f}") for word, score in ranking]),
    lambda ranking: [f"{cell(word)}\t{score:.6f}" for word, score in ranking],
)
VECTORS = Form(
    lambda vectors: [vector.tolist() for vector in vectors],
    lambda vectors: [" ".join(map(str, vector)) for vector in vectors],
    lambda vectors: ["\t".join(map(str, vector)) for vector in vectors],
)
LOOKUPS = Form(
    lambda lookups: [each._asdict() for each in lookups],
    lambda lookups: columns([(each.word, _reading(each)) for each in lookups]),
    lambda lookups: list(map(_stored_cell, lookups)),
)
TOKENS = LOOKUPS._replace(
    rows=lambda tokens: [f"{cell(each.word)}\t{_stored_cell(each)}" for each in tokens]
)
