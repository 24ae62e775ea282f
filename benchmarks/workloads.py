"""Random queries, and their exact answers by plain numpy."""

from collections.abc import Sequence

import numpy as np

K = 10
DEEPEST = 100
QUERIES = 1000

NAMES = {
    "common": ("common", K, QUERIES),
    "any": ("any", K, QUERIES),
    "analogy": ("analogy", K, QUERIES),
    "common-20": ("common", 20, 400),
    "any-20": ("any", 20, 400),
    "analogy-20": ("analogy", 20, 400),
    "common-100": ("common", DEEPEST, 200),
    "any-100": ("any", DEEPEST, 200),
    "analogy-100": ("analogy", DEEPEST, 200),
    "sum": ("sum", K, QUERIES),
    "triple": ("triple", K, 300),
}
"""Each workload's kind of query, its k, and how many queries it has: fewer if they are slow."""
MAIN = ("common", "any", "analogy")

_LABELS = {
    "common": "Common words",
    "any": "Any word",
    "analogy": "Analogies",
    "sum": "Sums of five words",
    "triple": "Analogies of random words",
}

Query = Sequence[str]
"""One word for its neighbours, three for an analogy, or five for their sum."""
Answer = Sequence[tuple[str, float]]


class Table:
    """Words and unit vectors, as a program that uses a search library would keep them."""

    def __init__(self, words: list[str], unit: np.ndarray) -> None:
        self.words, self.unit = words, unit
        self.row = {word: row for row, word in enumerate(words)}

    def only(self, queries: Sequence[Query]) -> "Table":
        """A small table that serves these queries."""
        words = sorted({word for query in queries for word in query})
        return Table(words, self.unit[[self.row[word] for word in words]])

    def vector(self, query: Query) -> np.ndarray:
        if len(query) == 1:
            return self.unit[self.row[query[0]]]
        if len(query) == 3:
            a, b, c = (self.unit[self.row[word]] for word in query)
            total = b - a + c
        else:
            total = self.unit.take([self.row[word] for word in query], 0).sum(0)
        return total / np.sqrt(total.dot(total))

    def answer(self, query: Query, k: int, rows: np.ndarray, scores: np.ndarray) -> Answer:
        words = self.words
        found = zip(rows.tolist(), scores.tolist(), strict=True)
        return [(words[row], s) for row, s in found if row >= 0 and words[row] not in query][:k]

    def exact(self, queries: Sequence[Query], k: int) -> list[list[str]]:
        """Best first, so that the start of an answer serves for any smaller k."""
        found = []
        for start in range(0, len(queries), 100):
            part = queries[start : start + 100]
            products = np.array([self.vector(query) for query in part]) @ self.unit.T
            for query, scores in zip(part, products, strict=True):
                scores[[self.row[word] for word in query]] = -np.inf
                best = np.argpartition(scores, -k)[-k:]
                found.append([self.words[row] for row in best[np.argsort(-scores[best])]])
        return found


class Workload:
    def __init__(self, name: str, k: int, queries: list[Query], exact: list[list[str]]) -> None:
        self.name, self.k, self.queries = name, k, queries
        self.label = _LABELS[NAMES[name][0]] + ("" if k == K else f", k = {k}")
        self._exact = [set(words[:k]) for words in exact]

    def misses(self, number: int, answer: Answer) -> int:
        """How many true neighbours the answer to one query lacks."""
        return len(self._exact[number].difference(dict(answer)))

    def recall(self, answers: Sequence[Answer]) -> float:
        """Of the answers to the first queries."""
        missed = sum(self.misses(number, answer) for number, answer in enumerate(answers))
        return 1 - missed / (self.k * len(answers))


def draw(
    kind: str, table: Table, counts: np.ndarray | None, rng: np.random.Generator
) -> list[Query]:
    """`counts` is None for English words in frequency order, which the question set suits."""
    size = len(table.words)
    by_frequency = np.arange(size) if counts is None else np.argsort(-counts, kind="stable")

    def common(length: int) -> list[str]:
        """Different words, log-uniform in frequency rank."""
        ranks: dict[int, None] = {}
        while len(ranks) < length:
            ranks[int(size ** rng.random()) - 1] = None
        return [table.words[by_frequency[rank]] for rank in ranks]

    def uniform(length: int) -> list[str]:
        return [table.words[row] for row in rng.choice(size, length, False)]

    if kind != "analogy":
        shapes = {"common": (common, 1), "sum": (common, 5), "any": (uniform, 1)}
        choose, length = (shapes | {"triple": (uniform, 3)})[kind]
        return [choose(length) for _ in range(QUERIES)]
    if counts is None:
        known = [line[:3] for line in questions() if all(word in table.row for word in line)]
        return rng.choice(known, QUERIES, False).tolist()
    pairs = [common(2) for _ in range(QUERIES)]
    near = table.exact([pair[:1] for pair in pairs], 20)
    return [[a, str(rng.choice(close)), c] for (a, c), close in zip(pairs, near, strict=True)]


def questions_file() -> str:
    from gensim.test.utils import datapath

    return datapath("questions-words.txt")


def questions() -> list[list[str]]:
    with open(questions_file()) as file:
        return [line.lower().split() for line in file if not line.startswith(":")]
