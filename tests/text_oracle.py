"""The formulas of docs/text.md in plain numpy, for texts whose words are already picked out."""

import numpy as np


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
        self.whitened = self.unit
        if size >= max(1000, 10 * dimension):
            covariance = np.atleast_2d(np.cov(self.unit.T, aweights=p, bias=True))
            covariance += np.eye(dimension) * np.trace(covariance) / dimension / 1000
            left, values, right = np.linalg.svd(covariance)
            self.whitened = (self.unit - p @ self.unit) @ left @ np.diag(values**-0.5) @ right

    def _direction(self, vectors, words):
        total = sum(self.weights[self.rows[word]] * vectors[self.rows[word]] for word in words)
        return total / np.linalg.norm(total)

    def embed(self, words):
        return self._direction(self.whitened, words)

    def similarity(self, a, b):
        return self.embed(a) @ self.embed(b)

    def search(self, words, k=10):
        scores = self.unit @ self._direction(self.unit, words)
        ranked = [(self.words[row], scores[row]) for row in np.argsort(-scores)]
        return [entry for entry in ranked if entry[0] not in words][:k]
