"""Subwords: a table of vectors, and a rule that cuts any string into its rows."""

from collections.abc import Sequence
from typing import Protocol

from nearword.index import storage
from nearword.index.arrays import Floats


class Subwords(Protocol):
    """Safe across threads. The table stays in the version's mapped files."""

    def vectors(self, strings: Sequence[str]) -> Floats:
        """The model's own float32 vector for each string, or a row of zeros where it has none."""


def read(version: storage.Version) -> Subwords | None:
    """The version's subwords, if it has any."""
    if (settings := version.manifest.subwords) is None:
        return None
    if settings["kind"] == "fasttext":
        from nearword.index.text.subwords.fasttext import FastText

        return FastText(version)
    from nearword.index.text.subwords.static import StaticModel

    return StaticModel(version)
