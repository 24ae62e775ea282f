"""Reads tables whose columns have types: Parquet, Arrow and JSON."""

import json
import re
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import IO, Any
from uuid import UUID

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
_ONE_A_LINE = "JSON Lines has one object a line; load other JSON in Python and pass it to build()"
_JSON_ENTRY = re.compile(rb'\s*[{,]\s*("(?:[^"\\]|\\.)*")\s*:\s*(\[[^]["{]*\]|null)')
_NUMBER = r"[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|nan|inf)"
_TEXT_VECTOR = rf"(?i)^[\[({{\s]*{_NUMBER}([\s,;]+{_NUMBER})+[\])}}\s]*$"
_PACKED_TEXT = r"^[\w+/]{128,}=*$|^\[\s*-?\d+\.\d"  # base64, or an array printed in part
_HOLDS_A_LIST = re.compile(r"list(_view)?<\w+: (half|float|double|decimal|u?int)")
_FLOATS = pa.list_(pa.float64())
# Spark's vector. Type 0 is sparse; type 1 is dense, and has values alone.
_SPARK = pa.struct(
    {"type": pa.int8(), "size": pa.int32(), "indices": pa.list_(pa.int32()), "values": _FLOATS}
)


def read_parquet(file: IO[bytes], report: Report) -> Iterator[Chunk]:
    with _as_refusals("Parquet", report):
        report.rows = pa.parquet.read_metadata(file).num_rows
        yield from _chunks(_parquet_batches(file, report), report)


def read_parts(folder: Path, report: Report) -> Generator[Chunk]:
    """One table in many Parquet files. Spark and Dask start other files' names with _ or a dot."""
    parts, report.rows = [], 0
    for part in sorted(folder.iterdir(), key=lambda part: columns.natural(part.name)):
        if part.is_dir():  # a partition's key, or which parts are current, would be lost
            raise report.refusal(f"it holds a folder, {quote(part.name)}; save it as plain parts")
        if not part.name.startswith(("_", ".")):
            with _as_refusals(f"Parquet, at {quote(part.name)}", report):
                report.rows += pa.parquet.read_metadata(part).num_rows
            parts.append(part)
    with _as_refusals("Parquet", report):
        yield from _chunks((b for part in parts for b in _parquet_batches(part, report)), report)


def _parquet_batches(file: IO[bytes] | Path, report: Report) -> Iterator[Any]:
    # Without a buffer size, a whole row group is read at once, and it may be the whole file.
    table = pa.parquet.ParquetFile(file, buffer_size=_COLUMN_BUFFER_BYTES, pre_buffer=False)
    if sample := next(table.iter_batches(_SAMPLE_ROWS, use_threads=False), None):
        width = max(_lengths(cells).max() for cells in sample.columns) + sample.num_columns
        batches = table.iter_batches(rows_per_chunk(int(width)), use_threads=False)
        yield from _indexed(batches, table.schema_arrow, lambda: table.metadata.num_rows, report)


def read_arrow(file: IO[bytes], report: Report) -> Iterator[Chunk]:
    def batches() -> Iterator[Any]:
        file.seek(0)
        table = opened(file)
        yield from table if is_stream else map(table.get_batch, range(table.num_record_batches))

    with _as_refusals("Arrow", report):
        is_stream = file.read(6) != b"ARROW1"
        opened = pa.ipc.open_stream if is_stream else pa.ipc.open_file
        file.seek(0)
        rows = _indexed(batches(), opened(file).schema, lambda: sum(map(len, batches())), report)
        yield from _chunks(rows, report)


def _pandas_index(schema: Any) -> tuple[str, range | None]:
    """The name of pandas' index, and its values if they are a range, which has no column."""
    try:
        (index,) = schema.pandas_metadata["index_columns"]
        if isinstance(index, str):
            return index, None
        return str(index["name"] or ""), range(index["start"], index["stop"], index["step"])
    except (TypeError, KeyError, ValueError):  # not from pandas, or not one index
        return "", None


