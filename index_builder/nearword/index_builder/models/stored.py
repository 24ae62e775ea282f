"""The subwords of a version, of either kind, as a model that a new version can take over."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from nearword.index import storage
from nearword.index.arrays import Floats
from nearword.index.text import subwords
from nearword.index_builder.reading.report import BLOCK_BYTES

if TYPE_CHECKING:
    from nearword.index_builder.writer import Writer


class StoredModel:
    def __init__(self, version: storage.Version) -> None:
        self._version = version

    def write(self, writer: "Writer") -> None:
        for name in self._version.manifest.subword_checksums():
            content = self._version.files[name]
            for start in range(0, len(content), BLOCK_BYTES):
                writer.append(name, content[start : start + BLOCK_BYTES])
        writer.manifest.subwords = self._version.manifest.subwords

    def vectors(self, strings: Sequence[str]) -> Floats:
        return self._subwords.vectors(strings)

    @cached_property
    def _subwords(self) -> subwords.Subwords:
        found = subwords.read(self._version)
        assert found is not None
        return found
