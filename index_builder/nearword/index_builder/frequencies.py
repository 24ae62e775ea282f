"""Stores the counts that weight the words of a text, and says when there are none to go by."""

from pathlib import Path

import numpy as np

from nearword.errors import InputFileError, quote
from nearword.index import storage
from nearword.index.storage.vocabulary import Vocabulary
from nearword.index_builder.reading import counts
from nearword.index_builder.reading.report import log
from nearword.index_builder.writer import Writer


class Counts:
    """Reads the file on creation, so that a bad one stops the build before its slow steps."""

    def __init__(self, path: Path | None, encoding: str | None) -> None:
        self._path = path
        self._given = counts.from_file(path, encoding) if path else {}

    def store(self, writer: Writer, earlier_index: Path | None) -> None:
        """A word that the file does not list keeps its count in `earlier_index`, or gets 0."""
        known = (counts.from_index(earlier_index) if earlier_index else {}) | self._given
        if not (known or self._path):
            return
        words = Vocabulary(writer.so_far()).words(range(writer.manifest.size))
        if self._path and not any(map(self._given.get, words)):
            raise InputFileError(
                f"{self._path}: it has no count for any word of the vectors, such as "
                f"{quote(words[0])}; a line should be a word and then its count"
            )
        values = np.array([known.get(word, 0) for word in words])
        if not values.any():
            return
        writer.append(storage.COUNTS, values)
        if self._path and len(missing := np.flatnonzero(values == 0)):
            log.warning(
                "%s: words with no count, taken to be as rare as the rarest: %s (such as %s)",
                *(self._path, f"{len(missing):,}", quote(words[missing[0]])),
            )


def warn_if_unknown(manifest: storage.Manifest, source: str) -> None:
    if manifest.frequencies == "none":
        log.warning(
            "%s: the words are not in order of frequency, so all words of a text will weigh "
            "the same; --counts FILE gives their frequencies",
            source,
        )
