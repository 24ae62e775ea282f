"""Turns lines of text into a table: its delimiter, its header, and what its columns hold."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import zip_longest
from typing import NamedTuple

from nearword.index_builder.reading.columns import NUMBER_KINDS, WHOLE_KINDS, WORD_NAMES, Kind
from nearword.index_builder.reading.report import Report

DELIMITERS = ("\t", ";", ",")
BRACKETS = '[](){}" '
_NUMBER = re.compile(
    r"[-+]?(?:(?:\d+(?:\.\d*|,\d+)?|[.,]\d+)(?:e[-+]?\d+)?|nan|inf|infinity)", re.I | re.A
)
_WHOLE = re.compile(r"[-+]?\d+", re.A)
_BETWEEN_SPACES = re.compile(r"\S+", re.A)
_QUOTED_CELL = re.compile(r'(?:^|\t)"(?:[^"]|"")+"(?!\S)')
SAMPLE_ROWS = 1000


class Row(NamedTuple):
    line: int
    cells: list[str]
    """As many as the line has, which a caller must check."""


class Table(NamedTuple):
    delimiter: str | None
    """None for any run of spaces and tabs."""
    names: list[str]
    """One for each column. All are empty if there is no header."""
    kinds: list[Kind]
    rows: list[Row]


def delimiter_of(lines: Sequence[str], least: int = 2) -> str | None:
    """The first delimiter that cuts most lines into at least `least` cells."""
    sample = [line for line in lines[:SAMPLE_ROWS] if line.strip()]
    for mark in DELIMITERS:
        if 2 * sum(line.count(mark) >= least - 1 for line in sample) > len(sample):
            return mark
    return None


def of(
    rows: list[Row], delimiter: str | None, report: Report, is_name: Callable[[str], object]
) -> Table:
    """The table in rows of cells, above which may stand a header and titles.

    `is_name` knows the names, in lower case, of the columns that the caller needs.
    """
    names: list[str] = []
    sample = [row.cells for row in rows[:SAMPLE_ROWS]]
    widths = Counter(map(len, sample))
    width = max(widths, key=lambda cells: cells * widths[cells], default=0)
    # Titles and the header are at the top, so the lower half shows what a row is like.
    sample = [cells for cells in sample if len(cells) == width]
    below = kinds(sample[len(sample) // 2 :], width)
    start = 0
    for line, cells in rows[:-1]:
        if names := _header(cells, below, delimiter, is_name):
            if names[0] not in ("", "0") and not is_name(names[0].lower()) and counts_up(names[1:]):
                report.note("a line of column numbers, read as the header", line)
            start += 1
        if names or not _is_title(cells, below, delimiter):
            break
        report.note("title lines above the data, skipped", line)
        start += 1
    names = names or [""] * width
    sample = [row.cells for row in rows[start : start + SAMPLE_ROWS]]
    # Rows of another width may be faults, which say nothing about the columns.
    sample = [cells for cells in sample if len(cells) == len(names)] or sample
    return Table(delimiter, names, kinds(sample, len(names)), rows[start:])


def _header(
    cells: list[str], below: list[Kind], delimiter: str | None, is_name: Callable[[str], object]
) -> list[str]:
    """The names, if this line is a header.

    A header holds no numbers but those that count its columns, as pandas' 0, 1, 2 do, and it
    differs from the rows: it has text over numbers, such a count over fractions or text, or a
    name that the caller knows.
    """
    names = [cell.strip(' "') for cell in cells]
    counted = [name for name in names if numbers(name)]
    if len(names) < 2 or not counts_up(counted) or (len(counted) == 1 and names[0]):
        return []
    # R gives the first column no name. But "word,vector" over a word and two numbers is a title.
    is_short = len(names) == len(below) - 1
    if is_short and not (names[0].lower() in WORD_NAMES and below[1] in NUMBER_KINDS):
        names = ["", *names]
    # The last columns may be empty in most rows.
    if len(names) < len(below) or (len(names) > len(below) and not delimiter):
        return []
    for name, kind in zip(names, below, strict=False):
        if is_name(name.lower()):
            return names
        if is_number(name):
            if not names[0] or (kind not in WHOLE_KINDS and (delimiter or counted[0] == "0")):
                return names
        elif name and kind in (*NUMBER_KINDS, Kind.LIST):
            return names
    return []


def _is_title(cells: list[str], below: list[Kind], delimiter: str | None) -> bool:
    """Whether a line is plainly not data. A damaged row must not pass for a title."""
    usual = sum(kind in (*NUMBER_KINDS, Kind.LIST) for kind in below)
    found = [cell for cell in cells if numbers(cell)]
    fractions = sum(not number.isdigit() for number in found)
    return not (
        opens_a_quote((delimiter or " ").join(cells))
        or usual in (0, len(found))
        or len(found) >= max(usual - 1, len(cells) // 2, 1)
        or 2 * fractions >= len(cells)
    )


def is_quoted(lines: Sequence[str], delimiter: str | None) -> bool:
    """Whether quotes are CSV's. Between tabs or spaces they are text, unless a CSV writer shows.

    Such a writer quotes every row, or else only whole cells, in which it doubles the quotes.
    """
    if delimiter in (",", ";"):
        return True
    quoting = [line for line in lines if '"' in line]
    if len(quoting) == sum(map(bool, lines)) > 1:
        return all(map(_QUOTED_CELL.search, quoting))
    is_doubled = any('""' in line for line in quoting)
    return is_doubled and not any('"' in _QUOTED_CELL.sub("", line) for line in quoting)


def opens_a_quote(line: str) -> bool:
    return bool(re.search(r'(^|[,;\t])"[^"]*$', line)) and line.count('"') % 2 == 1


def split(line: str, delimiter: str | None, quoted: bool = True) -> list[str]:
    """The cells, less any empty ones at the end. No delimiter means runs of spaces and tabs."""
    if delimiter is None:
        return _BETWEEN_SPACES.findall(line)
    line = line.rstrip(padding(delimiter))
    if quoted and '"' in line:
        try:
            return next(csv.reader([line], delimiter=delimiter, strict=True))
        except csv.Error:
            pass  # the quotes are not CSV's, so they belong to the text
    return line.split(delimiter) if line else []


def padding(delimiter: str | None) -> str:
    """What may follow the last cell of a row. Spreadsheets pad with delimiters."""
    return " \t\r" + (delimiter or "")


def is_number(cell: str) -> bool:
    return len(cell) < 400 and bool(_NUMBER.fullmatch(cell.strip(' "')))


def items(cell: str) -> list[str]:
    """The values of a vector that stands in one cell. In "0,5 1,5" the commas are decimal."""
    cell = cell.strip(BRACKETS)
    is_decimal = "." not in cell and re.search(r"\d[\s;]+[-+\d]", cell)
    return re.findall(r"[^\s;]+" if is_decimal else r"[^\s;,]+", cell)


def numbers(cell: str) -> list[str]:
    """The number or the list of numbers that a cell is, if it is either."""
    if is_number(cell):
        return [cell.strip(' "')]
    values = items(cell)
    return values if len(values) > 1 and all(map(is_number, values)) else []


def kinds(rows: Sequence[Sequence[str]], width: int) -> list[Kind]:
    columns = list(zip_longest(*rows, fillvalue=""))[:width]
    found = [_kind([cell.strip() for cell in column if cell]) for column in columns]
    return found + [Kind.OTHER] * (width - len(found))


def _kind(cells: list[str]) -> Kind:
    """A few damaged cells do not turn numbers into text; they are refused when they are read."""
    if not cells:
        return Kind.OTHER
    counts = [len(numbers(cell)) for cell in cells]
    whole = sum(bool(_WHOLE.fullmatch(cell)) for cell in cells)
    if 2 * sum(count > 1 for count in counts) > len(cells):
        return Kind.LIST
    if whole < len(cells):
        fractions = counts.count(1) - whole
        return Kind.NUMBER if all(counts) or 2 * fractions > len(cells) else Kind.TEXT
    if counts_up(cells):
        return Kind.ROW_NUMBER
    return Kind.NUMBER if set(cells) == {"0"} else Kind.WHOLE


def counts_up(cells: Sequence[str]) -> bool:
    """Whether the cells are 0, 1, 2… or 1, 2, 3…"""
    return any(list(cells) == [str(first + at) for at in range(len(cells))] for first in (0, 1))
