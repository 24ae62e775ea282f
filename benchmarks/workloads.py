"""Fresh random queries, and their exact answers by plain numpy."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from benchmarks import datasets

K = 10

Query = Sequence[str]
"""One word for its neighbours, or three for an analogy."""
Answer = Sequence[tuple[str, float]]


class Table:
    """Words and unit vectors, as a program that uses a search library would keep them."""

    def __init__(self, words: list[str], unit: np.ndarray) -> None:
        self.words, self.unit = words, unit
        self.row = {word: row for row, word in enumerate(words)}

    def vector(self, query: Query) -> np.ndarray:
        if len(query) == 1:
            return self.unit[self.row[query[0]]]
        a, b, c = (self.unit[self.row[word]] for word in query)
        total = b - a + c
        return total / np.sqrt(total.dot(total))

    def answer(self, query: Query, rows: np.ndarray, scores: np.ndarray) -> Answer:
        words = self.words
        found = zip(rows.tolist(), scores.tolist(), strict=True)
        return [(words[row], s) for row, s in found if row >= 0 and words[row] not in query][:K]

    def exact(self, queries: Sequence[Query], k: int = K) -> list[set[str]]:
        found = []
        for start in range(0, len(queries), 200):
            part = queries[start : start + 200]
            products = np.array([self.vector(query) for query in part]) @ self.unit.T
            for query, scores in zip(part, products, strict=True):
                scores[[self.row[word] for word in query]] = -np.inf
                found.append({self.words[row] for row in np.argpartition(scores, -k)[-k:]})
        return found


class Workload:
    def __init__(self, table: Table, queries: list[Query]) -> None:
        self.queries = queries
        self._exact = table.exact(queries)

    def recall(self, answers: Sequence[Answer]) -> float:
        """Of the answers to the first queries."""
        pairs = zip(answers, self._exact, strict=False)
        return float(np.mean([len(true.intersection(dict(found))) / K for found, true in pairs]))


def draw(table: Table, source: Path, count: int, rng: np.random.Generator) -> dict[str, Workload]:
    size, counts = len(table.words), datasets.counts_of(source)
    by_frequency = np.argsort(-np.load(counts), kind="stable") if counts.exists() else range(size)

    def common() -> list[Query]:
        return [[table.words[by_frequency[int(rank) - 1]]] for rank in size ** rng.random(count)]

    if counts.exists():
        firsts = common()
        near = table.exact(firsts, 20)
        analogies = [
            [*a, str(rng.choice(sorted(close))), *c]
            for a, close, c in zip(firsts, near, common(), strict=True)
        ]
    else:
        analogies = [question[:3] for question in rng.choice(questions(), count, False).tolist()]
    anywhere = [[table.words[row]] for row in rng.integers(size, size=count)]
    queries = {"common": common(), "any": anywhere, "analogy": analogies}
    return {name: Workload(table, drawn) for name, drawn in queries.items()}


def questions_file() -> str:
    from gensim.test.utils import datapath

    return datapath("questions-words.txt")


def questions() -> list[list[str]]:
    with open(questions_file()) as file:
        return [line.lower().split() for line in file if not line.startswith(":")]
