"""Scores an index on analogy questions, or on rated pairs of words or sentences."""

import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from nearword.arguments import MAX_WORD_BYTES, AnalogyMethod
from nearword.errors import NearwordError, UnknownWordError
from nearword.index.arrays import Floats
from nearword.index.index import Index

Question = tuple[str, str, str, str]
"""a is to b as c is to d."""
RatedPair = tuple[str, str, float]


@dataclass(frozen=True)
class Tally:
    correct: int
    asked: int
    skipped: int
    """Questions with an unknown word. They are not among those asked."""

    @property
    def accuracy(self) -> float | None:
        return self.correct / self.asked if self.asked else None


@dataclass(frozen=True)
class Correlation:
    spearman: float | None
    """None if too few pairs are known, or all their scores are equal."""
    asked: int
    skipped: int


def analogies(
    index: Index,
    sections: Mapping[str, Sequence[Question]],
    method: AnalogyMethod = "add",
    exact: bool = True,
) -> tuple[Tally, dict[str, Tally]]:
    """The total, and the tally of each section. Only the best answer counts."""
    everything = [question for questions in sections.values() for question in questions]
    stored = {word: index.stored_spelling(word) for word in set().union(*everything)}
    known = {question for question in everything if all(stored[word] for word in question)}

    def solved(questions: set[Question], among: list[str] | None) -> set[Question]:
        listed = sorted(questions)
        triples = [question[:3] for question in listed]
        answers = index.analogy_many(triples, 1, method, exact=exact, among=among)
        return {
            question
            for question, answer in zip(listed, answers, strict=True)
            if not isinstance(answer, NearwordError)
            and answer
            and answer[0].word == stored[question[3]]
        }

    correct = known
    if exact or method != "add":
        # An answer that loses among a few words loses among all, and so needs no full scan.
        rivals = index.vocabulary(0, index.info().size // 32)
        correct = solved(known, rivals + [word for word in stored.values() if word])
    correct = solved(correct, None)

    def tally(questions: Sequence[Question]) -> Tally:
        asked = sum(question in known for question in questions)
        return Tally(sum(q in correct for q in questions), asked, len(questions) - asked)

    return tally(everything), {name: tally(questions) for name, questions in sections.items()}


def pairs(index: Index, rated: Sequence[RatedPair]) -> Correlation:
    """Spearman's correlation of the ratings with the cosines, of words or of sentences."""
    scores: Sequence[float | NearwordError]
    if _are_sentences(index, rated):
        scores = [_text_similarity(index, a, b) for a, b, _ in rated]
    else:
        scores = index.similarity_many([pair[:2] for pair in rated])
    known = [(p[2], s) for p, s in zip(rated, scores, strict=True) if isinstance(s, float)]
    ranks = [_ranks(np.array(column)) for column in zip(*known, strict=True)]
    varies = bool(ranks) and all(len(set(column)) > 1 for column in ranks)
    spearman = statistics.correlation(*ranks) if varies else None
    return Correlation(spearman, len(known), len(rated) - len(known))


def unknown_words(
    index: Index, items: Mapping[str, Sequence[Question]] | Sequence[RatedPair], most: int = 5
) -> list[str]:
    """The first few words, or sentences, that cause an item to be skipped."""
    if isinstance(items, Mapping):
        words = [word for section in items.values() for question in section for word in question]
    else:
        words = [word for pair in items for word in pair[:2]]
        if _are_sentences(index, items):
            unknown = (
                text
                for text in dict.fromkeys(words)
                if isinstance(_text_similarity(index, text, text), UnknownWordError)
            )
            return list(islice(unknown, most))
    return list(islice((w for w in dict.fromkeys(words) if not index.stored_spelling(w)), most))


def _are_sentences(index: Index, rated: Sequence[RatedPair]) -> bool:
    """Whether most items have several words, and are not phrases of the vocabulary."""
    items = [item for pair in rated for item in pair[:2]]
    sentences = sum(
        " " in item and (len(item.encode()) > MAX_WORD_BYTES or not index.stored_spelling(item))
        for item in items
    )
    return 2 * sentences > len(items)


def _text_similarity(index: Index, a: str, b: str) -> float | NearwordError:
    try:
        return index.text_similarity(a, b)
    except NearwordError as error:
        return error


def _ranks(values: Floats) -> list[float]:
    """Equal values share the mean of their ranks."""
    ordered = np.sort(values)
    return list((ordered.searchsorted(values) + ordered.searchsorted(values, "right")) / 2)
