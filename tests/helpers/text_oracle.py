"""The formulas of docs/text.md in plain numpy, for texts whose words are already picked out."""

import struct
from hashlib import shake_128

import numpy as np


def hashed(word, dimension):
    """An unknown word's direction. The word must be in lower case and normalised."""
    numbers = struct.unpack(f"<{dimension}h", shake_128(word.encode()).digest(2 * dimension))
    return (np.array(numbers) + 0.5) / np.linalg.norm(np.array(numbers) + 0.5)


class TextOracle:
    """`frequencies` is "order", "none", or a count for each word."""

    def __init__(self, words, vectors, frequencies="order"):
        self.words = list(words)
        self.rows = {word: row for row, word in enumerate(self.words)}
        vectors = np.asarray(vectors, np.float64)
        self.unit = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
        size, dimension = vectors.shape
        is_even = isinstance(frequencies, str) and frequencies == "none"
        if isinstance(frequencies, str):
            frequencies = np.ones(size) if is_even else 1 / (np.arange(size) + 3.7)
        p = np.asarray(frequencies) / np.sum(frequencies)
        self.weights = np.ones(size) if is_even else 0.001 / (0.001 + p)
        self.mean, self.matrix, self.usual_length = 0, np.eye(dimension), 1
        if size >= max(1000, 10 * dimension):
            covariance = np.atleast_2d(np.cov(self.unit.T, aweights=p, bias=True))
            covariance += np.eye(dimension) * np.trace(covariance) / dimension / 1000
            left, values, right = np.linalg.svd(covariance)
            self.mean, self.matrix = p @ self.unit, left @ np.diag(values**-0.5) @ right
            self.usual_length = dimension**0.5
        self.whitened = (self.unit - self.mean) @ self.matrix

    def compose(self, words, vectors):
        """Give vectors to words that are not stored."""
        self.rows |= {word: row for row, word in enumerate(words, len(self.unit))}
        self.unit = np.vstack([self.unit, vectors / np.linalg.norm(vectors, axis=1)[:, None]])
        self.weights = np.append(self.weights, [self.weights.max()] * len(words))
        self.whitened = (self.unit - self.mean) @ self.matrix

    def _term(self, vectors, word):
        if word in self.rows:
            return self.weights[self.rows[word]] * vectors[self.rows[word]]
        return self.weights.max() * self.usual_length * hashed(word, vectors.shape[1])

    def _direction(self, vectors, words):
        total = sum(self._term(vectors, word) for word in words)
        return total / np.linalg.norm(total)

    def embed(self, words):
        return self._direction(self.whitened, words)

    def similarity(self, a, b):
        return self.embed(a) @ self.embed(b)

    def search(self, words, k=10):
        scores = self.unit @ self._direction(
            self.unit, [word for word in words if word in self.rows]
        )
        ranked = [(self.words[row], scores[row]) for row in np.argsort(-scores[: len(self.words)])]
        return [entry for entry in ranked if entry[0] not in words][:k]
