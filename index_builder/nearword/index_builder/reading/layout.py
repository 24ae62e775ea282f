"""Works out, from its first lines, how a text file of vectors is laid out."""

import re
import statistics
from typing import NamedTuple

from nearword.index_builder.reading import columns, table
from nearword.index_builder.reading.columns import Choice, Kind
from nearword.index_builder.reading.report import MAX_LINE_BYTES, Report

_SAMPLE_LINES = 60
_SAMPLE_BYTES = 2**16
_COUNT_HEADER = re.compile(r"(?!0,1\s*$)\s*(\d{1,18})[ \t,;]+(\d{1,18})[\s,;]*", re.A)
_FLORET_HEADER = re.compile(r"(\d+ ){6}< >\s*")
_SPARSE_ROW = re.compile(r"\s\d+:[-+.\deE]+\s*$")
_LABELS = columns.WORD_NAMES + columns.ROW_NUMBER_NAMES
_QUOTED_CELL = re.compile(r'(^|\t)"[^\t]*"')
LINE_TOO_LONG = f"the line is longer than {MAX_LINE_BYTES:,} bytes; this is no vector file"


class Layout(NamedTuple):
    newline: bytes
    delimiter: str | None
    """None for any run of spaces and tabs."""
    quoted: bool
    """Whether quotes around a cell are CSV's, and not part of it."""
    decimal_commas: bool
    skipped: int
    """How many lines stand above the first row."""
    promised: int | None
    """The row count that a header gives."""
    width: int
    choice: Choice | None
    """None for GloVe's layout, where the word is all that stands before the numbers."""
    in_one_cell: bool
    dimension: int


def has_rows(head: bytes) -> bool:
    """Whether most lines hold numbers."""
    lines = [decoded(line) for line in head[:MAX_LINE_BYTES].split(b"\n", 8)[:8] if line.strip()]
    return not lines or any(_usual_count(lines, mark) for mark in (*table.DELIMITERS, None))


def decoded(line: bytes) -> str:
    """Broken bytes survive this, to be judged with the word that holds them."""
    return line.decode(errors="surrogateescape")


def opens_a_quote(line: str) -> bool:
    return bool(re.search(r'(^|[,;\t])"[^"]*$', line)) and line.count('"') % 2 == 1


def detect(head: bytes, report: Report) -> Layout:
    newline = b"\n" if b"\n" in head or b"\r" not in head else b"\r"
    lines = _first_lines(head, newline, report)
    sample = [line for line in lines.values() if not _COUNT_HEADER.fullmatch(line)]
    sample = sample or list(lines.values())
    delimiter = _delimiter(sample, report)
    usual = _usual_count(sample, delimiter)
    typical = [line for line in sample if _count(line, delimiter) == usual]
    width = statistics.mode(len(table.split(line, delimiter)) for line in typical)
    if delimiter is None:
        width = min(width, usual + 1)

    counts, names, skipped = None, None, max(lines)
    for number, line in lines.items():
        cells = table.split(line, delimiter)
        if counts is None and (match := _COUNT_HEADER.fullmatch(line)):
            counts = int(match[1]), int(match[2]), number
            report.check_dimension(counts[1], number)
        elif (
            not names
            and (delimiter or not counts)
            and _is_header(cells, width, delimiter, typical[-1])
        ):
            # R, and pandas between spaces, give the first column no name.
            names = [""] * (width - len(cells)) + [cell.strip(' "') for cell in cells]
            if names[0].lower() not in (*_LABELS, "0") and table.counts_up(names[1:]):
                report.note("a line of column numbers, read as the header", number)
        elif _is_row(line, delimiter, usual):
            skipped = number - 1
            break
        elif cells:
            report.note("title lines above the data, skipped", number)
    body = [line for at, line in lines.items() if at > skipped and table.split(line, delimiter)]
    if not body:
        raise report.refusal("no vectors found under the header")

    quoted = delimiter in (",", ";") or bool(delimiter and names)
    quoted |= len(body) > 1 and all(_QUOTED_CELL.search(line) for line in body)
    rows = [table.split(line, delimiter, quoted) for line in body]
    width = len(names) if names else width
    # Rows of another width are faults, which are reported with their line when they are read.
    rows = [row for row in rows if len(row) == width] or rows
    kinds = table.kinds(rows, width, delimiter)
    if not names and (counts or len(rows) == 1) and report.options.words is None:
        kinds[0] = Kind.TEXT
    choice = _choose(names, kinds, delimiter, report)

    values = choice.values if choice else range(width - usual, width)
    cells = [row[at] for row in rows for at in values if at < len(row)]
    in_one_cell = choice is not None and kinds[values[0]] == Kind.LIST
    dimension = statistics.mode(len(table.items(c)) for c in cells) if in_one_cell else len(values)
    report.check_dimension(dimension, skipped + 1)
    if counts and counts[1] != dimension and report.options.vector_columns is None:
        raise report.refusal(
            f"the header says {counts[1]:,} values a row and the rows have {dimension:,}; "
            "a file with GloVe's context vectors and biases (-model 0) looks like this",
            counts[2],
        )
    commas = not in_one_cell and (delimiter == ";" or any("," in cell for cell in cells))
    commas &= delimiter != ","
    promised = counts[0] if counts else None
    return Layout(
        newline, delimiter, quoted, commas, skipped, promised, width, choice, in_one_cell, dimension
    )


