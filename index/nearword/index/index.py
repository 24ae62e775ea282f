"""`Index`: opening a version, and the queries about words and vectors."""

import logging
import os
import shlex
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, Self, TypeVar, Unpack

import numpy as np
from numpy.typing import NDArray

from nearword import arguments
from nearword.arguments import AnalogyMethod, RankingOptions, Term, Word
from nearword.errors import InvalidIndexError, InvalidQueryError, NearwordError
from nearword.index import storage
from nearword.index.arrays import Floats, Rows
from nearword.index.cost import Costs
from nearword.index.resolver import Found, Resolver
from nearword.index.search import codes, scoring
from nearword.index.search.ranker import Ranker
from nearword.index.search.selection import Queries, RowFilter, Selection, row_set
from nearword.index.search.table import Table
from nearword.index.storage import folder
from nearword.index.storage.vocabulary import Vocabulary
from nearword.index.storage.word_sets import WordSets
from nearword.index.text import subwords
from nearword.index.text.composed import texts_of
from nearword.index.text_queries import TextQueries
from nearword.results import Info, Neighbour

T = TypeVar("T")


class Index(TextQueries):
    """One version of an index folder, memory-mapped. Safe across threads.

    u(w) is a word's unit vector, and r(w) its vector as the source file gave it. A ranking is a
    list of `Neighbour`, best first; `nearword.arguments.RankingOptions` lists its options.

    An integer stands for the word that is its digits. On an index with subwords, a word that is not
    stored has the vector that the model composes for it, and is unknown only if there is none.

    A query raises `InvalidQueryError` for an argument of the wrong type or out of range, besides
    what its own docstring lists. Every error is in `nearword.errors`.

    The examples of the methods use this index:

    >>> from nearword.index_builder import build
    >>> names = ["man", "woman", "king", "queen", "apple"]
    >>> vectors = [[1.0, 1, 0], [1, -1, 0], [1, 1, 1], [1, -1, 1], [-2, 0, 0]]
    >>> _ = build((names, vectors), "royals")
    >>> words = Index.open("royals")
    """

    def __init__(self, version: storage.Version, number: int) -> None:
        self._vocabulary = Vocabulary(version, compiled=version.manifest.code_error is not None)
        self._ranker = Ranker(version, self._vocabulary)
        self._subwords = subwords.read(version)
        self._resolver = Resolver(self._vocabulary, self._ranker.table, self._subwords)
        self._path = version.path.absolute()
        self._text = texts_of(version, self._vocabulary, self._subwords)
        self.version_info = version.manifest.info(number)
        """`info` without the word sets, which it may have to read from disk."""
        self.sets = WordSets(self._path.parent, self._vocabulary, self._text, self.version_info)
        """The word sets, for a server to prepare ahead of its calls."""
        self.costs = Costs(self._ranker, self._resolver, self.sets, self._text)
        """How long queries will take, for a server to plan by."""
        had_search = self.version_info.recall or self.version_info.size > codes.SMALL_VOCABULARY
        if version.manifest.format == 1 and had_search:
            _advise_rebuild(version.path.parent)

    @classmethod
    def open(cls, path: str | os.PathLike[str], version: int | None = None) -> Self:
        """Open the current version of an index folder, or the one named, and verify its files.

        Raises `InvalidIndexError` if the folder is no index, lacks that version, is damaged, or
        comes from a later release.

        >>> Index.open("royals", version=1).info().size
        5
        """
        root = Path(path)
        chosen = folder.numbered_version(root, version) if version else folder.current_version(root)
        try:
            return cls(storage.Version.open(root / chosen.name), chosen.number)
        except InvalidIndexError:
            # Builds may have replaced and cleared that version while it was being opened.
            if version or folder.current_version(root) == chosen:
                raise
            return cls.open(root)

    def close(self) -> None:
        """Does nothing: it lets an `Index` stand in for a `Client`, as `with` does.

        The files are unmapped when the last reference to the index goes.

        >>> words.close()
        """

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickled as the path of its version, which must be there when it is unpickled."""
        return _reopened, (self._path, self.version_info.version, self.version_info.fingerprint)

    def stored_spelling(self, word: Word) -> str | None:
        """The word of the vocabulary that this one is looked up as, if any.

        A word is tried as typed, in either Unicode form, with straight apostrophes, and then in
        lower case.

        >>> words.stored_spelling("King"), words.stored_spelling("pear")
        ('king', None)
        """
        row = self._vocabulary.find(arguments.word(word))
        return None if row < 0 else self._vocabulary.words((row,))[0]

    def info(self) -> Info:
        """Size, dimension, version, kind and measured recall.

        >>> info = words.info()
        >>> info.size, info.dimension, info.version, info.kind
        (5, 3, 1, 'exact')
        """
        return replace(self.version_info, sets=self.sets.info())

    def contains(self, word: Word) -> bool:
        """Whether queries accept this word.

        >>> words.contains("King"), "pear" in words
        (True, False)
        """
        return self._resolver.accepts(word)

    __contains__ = contains

    def vocabulary(self, start: int = 0, stop: int | None = None) -> list[str]:
        """The words in file order: all, or those of rows `start` up to `stop`.

        >>> words.vocabulary(1, 3)
        ['woman', 'king']
        """
        return self._vocabulary.words(arguments.span(start, stop, self.version_info.size))

    def vectors(self, words: Iterable[Word], unit: bool = False) -> NDArray[np.float32]:
        """r(w) of each word, or u(w), as the rows of an array.

        Raises `UnknownWordError` if a word is unknown.

        >>> words.vectors(["apple"]).tolist()
        [[-2.0, 0.0, 0.0]]
        >>> words.vectors(["apple"], unit=True).tolist()
        [[-1.0, 0.0, 0.0]]
        """
        words = arguments.items(words, "words")
        if len(words) == 1 and not unit:  # a table for one word takes far longer than composing it
            vectors: NDArray[Any] | None = self._resolver.composed_vector(words[0])
            if vectors is not None:
                return vectors
        return _vectors(*self._resolver.resolve(words), unit)

    def similarity(self, a: Word, b: Word) -> float:
        """The cosine of two words, u(a)·u(b), from -1 to 1.

        Raises `UnknownWordError` if a word is unknown.

        >>> round(words.similarity("man", "king"), 2)
        0.82
        """
        (first, second), table = self._resolver.resolve((a, b))
        return scoring.cosine(table.unit(first), table.unit(second))

    def offset_similarity(self, first: Sequence[Word], second: Sequence[Word]) -> float:
        """For pairs (a, b) and (c, d), the cosine of r(a) - r(b) with r(c) - r(d).

        Raises `UnknownWordError` if a word is unknown, and `InvalidQueryError` if the two words of
        a pair have the same vector.

        >>> round(words.offset_similarity(("man", "woman"), ("king", "queen")), 2)
        1.0
        """
        rows, table = self._resolver.resolve(arguments.group(first, 2) + arguments.group(second, 2))
        return scoring.cosine(
            _sum(rows[:2], table, subtract=True), _sum(rows[2:], table, subtract=True)
        )

    def set_similarity(self, words: Iterable[Word], others: Iterable[Word]) -> float:
        """The cosine of the mean r(w) of one set of words with that of another.

        Raises `UnknownWordError` if a word is unknown, and `InvalidQueryError` if a set is empty or
        its vectors cancel.

        >>> round(words.set_similarity(["man", "woman"], ["king", "queen"]), 2)
        0.71
        """
        words, others = arguments.items(words, "words"), arguments.items(others, "others")
        if not words or not others:
            raise InvalidQueryError("each set needs at least one word")
        rows, table = self._resolver.resolve(words + others)
        return scoring.cosine(_sum(rows[: len(words)], table), _sum(rows[len(words) :], table))

    def odd_one_out(self, words: Iterable[Word]) -> str:
        """The word, as typed, with the lowest cosine to the mean of u.

        Raises `UnknownWordError` if a word is unknown, and `InvalidQueryError` if there are fewer
        than three words or their vectors cancel.

        >>> words.odd_one_out(["man", "king", "apple", "queen"])
        'apple'
        """
        words = arguments.items(words, "words")
        if len(words) < 3:
            raise InvalidQueryError("an odd one out needs at least three words")
        rows, table = self._resolver.resolve(words)
        units = table.units(rows)
        mean = scoring.direction(units.sum(axis=0), len(words))
        return arguments.word(words[int(units.dot(mean).argmin())])

    def rank(self, a: Word, b: Word, **options: Unpack[RankingOptions]) -> int:
        """1 + the number of other words strictly closer to a than b is.

        Only words that pass the filters count; b itself need not. It is always exact, and
        `min_score` changes nothing.

        Raises `UnknownWordError` if a word is unknown.

        >>> words.rank("king", "man"), words.rank("king", "queen")
        (1, 2)
        """
        (row, other), table, selection = self._resolve((a, b), 1, options)
        return self._ranker.rank(row, other, table, selection.rows)

    def neighbours(
        self, word: Word, k: int = 10, **options: Unpack[RankingOptions]
    ) -> list[Neighbour]:
        """The k words w with the highest u(word)·u(w), leaving out the word itself.

        Raises `UnknownWordError` if an input or a word of `among` is unknown.

        >>> [(word, round(score, 2)) for word, score in words.neighbours("king", k=2)]
        [('man', 0.82), ('queen', 0.33)]
        >>> words.neighbours("king", exclude=["man"])[0].word
        'queen'
        """
        rows, table, selection = self._resolve((word,), k, options)
        return self._ranker.nearest(rows, scoring.WORD_WEIGHTS, None, selection, table)

    def analogy(
        self,
        a: Word,
        b: Word,
        c: Word,
        k: int = 10,
        method: AnalogyMethod = "add",
        **options: Unpack[RankingOptions],
    ) -> list[Neighbour]:
        """Rank answers to "a is to b as c is to ?", leaving out a, b and c.

        `add` scores the cosine with u(b) - u(a) + u(c). `mul` scores s(b)·s(c) / (s(a) + 1e-6),
        where s = (1 + cosine) / 2. `direction` scores the cosine of r(b) - r(a) with r(w) - r(c).

        Raises `UnknownWordError` if an input or a word of `among` is unknown, and
        `InvalidQueryError` if the query has no direction, as when a and b are one word under
        `direction`.

        >>> words.analogy("man", "king", "woman", k=1)[0].word
        'queen'
        """
        method = arguments.method(method)
        rows, table, selection = self._resolve((a, b, c), k, options)
        if method == "add":
            return self._ranker.nearest(rows, scoring.ANALOGY_WEIGHTS, None, selection, table)
        (answer,) = self._analogies(np.array([rows]), table, method, selection)
        if isinstance(answer, NearwordError):
            raise answer
        return answer

    def most_similar(
        self,
        positive: Word | Iterable[Term],
        negative: str | Iterable[Term] = (),
        k: int = 10,
        **options: Unpack[RankingOptions],
    ) -> list[Neighbour]:
        """Rank by cosine with the positive minus the negative u(w), leaving out the inputs.

        An item is a word or (word, weight).

        Raises `UnknownWordError` if an input or a word of `among` is unknown, and
        `InvalidQueryError` if there are no words or they cancel.

        >>> words.most_similar(["king", "woman"], [("man", 0.5)], k=1)[0].word
        'queen'
        """
        words, weights = arguments.terms(positive, "positive")
        if not isinstance(negative, tuple) or negative:
            subtracted, amounts = arguments.terms(negative, "negative")
            words += subtracted
            weights += [-amount for amount in amounts]
        if not words:
            raise InvalidQueryError("most_similar needs at least one word")
        rows, table, selection = self._resolve(words, k, options)
        return self._ranker.nearest(rows, scoring.relative(weights), None, selection, table)

    def search(
        self, vector: Iterable[float], k: int = 10, **options: Unpack[RankingOptions]
    ) -> list[Neighbour]:
        """The k words w with the highest cosine of u(w) with any vector.

        Raises `InvalidQueryError` if the vector is zero, is not finite or has another dimension
        than the index, and `UnknownWordError` if a word of `among` is unknown.

        >>> words.search([-5, 0, 0], k=1)
        [Neighbour(word='apple', score=1.0)]
        """
        query = self._direction(vector)
        selection = self._selection(k, options)
        return self._ranker.nearest((), (), query, selection)

    def search_many(
        self, vectors: Iterable[Iterable[float]], k: int = 10, **options: Unpack[RankingOptions]
    ) -> list[list[Neighbour] | NearwordError]:
        """`search` for each vector. An item that failed is its error.

        >>> [found[0].word for found in words.search_many([[1, 1, 1], [-1, 0, 0]], k=1)]
        ['king', 'apple']
        """
        selection = self._selection(k, options)
        items = arguments.each(vectors, self._direction)
        valid = [item for item in items if not isinstance(item, NearwordError)]
        matrix = np.array(valid, np.float32).reshape(len(valid), self.version_info.dimension)
        queries = Queries(np.empty((len(valid), 0), np.intp), (), matrix)
        answers: Any = iter(self._ranker.nearest_many(queries, selection))
        return [item if isinstance(item, NearwordError) else next(answers) for item in items]

    def vectors_many(
        self, words: Iterable[Word], unit: bool = False
    ) -> list[NDArray[np.float32] | NearwordError]:
        """`vectors`, as one array for each word.

        An item that failed is its error, which is not raised.

        >>> apple, pear = words.vectors_many(["apple", "pear"])
        >>> apple.tolist(), type(pear).__name__
        ([-2.0, 0.0, 0.0], 'UnknownWordError')
        """
        return self._batch(words, 1, lambda rows, table: _vectors(rows[:, 0], table, unit))

    def similarity_many(self, pairs: Iterable[Sequence[Word]]) -> list[float | NearwordError]:
        """`similarity` of each pair.

        An item that failed is its error, which is not raised.

        >>> known, unknown = words.similarity_many([("man", "king"), ("man", "pear")])
        >>> round(known, 2), type(unknown).__name__
        (0.82, 'UnknownWordError')
        """

        def answer(rows: Rows, table: Table) -> Any:
            products = np.einsum("ij,ij->i", table.units(rows[:, 0]), table.units(rows[:, 1]))
            return products.clip(-1, 1).tolist()

        return self._batch(pairs, 2, answer)

    def neighbours_many(
        self, words: Iterable[Word], k: int = 10, **options: Unpack[RankingOptions]
    ) -> list[list[Neighbour] | NearwordError]:
        """`neighbours` of each word.

        An item that failed is its error. A bad option, such as an unknown word in `among`, fails
        the whole batch and is raised.

        >>> [best.word for (best,) in words.neighbours_many(["king", "queen"], k=1)]
        ['man', 'woman']
        """
        selection = self._selection(k, options)

        def answer(rows: Rows, table: Table) -> Any:  # a word always has a direction
            return self._ranker.nearest_to_sums(rows, table, scoring.WORD_WEIGHTS, selection)

        return self._batch(words, 1, answer)

    def analogy_many(
        self,
        triples: Iterable[Sequence[Word]],
        k: int = 10,
        method: AnalogyMethod = "add",
        **options: Unpack[RankingOptions],
    ) -> list[list[Neighbour] | NearwordError]:
        """`analogy` of each (a, b, c).

        An item that failed is its error. A bad option, such as an unknown word in `among`, fails
        the whole batch and is raised.

        >>> triples = [("man", "king", "woman"), ("king", "man", "queen")]
        >>> [best.word for (best,) in words.analogy_many(triples, k=1)]
        ['queen', 'woman']
        """
        method = arguments.method(method)
        selection = self._selection(k, options)
        return self._batch(
            triples, 3, lambda rows, table: self._analogies(rows, table, method, selection)
        )

    def _selection(self, k: int, options: RankingOptions) -> Selection:
        return self._resolve((), k, options)[2]

    def _resolve(
        self, words: Sequence[Word], k: int, options: RankingOptions
    ) -> tuple[list[int], Table, Selection]:
        """Look up the inputs and the words of `among` together, so one error lists all unknowns."""
        k = arguments.count(k, "k")
        if not options:
            rows, table = self._resolver.resolve(words)
            return list(rows), table, _unfiltered(k)
        return self._select(words, k, **arguments.options(options, check_words=False))

    def _select(
        self,
        words: Sequence[Word],
        k: int,
        *,
        exact: bool = False,
        min_score: float | None = None,
        exclude: Sequence[Word] = (),
        among: Sequence[Word] | None = None,
        within_first: int | None = None,
        among_set: str | None = None,
        exclude_set: str | None = None,
    ) -> tuple[list[int], Table, Selection]:
        """Gives each option its meaning. One that is missing here fails; it cannot be ignored."""
        rows, table, listed = self._resolver.resolve_among(words, among or ())
        allowed, memo = [] if among is None else [row_set(listed)], None
        excluded = [row_set(self._resolver.stored_rows(exclude))] if exclude else []
        if exclude_set:
            excluded.append(self.sets.get(exclude_set).rows)
        if among_set:
            found = self.sets.get(among_set)
            allowed, memo = [*allowed, found.rows], found.memo
        passing = RowFilter.of(self.version_info.size, within_first, excluded, allowed, memo)
        return list(rows), table, Selection(k, exact, min_score, passing)

    def _direction(self, vector: Iterable[float]) -> Floats:
        query = arguments.vector(vector)
        if len(query) != self.version_info.dimension:
            raise InvalidQueryError(
                f"the vector has {len(query)} values, and the index {self.version_info.dimension}"
            )
        return scoring.direction(query)

    def _batch(
        self, items: Iterable[Any], width: int, answer: Callable[[Rows, Table], Iterable[T]]
    ) -> list[T | NearwordError]:
        """Answer, as one matrix of rows, the items whose words are known."""
        found, table = self._resolver.resolve_each(items, width)
        known = [rows for rows in found if isinstance(rows, list)]
        answers = iter(answer(np.array(known), table) if known else ())
        return [next(answers) if isinstance(item, list) else item for item in found]

    def _analogies(
        self, rows: Rows, table: Table, method: AnalogyMethod, selection: Selection
    ) -> list[list[Neighbour] | NearwordError]:
        ranked = self._ranker.analogies(rows, table, method, selection)
        return [scoring.no_direction() if each is None else each for each in ranked]


_unfiltered = lru_cache(maxsize=64)(Selection)


def _vectors(rows: Found, table: Table, unit: bool) -> NDArray[np.float32]:
    rows = np.asarray(rows, np.intp)
    vectors: NDArray[Any] = table.units(rows)
    if not unit:
        vectors *= table.lengths(rows)[:, None]
    return vectors


def _sum(rows: Found, table: Table, subtract: bool = False) -> Floats:
    """The direction of the sum of r(w), or of the first minus the second."""
    weights = table.lengths(rows).tolist()
    if subtract:
        weights[1] *= -1
    return scoring.weighted_direction(table.units(rows), weights)


def _reopened(path: Path, number: int, fingerprint: str) -> Index:
    index = _open_once(path, number, fingerprint)
    if index.info().fingerprint != fingerprint:
        raise InvalidIndexError(f"{path} is not the index that was pickled")
    return index


@lru_cache(maxsize=4)
def _open_once(path: Path, number: int, _fingerprint: str) -> Index:
    """A pool unpickles its arguments for every task, and opening verifies every file."""
    return Index(storage.Version.open(path), number)


@cache
def _advise_rebuild(root: Path) -> None:
    path = shlex.quote(str(root))
    logging.getLogger("nearword").warning(
        "%s has format 1, so rankings that are not stored are scanned; "
        "to get their speed back, run: nearword build %s %s",
        *[path] * 3,
    )
