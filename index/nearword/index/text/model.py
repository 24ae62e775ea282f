"""Vectors for texts: words weighted by frequency, then whitened. docs/text.md has the formulas."""

import threading
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import accumulate, compress, repeat
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from nearword.arguments import MAX_WORD_BYTES
from nearword.index import cancellation, storage
from nearword.index.arrays import Array, Floats, Rows, normalised, norms
from nearword.index.storage.vocabulary import Vocabulary
from nearword.index.text import hashed, subwords
from nearword.index.text.tokeniser import Tokeniser

if TYPE_CHECKING:
    from nearword.index.text.bulk import BulkReader

# The a of Arora et al.'s smooth inverse frequency, a / (a + p).
_SMOOTHING = 1e-3
# Zipf and Mandelbrot's law: a word's frequency is in proportion to 1 / (rank + 2.7).
_RANK_OFFSET = 2.7
# A word that makes up more of all text than this is taken for a function word: in English, about
# the first 40. In a small vocabulary every word has a large share, so none is.
_FUNCTION_WORD_SHARE = 0.002
_FUNCTION_WORDS_MIN_SIZE = 10_000

# Whitening a few words would only push them all equally far apart.
_WHITENING_MIN_WORDS = 1000
_WHITENING_MIN_WORDS_PER_DIMENSION = 10
# These two bound the time that whitening takes, to about a second or two.
_WHITENING_MAX_DIMENSION = 1024
_WHITENING_SAMPLE = 2**16
# Added to each direction's variance, as a share of their mean, so that none is divided by zero.
_RIDGE = 1e-3
# A mean of unit vectors that is shorter than this is rounding error.
_NEGLIGIBLE = 1e-6
# Below this total variance the words are all but equal, and centring would leave only noise.
_MIN_VARIANCE = 1e-6

# Work done between checks for cancellation, which also bounds memory. Smaller steps stop sooner,
# but spend more of their time in Python.
_TEXTS_PER_STEP = 1024
_CHARACTERS_PER_STEP = 2**18
_WORDS_PER_STEP = 2048
_VALUES_PER_STEP = 2**18
# Fewer texts are read one by one in less time than it takes to set up the kernels.
_FEWEST_FOR_KERNEL = 16


class _Whitening(NamedTuple):
    mean: Floats
    matrix: Floats


class _Reading(NamedTuple):
    tokeniser: Tokeniser
    weights: Floats
    unknown_weight: float
    """That of the rarest word."""


class _Sums(NamedTuple):
    """For each of some texts."""

    vectors: Floats
    """The weighted sum of the unit vectors of its words, but for those that have none."""
    weights: Floats
    """The sum of these weights."""
    unknown: list[tuple[int, str]]
    """The words that have no vector, each after the number of its text."""


