"""Vectors for texts: words weighted by frequency, then whitened. docs/text.md has the formulas."""

import threading
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nearword.index import cancellation, storage
from nearword.index.arrays import Array, Floats, Rows, normalised, norms
from nearword.index.storage.vocabulary import Vocabulary
from nearword.index.text.tokeniser import Tokeniser

# The a of Arora et al.'s smooth inverse frequency, a / (a + p).
_SMOOTHING = 1e-3
# Zipf and Mandelbrot's law: a word's frequency is in proportion to 1 / (rank + 2.7).
_RANK_OFFSET = 2.7
# A word that makes up more of all text than this is taken for a function word: in English, about
# the first 40. In a small vocabulary every word has a large share, so none is. Both are judgements.
_FUNCTION_WORD_SHARE = 0.002
_FUNCTION_WORDS_MIN_SIZE = 10_000

# Whitening a few words would only push them all equally far apart. Both are judgements.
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

# Work done between checks for cancellation, which also bounds memory. Judgements.
_TEXTS_PER_STEP = 1024
_VALUES_PER_STEP = 2**18


class _Whitening(NamedTuple):
    mean: Floats
    matrix: Floats


class _Reading(NamedTuple):
    tokeniser: Tokeniser
    weights: Floats


class TextModel:
    """Safe across threads. The first call that needs a table works it out."""

    def __init__(self, version: storage.Version, vocabulary: Vocabulary) -> None:
        self.frequencies = version.manifest.frequencies
        self._version, self._vocabulary = version, vocabulary
        self._unit: Floats = version.array(storage.VECTORS, vocabulary.size, -1)
        self._lock = threading.Lock()
        self._tables: tuple[_Reading, _Whitening | None] | None = None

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
        reading = self._prepared()[0]
        means, _ = self._means((text,), reading)
        rows = list(dict.fromkeys(reading.tokeniser.known_rows(text)))
        return rows, normalised(means)[0] if norms(means)[0] > _NEGLIGIBLE else None

    def embed(self, texts: Sequence[str]) -> tuple[Floats, Array]:
        """A unit vector for each text, and whether it has one. If not, its row is zero.

        A text has none if no word of it is known, or if its words cancel out.
        """
        reading, whitening = self._prepared()
        vectors = np.zeros((len(texts), self._unit.shape[1]), np.float32)
        found = np.zeros(len(texts), bool)
        for start in range(0, len(texts), _TEXTS_PER_STEP):
            step = slice(start, start + _TEXTS_PER_STEP)
            means, has_words = self._means(texts[step], reading)
            if whitening:
                means -= whitening.mean
            found[step] = has_words & (norms(means) > _NEGLIGIBLE)
            means *= found[step, None]
            vectors[step] = normalised(means @ whitening.matrix if whitening else means)
        return vectors, found

    def _means(self, texts: Sequence[str], reading: _Reading) -> tuple[Floats, Array]:
        """The weighted mean of each text's unit vectors, and whether it has a known word."""
        # Texts with equally many words make one array, and so one matrix product.
        places: dict[int, list[int]] = defaultdict(list)
        rows: dict[int, list[int]] = defaultdict(list)
        for at, text in enumerate(texts):
            cancellation.checkpoint()
            if known := reading.tokeniser.known_rows(text):
                places[len(known)].append(at)
                rows[len(known)] += known
        means = np.zeros((len(texts), self._unit.shape[1]), np.float32)
        has_words = np.zeros(len(texts), bool)
        for length, group in places.items():
            table = np.array(rows[length]).reshape(-1, length)
            means[group], has_words[group] = self._weighted_means(table, reading.weights), True
        return means, has_words

    def _weighted_means(self, rows: Rows, all_weights: Floats) -> Floats:
        """For each line of a table of rows, the weighted mean of their unit vectors."""
        weights = all_weights[rows]
        weights /= weights.sum(axis=1, keepdims=True)
        means = np.zeros((len(rows), self._unit.shape[1]), np.float32)
        width = max(1, _VALUES_PER_STEP // means.size)
        for start in range(0, rows.shape[1], width):
            cancellation.checkpoint()
            step = slice(start, start + width)
            means += (weights[:, None, step] @ self._unit.take(rows[:, step], axis=0))[:, 0]
        return means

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
        return _Reading(Tokeniser(self._vocabulary, function_words), weights.astype(np.float32))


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
