"""Turns each request into a call on `Index`, and its result into the response."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from nearword import arguments
from nearword.arguments import Method, RankingOptions, Term
from nearword.errors import InvalidQueryError, NearwordError, UnknownWordError
from nearword.index import Index
from nearword.results import Neighbour
from nearword.v1 import limits, wire
from nearword.v1 import nearword_pb2 as pb

Handler = Callable[[Index, Any, Any], None]
"""Fills a response from a request."""

_ANALOGY_METHODS: dict[int, Method] = {
    pb.ANALOGY_METHOD_UNSPECIFIED: "add",
    **{number: name for name, number in wire.ANALOGY_METHODS.items()},
}


def _info(index: Index, _: pb.GetInfoRequest, response: pb.GetInfoResponse) -> None:
    response.MergeFrom(pb.GetInfoResponse(**asdict(index.info())))


def _similarity(index: Index, request: pb.GetSimilarityRequest, response: Any) -> None:
    response.score = index.similarity(request.a, request.b)


def _neighbours(index: Index, request: pb.FindNeighboursRequest, response: Any) -> None:
    _rank(response, index.neighbours(request.word, _k(request), **_options(request)))


def _analogy(index: Index, request: pb.SolveAnalogyRequest, response: Any) -> None:
    words = request.a, request.b, request.c
    _rank(response, index.analogy(*words, _k(request), _method(request), **_options(request)))


def _most_similar(index: Index, request: pb.FindMostSimilarRequest, response: Any) -> None:
    _check_words(index, len(request.positive) + len(request.negative))
    terms = _terms(request.positive), _terms(request.negative)
    _rank(response, index.most_similar(*terms, _k(request), **_options(request)))


def _search(index: Index, request: pb.SearchVectorRequest, response: Any) -> None:
    _check(len(request.vector), limits.MAX_VECTOR_VALUES, "vector values")
    _rank(response, index.search(np.array(request.vector[:]), _k(request), **_options(request)))


def _offset_similarity(index: Index, request: pb.GetOffsetSimilarityRequest, response: Any) -> None:
    response.score = index.offset_similarity((request.a, request.b), (request.c, request.d))


def _set_similarity(index: Index, request: pb.GetSetSimilarityRequest, response: Any) -> None:
    _check_words(index, len(request.words) + len(request.others))
    response.score = index.set_similarity(request.words[:], request.others[:])


def _odd_one_out(index: Index, request: pb.FindOddOneOutRequest, response: Any) -> None:
    _check_words(index, len(request.words))
    response.word = index.odd_one_out(request.words[:])


def _word_rank(index: Index, request: pb.GetRankRequest, response: pb.GetRankResponse) -> None:
    response.rank = index.rank(request.a, request.b)


def _vectors(index: Index, request: pb.GetVectorsRequest, response: pb.GetVectorsResponse) -> None:
    response.dimension = index.info().dimension
    _check(len(request.words), limits.MAX_BATCH, "words")
    _check(len(request.words) * response.dimension, limits.MAX_VECTOR_VALUES, "vector values")
    if request.partial:
        vectors = np.array(_successes(response, index.vectors_many(request.words[:], request.unit)))
    else:
        vectors = index.vectors(request.words[:], request.unit)
    response.values = vectors.astype("<f4", copy=False).tobytes()


def _check_word(index: Index, request: pb.CheckWordRequest, response: pb.CheckWordResponse) -> None:
    response.known = index.contains(request.word)


def _list_words(index: Index, request: pb.ListWordsRequest, response: pb.ListWordsResponse) -> None:
    if request.start < 0:
        raise InvalidQueryError("start must be at least 0")
    size = limits.MAX_BATCH
    if request.HasField("page_size"):
        size = min(size, arguments.count(request.page_size, "page_size"))
    response.words.extend(index.vocabulary(request.start, request.start + size))
    if request.start + size < index.info().size:
        response.next_start = request.start + size


def _similarities(index: Index, request: pb.BatchGetSimilarityRequest, response: Any) -> None:
    _check(len(request.pairs), limits.MAX_BATCH, "items")
    scores = index.similarity_many([(pair.a, pair.b) for pair in request.pairs])
    response.scores.extend(_successes(response, scores))


def _many_neighbours(index: Index, request: pb.BatchFindNeighboursRequest, response: Any) -> None:
    k = _batch_k(request, len(request.words))
    _rank_each(response, index.neighbours_many(request.words[:], k, **_options(request)))


def _analogies(index: Index, request: pb.BatchSolveAnalogyRequest, response: Any) -> None:
    k = _batch_k(request, len(request.analogies))
    triples = [(item.a, item.b, item.c) for item in request.analogies]
    _rank_each(response, index.analogy_many(triples, k, _method(request), **_options(request)))


HANDLERS: dict[str, Handler] = {
    "GetInfo": _info,
    "GetSimilarity": _similarity,
    "FindNeighbours": _neighbours,
    "SolveAnalogy": _analogy,
    "FindMostSimilar": _most_similar,
    "SearchVector": _search,
    "GetOffsetSimilarity": _offset_similarity,
    "GetSetSimilarity": _set_similarity,
    "FindOddOneOut": _odd_one_out,
    "GetRank": _word_rank,
    "GetVectors": _vectors,
    "CheckWord": _check_word,
    "ListWords": _list_words,
    "BatchGetSimilarity": _similarities,
    "BatchFindNeighbours": _many_neighbours,
    "BatchSolveAnalogy": _analogies,
}


def item_errors(response: Any) -> list[pb.Error]:
    """The errors of the items of a batch."""
    if hasattr(response, "rankings"):
        return [ranking.error for ranking in response.rankings if ranking.HasField("error")]
    return list(response.errors.values())


def _check(amount: int, limit: int, what: str) -> None:
    if amount > limit:
        raise InvalidQueryError(f"{amount:,} {what} in one request; the limit is {limit:,}")


def _check_words(index: Index, count: int) -> None:
    _check(count * index.info().dimension, limits.MAX_INPUT_VALUES, "vector values to combine")


def _k(request: Any) -> int:
    k: int = request.k if request.HasField("k") else 10
    if k > limits.MAX_K:
        raise InvalidQueryError(f"k is {k:,}; the limit is {limits.MAX_K:,}")
    return k


def _batch_k(request: Any, size: int) -> int:
    k = _k(request)
    _check(size, limits.MAX_BATCH, "items")
    _check(size * k, limits.MAX_RESULTS, "results")
    return k


def _method(request: Any) -> Method:
    return _ANALOGY_METHODS.get(request.method) or arguments.method("")


def _terms(terms: Sequence[pb.Term]) -> list[Term]:
    return [(term.word, term.weight if term.HasField("weight") else 1.0) for term in terms]


def _options(request: Any) -> RankingOptions:
    if not request.HasField("options"):
        return {}
    given: pb.RankingOptions = request.options
    _check(len(given.exclude) + len(given.among.words), limits.MAX_FILTER_WORDS, "filter words")
    return {
        "exact": given.exact,
        "min_score": given.min_score if given.HasField("min_score") else None,
        "exclude": given.exclude[:],
        "among": given.among.words[:] if given.HasField("among") else None,
        "within_first": given.within_first if given.HasField("within_first") else None,
    }


def _rank(message: Any, ranking: list[Neighbour]) -> None:
    if ranking:
        words, scores = zip(*ranking, strict=True)
        message.words.extend(words)
        message.scores.extend(scores)


def _rank_each(response: Any, rankings: list[list[Neighbour] | NearwordError]) -> None:
    for ranking in _with_few_suggestions(rankings):
        if isinstance(ranking, NearwordError):
            response.rankings.add(error=wire.pack_error(ranking))
        else:
            _rank(response.rankings.add(), ranking)


def _successes(response: Any, items: Sequence[Any]) -> list[Any]:
    """The items that did not fail. The rest go in the response's errors."""
    for at, item in enumerate(_with_few_suggestions(items)):
        if isinstance(item, NearwordError):
            response.errors[at].CopyFrom(wire.pack_error(item))
    return [item for item in items if not isinstance(item, NearwordError)]


def _with_few_suggestions(items: Sequence[Any]) -> Iterator[Any]:
    """Suggestions cost about a millisecond a word, so only a batch's first errors get them."""
    left = limits.MAX_ITEMS_WITH_SUGGESTIONS
    for item in items:
        if isinstance(item, UnknownWordError):
            item, left = item if left > 0 else UnknownWordError(item.words), left - 1
        yield item
