"""`export`: an index's words and vectors, written back as files that other programs read."""

import json
import logging
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Literal

import numpy as np

from nearword.errors import BuildError, quote
from nearword.index import Index
from nearword.index.arrays import Floats
from nearword.index_builder.output import replacing
from nearword.index_builder.progress import progress
from nearword.index_builder.reading.report import rows_per_chunk

_NOT_A_CELL = re.compile(r"[\n\r\t\ufeff]|^\s|\s$|  ")
_WORD2VEC_HEADER = re.compile(rb"[0-9]+ [0-9]+\r?\n")


def export(
    index: str | os.PathLike[str],
    file: str | os.PathLike[str],
    *,
    format: Literal["word2vec", "npy"] | None = None,
) -> list[Path]:
    """Write the current version's vectors, at their original lengths, and give the files written.

    By default the format is `npy` if the file's name ends so, else word2vec text. Beside a `.npy`
    goes its word list: `NAME.words.txt`, or `NAME.words.json` if a word is not fit for a line.

    Raises `InvalidIndexError` if the index cannot be opened, and `BuildError` if the file cannot be
    written or its format cannot hold one of the words.

    >>> from nearword.index_builder import build
    >>> _ = build((["cat", "dog"], [[1.0, 0.0], [1.0, 1.0]]), "pets")
    >>> [path.name for path in export("pets", "pets.npy")]
    ['pets.npy', 'pets.words.txt']
    """
    target = Path(file)
    format = format or ("npy" if target.suffix.lower() == ".npy" else "word2vec")
    if format not in ("word2vec", "npy"):
        raise BuildError(f"the format must be word2vec or npy, not {format!r}")
    opened = Index.open(index)
    return (_write_npy if format == "npy" else _write_word2vec)(opened, opened.vocabulary(), target)


def _write_word2vec(index: Index, words: list[str], target: Path) -> list[Path]:
    import pyarrow as pa  # slow to import
    import pyarrow.compute as pc

    if unfit := next(filter(_NOT_A_CELL.search, words), None):
        raise BuildError(f"word2vec text cannot hold the word {quote(unfit)}; use --format npy")
    if phrase := next((word for word in words if " " in word), None):
        logging.getLogger("nearword").warning(
            "words such as %s hold a space, which gensim cannot read; --format npy is safe",
            quote(phrase),
        )

    def is_word2vec(file: IO[bytes]) -> bool:
        return bool(_WORD2VEC_HEADER.match(file.read(64)))

    dimension = index.info().dimension
    with replacing(target, "a word2vec file", is_word2vec) as path, path.open("wb") as file:
        file.write(f"{len(words)} {dimension}\n".encode())
        for part, vectors in _blocks(index, words):
            # Arrow prints the fewest digits that give the same float32 back.
            cells = pa.array(vectors.ravel()).cast(pa.string())
            rows = pa.ListArray.from_arrays(np.arange(len(part) + 1) * dimension, cells)
            values = pc.binary_join(rows, " ").to_pylist()
            file.write("".join(map("{} {}\n".format, part, values)).encode())
    return [target]


def _write_npy(index: Index, words: list[str], target: Path) -> list[Path]:
    as_json = any(map(_NOT_A_CELL.search, words))
    listed = target.with_suffix(".words.json" if as_json else ".words.txt")

    def is_npy(file: IO[bytes]) -> bool:
        return file.read(6) == np.lib.format.MAGIC_PREFIX

    # Any text could be a word list, so it counts as one only beside the array that it names.
    with (
        replacing(target, "a .npy file", is_npy) as path,
        replacing(listed, f"the word list of {target}", lambda _: target.exists()) as words_path,
        path.open("wb") as file,
    ):
        shape = len(words), index.info().dimension
        header = {"descr": "<f4", "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_1_0(file, header)
        for _, vectors in _blocks(index, words):
            file.write(vectors.tobytes())
        text = json.dumps(words, ensure_ascii=False) if as_json else "\n".join(words)
        words_path.write_bytes(f"{text}\n".encode())
    return [target, listed]


def _blocks(index: Index, words: list[str]) -> Iterator[tuple[list[str], Floats]]:
    step = rows_per_chunk(index.info().dimension)
    with progress("Writing", len(words)) as bar:
        for start in range(0, len(words), step):
            part = words[start : start + step]
            yield part, index.vectors(part)
            bar.update(len(part))
