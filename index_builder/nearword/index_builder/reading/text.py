"""Parses text rows in bulk with Arrow."""

import re
from collections.abc import Iterable, Iterator
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nearword.errors import InputFileError, quote
from nearword.index.arrays import Rows
from nearword.index.parallel import cores, ordered_map
from nearword.index_builder.reading import table
from nearword.index_builder.reading.columns import Choice
from nearword.index_builder.reading.layout import LINE_TOO_LONG, SPACE_IN_LIST, Layout, decoded
from nearword.index_builder.reading.report import MAX_LINE_BYTES, Chunk, Report

_FLOAT = re.compile(rb"\d+\.0+|\d(\.\d+)?[eE]\+\d{1,3}")


class _Lines(NamedTuple):
    text: Any
    """An Arrow array, typed as strings but never checked as UTF-8: only ASCII kernels see it."""
    numbers: Rows


def read(
    blocks: Iterable[bytes], layout: Layout, limit: int | None, report: Report
) -> Iterator[Chunk]:
    count = 0
    pa.set_cpu_count(min(pa.cpu_count(), cores()))
    parser = _Parser(layout, report)
    for chunk in ordered_map(parser.parse, _rows(blocks, layout, limit, report)):
        count += len(chunk.vectors)
        yield chunk
    if layout.promised is not None and count != limit:
        report.check_count(layout.promised, count)


def _rows(
    blocks: Iterable[bytes], layout: Layout, limit: int | None, report: Report
) -> Iterator[_Lines]:
    """The lines that should be rows, without their padding."""
    for lines, ended in _lines(blocks, layout.newline, report):
        text = pc.ascii_rtrim(lines.text, table.padding(layout.delimiter))
        filled = (_lengths(text) > 0) & (lines.numbers > layout.skipped)
        kept = np.flatnonzero(filled)[:limit]
        if len(kept):
            if not ended:
                report.note("no line break at the end, so the last number may be cut short")
            yield _Lines(text if len(kept) == len(text) else text.take(kept), lines.numbers[kept])
        if limit is not None and not (limit := limit - len(kept)):
            return


def _lines(
    blocks: Iterable[bytes], newline: bytes, report: Report
) -> Iterator[tuple[_Lines, bool]]:
    """Every line, and whether a line break ended it."""
    rest, first = b"", 1
    for block in blocks:
        parts = pc.split_pattern(pa.array([rest + block], pa.binary()), newline).flatten()
        if (lengths := _lengths(parts)).max() > MAX_LINE_BYTES:
            raise report.refusal(LINE_TOO_LONG, first + int((lengths > MAX_LINE_BYTES).argmax()))
        rest, count = parts[-1].as_py(), len(parts) - 1
        yield _Lines(parts[:count].view(pa.string()), np.arange(first, first + count)), True
        first += count
    yield _Lines(pa.array([rest], pa.binary()).view(pa.string()), np.array([first])), False


def _lengths(array: Any) -> Rows:
    lengths: Rows = pc.binary_length(array).to_numpy()
    return lengths


