"""Streams checked rows into the files of a version."""

import mmap
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import xxhash
from numpy.typing import NDArray

from nearword.index import storage
from nearword.index.arrays import Floats
from nearword.index.parallel import ordered_map
from nearword.index.search import codes
from nearword.index.storage import vocabulary
from nearword.index_builder.cleaning import Cleaner
from nearword.index_builder.reading import Chunk, Report

# Linux caches a file in pieces as large as the writes that made it, and only whole huge pages can
# be mapped as such, which makes a walk about a fifth faster.
_HUGE_PAGE = 2**21
# Values worked on at a time (1 MiB of float32), which bounds memory.
_VALUES_PER_BLOCK = 2**18


class Writer:
    """Writes the words and vectors on creation; `append` adds other files, and `finish` seals."""

    def __init__(self, path: Path, report: Report, chunks: Iterable[Chunk]) -> None:
        self.path = path
        self._hashes: dict[str, xxhash.xxh3_64] = {}
        self._pending: dict[str, bytearray] = {}
        self._maps: dict[str, mmap.mmap] = {}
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
        self.unit: Floats = self.so_far().array(storage.VECTORS, len(words), -1)
        self.lengths: Floats = self.so_far().array(storage.LENGTHS)

    def append(self, name: str, content: bytes | NDArray[Any]) -> int:
        if not isinstance(content, bytes):
            content = np.ascontiguousarray(content, storage.element_type(name)).tobytes()
        self._hashes.setdefault(name, xxhash.xxh3_64()).update(content)
        pending = self._pending.setdefault(name, bytearray())
        pending += content
        if len(pending) >= _HUGE_PAGE:
            self._write(name, len(pending) - len(pending) % _HUGE_PAGE)
        return len(content)

    def so_far(self) -> storage.Version:
        """What has been appended, mapped."""
        self._flush()
        self._maps |= {
            n: storage.mapped(self.path / n) for n in self._hashes if n not in self._maps
        }
        self.manifest.checksums = {name: state.hexdigest() for name, state in self._hashes.items()}
        return storage.Version(self.path, self.manifest, self._maps)

    def finish(self) -> storage.Manifest:
        self.manifest.frequencies = self.so_far().frequencies()
        self.manifest.write(self.path)
        return self.manifest

    def add_codes(self) -> None:
        step = max(1, _VALUES_PER_BLOCK // self.unit.shape[1])
        blocks = [self.unit[start : start + step] for start in range(0, len(self.unit), step)]
        scales, errors = codes.scales(self.unit), []
        for coded, error in ordered_map(partial(codes.encode, scales=scales), blocks):
            self.append(storage.CODES, coded)
            errors.append(error)
        self.append(storage.CODE_SCALES, scales)
        self.manifest.code_error = max(errors)

    def release_vectors(self) -> None:
        """Stop counting the vectors as this process's memory, until they are next read."""
        self._maps[storage.VECTORS].madvise(mmap.MADV_DONTNEED)

    def remove(self, name: str) -> None:
        self._flush()
        if self._hashes.pop(name, None):
            (self.path / name).unlink()

    def _flush(self) -> None:
        for name in list(self._pending):
            self._write(name, len(self._pending[name]))
        self._pending.clear()

    def _write(self, name: str, size: int) -> None:
        pending = self._pending[name]
        with (self.path / name).open("ab") as file:
            file.write(memoryview(pending)[:size])
        del pending[:size]
