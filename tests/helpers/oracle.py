"""Every query in plain float64 numpy, sharing no code with the product."""

import numpy as np
import pytest


def sample(size, dimension, seed=0):
    """Words and clustered vectors of varied lengths."""
    rng = np.random.default_rng(seed)
    centres = rng.standard_normal((size // 100 + 1, dimension))
    vectors = centres[rng.integers(len(centres), size=size)]
    vectors = (vectors + 0.7 * rng.standard_normal(vectors.shape)) * rng.uniform(0.2, 5, (size, 1))
    return [f"w{row}" for row in range(size)], vectors.astype(np.float32)


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


class Oracle:
    def __init__(self, words, vectors):
        self.words = list(words)
        self.row = {word: row for row, word in enumerate(words)}
        self.raw = np.array(vectors, np.float64)
        self.unit = unit(self.raw)

    def r(self, word):
        return self.raw[self.row[word]]

    def u(self, word):
        return self.unit[self.row[word]]

    def cosines(self, vector):
        return self.unit @ unit(np.asarray(vector, np.float64))

    def top(self, scores, inputs, k=10, min_score=None, exclude=(), among=None, within_first=None):
        allowed = np.arange(len(scores)) < (within_first or len(scores))
        if among is not None:
            allowed &= np.isin(np.arange(len(scores)), [self.row[word] for word in among])
        allowed[[self.row[word] for word in (*inputs, *exclude)]] = False
        allowed &= scores >= (-np.inf if min_score is None else min_score)
        rows = np.flatnonzero(allowed)
        if k < len(rows):
            rows = rows[np.argpartition(-scores[rows], k)[:k]]
        return [(self.words[row], scores[row]) for row in rows[np.argsort(-scores[rows])]]

    def neighbours(self, word, k=10, **filters):
        return self.top(self.cosines(self.u(word)), [word], k, **filters)

    def analogy(self, a, b, c, k=10, method="add", **filters):
        if method == "add":
            scores = self.cosines(self.u(b) - self.u(a) + self.u(c))
        elif method == "mul":
            sa, sb, sc = ((1 + self.cosines(self.u(word))) / 2 for word in (a, b, c))
            scores = sb * sc / (sa + 1e-6)
        else:
            with np.errstate(invalid="ignore"):
                scores = unit(self.raw - self.r(c)) @ unit(self.r(b) - self.r(a))
        return self.top(scores, [a, b, c], k, **filters)


def assert_ranking(found, expected):
    """The same scores in order, and the same words but for near ties."""
    assert [s for _, s in found] == pytest.approx([s for _, s in expected], rel=2e-4, abs=1e-5)
    true = dict(expected)
    assert len(dict(found)) == len(found)
    for word, score in found:
        assert score == pytest.approx(true.get(word, expected[-1][1]), rel=2e-4, abs=1e-5), word


def recall(found, expected):
    return len(dict(found).keys() & dict(expected).keys()) / len(expected)
