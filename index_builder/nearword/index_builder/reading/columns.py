"""Picks the column of words and the columns of values in a table, whatever its format."""

import re
from collections import defaultdict
from collections.abc import Sequence
from enum import Enum, auto
from typing import NamedTuple

from nearword.errors import InputFileError, quote
from nearword.index_builder.reading.report import Report

WORD_NAMES = ("word", "words", "token", "term", "key")
ROW_NUMBER_NAMES = ("", "unnamed: 0", "index", "__index_level_0__", "__null_dask_index__")
_SHOWN = 8


class Kind(Enum):
    TEXT = auto()
    WHOLE = auto()
    ROW_NUMBER = auto()
    """Whole numbers that count up from 0 or 1. A reader that cannot tell says WHOLE."""
    NUMBER = auto()
    LIST = auto()
    """A list of numbers in each cell."""
    BYTES = auto()
    """Bytes or encoded text, which may be words or a packed vector."""
    PACKED = auto()
    """A record or a fixed number of bytes, which may hold a vector in a form that is not read."""
    OTHER = auto()


WHOLE_KINDS = (Kind.WHOLE, Kind.ROW_NUMBER)
NUMBER_KINDS = (*WHOLE_KINDS, Kind.NUMBER)


class Choice(NamedTuple):
    """Columns, counted from 0."""

    word: int | None
    """None if the words come from a list of their own."""
    values: list[int]
    """Columns of numbers, or a single column of lists."""


def choose(names: Sequence[str], kinds: Sequence[Kind], report: Report, key: str = "") -> Choice:
    """Follow the options, then the names. A table without a header has empty names.

    `key` is the column that the file itself says identifies a row.
    """
    options = report.options
    word = None
    if options.word_column is not None:
        word, *more = named(str(options.word_column), names, "--word-column", report)
        if more:
            raise refusal("--word-column takes one column", names, report)
    free = [at for at in range(len(names)) if at != word]
    if options.vector_columns is not None:
        values = named(options.vector_columns, names, "--vector-columns", report)
        if word in values:
            raise refusal("--vector-columns includes the --word-column", names, report)
    else:
        values = _by_name(free, names, kinds)
    if word is None and options.words is None:
        word = _word([at for at in free if at not in values], names, kinds, key, report)
    if options.vector_columns is None:
        # Whole numbers in the first column, before the words, are ids.
        has_ids = word == 1 and kinds[0] in WHOLE_KINDS
        rest = [at for at in free[has_ids:] if at != word and not _numbers_rows(at, names, kinds)]
        stems = {_stem(names[at]) for at in values}
        doubtful = () if Kind.LIST in kinds else (Kind.BYTES, Kind.PACKED)
        unread = [
            at
            for at in rest
            if names[at] and at not in values and kinds[at] not in NUMBER_KINDS
            if not values or _stem(names[at]) in stems or kinds[at] in doubtful
        ]
        values = _by_number(values or [at for at in rest if kinds[at] in NUMBER_KINDS], names)
        _check_values(values, unread, names, kinds, report)
    if len(values) > 1 or kinds[values[0]] != Kind.LIST:
        for at in values:
            if kinds[at] not in NUMBER_KINDS:
                cause = f"column {listed([at], names)} holds no numbers; check --vector-columns"
                raise refusal(cause, names, report)
        report.check_dimension(len(values))
    used = {word, *values}
    if left := [at for at in free if at not in used and not _numbers_rows(at, names, kinds)]:
        report.note(f"columns left out: {listed(left, names)}")
    return Choice(word, values)


def named(wanted: str, names: Sequence[str], option: str, report: Report) -> list[int]:
    """The columns in a list such as "word,3,d1-d50". A name goes before a number from 1."""
    known = {str(at + 1): at for at in range(len(names))}
    known |= {name: at for at, name in reversed(list(enumerate(names))) if name}
    found: list[int] = []
    for part in [wanted] if wanted in known else map(str.strip, wanted.split(",")):
        ranges = [(part, part)] + [
            (part[: m.start()], part[m.end() :]) for m in re.finditer("-", part)
        ]
        ends = next(((known[a], known[b]) for a, b in ranges if a in known and b in known), None)
        if ends is None or ends[0] > ends[1]:
            raise refusal(f"{option} {quote(part)} is no column or range of columns", names, report)
        found += _between(*ends, names)
    if len(set(found)) < len(found):
        raise refusal(f"{option} names a column twice", names, report)
    return found


