"""An index's prepared word sets, in memory that all the workers of a server map."""

import mmap
import pickle
from collections.abc import Mapping
from multiprocessing.connection import Connection
from typing import IO, NamedTuple

from nearword.index.storage.word_sets import WordSet
from nearword.server import shared_memory

_ALIGNMENT = 64


class SharedSets(NamedTuple):
    spans: list[slice]
    """Of `memory`: a pickle of the sets, and then each of their arrays."""
    memory: IO[bytes]

    @classmethod
    def of(cls, sets: Mapping[str, WordSet]) -> "SharedSets":
        arrays: list[pickle.PickleBuffer] = []
        outline = pickle.dumps(sets, protocol=5, buffer_callback=arrays.append)
        memory, spans = shared_memory.create(), []
        for part in (memoryview(outline), *(array.raw() for array in arrays)):
            start = memory.seek(-memory.tell() % _ALIGNMENT, 1)
            memory.write(part)
            spans.append(slice(start, start + len(part)))
        return cls(spans, memory)

    def open(self) -> dict[str, WordSet]:
        # The kernels are compiled for rows that are writable. Nothing writes, so nothing is copied.
        mapped = memoryview(mmap.mmap(self.memory.fileno(), 0, access=mmap.ACCESS_COPY))
        outline, *arrays = (mapped[span] for span in self.spans)
        sets: dict[str, WordSet] = pickle.loads(outline, buffers=arrays)
        return sets

    def send(self, connection: Connection) -> None:
        connection.send(self.spans)
        shared_memory.send(connection, self.memory)

    @classmethod
    def receive(cls, connection: Connection) -> "SharedSets":
        return cls(connection.recv(), shared_memory.receive(connection))
