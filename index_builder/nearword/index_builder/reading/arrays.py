"""Reads words and an array that are already in memory."""

from collections.abc import Generator, Iterable

import numpy as np
from numpy.typing import ArrayLike

from nearword.index_builder.reading.report import Chunk, Report, rows_per_chunk


def read(
    words: Iterable[str], vectors: ArrayLike, limit: int | None, report: Report
) -> Generator[Chunk]:
    words = list(words)
    try:
        matrix = np.asarray(vectors)
    except (ValueError, TypeError, RuntimeError) as error:
        raise report.refusal(f"the vectors are not an array: {error}") from None
    if matrix.ndim != 2 or matrix.dtype.kind not in "fiu" or len(matrix) != len(words):
        raise report.refusal(
            f"{len(words):,} words need a numeric array with a row for each, "
            f"not {matrix.dtype} of shape {matrix.shape}"
        )
    report.check_dimension(matrix.shape[1])
    for row, word in enumerate(words, 1):
        if not isinstance(word, str):
            raise report.refusal(f"a word must be a str, not {type(word).__name__}", row)
    words, step = words[:limit], rows_per_chunk(matrix.shape[1])
    for start in range(0, len(words), step):
        part = [word.encode(errors="backslashreplace") for word in words[start : start + step]]
        yield Chunk(part, matrix[start : start + len(part)], np.arange(len(part)) + start + 1)