def natural(name: str) -> str:
    """A key that sorts d2 before d10."""
    return re.sub(r"\d+", lambda number: number[0].zfill(20), name)


def listed(columns: Sequence[int], names: Sequence[str]) -> str:
    shown = [quote(names[at]) if names[at] else str(at + 1) for at in columns]
    return ", ".join(shown if len(shown) <= _SHOWN else [*shown[: _SHOWN - 3], "…", *shown[-3:]])


def refusal(cause: str, names: Sequence[str], report: Report) -> InputFileError:
    return report.refusal(f"{cause}. The columns are {listed(range(len(names)), names)}")


def _numbers_rows(at: int, names: Sequence[str], kinds: Sequence[Kind]) -> bool:
    is_placed = at == 0 or bool(names[at])
    return is_placed and kinds[at] == Kind.ROW_NUMBER and names[at].lower() in ROW_NUMBER_NAMES


def _by_name(free: list[int], names: Sequence[str], kinds: Sequence[Kind]) -> list[int]:
    """The columns of lists, or else those whose names differ only in a number, as d1 and d2 do."""
    runs = defaultdict(list)
    for at in free:
        if kinds[at] in NUMBER_KINDS and re.search(r"\d", names[at]):
            runs[_stem(names[at])].append(at)
    lists = [at for at in free if kinds[at] == Kind.LIST]
    return lists or [at for run in runs.values() if len(run) > 1 for at in run]


def _stem(name: str) -> str:
    return re.sub(r"\d+", "0", name)


def _by_number(columns: list[int], names: Sequence[str]) -> list[int]:
    is_run = len({_stem(names[at]) for at in columns}) == 1
    return sorted(columns, key=lambda at: natural(names[at])) if is_run else columns


def _between(first: int, last: int, names: Sequence[str]) -> list[int]:
    """A range of columns. Sorted as text, d2 stands after d11, and still belongs to d1-d11."""
    found, stem = set(range(first, last + 1)), _stem(names[first])
    low, high = natural(names[first]), natural(names[last])
    if low < high and all(_stem(names[at]) == stem for at in found):
        found |= {at for at, n in enumerate(names) if _stem(n) == stem and low < natural(n) < high}
    return _by_number(sorted(found), names)


def _word(
    free: list[int], names: Sequence[str], kinds: Sequence[Kind], key: str, report: Report
) -> int:
    able = [at for at in free if kinds[at] in (Kind.TEXT, Kind.BYTES, *WHOLE_KINDS)]
    if not any(names) and Kind.LIST not in kinds:
        # With no names to go by, whole numbers after the first column may be values.
        able = [at for at in able if kinds[at] == Kind.TEXT or at == 0]
    by_name = [at for at in free if names[at].lower() in WORD_NAMES]
    by_key = [at for at in free if names[at] == key and key.lower() not in ROW_NUMBER_NAMES]
    able = by_name or by_key or [at for at in able if not _numbers_rows(at, names, kinds)] or able
    if not able:
        raise refusal(
            "no column holds words; give the words with --words FILE, "
            "or name their column with --word-column",
            names,
            report,
        )
    if len(able) > 1:
        cause = f"the words could be in column {listed(able, names)}; name one with --word-column"
        raise refusal(cause, names, report)
    return able[0]


def _check_values(
    values: list[int],
    unread: list[int],
    names: Sequence[str],
    kinds: Sequence[Kind],
    report: Report,
) -> None:
    """Refuse unless the columns plainly make one vector."""
    found = [kinds[at] for at in values]
    stems = {_stem(names[at]) for at in values}
    if not values:
        cause = "no column holds numbers"
    elif unread:
        cause = (
            f"column {listed(unread, names)} may be the vector or a part of it, and cannot be read"
        )
    elif len(values) > 1 and (
        Kind.LIST in found or (len(stems) > 1 and 2 * len(stems) <= len(values))
    ):
        cause = "there is more than one vector in a row"
    elif Kind.NUMBER in found and (whole := [at for at in values if kinds[at] in WHOLE_KINDS]):
        cause = f"column {listed(whole, names)} holds whole numbers, such as ids or counts"
    else:
        return
    raise refusal(f"{cause}; name the values with --vector-columns FIRST-LAST", names, report)