class TextModel:
    """Safe across threads. The first call that needs a table works it out."""

    def __init__(self, version: storage.Version, vocabulary: Vocabulary) -> None:
        self.frequencies = version.manifest.frequencies
        self._version, self._vocabulary = version, vocabulary
        self._unit: Floats = version.array(storage.VECTORS, vocabulary.size, -1)
        self._subwords = subwords.read(version)
        self._lock = threading.Lock()
        self._tables: tuple[_Reading, _Whitening | None] | None = None
        if vocabulary.find_joined:
            from nearword.index.search.kernels import texts  # numba is slow to import

            texts.compile_kernels(self._unit)

    @property
    def is_ready(self) -> bool:
        """False until a first call has done its slow work."""
        return self._tables is not None

    def read(self, text: str) -> list[tuple[str, int]]:
        """Each word or phrase as it stands in the text, and its row or -1."""
        return self._prepared()[0].tokeniser.read(text)

    def weights(self, rows: Sequence[int]) -> list[float]:
        """Each row's weight in a text, from 0 to 1."""
        weights: list[float] = self._prepared()[0].weights[list(rows)].tolist()
        return weights

    def query(self, text: str) -> tuple[list[int], Floats | None]:
        """The rows of a text's words, and the direction of their weighted sum, if it has one."""
        sums = self._no_sums(1)
        rows = self._add_text(sums, 0, text)
        self._compose(sums)
        has_direction = norms(sums.vectors)[0] > _NEGLIGIBLE * sums.weights[0]
        return list(dict.fromkeys(rows)), normalised(sums.vectors)[0] if has_direction else None

    def embed(self, texts: Sequence[str]) -> tuple[Floats, Array]:
        """A unit vector for each text, and whether it has one. If not, its row is zero.

        A text has none if no word of it has a vector, or if its words cancel out.
        """
        reading, whitening = self._prepared()
        dimension = self._unit.shape[1]
        vectors, found = np.empty((len(texts), dimension), np.float32), np.empty(len(texts), bool)
        # Whitening gives each dimension a variance of 1, which sets the length of a usual word.
        unknown_length = reading.unknown_weight * (dimension**0.5 if whitening else 1)
        for step in _steps(texts):
            sums, weights, unknown = self._sums(texts[step])
            if whitening:
                sums -= weights[:, None] * whitening.mean
            found[step] = norms(sums) > _NEGLIGIBLE * weights
            if whitening:
                sums = sums @ whitening.matrix
            for numbers, words in self._batches(unknown):
                _add_at(sums, numbers, unknown_length * hashed.directions(words, dimension))
            lengths = norms(sums)
            found[step] &= lengths > 0
            lengths[~found[step]] = np.inf
            np.divide(sums, lengths[:, None], out=vectors[step])
        return vectors, found

    def _sums(self, texts: Sequence[str]) -> _Sums:
        sums = self._no_sums(len(texts))
        if len(texts) >= _FEWEST_FOR_KERNEL and self._bulk:
            cancellation.checkpoint()
            numbers, rows, unknown = self._bulk.terms(texts)
            weights = self._prepared()[0].weights[rows]
            self._bulk.add_rows(self._unit, rows, weights, numbers, sums.vectors)
            sums.weights[:] = np.bincount(numbers, weights, len(texts))
            sums.unknown.extend(unknown)
        else:
            for number, text in enumerate(texts):
                self._add_text(sums, number, text)
        self._compose(sums)
        return sums

    def _no_sums(self, count: int) -> _Sums:
        shape = count, self._unit.shape[1]
        return _Sums(np.zeros(shape, np.float32), np.zeros(count, np.float32), [])

    def _add_text(self, sums: _Sums, number: int, text: str) -> list[int]:
        """Add a text's words to the sums, and give their rows."""
        reading, width = self._prepared()[0], self._words_per_step()
        rows, unknown = reading.tokeniser.terms(text)
        sums.unknown.extend(zip(repeat(number), unknown))
        for start in range(0, len(rows), width):
            cancellation.checkpoint()
            some = np.array(rows[start : start + width])
            weights = reading.weights[some]
            sums.vectors[number] += weights.dot(self._unit.take(some, axis=0))
            sums.weights[number] += weights.sum()
        return rows

    def _compose(self, sums: _Sums) -> None:
        """Move into the sums each unknown word to which the subwords give a vector."""
        if self._subwords is None:
            return
        weight, left = self._prepared()[0].unknown_weight, list[tuple[int, str]]()
        for numbers, words in self._batches(sums.unknown):
            # What is too long to be stored is no word, and has too many subwords.
            fit = np.array([len(word) <= MAX_WORD_BYTES for word in words])
            vectors = np.zeros((len(words), self._unit.shape[1]), np.float32)
            vectors[fit] = normalised(self._subwords.vectors(list(compress(words, fit))))
            has_vector = norms(vectors) > 0
            _add_at(sums.vectors, numbers, weight * vectors)
            np.add.at(sums.weights, numbers, weight * has_vector)
            left += compress(zip(numbers.tolist(), words, strict=True), ~has_vector)
        sums.unknown[:] = left

    def _batches(self, words: list[tuple[int, str]]) -> Iterator[tuple[Rows, Sequence[str]]]:
        width = self._words_per_step()
        for start in range(0, len(words), width):
            cancellation.checkpoint()
            numbers, batch = zip(*words[start : start + width], strict=True)
            yield np.array(numbers), batch

    def _words_per_step(self) -> int:
        return max(1, min(_WORDS_PER_STEP, _VALUES_PER_STEP // len(self._unit[0])))

    @cached_property
    def _bulk(self) -> "BulkReader | None":
        """Only an index that searches with compiled code has paid for loading numba."""
        if (find := self._vocabulary.find_joined) is None:
            return None
        from nearword.index.text.bulk import BulkReader

        return BulkReader(self._prepared()[0].tokeniser, find)

    def _prepared(self) -> tuple[_Reading, _Whitening | None]:
        # This is never cancelled, or calls with short deadlines would start it over and over.
        if self._tables is None:
            with self._lock:
                if self._tables is None:
                    shares = self._shares()
                    self._tables = self._reading(shares), _whitening(self._unit, shares)
        return self._tables

    def _shares(self) -> Floats:
        """Each word's share of all text."""
        size = self._vocabulary.size
        if self.frequencies == "counts":
            counts = self._version.array(storage.COUNTS, size)
            counts = np.maximum(counts, counts[counts > 0].min())
        elif self.frequencies == "order":
            counts = 1 / (np.arange(1, size + 1) + _RANK_OFFSET)
        else:
            counts = np.ones(size)
        shares: Floats = counts / counts.sum()
        return shares

    def _reading(self, shares: Floats) -> _Reading:
        weights = _SMOOTHING / (_SMOOTHING + shares)
        if self.frequencies == "none":
            weights[:] = 1
        is_common = (shares > _FUNCTION_WORD_SHARE) & (len(shares) >= _FUNCTION_WORDS_MIN_SIZE)
        function_words = frozenset(np.flatnonzero(is_common).tolist())
        tokeniser = Tokeniser(self._vocabulary, function_words)
        return _Reading(tokeniser, weights.astype(np.float32), float(weights.max()))


def _steps(texts: Sequence[str]) -> Iterator[slice]:
    """Runs of texts that are few and short enough to read at once, or else a single text."""
    ends, start = list(accumulate(map(len, texts), initial=0)), 0
    while start < len(texts):
        fitting = bisect_right(ends, ends[start] + _CHARACTERS_PER_STEP) - 1
        stop = max(start + 1, min(start + _TEXTS_PER_STEP, fitting))
        yield slice(start, stop)
        start = stop


def _add_at(sums: Floats, numbers: Rows, vectors: Floats) -> None:
    """`np.add.at` for rows, which is several times quicker on flat arrays."""
    places = numbers[:, None] * sums.shape[1] + np.arange(sums.shape[1])
    np.add.at(sums.reshape(-1), places.ravel(), vectors.ravel())


def _whitening(unit: Floats, shares: Floats) -> _Whitening | None:
    """Yokoi et al.'s Zipfian whitening: the mean and covariance are those of words in text."""
    size, dimension = unit.shape
    too_few = size < max(_WHITENING_MIN_WORDS, _WHITENING_MIN_WORDS_PER_DIMENSION * dimension)
    if too_few or dimension > _WHITENING_MAX_DIMENSION:
        return None
    rows: Rows = np.arange(size)
    if size > _WHITENING_SAMPLE:
        # Evenly spaced draws in proportion to frequency, so every process takes the same sample.
        draws = (np.arange(_WHITENING_SAMPLE) + 0.5) / _WHITENING_SAMPLE
        rows, times = np.unique(shares.cumsum().searchsorted(draws), return_counts=True)
        shares = times / _WHITENING_SAMPLE
    mean, moments = np.zeros(dimension), np.zeros((dimension, dimension))
    count = _VALUES_PER_STEP // dimension
    for start in range(0, len(rows), count):
        roots = np.sqrt(shares[start : start + count])
        scaled = unit[rows[start : start + count]] * roots[:, None]
        mean += roots @ scaled
        moments += scaled.T @ scaled
    variances, axes = np.linalg.eigh(moments - np.outer(mean, mean))
    if variances.sum() < _MIN_VARIANCE:
        return None
    # Turning back to the original axes makes the matrix unique, whatever signs `eigh` chose.
    matrix = axes / np.sqrt(variances + _RIDGE * variances.mean()) @ axes.T
    return _Whitening(mean.astype(np.float32), matrix.astype(np.float32))
