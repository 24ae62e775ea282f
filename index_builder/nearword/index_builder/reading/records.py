"""Reads tables whose columns have types: Parquet, Arrow and JSON Lines."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json
import pyarrow.parquet

from nearword.errors import quote
from nearword.index_builder.reading import columns
from nearword.index_builder.reading.columns import Choice, Kind
from nearword.index_builder.reading.report import (
    MAX_LINE_BYTES,
    Chunk,
    Report,
    rows_per_chunk,
)

_SAMPLE_ROWS = 64
_COLUMN_BUFFER_BYTES = 2**16
_NUMBER_TYPES = ({int}, {float}, {int, float})
_ONE_A_LINE = "JSON Lines has one object a line; load other JSON in Python and pass it to build()"


def read_parquet(file: IO[bytes], report: Report) -> Iterator[Chunk]:
    with _as_refusals("Parquet", report):
        # Without a buffer size, a whole row group is read at once, and it may be the whole file.
        table = pa.parquet.ParquetFile(file, buffer_size=_COLUMN_BUFFER_BYTES, pre_buffer=False)
        report.rows = table.metadata.num_rows
        if not report.rows:
            return
        sample = next(table.iter_batches(_SAMPLE_ROWS, use_threads=False))
        choice = _choose(sample, report)
        step = rows_per_chunk(_dimension(sample, choice, report))
        yield from _chunks(table.iter_batches(step, use_threads=False), choice, report)


def read_arrow(file: IO[bytes], report: Report) -> Iterator[Chunk]:
    with _as_refusals("Arrow", report):
        is_stream = file.read(6) != b"ARROW1"
        file.seek(0)
        if is_stream:
            batches = pa.ipc.open_stream(file)
        else:
            table = pa.ipc.open_file(file)
            batches = map(table.get_batch, range(table.num_record_batches))
        yield from _chunks(batches, None, report)


def read_json_lines(blocks: Iterator[bytes], report: Report) -> Iterator[Chunk]:
    with _as_refusals("JSON Lines", report):
        yield from _chunks(_json_batches(blocks, report), None, report)


def _json_batches(blocks: Iterator[bytes], report: Report) -> Iterator[Any]:
    parsing = None
    for text in _whole_lines(blocks, report):
        parsing = parsing or pa.json.ParseOptions(
            _json_schema(text, report), unexpected_field_behavior="ignore"
        )
        reading = pa.json.ReadOptions(use_threads=False, block_size=len(text) + 1)
        yield from pa.json.read_json(pa.BufferReader(text), reading, parsing).to_batches()


def _whole_lines(blocks: Iterator[bytes], report: Report) -> Iterator[bytes]:
    rest = b""
    for block in blocks:
        text, _, rest = (rest + block).rpartition(b"\n")
        if len(rest) > MAX_LINE_BYTES:
            raise report.refusal(f"a line is longer than {MAX_LINE_BYTES:,} bytes; {_ONE_A_LINE}")
        if text.strip():
            yield text
    if rest.strip():
        yield rest


def _json_schema(text: bytes, report: Report) -> Any:
    """The first lines' types. Arrow's own guess would turn a word like 2020-01-01 into a time."""
    lines = text.split(b"\n", _SAMPLE_ROWS)[:_SAMPLE_ROWS]
    try:
        rows = [dict(json.loads(line)) for line in lines if line.strip()]
    except (ValueError, TypeError, RecursionError):
        raise report.refusal(f"one of the first lines is no JSON object; {_ONE_A_LINE}") from None
    fields = {}
    for name in dict.fromkeys(name for row in rows for name in row):
        values = [row[name] for row in rows if row.get(name) is not None]
        types = set(map(type, values))
        if types == {str}:
            fields[name] = pa.string()
        elif types == {int}:
            fields[name] = pa.int64()
        elif float in types and types <= {int, float}:
            fields[name] = pa.float64()
        elif types == {list} and {type(x) for v in values for x in v} in _NUMBER_TYPES:
            fields[name] = pa.list_(pa.float64())
        elif types == {str, int}:
            raise report.refusal(f"{quote(name)} is text in some lines and a number in others")
        else:
            report.note(f"columns left out: {quote(name)}")
    return pa.schema(fields)


def _chunks(batches: Iterable[Any], choice: Choice | None, report: Report) -> Iterator[Chunk]:
    report.place = "row"
    limit, count, dimension = report.options.limit, 0, 0
    for batch in batches:
        if not len(batch):
            continue
        choice = choice or _choose(batch[:_SAMPLE_ROWS], report)
        dimension = dimension or _dimension(batch, choice, report)
        if limit is not None:
            batch = batch[: limit - count]
        step = rows_per_chunk(dimension)
        for start in range(0, len(batch), step):
            part = batch[start : start + step]
            part.validate(full=True)  # Arrow trusts a file's offsets, even damaged ones
            vectors = _vectors(part, choice, dimension, count + 1, report)
            words = [] if choice.word is None else _words(part.column(choice.word))
            yield Chunk(words, vectors, np.arange(count, count + len(part)) + 1)
            count += len(part)
        if count == limit:
            return


def _choose(sample: Any, report: Report) -> Choice:
    return columns.choose(sample.schema.names, [_kind(cells) for cells in sample.columns], report)


def _stored(cells: Any) -> Any:
    """The plain values of a column of categories, or of tensors."""
    if isinstance(cells, pa.ExtensionArray):
        return cells.storage
    return cells.dictionary_decode() if pa.types.is_dictionary(cells.type) else cells


def _kind(cells: Any) -> Kind:
    cells = _stored(cells)
    kind = cells.type
    if pa.types.is_integer(kind):
        first = cells[0].as_py()
        counts_up = first in (0, 1) and cells.to_pylist() == list(range(first, first + len(cells)))
        return Kind.ROW_NUMBER if counts_up else Kind.WHOLE
    if pa.types.is_floating(kind):
        return Kind.NUMBER
    if kind in (pa.string(), pa.large_string(), pa.string_view(), pa.binary(), pa.large_binary()):
        return Kind.TEXT
    if isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType) and (
        pa.types.is_floating(kind.value_type) or pa.types.is_integer(kind.value_type)
    ):
        return Kind.LIST
    return Kind.OTHER


def _lengths(batch: Any, choice: Choice) -> Any:
    """How many values each row has."""
    cells = _stored(batch.column(choice.values[0]))
    if not pa.types.is_nested(cells.type):
        return np.full(len(batch), len(choice.values))
    return pc.list_value_length(cells).fill_null(0).to_numpy()


def _dimension(batch: Any, choice: Choice, report: Report) -> int:
    dimension = int(_lengths(batch[:1], choice)[0])
    report.check_dimension(dimension)
    return dimension


def _vectors(batch: Any, choice: Choice, dimension: int, first_row: int, report: Report) -> Any:
    lengths = _lengths(batch, choice)
    for at in np.flatnonzero(lengths != dimension)[:1].tolist():
        raise report.refusal(
            f"the vector has {lengths[at]:,} values, and the first has {dimension:,}",
            first_row + at,
        )
    parts = []
    for column in choice.values:
        cells = _stored(batch.column(column))
        values = cells.flatten() if pa.types.is_nested(cells.type) else cells
        if values.null_count:
            at = pc.index(values.is_null(), True).as_py() // (len(values) // len(batch))
            raise report.refusal("a value is missing", first_row + at)
        parts.append(values.to_numpy().reshape(len(batch), -1))
    return np.hstack(parts)


def _words(cells: Any) -> list[bytes]:
    cells = _stored(cells)
    if _kind(cells) != Kind.TEXT:
        cells = cells.cast(pa.string())
    words: list[bytes] = cells.cast(pa.large_binary()).fill_null(b"").to_pylist()
    return words


@contextmanager
def _as_refusals(name: str, report: Report) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, UnicodeError) as error:
        cause = str(error).partition("\n")[0]
        if name == "JSON Lines":  # Arrow counts rows within a block, which would mislead
            cause = cause.partition(" in row ")[0]
        raise report.refusal(
            f"cannot read it as {name} ({cause!r}); it may be truncated or damaged"
        ) from None
