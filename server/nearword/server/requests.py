"""Reads arguments out of requests, and holds them to the server's limits."""

from collections.abc import Sequence, Sized
from typing import Any

import numpy as np

from nearword import arguments
from nearword.errors import InvalidQueryError
from nearword.index import Index
from nearword.index.arrays import Floats
from nearword.v1 import limits, wire
from nearword.v1 import nearword_pb2 as pb

_ANALOGY_METHODS: dict[int, arguments.AnalogyMethod] = {
    pb.ANALOGY_METHOD_UNSPECIFIED: "add",
    **{number: name for name, number in wire.ANALOGY_METHODS.items()},
}


def check(amount: int, limit: int, what: str) -> None:
    if amount > limit:
        raise InvalidQueryError(f"{amount:,} {what} in one request; the limit is {limit:,}")


def k(request: Any) -> int:
    count: int = request.k if request.HasField("k") else 10
    if count > limits.MAX_K:
        raise InvalidQueryError(f"k is {count:,}; the limit is {limits.MAX_K:,}")
    return count


def batch_k(request: Any, items: Sized) -> int:
    count = k(request)
    check(len(items), limits.MAX_BATCH, "items")
    check(len(items) * count, limits.MAX_RESULTS, "results")
    return count


def options(request: Any) -> dict[str, Any]:
    if not request.HasField("options"):
        return {}
    given = request.options
    check(len(given.exclude) + len(given.among.words), limits.MAX_FILTER_WORDS, "filter words")
    return wire.unpack_options(given)


def optional(request: Any, field: str) -> Any:
    return getattr(request, field) if request.HasField(field) else None


def analogy_method(request: Any) -> arguments.AnalogyMethod:
    return _ANALOGY_METHODS.get(request.method) or arguments.method("")


def summed_words(index: Index, *lists: Sequence[Any]) -> list[Sequence[Any]]:
    """Lists of words, or of terms, whose vectors the query will add up."""
    count = sum(map(len, lists))
    check(count * index.version_info.dimension, limits.MAX_INPUT_VALUES, "vector values to combine")
    check(count, limits.MAX_FILTER_WORDS, "words to combine")
    return [each[:] for each in lists]


def terms(messages: Sequence[pb.Term]) -> list[tuple[str, float]]:
    return [(term.word, term.weight if term.HasField("weight") else 1.0) for term in messages]


def vector(values: Sequence[float]) -> Floats:
    check(len(values), limits.MAX_VECTOR_VALUES, "vector values")
    return np.array(values[:])


def pairs(messages: Sequence[pb.GetSimilarityRequest]) -> list[tuple[str, str]]:
    check(len(messages), limits.MAX_BATCH, "items")
    if any(pair.index for pair in messages):
        raise InvalidQueryError("a batch has one index: name it in the request, not in a pair")
    return [(pair.a, pair.b) for pair in messages]


def limited(items: Sequence[Any], what: str) -> Sequence[Any]:
    check(len(items), limits.MAX_BATCH, what)
    return items[:]


def for_vectors(index: Index, items: Sequence[str], what: str) -> Sequence[str]:
    """Words or texts, each of which gets a vector in the response."""
    items = limited(items, what)
    check(len(items) * index.version_info.dimension, limits.MAX_VECTOR_VALUES, "vector values")
    return items
