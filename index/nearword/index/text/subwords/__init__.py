"""Subwords: a table of vectors, and a rule that cuts any string into its rows."""

from collections.abc import Iterator, Sequence
from typing import Protocol

import numpy as np

from nearword.index import cancellation, storage
from nearword.index.arrays import Floats

# Composed between checks for cancellation: some thousands of words, or a few very long ones.
_CHARACTERS_PER_STEP = 2**15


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


def in_steps(model: Subwords, strings: list[str]) -> Floats:
    """The model's `vectors`, which a deadline can stop part of the way."""
    return np.concatenate(list(map(model.vectors, _steps(strings))))


def _steps(strings: list[str]) -> Iterator[list[str]]:
    start = characters = 0
    for at, string in enumerate(strings):
        if characters >= _CHARACTERS_PER_STEP:
            yield strings[start:at]
            cancellation.checkpoint()
            start, characters = at, 0
        characters += len(string)
    yield strings[start:]
