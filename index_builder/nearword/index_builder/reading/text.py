"""Parses text rows in bulk with Arrow. Rows split from the right, so a word may hold anything."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nearword.errors import InputFileError, quote
from nearword.index.arrays import Rows
from nearword.index.parallel import cores, ordered_map
from nearword.index_builder.reading.layout import LINE_TOO_LONG, QUOTED, Layout, opens_a_quote
from nearword.index_builder.reading.report import MAX_LINE_BYTES, Chunk, Report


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
        count += len(chunk.words)
        yield chunk
    if layout.promised is not None and count != limit:
        report.check_count(layout.promised, count)


def _rows(
    blocks: Iterable[bytes], layout: Layout, limit: int | None, report: Report
) -> Iterator[_Lines]:
    """The lines that should be rows, without their padding."""
    for lines, ended in _lines(blocks, layout.newline, report):
        text = pc.ascii_rtrim(lines.text, layout.dialect.padding.decode())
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
        self._dialect = layout.dialect
        self._report = report

    def parse(self, lines: _Lines) -> Chunk:
        count, dimension = len(lines.text), self._layout.dimension
        split = {"max_splits": dimension, "reverse": True}
        if delimiter := self._dialect.delimiter:
            cells = pc.split_pattern(lines.text, delimiter, **split).flatten()
        else:
            cells = pc.ascii_split_whitespace(lines.text, **split).flatten()
        if len(cells) != count * (dimension + 1):
            raise self._first_fault(lines)
        is_value = np.ones(len(cells), bool)
        is_value[:: dimension + 1] = False
        values = cells.filter(is_value)
        if delimiter:
            values = pc.ascii_trim(values, ' "')
        if self._dialect.decimal != b".":
            values = pc.replace_substring(values, self._dialect.decimal, ".")
        try:
            vectors = values.cast(pa.float64()).to_numpy().reshape(count, dimension)
        except (pa.ArrowInvalid, UnicodeDecodeError):
            raise self._first_fault(lines) from None

        first_cells = cells.take(np.flatnonzero(~is_value)).view(pa.binary())
        words = first_cells.to_pylist()
        # Only these few need a closer look, one by one.
        odd = pc.match_substring_regex(first_cells, r'^$|^"|[ \t,;]').to_numpy(zero_copy_only=False)
        for at in np.flatnonzero(odd).tolist():
            line = lines.text.view(pa.binary())[at].as_py()
            words[at] = self._word(words[at], line, int(lines.numbers[at]))
        return Chunk(words, vectors, lines.numbers)

    def _word(self, cell: bytes, line: bytes, number: int) -> bytes:
        """The word in all that stands before a row's numbers."""
        dialect = self._dialect
        if self._layout.numbered:
            cell = cell.partition(dialect.delimiter or b" ")[2]
        if self._layout.quoted and (match := QUOTED.fullmatch(cell)):
            return match[1].replace(b'""', b'"')
        if not cell and not dialect.delimiter:
            if line[: len(line) - len(line.lstrip())] in (b" ", b"\t"):
                return b""
            return line[: len(line) - len(line.lstrip()) - 1]  # a word of nothing but spaces
        parts = cell.split(dialect.delimiter)
        if len(parts) > 1 and any(parts):
            last = parts[-1].strip(b' "')
            if dialect.delimiter or dialect.is_number(last):
                # "apollo 11" is a phrase, if a whole number stands out among the row's values.
                fractions = dialect.decimal in line[len(cell) :]
                if dialect.delimiter or not (last.isdigit() and fractions):
                    raise self._too_long(cell, number)
                self._report.note("words that end in a whole number, read as phrases", number)
        if cell.startswith((b" ", b"\t")):
            self._report.note("words that start with a space, kept so", number)
        return cell

    def _too_long(self, cell: bytes, number: int) -> InputFileError:
        cure = "quote it" if self._dialect.delimiter else "put tabs between the columns"
        return self._report.refusal(
            f"the row has more than the {self._layout.dimension:,} numbers of the others; "
            f"if {quote(cell.decode(errors='replace'))} is one word, {cure}",
            number,
        )

    def _first_fault(self, lines: _Lines) -> InputFileError:
        """Find the row that the bulk parse failed on."""
        dimension = self._layout.dimension
        rows = lines.text.view(pa.binary()).to_pylist()
        for line, number in zip(rows, lines.numbers.tolist(), strict=True):
            cells = self._dialect.cells(line)
            if len(cells) == 1 and self._layout.quoted and opens_a_quote(line):
                return self._report.refusal("a quoted word holds a line break; remove it", number)
            if len(cells) <= dimension:
                return self._report.refusal(
                    f"the row has {self._dialect.values(line):,} of the {dimension:,} numbers that "
                    "the others have; the file was probably cut short or edited",
                    number,
                )
            for cell in cells[-dimension:]:
                if not self._dialect.is_number(cell):
                    return self._report.refusal(
                        f"{quote(cell.decode(errors='replace'))} stands where a number should; "
                        f"a row needs a word and {dimension:,} numbers",
                        number,
                    )
        return self._report.refusal("a number near here is malformed", int(lines.numbers[0]))
