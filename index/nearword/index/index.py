"""`Index`: every query, answered in process."""

import copy
import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, Self, TypeVar, Unpack

import numpy as np
from numpy.typing import NDArray

from nearword import arguments
from nearword.arguments import Method, RankingOptions, Term
from nearword.errors import InvalidIndexError, InvalidQueryError, NearwordError, UnknownWordError
from nearword.index import folder, scan, scoring, storage
from nearword.index.arrays import Floats, Rows, norms
from nearword.index.ranker import Meter, Ranked, Ranker, Selection
from nearword.index.vocabulary import Vocabulary, unknown_among
from nearword.results import Info, Neighbour, ranking

T = TypeVar("T")

_DEFAULT = Selection(k=10)


class Index:
    """One version of an index folder, memory-mapped. Safe across threads.

    u(w) is a word's unit vector, and r(w) its vector as the source file gave it. A ranking is a
    list of `Neighbour`, best first; `nearword.arguments.RankingOptions` lists its options.
    """

    def __init__(self, version: storage.Version, number: int) -> None:
        self._vocabulary = Vocabulary(version)
        self._ranker = Ranker(version)
        self._unit, self._lengths = self._ranker.unit, self._ranker.lengths
        self._info = version.manifest.info(number)

    @classmethod
    def open(cls, path: str | os.PathLike[str], version: int | None = None) -> Self:
        """Open the current version of an index folder, or the one named, and verify its files."""
        root = Path(path)
        chosen = folder.numbered_version(root, version) if version else folder.current_version(root)
        try:
            return cls(storage.Version(root / chosen.name), chosen.number)
        except InvalidIndexError:
            # Builds may have replaced and cleared that version while it was being opened.
            if version or folder.current_version(root) == chosen:
                raise
            return cls.open(root)

    def metered(self, meter: Meter, short_steps: bool = False) -> Self:
        """A view that tells `meter` how many bytes a query is about to read, so it can object.

        With `short_steps` it is told more often, at some cost in speed.
        """
        view = copy.copy(self)
        view._ranker = self._ranker.metered(meter, short_steps)
        return view

    def stored_spelling(self, word: str) -> str | None:
        """The word of the vocabulary that this one is looked up as, if any."""
        row = self._vocabulary.find(word)
        return None if row < 0 else self._vocabulary.words((row,))[0]

    def info(self) -> Info:
        """Size, dimension, version, kind and measured recall."""
        return self._info

    def contains(self, word: str) -> bool:
        """Whether queries accept this word."""
        return self._vocabulary.find(word) >= 0

    __contains__ = contains

    def vocabulary(self, start: int = 0, stop: int | None = None) -> list[str]:
        """The words in file order: all, or those of rows `start` up to `stop`."""
        return self._vocabulary.words(arguments.span(start, stop, self._info.size))

    def vectors(self, words: Iterable[str], unit: bool = False) -> NDArray[np.float32]:
        """r(w) of each word, or u(w), as the rows of an array."""
        return self._vectors(self._vocabulary.rows(arguments.items(words, "words")), unit)

    def similarity(self, a: str, b: str) -> float:
        """u(a)·u(b)."""
        first, second = self._vocabulary.rows((a, b))
        return scoring.cosine(self._unit[first], self._unit[second])

    def offset_similarity(self, first: Sequence[str], second: Sequence[str]) -> float:
        """For pairs (a, b) and (c, d), the cosine of r(a) - r(b) with r(c) - r(d)."""
        rows = self._vocabulary.rows(arguments.group(first, 2) + arguments.group(second, 2))
        return scoring.cosine(
            self._sum(rows[:2], subtract=True), self._sum(rows[2:], subtract=True)
        )

    def set_similarity(self, words: Iterable[str], others: Iterable[str]) -> float:
        """The cosine of the two means of r."""
        words, others = arguments.items(words, "words"), arguments.items(others, "others")
        if not words or not others:
            raise InvalidQueryError("each set needs at least one word")
        rows = self._vocabulary.rows(words + others)
        return scoring.cosine(self._sum(rows[: len(words)]), self._sum(rows[len(words) :]))

    def odd_one_out(self, words: Iterable[str]) -> str:
        """The word, as typed, with the lowest cosine to the mean of u."""
        words = arguments.items(words, "words")
        if len(words) < 3:
            raise InvalidQueryError("an odd one out needs at least three words")
        units = self._unit.take(self._vocabulary.rows(words), axis=0)
        mean = scoring.direction(units.sum(axis=0), len(words))
        return words[int(units.dot(mean).argmin())]

    def rank(self, a: str, b: str) -> int:
        """1 + the number of other words strictly closer to a than b is."""
        return self._ranker.rank(*self._vocabulary.rows((a, b)))

    def neighbours(
        self, word: str, k: int = 10, **options: Unpack[RankingOptions]
    ) -> list[Neighbour]:
        """Rank by cosine with the word, leaving it out."""
        (row,), selection = self._resolve((word,), k, options)
        return self._named(self._ranker.neighbours(row, selection))

    def analogy(
        self,
        a: str,
        b: str,
        c: str,
        k: int = 10,
        method: Method = "add",
        **options: Unpack[RankingOptions],
    ) -> list[Neighbour]:
        """Rank answers to "a is to b as c is to ?", leaving out a, b and c.

        `add` scores the cosine with u(b) - u(a) + u(c). `mul` scores s(b)·s(c) / (s(a) + 1e-6),
        where s = (1 + cosine) / 2. `direction` scores the cosine of r(b) - r(a) with r(w) - r(c).
        """
        method = arguments.method(method)
        rows, selection = self._resolve((a, b, c), k, options)
        if method == "add":
            total = scoring.ANALOGY_WEIGHTS.dot(self._unit.take(rows, axis=0))
            return self._named(self._ranker.nearest(scoring.direction(total, 3), rows, selection))
        (answer,) = self._analogies(np.array([rows]), method, selection)
        if isinstance(answer, NearwordError):
            raise answer
        return answer

    def most_similar(
        self,
        positive: str | Iterable[Term],
        negative: str | Iterable[Term] = (),
        k: int = 10,
        **options: Unpack[RankingOptions],
    ) -> list[Neighbour]:
        """Rank by cosine with the positive minus the negative u(w), leaving out the inputs.

        An item is a word or (word, weight).
        """
        terms = arguments.terms(positive, "positive")
        terms += [(word, -weight) for word, weight in arguments.terms(negative, "negative")]
        if not terms:
            raise InvalidQueryError("most_similar needs at least one word")
        words, weights = zip(*terms, strict=True)
        rows, selection = self._resolve(words, k, options)
        if len(rows) == 1 and weights[0] > 0:
            return self._named(self._ranker.neighbours(rows[0], selection))
        query = scoring.weighted_direction(self._unit.take(rows, axis=0), weights)
        return self._named(self._ranker.nearest(query, rows, selection, sum(weights) > 0))

    def search(
        self, vector: Iterable[float], k: int = 10, **options: Unpack[RankingOptions]
    ) -> list[Neighbour]:
        """Rank by cosine with any vector."""
        query = arguments.vector(vector)
        if len(query) != self._info.dimension:
            raise InvalidQueryError(
                f"the vector has {len(query)} values, and the index {self._info.dimension}"
            )
        _, selection = self._resolve((), k, options)
        ranked = self._ranker.nearest(scoring.direction(query), (), selection, wordlike=False)
        return self._named(ranked)

    def vectors_many(
        self, words: Iterable[str], unit: bool = False
    ) -> list[NDArray[np.float32] | NearwordError]:
        """`vectors`, one array for each word. An item that failed is its error."""
        return self._batch(words, 1, lambda rows: self._vectors(rows[:, 0], unit))

    def similarity_many(self, pairs: Iterable[Sequence[str]]) -> list[float | NearwordError]:
        """`similarity` of each pair. An item that failed is its error."""

        def answer(rows: Rows) -> Any:
            products = np.einsum("ij,ij->i", self._unit[rows[:, 0]], self._unit[rows[:, 1]])
            return products.clip(-1, 1).tolist()

        return self._batch(pairs, 2, answer)

    def neighbours_many(
        self, words: Iterable[str], k: int = 10, **options: Unpack[RankingOptions]
    ) -> list[list[Neighbour] | NearwordError]:
        """`neighbours` of each word. An item that failed is its error."""
        _, selection = self._resolve((), k, options)
        rank = self._ranker.neighbours_many
        return self._batch(words, 1, lambda rows: map(self._named, rank(rows[:, 0], selection)))

    def analogy_many(
        self,
        triples: Iterable[Sequence[str]],
        k: int = 10,
        method: Method = "add",
        **options: Unpack[RankingOptions],
    ) -> list[list[Neighbour] | NearwordError]:
        """`analogy` of each (a, b, c). An item that failed is its error."""
        method = arguments.method(method)
        _, selection = self._resolve((), k, options)
        return self._batch(triples, 3, lambda rows: self._analogies(rows, method, selection))

    def _resolve(
        self, words: Sequence[str], k: int, options: RankingOptions
    ) -> tuple[list[int], Selection]:
        """Look up the inputs and the filters' words together, so one error lists all unknowns."""
        k = arguments.count(k, "k")
        if not options:
            return self._vocabulary.rows(words), _DEFAULT if k == _DEFAULT.k else Selection(k)
        exact, min_score, exclude, among, first = arguments.options(**options)
        rows = self._vocabulary.rows([*words, *exclude, *(among or ())])
        end = len(words) + len(exclude)
        return rows[: len(words)], Selection(
            k,
            exact,
            min_score,
            frozenset(rows[len(words) : end]),
            None if among is None else np.array(sorted(set(rows[end:])), np.int64),
            first if first and first < self._info.size else None,
        )

    def _named(self, ranked: Ranked) -> list[Neighbour]:
        return ranking(self._vocabulary.words(ranked[0]), ranked[1])

    def _vectors(self, rows: Sequence[int] | Rows, unit: bool) -> NDArray[np.float32]:
        rows = np.asarray(rows, np.intp)
        vectors: NDArray[Any] = self._unit.take(rows, axis=0)
        if not unit:
            vectors *= self._lengths[rows, None]
        return vectors

    def _sum(self, rows: list[int], subtract: bool = False) -> Floats:
        """The direction of the sum of r(w), or of the first minus the second."""
        weights = list(map(self._lengths.item, rows))
        if subtract:
            weights[1] *= -1
        return scoring.weighted_direction(self._unit.take(rows, axis=0), weights)

    def _batch(
        self, items: Iterable[Any], width: int, answer: Callable[[Rows], Iterable[T]]
    ) -> list[T | NearwordError]:
        """Answer, as one matrix of rows, the items whose words are known."""

        def look_up(item: Any) -> list[int] | UnknownWordError:
            words = (item,) if width == 1 else arguments.sized(item, width)
            rows = list(map(self._vocabulary.find, words))
            return UnknownWordError(unknown_among(words, rows)) if -1 in rows else rows

        found = arguments.each(items, look_up)
        known = [rows for rows in found if isinstance(rows, list)]
        answers = iter(answer(np.array(known)) if known else ())
        return [next(answers) if isinstance(item, list) else item for item in found]

    def _analogies(
        self, rows: Rows, method: Method, selection: Selection
    ) -> list[list[Neighbour] | NearwordError]:
        triples, lengths = self._unit[rows], self._lengths[rows]
        if method == "mul":
            ranked = self._ranker.scanned(
                lambda part: scoring.multiplicative(triples[part]), rows.tolist(), selection, False
            )
            return list(map(self._named, ranked))

        add = method == "add"
        sums = scoring.ANALOGY_WEIGHTS @ triples / 3 if add else scoring.offsets(triples, lengths)
        sizes = norms(sums)
        valid = sizes > scoring.CANCELLED
        queries = (sums[valid] / sizes[valid, None]).astype(np.float32)
        origins, origin_lengths = triples[valid, 2], lengths[valid, 2]

        def directional(part: slice) -> scan.Scorer:
            return scoring.directional(queries[part], origins[part], origin_lengths[part])

        answers = iter(
            self._ranker.nearest_many(queries, rows[valid], selection)
            if add
            else self._ranker.scanned(directional, rows[valid].tolist(), selection)
        )
        return [self._named(next(answers)) if ok else scoring.no_direction() for ok in valid]
