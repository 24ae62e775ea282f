"""Streams checked rows into the files of a version."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import xxhash
from numpy.typing import NDArray

from nearword.index import storage, vocabulary
from nearword.index.arrays import Floats
from nearword.index_builder.cleaning import Cleaner
from nearword.index_builder.reading import Chunk, Report

# A scan of a dimension-major matrix is twice as fast, so up to this size it is kept both ways.
_MAX_COLUMNS_BYTES = 2**30


class Writer:
    """Writes the words and vectors on creation; `append` adds other files, and `finish` seals."""

    def __init__(self, path: Path, report: Report, chunks: Iterable[Chunk]) -> None:
        self._path = path
        self._hashes: dict[str, xxhash.xxh3_64] = {}
        cleaner = Cleaner(report)
        for chunk in chunks:
            unit, lengths = cleaner.keep(chunk)
            self.append(storage.VECTORS, unit)
            self.append(storage.LENGTHS, lengths)
        words = cleaner.finish()
        self.append(storage.WORDS, b"".join(words))
        self.append(storage.OFFSETS, np.cumsum([0, *map(len, words)]))
        self.append(storage.LOOKUP, vocabulary.lookup_table(words))

        self.manifest = storage.Manifest(report.name, len(words), unit.shape[1])
        self.unit: Floats = self._mapped(storage.VECTORS).reshape(len(words), -1)
        self.lengths: Floats = self._mapped(storage.LENGTHS)
        if self.unit.nbytes <= _MAX_COLUMNS_BYTES:
            self._append_columns()

    def append(self, name: str, content: bytes | NDArray[Any]) -> int:
        if not isinstance(content, bytes):
            content = np.ascontiguousarray(content, storage.element_type(name)).tobytes()
        self._hashes.setdefault(name, xxhash.xxh3_64()).update(content)
        with (self._path / name).open("ab") as file:
            return file.write(content)

    def finish(self) -> storage.Manifest:
        self.manifest.checksums = {name: state.hexdigest() for name, state in self._hashes.items()}
        self.manifest.write(self._path)
        return self.manifest

    def _mapped(self, name: str) -> Floats:
        return np.frombuffer(storage.mapped(self._path / name), storage.element_type(name))

    def _append_columns(self) -> None:
        # A cache line of values at a time, from a cache's worth of rows at a time.
        for first in range(0, self.unit.shape[1], 16):
            strip = self.unit[:, first : first + 16]
            columns = np.empty(strip.shape[::-1], np.float32)
            for start in range(0, len(strip), 2048):
                columns[:, start : start + 2048] = strip[start : start + 2048].T
            for column in columns:
                self.append(storage.COLUMNS, column)