class _Parser:
    def __init__(self, layout: Layout, report: Report) -> None:
        self._layout = layout
        self._report = report

    def parse(self, lines: _Lines) -> Chunk:
        choice = self._layout.choice
        words, values = self._by_column(lines, choice) if choice else self._from_the_right(lines)
        if self._layout.in_one_cell:
            values = self._items(values, lines)
        if self._layout.has_ids:
            words = self._in_full(words, lines)
        if self._layout.decimal_commas:
            values = pc.replace_substring(values, ",", ".")
        try:
            vectors = values.cast(pa.float64()).to_numpy()
        except (pa.ArrowInvalid, UnicodeDecodeError):
            raise self._not_a_number(values, lines) from None
        return Chunk(words, vectors.reshape(-1, self._layout.dimension), lines.numbers)

    def _by_column(self, lines: _Lines, choice: Choice) -> tuple[list[bytes], Any]:
        """The words and the values of a table's rows."""
        layout = self._layout
        rows = self._split(lines.text)
        found = pc.list_value_length(rows).to_numpy()
        # Empty cells at the end went with the padding, so a row may lack columns that are left out.
        needed = max(choice.word or 0, *choice.values) + 1 if layout.delimiter else layout.width
        self._check(lines, found, needed, layout.width, "cells")
        cells, starts = rows.flatten(), np.cumsum(found) - found
        values = cells.take((starts[:, None] + choice.values).ravel())
        words = [] if choice.word is None else _bytes(cells.take(starts + choice.word))
        return words, pc.ascii_trim(values, ' "')

    def _items(self, cells: Any, lines: _Lines) -> Any:
        """The values of vectors that each stand in one cell."""
        for mark in ";" if self._layout.decimal_commas else ";,":
            cells = pc.replace_substring(cells, mark, " ")
        lists = pc.ascii_split_whitespace(pc.ascii_trim(cells, table.BRACKETS))
        found, dimension = pc.list_value_length(lists).to_numpy(), self._layout.dimension
        self._check(lines, found, dimension, dimension, "numbers")
        return lists.flatten()

    def _in_full(self, words: list[bytes], lines: _Lines) -> list[bytes]:
        """Spell out whole-number ids that were written as floats, such as 1.2345678901e+10."""
        ids = {at: Decimal(w.decode()) for at, w in enumerate(words) if _FLOAT.fullmatch(w)}
        # A writer drops the zeros at the end, so only its longest number shows what it keeps.
        kept = max((len(number.as_tuple().digits) for number in ids.values()), default=0)
        for at, number in ids.items():
            if number.adjusted() >= kept or number >= 2**53 or number % 1:
                raise self._report.refusal(
                    f"the id {quote(words[at].decode())} was written as a float, and may have "
                    "lost digits; save the ids as text or as integers",
                    int(lines.numbers[at]),
                )
            words[at] = b"%d" % int(number)
        return words

    def _split(self, text: Any) -> Any:
        delimiter = self._layout.delimiter
        if delimiter is None:
            return pc.ascii_split_whitespace(pc.ascii_ltrim_whitespace(text))
        if not self._layout.quoted or not pc.any(quotes := pc.match_substring(text, '"')).as_py():
            return pc.split_pattern(text, delimiter)
        # Lines with quotes go through the CSV parser. No cell holds a line feed, so it parts them.
        rows = (table.split(decoded(line), delimiter) for line in _bytes(text.filter(quotes)))
        parsed = pa.array(["\n".join(row).encode(errors="surrogateescape") for row in rows])
        plain = pc.replace_substring(text, delimiter, "\n")
        return pc.split_pattern(pc.replace_with_mask(plain, quotes, parsed.view(pa.string())), "\n")

    def _from_the_right(self, lines: _Lines) -> tuple[list[bytes], Any]:
        """The words and the values of GloVe's rows, where a word may hold anything."""
        text, dimension = lines.text, self._layout.dimension
        if self._layout.in_one_cell:
            joined = pc.replace_substring_regex(text.view(pa.binary()), SPACE_IN_LIST, r"\1")
            text, dimension = joined.view(pa.string()), 1
        rows = pc.ascii_split_whitespace(text, max_splits=dimension, reverse=True)
        found = pc.list_value_length(rows).to_numpy() - 1
        self._check(lines, found, dimension, dimension, "numbers")
        cells = rows.flatten()
        is_value = np.ones(len(cells), bool)
        is_value[:: dimension + 1] = False
        first_cells = cells.take(np.flatnonzero(~is_value)).view(pa.binary())
        words = first_cells.to_pylist()
        # Only these few need a closer look, one by one.
        odd = pc.match_substring_regex(first_cells, r'^$|^"|[ \t]').to_numpy(zero_copy_only=False)
        for at in np.flatnonzero(odd).tolist():
            line = lines.text.view(pa.binary())[at].as_py()
            words[at] = self._word(words[at], line, int(lines.numbers[at]))
        return words, cells.filter(is_value)

    def _word(self, cell: bytes, line: bytes, number: int) -> bytes:
        """The word in all that stands before a row's numbers."""
        if self._layout.quoted and (match := re.fullmatch(rb'"((?:[^"]|"")*)"', cell)):
            return match[1].replace(b'""', b'"')
        if not cell:
            return line[: len(line) - len(line.lstrip()) - 1]  # a word of nothing but spaces
        parts = cell.split()
        is_ended = self._layout.in_one_cell or line.find(b"\t") == len(cell)
        if len(parts) > 1 and not is_ended and table.is_number(decoded(parts[-1])):
            # "apollo 11" is a phrase, if a whole number stands out among the row's values.
            if not (parts[-1].isdigit() and re.search(rb"[.,]", line[len(cell) :])):
                raise self._report.refusal(
                    f"the row has more than the {self._layout.dimension:,} numbers of the others; "
                    f"if {quote(cell.decode(errors='replace'))} is one word, put a tab after it",
                    number,
                )
            self._report.note("words that end in a whole number, read as phrases", number)
        if cell.startswith((b" ", b"\t")):
            self._report.note("words that start with a space, kept so", number)
        return cell

    def _check(self, lines: _Lines, found: Rows, least: int, most: int, what: str) -> None:
        """Refuse the first row with too few or too many cells."""
        for at in np.flatnonzero((found < least) | (found > most))[:1].tolist():
            if self._layout.quoted and table.opens_a_quote(
                decoded(_bytes(lines.text[at : at + 1])[0])
            ):
                cause = "a quoted cell holds a line break; remove it"
            elif found[at] > most:
                cause = (
                    f"the row has more than the {most:,} {what} of the others; "
                    "if a word holds the delimiter, quote it"
                )
            else:
                cause = (
                    f"the row has {found[at]:,} of the {most:,} {what} that the others have; "
                    "the file was probably cut short or edited"
                )
            raise self._report.refusal(cause, int(lines.numbers[at]))

    def _not_a_number(self, values: Any, lines: _Lines) -> InputFileError:
        """Find the cell that the bulk parse failed on."""
        dimension = self._layout.dimension
        for at, cell in enumerate(_bytes(values)):
            if b"," in cell or not table.is_number(decoded(cell)):
                return self._report.refusal(
                    f"{quote(cell.decode(errors='replace'))} stands where a number should; "
                    f"a row needs a word and {dimension:,} numbers",
                    int(lines.numbers[at // dimension]),
                )
        return self._report.refusal("a number near here is malformed", int(lines.numbers[0]))


def _bytes(cells: Any) -> list[bytes]:
    listed: list[bytes] = cells.view(pa.binary()).to_pylist()
    return listed
