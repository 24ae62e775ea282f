"""The type to annotate with where an `Index` or a `Client` will do. It needs only numpy."""

from collections.abc import Iterable, Sequence
from typing import Protocol, Unpack

import numpy as np
from numpy.typing import NDArray

from nearword.arguments import AnalogyMethod, RankingOptions, Term, Word
from nearword.errors import NearwordError
from nearword.results import Info, Lookup, Neighbour

__all__ = ["WordVectors"]


class WordVectors(Protocol):
    """The queries that `Index` and `Client` share. `AsyncClient` has the same ones, awaited.

    The methods of `nearword.index.Index` give each query's formula, errors and an example.
    """

    def info(self) -> Info: ...

    def contains(self, word: Word) -> bool: ...

    def vocabulary(self, start: int = 0, stop: int | None = None) -> list[str]: ...

    def vectors(self, words: Iterable[Word], unit: bool = False) -> NDArray[np.float32]: ...

    def similarity(self, a: Word, b: Word) -> float: ...

    def offset_similarity(self, first: Sequence[Word], second: Sequence[Word]) -> float: ...

    def set_similarity(self, words: Iterable[Word], others: Iterable[Word]) -> float: ...

    def odd_one_out(self, words: Iterable[Word]) -> str: ...

    def rank(self, a: Word, b: Word, **options: Unpack[RankingOptions]) -> int: ...

    def neighbours(
        self, word: Word, k: int = 10, **options: Unpack[RankingOptions]
    ) -> list[Neighbour]: ...

    def analogy(
        self,
        a: Word,
        b: Word,
        c: Word,
        k: int = 10,
        method: AnalogyMethod = "add",
        **options: Unpack[RankingOptions],
    ) -> list[Neighbour]: ...

    def most_similar(
        self,
        positive: Word | Iterable[Term],
        negative: str | Iterable[Term] = (),
        k: int = 10,
        **options: Unpack[RankingOptions],
    ) -> list[Neighbour]: ...

    def search(
        self, vector: Iterable[float], k: int = 10, **options: Unpack[RankingOptions]
    ) -> list[Neighbour]: ...

    def vectors_many(
        self, words: Iterable[Word], unit: bool = False
    ) -> list[NDArray[np.float32] | NearwordError]: ...

    def similarity_many(self, pairs: Iterable[Sequence[Word]]) -> list[float | NearwordError]: ...

    def neighbours_many(
        self, words: Iterable[Word], k: int = 10, **options: Unpack[RankingOptions]
    ) -> list[list[Neighbour] | NearwordError]: ...

    def analogy_many(
        self,
        triples: Iterable[Sequence[Word]],
        k: int = 10,
        method: AnalogyMethod = "add",
        **options: Unpack[RankingOptions],
    ) -> list[list[Neighbour] | NearwordError]: ...

    def lookup(self, words: Iterable[Word], among_set: str | None = None) -> list[Lookup]: ...

    def tokens(self, text: str) -> list[Lookup]: ...

    def embed(self, texts: Iterable[str]) -> NDArray[np.float32]: ...

    def embed_many(self, texts: Iterable[str]) -> list[NDArray[np.float32] | NearwordError]: ...

    def text_similarity(self, a: str, b: str) -> float: ...

    def search_text(
        self, text: str, k: int = 10, **options: Unpack[RankingOptions]
    ) -> list[Neighbour]: ...

    def match(
        self, text: str, set_name: str, k: int = 10, *, min_score: float | None = None
    ) -> list[Neighbour]: ...

    def match_many(
        self, texts: Iterable[str], set_name: str, k: int = 10, *, min_score: float | None = None
    ) -> list[list[Neighbour] | NearwordError]: ...

    def search_many(
        self, vectors: Iterable[Iterable[float]], k: int = 10, **options: Unpack[RankingOptions]
    ) -> list[list[Neighbour] | NearwordError]: ...