def _first_lines(head: bytes, newline: bytes, report: Report) -> dict[int, str]:
    """The first lines that are not blank, by line number."""
    lines: dict[int, str] = {}
    size = 0
    for number, line in enumerate(head.split(newline), 1):
        if len(line) > MAX_LINE_BYTES:
            raise report.refusal(LINE_TOO_LONG, number)
        if line.strip():
            lines[number] = decoded(line)
            size += len(line)
            if len(lines) == _SAMPLE_LINES or (size > _SAMPLE_BYTES and len(lines) > 8):
                break
    return lines


def _delimiter(lines: list[str], report: Report) -> str | None:
    """A tab if it sets numbers apart, or else the delimiter that finds the most of them."""
    if lines and _FLORET_HEADER.fullmatch(lines[0]):
        raise report.refusal(
            "this is a floret table of hashed subwords, not words; use floret's .vec file"
        )
    if 2 * sum(bool(_SPARSE_ROW.search(line)) for line in lines) > len(lines):
        raise report.refusal(
            "these are sparse rows of index:value; write every value out, with the zeros"
        )
    found = {mark: _usual_count(lines, mark) for mark in ("\t", ";", None, ",")}
    if not any(found.values()):
        if any(map(opens_a_quote, lines)):
            raise report.refusal(
                "no vectors found, and a quoted cell holds a line break, as a printed numpy "
                "array does; save the vectors as lists (.tolist()) or as Parquet"
            )
        raise report.refusal("no vectors found; a row should be a word followed by its numbers")
    return "\t" if found["\t"] else max(found, key=found.__getitem__)


def _count(line: str, delimiter: str | None) -> int:
    """How many numbers a line holds. Between spaces: how many end it, after its first cell."""
    cells = table.split(line, delimiter)
    if delimiter is None:
        ends = cells[:0:-1]
        return next((at for at, cell in enumerate(ends) if not table.is_number(cell)), len(ends))
    return sum(table.count_numbers(cell, delimiter) for cell in cells) if len(cells) > 1 else 0


def _usual_count(lines: list[str], delimiter: str | None) -> int:
    """The commonest count of numbers in a line; of equals, the first seen."""
    counts = [count for line in lines if (count := _count(line, delimiter))]
    # A delimiter that explains only a stray line, such as a title, explains nothing.
    return statistics.mode(counts) if 3 * len(counts) >= len(lines) > 0 else 0


def _is_header(cells: list[str], width: int, delimiter: str | None, row: str) -> bool:
    """Whether the cells name the columns of rows such as `row`."""
    cells = [cell.strip(' "') for cell in cells]
    numbers = [cell for cell in cells if table.count_numbers(cell, delimiter)]
    if len(cells) < max(2, width - 1) or (len(cells) > width and (numbers or not delimiter)):
        return False
    if not numbers:
        # "word,vector" above a word and two numbers is a title, though R's header is as short.
        is_title = len(cells) < width and cells[0].lower() in columns.WORD_NAMES
        return not (is_title and table.is_number(table.split(row, delimiter)[1]))
    # pandas numbers the columns that have no name.
    if not table.counts_up(numbers) or (len(numbers) < 2 and cells[0]):
        return False
    labelled = cells[0].lower() in _LABELS
    fractions = "." in row or ("," in row and delimiter != ",")
    is_plain = fractions and (delimiter is not None or numbers[0] == "0")
    return labelled or len(cells) < width or is_plain


def _is_row(line: str, delimiter: str | None, usual: int) -> bool:
    """Whether a line is data, even if damaged. Only what is plainly not may pass as a title."""
    cells = table.split(line, delimiter)
    numbers = [cell for cell in cells if table.count_numbers(cell, delimiter)]
    fractions = sum(not number.isdigit() for number in numbers)
    return (
        opens_a_quote(line)
        or _count(line, delimiter) == usual
        or (bool(numbers) and len(numbers) >= max(usual - 1, len(cells) // 2))
        or 2 * fractions >= len(cells) > 0
    )


def _choose(
    names: list[str] | None, kinds: list[Kind], delimiter: str | None, report: Report
) -> Choice | None:
    options = report.options
    told = (options.words, options.word_column, options.vector_columns) != (None, None, None)
    if not (delimiter or names or told) and kinds[0] != Kind.NUMBER:
        return None
    if not names and Kind.NUMBER not in kinds and Kind.LIST not in kinds:
        # Among whole numbers, a column that counts up is a value like any other.
        kinds = [Kind.WHOLE if at and k == Kind.ROW_NUMBER else k for at, k in enumerate(kinds)]
    choice = columns.choose(names or [""] * len(kinds), kinds, report)
    return None if not delimiter and choice == (0, list(range(1, len(kinds)))) else choice
