"""Reads vectors that are already in memory."""

from collections.abc import Generator, Iterable, Mapping
from itertools import islice
from typing import Any, Protocol, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike

from nearword.index_builder.models import fasttext
from nearword.index_builder.reading import word_lists
from nearword.index_builder.reading.report import Chunk, Report, rows_per_chunk


@runtime_checkable
class KeyedVectors(Protocol):
    """The part of gensim's class that is read."""

    index_to_key: Any
    vectors: Any


InMemory = tuple[Iterable[str | int], ArrayLike] | Mapping[Any, ArrayLike] | KeyedVectors


def read(source: InMemory, report: Report) -> Generator[Chunk]:
    if isinstance(source, Mapping):
        return _from_mapping(source, report)
    if isinstance(source, KeyedVectors):
        if isinstance(source, fasttext.FastTextKeyedVectors):
            report.model = fasttext.from_gensim(source, report)
        return _from_array(source.index_to_key, source.vectors, report)
    if isinstance(source, tuple | list) and len(source) == 2 and isinstance(source[0], Iterable):
        return _from_array(source[0], source[1], report)
    raise report.refusal(
        "a source is a path, an address, (words, array), a mapping from word to vector, or "
        f"gensim's KeyedVectors (a model's .wv), not {type(source).__name__}"
    )


def _from_array(keys: Iterable[object], vectors: ArrayLike, report: Report) -> Generator[Chunk]:
    if isinstance(keys, set | frozenset):
        raise report.refusal("a set has no order; give a list of words, or a dict from word to row")
    keys, first = (
        word_lists.by_row(keys.items(), report) if isinstance(keys, Mapping) else (keys, 0)
    )
    keys, matrix = list(keys), _array(vectors, report)
    if matrix.ndim != 2 or matrix.dtype.kind not in "fiu":
        raise report.refusal(
            f"{len(keys):,} words need a numeric array with a row for each, "
            f"not {matrix.dtype} of shape {matrix.shape}"
        )
    word_lists.check_rows(len(matrix), first, len(keys), report.options.limit, report)
    report.check_dimension(matrix.shape[1])
    keys, step = keys[: report.options.limit], rows_per_chunk(matrix.shape[1])
    for start in range(0, len(keys), step):
        part, at = keys[start : start + step], first + start
        words = [_word(key, row, report) for row, key in enumerate(part, at + 1)]
        yield Chunk(words, matrix[at : at + len(part)], np.arange(len(part)) + at + 1)


def _from_mapping(mapping: Mapping[Any, ArrayLike], report: Report) -> Generator[Chunk]:
    if not mapping:
        return
    dimension = _array(next(iter(mapping.values())), report, 1).size
    report.check_dimension(dimension, 1)
    entries = enumerate(islice(mapping.items(), report.options.limit), 1)
    while part := list(islice(entries, rows_per_chunk(dimension))):
        vectors = np.empty((len(part), dimension))
        for at, (row, (_, value)) in enumerate(part):
            vector = _array(value, report, row)
            if vector.shape != (dimension,) or vector.dtype.kind not in "fiu":
                raise report.refusal(
                    f"each vector must be a row of {dimension:,} numbers, "
                    f"not {vector.dtype} of shape {vector.shape}",
                    row,
                )
            vectors[at] = vector
        words = [_word(key, row, report) for row, (key, _) in part]
        yield Chunk(words, vectors, np.array([row for row, _ in part]))


def _array(values: ArrayLike, report: Report, row: int | None = None) -> Any:
    try:
        return np.asarray(values)
    except (ValueError, TypeError, RuntimeError) as error:
        raise report.refusal(f"the vectors are not an array: {error}", row) from None


def _word(key: object, row: int, report: Report) -> bytes:
    if isinstance(key, str):
        return key.encode(errors="backslashreplace")
    if isinstance(key, int | np.integer) and not isinstance(key, bool):
        return b"%d" % int(key)
    raise report.refusal(f"a word must be a str or an int, not {type(key).__name__}", row)
