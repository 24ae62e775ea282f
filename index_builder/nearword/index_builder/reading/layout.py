"""Works out, from its first lines, how a text file is laid out."""

import re
from collections import Counter
from typing import NamedTuple

from nearword.index_builder.reading.report import MAX_LINE_BYTES, Report

_SAMPLE_LINES = 60
_SAMPLE_VALUES = 2**16
_FLOAT = rb"[-+]?(?:(?:\d+D?\d*|D\d+)(?:[eE][-+]?\d+)?|(?i:nan|inf|infinity))"
# A spreadsheet that writes decimal commas leaves the point in cells that it took for text.
_NUMBER = {mark: re.compile(_FLOAT.replace(b"D", b"[.%s]" % mark)) for mark in (b".", b",")}
_WORD_COLUMNS = (b"", b"word", b"words", b"token", b"term", b"key", b"index", b"unnamed: 0")
QUOTED = re.compile(rb'"((?:[^"]|"")*)"')
LINE_TOO_LONG = f"the line is longer than {MAX_LINE_BYTES:,} bytes; this is no vector file"


class Dialect(NamedTuple):
    delimiter: bytes | None
    """None for any run of spaces and tabs."""
    decimal: bytes

    @property
    def padding(self) -> bytes:
        """What may follow the last number of a row. Spreadsheets pad with delimiters."""
        return b" \t\r" + (self.delimiter or b"")

    def cells(self, line: bytes) -> list[bytes]:
        cells = line.rstrip(self.padding).split(self.delimiter)
        return [cell.strip(b' "') for cell in cells] if self.delimiter and any(cells) else cells

    def is_number(self, cell: bytes) -> bool:
        return len(cell) < 400 and bool(_NUMBER[self.decimal].fullmatch(cell))

    def values(self, line: bytes) -> int:
        """How many numbers end the line, leaving a cell for the word."""
        cells = self.cells(line)[:0:-1]
        return next((at for at, cell in enumerate(cells) if not self.is_number(cell)), len(cells))


# Of those that explain a file equally well, the first wins.
_DIALECTS = [
    Dialect(b"\t", b"."),
    Dialect(None, b"."),
    Dialect(b"\t", b","),
    Dialect(b";", b"."),
    Dialect(b";", b","),
    Dialect(None, b","),
    Dialect(b",", b"."),
]


class Layout(NamedTuple):
    dialect: Dialect
    dimension: int
    newline: bytes
    skipped: int
    """How many lines stand above the first row."""
    promised: int | None
    """The row count that a header gives."""
    quoted: bool
    """Whether quotes around a word are CSV's, and not part of it."""
    numbered: bool
    """Whether a column of row numbers stands before the words."""


def has_rows(head: bytes) -> bool:
    """Whether most lines end in numbers."""
    lines = head[:MAX_LINE_BYTES].split(b"\n", 8)[:8]
    sample = [line for line in lines if line.strip()]
    return any(2 * sum(bool(d.values(line)) for line in sample) >= len(sample) for d in _DIALECTS)


def opens_a_quote(line: bytes) -> bool:
    return line.startswith(b'"') and line.count(b'"') % 2 == 1


def detect(head: bytes, report: Report) -> Layout:
    newline = b"\n" if b"\n" in head or b"\r" not in head else b"\r"
    lines = _first_lines(head, newline, report)
    dialect = max(_DIALECTS, key=lambda dialect: _usual_width(dialect, lines))
    dimension, _ = _usual_width(dialect, lines)
    if not dimension:
        raise report.refusal("no vectors found; a row should be a word followed by its numbers")

    promised, names, skipped = None, None, max(lines)
    for number, line in lines.items():
        cells = dialect.cells(line)
        if promised is None and (header := _count_header(line)):
            promised, stated = header
            report.check_dimension(stated, number)
            if stated != dimension and number != max(lines):
                raise report.refusal(
                    f"the header says {stated:,} values a row and the rows have {dimension:,}; "
                    "a file with GloVe's context vectors and biases (-model 0) looks like this",
                    number,
                )
        elif names is None and _names_columns(cells, dialect, dimension):
            names = cells
        elif _looks_like_a_row(cells, dialect, dimension) or opens_a_quote(line):
            skipped = number - 1
            break
        elif any(cells):
            report.note("title lines above the data, skipped", number)
    report.check_dimension(dimension, skipped + 1)

    rows = [line for number, line in lines.items() if number > skipped and any(dialect.cells(line))]
    firsts = [row.split(dialect.delimiter)[0] for row in rows]
    if len(rows) > 2 and all(dialect.decimal in w and dialect.is_number(w) for w in firsts):
        raise report.refusal("the rows hold only numbers; the first column must be the words")
    quoted = dialect.delimiter in (b",", b";") or bool(dialect.delimiter and names)
    quoted |= len(rows) > 1 and all(row.startswith(b'"') and row.count(b'"') > 1 for row in rows)
    numbered = bool(dialect.delimiter) and len(names or ()) == dimension + 2
    numbered &= all(first.strip(b'"').isdigit() for first in firsts)
    return Layout(dialect, dimension, newline, skipped, promised, quoted, numbered)


def _first_lines(head: bytes, newline: bytes, report: Report) -> dict[int, bytes]:
    """The first lines that are not blank, by line number."""
    lines: dict[int, bytes] = {}
    size = 0
    for number, line in enumerate(head.split(newline), 1):
        if len(line) > MAX_LINE_BYTES:
            raise report.refusal(LINE_TOO_LONG, number)
        if line.strip():
            lines[number] = line
            size += len(line)
            if len(lines) == _SAMPLE_LINES or (size > _SAMPLE_VALUES and len(lines) > 8):
                break
    return lines


def _usual_width(dialect: Dialect, lines: dict[int, bytes]) -> tuple[int, int]:
    """The commonest count of numbers in a row (of equals, the first seen), and its rows."""
    rows = [line for line in lines.values() if not _count_header(line)] or list(lines.values())
    widths = Counter(filter(None, map(dialect.values, rows)))
    # A dialect that explains only a stray line, such as a title, explains nothing.
    return widths.most_common(1)[0] if 5 * widths.total() >= len(rows) > 0 else (0, 0)


def _count_header(line: bytes) -> tuple[int, int] | None:
    match = re.fullmatch(rb"\s*(\d{1,18})[ \t,;]+(\d{1,18})[\s,;]*", line)
    return (int(match[1]), int(match[2])) if match else None


def _names_columns(cells: list[bytes], dialect: Dialect, dimension: int) -> bool:
    if dimension < 2 or not dimension <= len(cells) <= dimension + 2:
        return False
    names = cells[-dimension:]
    if not any(map(dialect.is_number, names)):
        return bool(dialect.delimiter)
    # pandas numbers its columns. Without a label such as "word", that is a vector like any other.
    counting = [[b"%d" % (first + at) for at in range(dimension)] for first in (0, 1)]
    return names in counting and (len(cells) == dimension or cells[0].lower() in _WORD_COLUMNS)


def _looks_like_a_row(cells: list[bytes], dialect: Dialect, dimension: int) -> bool:
    """Whether a line is data, even if damaged. Only what is plainly not may pass as a title."""
    numbers = [cell for cell in cells[1:] if dialect.is_number(cell)]
    fractions = sum(dialect.decimal in number for number in numbers)
    return bool(numbers) and (
        len(numbers) >= max(dimension, len(cells) // 2) or 2 * fractions >= len(cells)
    )
