"""A server's own copy of one version of an index.

A process that maps a file crashes if the file is cut short, and answers wrongly if it is written
to. `cp`, `rsync` and network volumes do both. So a server reads each version once into shared
memory, verifies that copy, and has all its workers map it.
"""

import mmap
import shutil
from multiprocessing.connection import Connection
from pathlib import Path
from typing import IO, NamedTuple

from nearword.errors import InvalidIndexError
from nearword.index import Index, storage
from nearword.index.storage import folder
from nearword.server import shared_memory

_COPY_BYTES = 2**20


class Snapshot(NamedTuple):
    path: Path
    number: int
    manifest: storage.Manifest
    spans: dict[str, tuple[int, int]]
    """Where each file starts in `memory`, and its size."""
    memory: IO[bytes]

    @classmethod
    def take(cls, root: Path, version: folder.VersionId) -> "Snapshot":
        path, memory, spans = root / version.name, shared_memory.create(), {}
        try:
            manifest = storage.Manifest.read(path)
            for name in manifest.checksums:
                start = memory.seek(-memory.tell() % mmap.ALLOCATIONGRANULARITY, 1)
                with (path / name).open("rb") as file:
                    shutil.copyfileobj(file, memory, _COPY_BYTES)
                spans[name] = start, memory.tell() - start
                if memory.tell() == start:
                    raise storage.damaged(path / name)
        except OSError as error:
            culprit = error.filename or path
            raise InvalidIndexError(f"cannot read {culprit}: {error.strerror}") from None
        return cls(path, version.number, manifest, spans, memory)

    def open(self) -> Index:
        """Verify the copy, and map it. The index outlives this object."""
        files = {
            name: mmap.mmap(self.memory.fileno(), size, access=mmap.ACCESS_READ, offset=start)
            for name, (start, size) in self.spans.items()
        }
        return Index(storage.Version.verified(self.path, self.manifest, files), self.number)

    def send(self, connection: Connection) -> None:
        connection.send(self[:-1])
        shared_memory.send(connection, self.memory)

    @classmethod
    def receive(cls, connection: Connection) -> "Snapshot":
        path, number, manifest, spans = connection.recv()
        return cls(path, number, manifest, spans, shared_memory.receive(connection))