def _indexed(
    batches: Iterator[Any], schema: Any, count: Callable[[], int], report: Report
) -> Iterator[Any]:
    name, ids = _pandas_index(schema)
    if ids is None or name in schema.names or not (name or ids.start):
        yield from batches
    elif len(ids) == count():
        for batch in batches:
            cells, ids = pa.array(ids[: len(batch)], pa.int64()), ids[len(batch) :]
            yield batch.append_column(name or "__index_level_0__", cells)
    elif name and report.options.word_column is None and report.options.words is None:
        raise report.refusal(
            f"the index {quote(name)} does not fit the rows; "
            "save it as a column, or name another with --word-column"
        )
    else:
        yield from batches


def read_json(blocks: Iterator[bytes], report: Report) -> Iterator[Chunk]:
    """JSON Lines, or one object from word to vector."""
    head = next(blocks)
    blocks, first = chain([head], blocks), _JSON_ENTRY.match(head)
    is_lines = not first or re.search(rb"\}[ \t\r]*\n\s*\{", head)
    if first and not is_lines and not re.match(rb'\s*,\s*"[^"]*"\s*:\s*["\d]', head[first.end() :]):
        blocks = _entries_as_lines(blocks, report)
    with _as_refusals("JSON", report):
        yield from _chunks(_json_batches(blocks, report), report)


def _entries_as_lines(blocks: Iterator[bytes], report: Report) -> Iterator[bytes]:
    """Parsed whole, the object would take many times the file's size in memory."""
    rest = b""
    for block in blocks:
        text, at, lines = rest + block, 0, []
        while entry := _JSON_ENTRY.match(text, at):
            lines.append(b'{"word":%b,"vector":%b}\n' % (entry[1], entry[2].replace(b"\n", b" ")))
            at = entry.end()
        yield b"".join(lines)
        if len(rest := text[at:]) > MAX_LINE_BYTES:
            break
    if rest.strip() != b"}":
        found = quote(rest[:40].decode(errors="replace"))
        raise report.refusal(f"expected a word and its list of numbers at {found}; {_ONE_A_LINE}")


def _json_batches(blocks: Iterator[bytes], report: Report) -> Iterator[Any]:
    parsing = None
    for text in _whole_lines(blocks, report):
        if parsing is None:
            fields = _json_types(text, report)
            known = pa.schema({name: kind for name, kind in fields.items() if kind is not None})
            parsing = pa.json.ParseOptions(known, unexpected_field_behavior="ignore")
        reading = pa.json.ReadOptions(use_threads=False, block_size=len(text) + 1)
        for batch in pa.json.read_json(pa.BufferReader(text), reading, parsing).to_batches():
            unread = pa.nulls(len(batch))
            yield pa.record_batch({n: batch[n] if n in known.names else unread for n in fields})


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


def _json_types(text: bytes, report: Report) -> dict[str, Any]:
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
        elif types == {list} and {type(x) for v in values for x in v} & {int, float}:
            fields[name] = _FLOATS
        elif types == {dict} and all({"type", "values"} <= value.keys() for value in values):
            fields[name] = _SPARK
        elif types == {dict}:
            fields[name] = pa.struct([])
        elif types == {str, int}:
            raise report.refusal(f"{quote(name)} is text in some lines and a number in others")
        else:
            fields[name] = None
    return fields


