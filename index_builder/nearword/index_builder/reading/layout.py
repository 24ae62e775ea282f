"""Works out, from its first lines, how a text file of vectors is laid out."""

import re
import statistics
from itertools import takewhile
from typing import NamedTuple

from nearword.index_builder.reading import columns, table
from nearword.index_builder.reading.columns import Choice, Kind
from nearword.index_builder.reading.report import MAX_LINE_BYTES, Report

_SAMPLE_LINES = 60
_SAMPLE_BYTES = 2**16
_COUNT_HEADER = re.compile(r"(?!\s*0\W1\s*$)\s*(\d{1,18})[ \t,;]+(\d{1,18})[\s,;]*", re.A)
_FLORET_HEADER = re.compile(r"(\d+ ){6}< >\s*")
_SPARSE_ROW = re.compile(r"\s\d+:[-+.\deE]+\s*$")
_LABELS = {*columns.WORD_NAMES, *columns.ROW_NUMBER_NAMES} - {""}
_ID = re.compile(r"\d*(\.0+)?|\d(\.\d+)?[eE]\+\d+", re.A)
SPACE_IN_LIST = r"(\d[,;]) +"
_DELIMITERS = (*table.DELIMITERS, None, "|", ":")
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
    has_ids: bool
    """Whether the words are a column of whole numbers, however those are written."""
    dimension: int


def has_rows(head: bytes) -> bool:
    """Whether most lines hold numbers."""
    lines = [decoded(line) for line in head[:MAX_LINE_BYTES].split(b"\n", 8)[:8] if line.strip()]
    return not lines or any(_explains(mark, lines) for mark in (*table.DELIMITERS, None))


def decoded(line: bytes) -> str:
    """Broken bytes survive this, to be judged with the word that holds them."""
    return line.decode(errors="surrogateescape")


