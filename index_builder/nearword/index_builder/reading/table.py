"""Splits the lines of a text table into cells, and says what its columns hold."""

import csv
import re
from collections.abc import Sequence
from itertools import zip_longest

from nearword.index_builder.reading.columns import Kind

DELIMITERS = ("\t", ";", ",")
BRACKETS = "[](){} "
_NUMBER = re.compile(
    r"[-+]?(?:(?:\d+(?:\.\d*|,\d+)?|[.,]\d+)(?:e[-+]?\d+)?|nan|inf|infinity)", re.I | re.A
)
_WHOLE = re.compile(r"[-+]?\d+", re.A)


def split(line: str, delimiter: str | None, quoted: bool = True) -> list[str]:
    """The cells, less any empty ones at the end. No delimiter means runs of spaces and tabs."""
    if delimiter is None:
        return re.findall(r"\S+", line, re.A)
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
    """The values of a vector that stands in one cell."""
    return cell.strip(BRACKETS).replace(",", " ").split()


def count_numbers(cell: str, delimiter: str | None) -> int:
    """How many numbers a cell holds. A list of them is in brackets, or in a table of tabs."""
    if is_number(cell):
        return 1
    if delimiter != "\t" and not cell.lstrip().startswith(("[", "(", "{")):
        return 0
    values = items(cell)
    return len(values) if len(values) > 1 and all(map(is_number, values)) else 0


def kinds(rows: Sequence[Sequence[str]], width: int, delimiter: str | None) -> list[Kind]:
    columns = list(zip_longest(*rows, fillvalue=""))[:width]
    found = [_kind([cell.strip() for cell in column if cell], delimiter) for column in columns]
    return found + [Kind.OTHER] * (width - len(found))


def _kind(cells: list[str], delimiter: str | None) -> Kind:
    """A few damaged cells do not turn numbers into text; they are refused when they are read."""
    if not cells:
        return Kind.OTHER
    counts = [count_numbers(cell, delimiter) for cell in cells]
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