def _chunks(batches: Iterable[Any], report: Report) -> Iterator[Chunk]:
    report.place = "row"
    limit, count, choice = report.options.limit, 0, None
    for batch in filter(len, batches):
        if choice is None:
            names, sample = batch.schema.names, batch[:_SAMPLE_ROWS]
            sample.validate(full=True)
            kinds = list(map(_kind, sample.columns, names))
            choice = columns.choose(names, kinds, report, _pandas_index(batch.schema)[0])
            dimension = sum(int(_lengths(sample.column(at))[0]) for at in choice.values)
            if not dimension:
                raise report.refusal("the vector is missing", 1)
            report.check_dimension(dimension, 1)
        if batch.schema.names[: len(names)] != names:
            raise report.refusal("this part has other columns than the first", count + 1)
        if limit is not None:
            batch = batch[: limit - count]
        step = rows_per_chunk(dimension)
        for start in range(0, len(batch), step):
            part = batch[start : start + step]
            part.validate(full=True)  # Arrow trusts a file's offsets, even damaged ones
            vectors = _vectors(part, choice, dimension, count + 1, report)
            words = (
                [] if choice.word is None else _words(part.column(choice.word), count + 1, report)
            )
            yield Chunk(words, vectors, np.arange(count, count + len(part)) + 1)
            count += len(part)
        if count == limit:
            return


def _stored(cells: Any) -> Any:
    """The plain values of a column of categories, tensors or string views."""
    if isinstance(cells, pa.ExtensionArray):
        return cells.storage
    if pa.types.is_dictionary(cells.type):
        return cells.dictionary_decode()
    return cells.cast(pa.large_string()) if cells.type == pa.string_view() else cells


def _is_text(cells: Any) -> bool:
    return cells.type in (pa.string(), pa.large_string())


def _is_spark(cells: Any) -> bool:
    return pa.types.is_struct(cells.type) and set(cells.type.names) == set(_SPARK.names)


def _is_list(cells: Any) -> bool:
    return isinstance(cells.type, pa.ListType | pa.LargeListType | pa.FixedSizeListType)


def _kind(column: Any, name: str) -> Kind:
    cells = _stored(column).drop_null()
    kind = cells.type
    if pa.types.is_integer(kind):
        counts_up = cells.to_pylist() in ([*range(at, at + len(column))] for at in (0, 1))
        return Kind.ROW_NUMBER if counts_up else Kind.WHOLE
    if pa.types.is_floating(kind) or pa.types.is_decimal(kind):
        # One missing id makes pandas store them all as floats. A numbered column is a value.
        is_id = not re.search(r"\d", name) and all(float(x).is_integer() for x in cells.to_pylist())
        return Kind.WHOLE if is_id else Kind.NUMBER
    if _is_text(cells):
        vectors = pc.match_substring_regex(cells, _TEXT_VECTOR).true_count
        if 2 * vectors > len(cells):
            return Kind.LIST
        packed = pc.match_substring_regex(cells, _PACKED_TEXT).true_count
        return Kind.BYTES if 2 * packed > len(cells) else Kind.TEXT
    if column.type == pa.uuid():
        return Kind.TEXT
    if kind in (pa.binary(), pa.large_binary()):
        return Kind.BYTES
    if _HOLDS_A_LIST.search(str(kind)):
        return Kind.LIST
    is_packed = pa.types.is_struct(kind) or pa.types.is_fixed_size_binary(kind)
    return Kind.PACKED if is_packed else Kind.OTHER


def _split(text: Any) -> Any:
    spaced = pc.replace_substring(pc.replace_substring(text, ",", " "), ";", " ")
    return pc.ascii_split_whitespace(pc.ascii_trim(spaced, "[](){} \t\r\n"))


def _lengths(cells: Any) -> Any:
    """How many values each cell has."""
    cells = _stored(cells)
    if _is_spark(cells):
        form, size, _, values = (pc.struct_field(cells, name) for name in _SPARK.names)
        lengths = pc.if_else(pc.equal(form, 0), size, pc.list_value_length(values))
    elif _is_list(cells) or _is_text(cells):
        lengths = pc.list_value_length(_split(cells) if _is_text(cells) else cells)
    else:
        return np.ones(len(cells), int)
    return lengths.fill_null(0).to_numpy()


def _check(is_bad: Any, cause: str, first_row: int, report: Report) -> None:
    for at in np.flatnonzero(is_bad)[:1].tolist():
        raise report.refusal(cause, first_row + at)


