"""Streams the rows of a .npy or safetensors matrix. These have no words of their own."""

import json
from collections.abc import Iterator
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from nearword.index_builder.reading.report import Chunk, Report, rows_per_chunk

_MAX_HEADER_BYTES = 100_000_000  # the safetensors format's own limit
_TENSORS_SHOWN = 20
_TENSOR_TYPES = {
    "F64": "<f8",
    "F32": "<f4",
    "F16": "<f2",
    "BF16": "<u2",
    "I8": "i1",
    "I16": "<i2",
    "I32": "<i4",
    "I64": "<i8",
}


def read_npy(file: IO[bytes], report: Report) -> Iterator[Chunk]:
    try:
        is_first = npy.read_magic(file) == (1, 0)
        read_header = npy.read_array_header_1_0 if is_first else npy.read_array_header_2_0
        shape, by_column, dtype = read_header(file)
    except Exception as error:  # the header is Python syntax, which fails in many ways
        raise report.refusal(f"the .npy header is damaged ({error})") from None
    if dtype.hasobject:
        raise report.refusal(
            "this array holds pickled objects, which are never loaded; save a matrix of numbers"
        )
    yield from _rows(file, shape, dtype, by_column, report)


def read_safetensors(file: IO[bytes], report: Report) -> Iterator[Chunk]:
    """The file is a header's length, a JSON header, and each tensor's values row by row."""
    size = int.from_bytes(file.read(8), "little")
    try:
        header = json.loads(file.read(min(size, _MAX_HEADER_BYTES)))
        header.pop("__metadata__", None)
        tensor = header[_tensor_name(header, report)]
        kind, shape = str(tensor["dtype"]), tuple(map(int, tensor["shape"]))
        file.seek(8 + size + tensor["data_offsets"][0])
    except (ValueError, LookupError, TypeError, OverflowError, RecursionError):
        raise report.refusal("the safetensors header is damaged, so fetch it again") from None
    if "mapping" in header:  # model2vec's quantised vocabulary, in which words share rows
        raise report.refusal(
            "the tensor 'mapping' gives each word its row; build from the model's folder"
        )
    if kind not in _TENSOR_TYPES:
        raise report.refusal(f"values of type {kind!r} cannot be read; save them as float32")
    for chunk in _rows(file, shape, np.dtype(_TENSOR_TYPES[kind]), False, report):
        if kind == "BF16":  # the upper half of a float32; numpy has no such type
            chunk = chunk._replace(vectors=(chunk.vectors.astype("<u4") << 16).view("<f4"))
        yield chunk


def _tensor_name(header: dict[str, Any], report: Report) -> str:
    names = [name for name, tensor in header.items() if len(tensor["shape"]) == 2]
    member = report.options.member
    if member in names:
        return str(member)
    if len(names) == 1 and (member is None or report.in_archive):
        return names[0]
    names.sort(key=lambda name: -header[name]["shape"][0])  # a vocabulary has the most rows
    listed = ", ".join(f"{name!r} {header[name]['shape']}" for name in names[:_TENSORS_SHOWN])
    raise report.refusal(f"pass --member NAME to choose a matrix; it holds {listed or 'none'}")


def _rows(
    file: IO[bytes], shape: tuple[int, ...], dtype: np.dtype[Any], by_column: bool, report: Report
) -> Iterator[Chunk]:
    """Rows are read rather than mapped, since mapped pages count as the process's memory."""
    if len(shape) != 2 or dtype.kind not in "fiu":
        raise report.refusal(f"it must be a matrix of numbers, not {dtype} of shape {shape}")
    if report.options.words is None:
        raise report.refusal("this is a matrix with no words; list them with --words FILE")
    rows, dimension = shape
    report.check_dimension(dimension)
    report.place, report.rows = "row", rows
    origin, step = file.tell(), rows_per_chunk(dimension)

    def values(first: int, count: int) -> Any:
        file.seek(origin + first * dtype.itemsize)
        data = file.read(count * dtype.itemsize)
        if len(data) < count * dtype.itemsize:
            raise report.refusal("the file is truncated, so fetch it again")
        return np.frombuffer(data, dtype)

    wanted = min(rows, report.options.limit or rows)
    for start in range(0, wanted, step):
        count = min(step, wanted - start)
        if by_column:
            vectors = np.stack([values(at * rows + start, count) for at in range(dimension)], 1)
        else:
            vectors = values(start * dimension, count * dimension).reshape(count, dimension)
        yield Chunk([], vectors, np.arange(start, start + count) + 1)
