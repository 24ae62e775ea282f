"""The result types that `Index` and the clients share."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import repeat
from typing import NamedTuple


class Neighbour(NamedTuple):
    """One entry of a ranking."""

    word: str
    score: float


class Lookup(NamedTuple):
    """How an input was read."""

    word: str
    """As it was given, or as it stands in the text."""
    stored: str | None
    """The word of the vocabulary that it finds, or None."""
    suggestions: list[str]
    """For the first ten unknown words of a call, known words that may have been meant."""


@dataclass(frozen=True)
class SetInfo:
    """What a word set holds."""

    lines: int
    known: int
    """How many lines are a word or phrase of the vocabulary."""
    labels: int = 0
    """How many labels the lines have. 0 for a set without labels."""


@dataclass(frozen=True)
class Info:
    """What an index holds and how well its search did."""

    size: int
    """How many words."""
    dimension: int
    version: int
    """Goes up by one with each build into the same folder."""
    kind: str
    """`exact` or `approximate`."""
    factory: str
    """The FAISS factory string of the search structure."""
    recall: dict[str, float]
    """Measured recall@10 by workload. Empty for an exact index."""
    stored_lists: int
    """How many words, from the first, had their neighbours worked out at build time."""
    source: str
    """The name of the file that the vectors came from."""
    fingerprint: str
    """Equal for two indexes that hold the same words and vectors."""
    frequencies: str = "none"
    """What weights the words of a text: `counts`, the file's `order`, or `none` (all alike)."""
    sets: dict[str, SetInfo] = field(default_factory=dict)
    """The word sets of the index folder, by name."""
    build_id: str = ""
    """Differs between any two versions that can answer differently, whatever their numbers."""
    subwords: str = ""
    """What gives a word that is not stored a vector: `fasttext`, `tokenizer`, or nothing."""


_NEIGHBOURS = repeat(Neighbour)


def ranking(words: Iterable[str], scores: Iterable[float]) -> list[Neighbour]:
    """Pair words with their scores, until either ends."""
    # Skips the named tuple's constructor, which is Python code and would double a lookup's cost.
    return list(map(tuple.__new__, _NEIGHBOURS, zip(words, scores)))  # noqa: B905