def _vectors(batch: Any, choice: Choice, dimension: int, first_row: int, report: Report) -> Any:
    parts, width = [], dimension // len(choice.values)
    for column in choice.values:
        cells = _stored(batch.column(column))
        if width == 1 and pa.types.is_floating(cells.type) and not cells.null_count:
            parts.append(cells.to_numpy()[:, None])  # the checks below would double the time
            continue
        name = quote(batch.field(column).name)
        lengths = _lengths(cells)
        _check(lengths == 0, "the vector is missing", first_row, report)
        if _is_text(cells):
            fits = pc.match_substring_regex(cells, _TEXT_VECTOR)
            _check(pc.invert(fits), f"{name} is no list of numbers", first_row, report)
            cells = _split(cells)
        is_odd = lengths != width
        cause = f"the vector has {lengths[is_odd.argmax()]:,} values, and the first has {width:,}"
        _check(is_odd, cause, first_row, report)
        if _is_spark(cells):
            parts.append(_dense(cells, width, first_row, report))
            continue
        values = cells.flatten() if _is_list(cells) else cells
        if pa.types.is_nested(values.type):
            raise report.refusal(
                f"column {name} is nested; save it as a flat list of numbers, "
                "or name other values with --vector-columns"
            )
        if values.null_count:
            is_null = np.reshape(values.is_null(), (-1, width)).any(axis=1)
            _check(is_null, "a value is missing", first_row, report)
        if not pa.types.is_floating(values.type):
            values = values.cast(pa.float64(), safe=False)
        parts.append(values.to_numpy().reshape(-1, width))
    return np.hstack(parts)


def _dense(cells: Any, width: int, first_row: int, report: Report) -> Any:
    is_sparse = cells.field("type").to_numpy() == 0
    indices, values = cells.field("indices").filter(is_sparse), cells.field("values")
    stored, rows = values.filter(is_sparse), np.flatnonzero(is_sparse)
    at = indices.flatten().fill_null(-1).to_numpy()
    owners = np.repeat(rows, _lengths(indices))
    bad = [*rows[_lengths(indices) != _lengths(stored)], *owners[(at < 0) | (at >= width)]]
    if bad:
        raise report.refusal("the sparse vector's indices do not fit it", first_row + min(bad))
    vectors = np.zeros((len(cells), width))
    vectors[owners, at] = stored.flatten()
    vectors[~is_sparse] = np.reshape(values.filter(~is_sparse).flatten(), (-1, width))
    return vectors


def _words(column: Any, first_row: int, report: Report) -> list[bytes]:
    cells = _stored(column)
    if column.type == pa.uuid():
        return [str(UUID(bytes=x)).encode() if x else b"" for x in cells.to_pylist()]
    if pa.types.is_floating(cells.type):
        ids = cells.to_numpy(zero_copy_only=False)
        cause = f"an id stored as {ids.dtype} may have lost digits; save ids as integers or text"
        _check(np.abs(ids) >= 2.0 ** (np.finfo(ids.dtype).nmant + 1), cause, first_row, report)
        return [b"" if x != x else np.format_float_positional(x, trim="-").encode() for x in ids]
    if pa.types.is_nested(cells.type) or pa.types.is_fixed_size_binary(cells.type):
        raise report.refusal(f"{quote(str(cells.type))} is no type for words; check --word-column")
    if cells.type not in (pa.binary(), pa.large_binary()):
        cells = cells.cast(pa.large_string())
    words: list[bytes] = cells.cast(pa.large_binary()).fill_null(b"").to_pylist()
    return words


@contextmanager
def _as_refusals(name: str, report: Report) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, UnicodeError) as error:
        cause = str(error).partition("\n")[0]
        if name == "JSON":  # Arrow counts rows within a block, which would mislead
            cause = cause.partition(" in row ")[0]
        raise report.refusal(
            f"cannot read it as {name} ({cause!r}); it may be truncated or damaged"
        ) from None