def detect(head: bytes, report: Report) -> Layout:
    newline = b"\n" if b"\n" in head or b"\r" not in head else b"\r"
    lines = _first_lines(head, newline, report)
    promised, stated, stated_at = _count_header(lines, report)
    lines = {at: line for at, line in lines.items() if at > stated_at}
    delimiter = _delimiter(list(lines.values()), stated, report)
    usual = statistics.mode([n for line in lines.values() if (n := len(_tail(line)))] or [0])

    rows = [table.Row(at, _cells(line, delimiter, usual)) for at, line in lines.items()]
    rows = [row for row in rows if row.cells]
    names: list[str] = []
    if delimiter or not stated:
        _, names, _, rows = table.of(rows, delimiter, report, _LABELS.__contains__)
    body, skipped = [lines[row.line] for row in rows], rows[0].line - 1
    quoted = bool(delimiter and any(names)) or delimiter in (",", ";")
    quoted |= not stated and table.is_quoted(body, delimiter)
    sample = [_cells(line, delimiter, usual, quoted) for line in body]
    width = statistics.mode(map(len, sample)) if delimiter else usual + 1
    width = len(names) if any(names) else width
    # Rows of another width are faults, which are reported with their line when they are read.
    sample = [cells for cells in sample if len(cells) == width] or sample
    kinds = table.kinds(sample, width)
    if not any(names) and (stated or len(sample) == 1) and report.options.words is None:
        kinds[0] = Kind.TEXT
    choice = _choose(names if any(names) else None, kinds, delimiter, report)

    values = choice.values if choice else range(width - usual, width)
    cells = [row[at] for row in sample for at in values if at < len(row)]
    in_one_cell = kinds[values[0]] == Kind.LIST
    dimension = statistics.mode(len(table.items(c)) for c in cells) if in_one_cell else len(values)
    report.check_dimension(dimension, skipped + 1)
    if stated and stated != dimension and report.options.vector_columns is None:
        raise report.refusal(
            f"the header says {stated:,} values a row and the rows have {dimension:,}; "
            "a file with GloVe's context vectors and biases (-model 0) looks like this",
            stated_at,
        )
    commas = any("," in number for cell in cells for number in table.numbers(cell))
    commas = (commas or (delimiter == ";" and not in_one_cell)) and delimiter != ","
    word = choice.word if choice else None
    has_ids = (
        word is not None
        and not stated
        and all(_ID.fullmatch("".join(row[word:][:1])) for row in sample)
    )
    return Layout(
        *(newline, delimiter, quoted, commas, skipped, promised, width, choice),
        *(in_one_cell, has_ids, dimension),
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


def _count_header(lines: dict[int, str], report: Report) -> tuple[int | None, int, int]:
    """The rows and the dimension that word2vec's header states, and its line; else None, 0, 0."""
    for number, line in lines.items():
        if match := _COUNT_HEADER.fullmatch(line):
            if report.listed is not None and (int(match[1]), int(match[2])) != (report.listed, 2):
                # In a bare matrix of two columns, it is a row unless it gives that very shape.
                below = next((text for at, text in lines.items() if at > number), line)
                if len(table.numbers(below)) == 2:
                    break
            report.check_dimension(int(match[2]), number)
            if titles := [at for at in lines if at < number]:
                report.note("title lines above the data, skipped", *titles)
            return int(match[1]), int(match[2]), number
        cells = re.findall(r"[^\s,;]+", line)
        if 2 * sum(map(table.is_number, cells)) > len(cells):
            break
    return None, 0, 0


def _cells(line: str, delimiter: str | None, usual: int, quoted: bool = True) -> list[str]:
    """Between spaces, all that stands before the usual numbers is one cell."""
    if delimiter:
        return table.split(line, delimiter, quoted)
    cells = _cells_between_spaces(line)
    return [" ".join(cells[:-usual]), *cells[-usual:]] if len(_tail(line)) >= usual else cells


def _tail(line: str) -> list[str]:
    """Between spaces, the numbers or the one list that end a line, after its first cell."""
    cells = _cells_between_spaces(line)[1:]
    if cells and len(table.numbers(cells[-1])) > 1:
        return cells[-1:]
    return list(takewhile(table.is_number, reversed(cells)))[::-1]


def _cells_between_spaces(line: str) -> list[str]:
    """A tab ends the word, if spaces part the numbers after it."""
    word, _, rest = line.partition("\t")
    if "\t" in rest or " " not in rest.strip():
        word, rest = re.findall(r"(\S*)(.*)", line.lstrip(" \t\r\v\f"), re.A | re.S)[0]
    return [word, *table.split(re.sub(SPACE_IN_LIST, r"\1", rest), None)] if word else []


def _delimiter(lines: list[str], stated: int, report: Report) -> str | None:
    """The first delimiter that sets numbers apart, unless a later one explains more of them."""
    if lines and _FLORET_HEADER.fullmatch(lines[0]):
        raise report.refusal(
            "this is a floret table of hashed subwords, not words; use floret's .vec file"
        )
    if 2 * sum(bool(_SPARSE_ROW.search(line)) for line in lines) > len(lines):
        raise report.refusal(
            "these are sparse rows of index:value; write every value out, with the zeros"
        )
    able = [mark for mark in _DELIMITERS if _explains(mark, lines)]
    if not able:
        if any(map(table.opens_a_quote, lines)):
            raise report.refusal(
                "no vectors found, and a quoted cell holds a line break, as a printed numpy "
                "array does; save the vectors as lists (.tolist()) or as Parquet"
            )
        raise report.refusal("no vectors found; a row should be a word followed by its numbers")
    found = {mark: [_values(line, mark) for line in lines] for mark in able}
    for mark in ("\t", None):
        if stated and all(len(values) == stated for values in found.get(mark, [[]])):
            return mark
    best = able[0]
    for mark in able[1:] if report.options.word_column is None else ():
        if _finds_more(found[mark], found[best]):
            best = mark
        elif best != "\t" and _finds_more_whole_numbers(found[mark], found[best]):
            raise report.refusal(
                "a whole number follows each word, and may be its end or its first value; put a "
                "tab after each word or, if the number belongs to it, pass --word-column 1"
            )
    if best is None and able[0] and all(found[able[0]]):
        report.note(
            "each row has a number after its word and a space, read as the first value; "
            "if it belongs to the word, pass --word-column 1"
        )
    return best


def _explains(delimiter: str | None, lines: list[str]) -> bool:
    """A delimiter that finds numbers only in a stray line, such as a title, explains nothing."""
    rows = [table.split(line, delimiter) if delimiter else ["", *_tail(line)] for line in lines]
    return 3 * sum(len(row) > 1 and any(map(table.numbers, row)) for row in rows) >= len(rows) > 0


def _values(line: str, delimiter: str | None) -> list[str]:
    """The numbers in a line, less those of a first cell that may be the word."""
    first, *cells = (table.split(line, delimiter) or [""]) if delimiter else ["", *_tail(line)]
    values = [number for cell in cells for number in table.numbers(cell)]
    return values if values and not first.startswith("[") else table.numbers(first) + values


def _finds_more(new: list[list[str]], old: list[list[str]]) -> bool:
    """Whether one reading of the lines finds rows, or values in most rows, that another misses."""
    if any(len(a) >= max(2, *map(len, old)) and not b for a, b in zip(new, old, strict=True)):
        return True
    # Cut at its decimal commas, a row has twice the numbers.
    pairs = [(a, b) for a, b in zip(new, old, strict=True) if not table.counts_up(b)]
    more = [
        (a, b) for a, b in pairs if len(a) + "".join(a).count(",") > len(b) + "".join(b).count(",")
    ]
    # A whole number is no evidence, as it may end a word: "apollo 11" or "user:7".
    signs = sum(sum(map(str.isdigit, a)) <= sum(map(str.isdigit, b)) for a, b in more)
    return 4 * len(more) > 3 * len(pairs) and 3 * signs > len(pairs)


def _finds_more_whole_numbers(new: list[list[str]], old: list[list[str]]) -> bool:
    """Whether rows of whole numbers have two readings, as "item 7,20,31" has."""
    pairs = zip(new, old, strict=True)
    return 4 * sum(len(a) > len(b) > 0 and "".join(a).isdigit() for a, b in pairs) > 3 * len(new)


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
    is_glove = choice == (0, list(range(1, len(kinds)))) and kinds[0] != Kind.NUMBER
    return None if not delimiter and is_glove else choice
