"""The table of methods: one row for each query that a server answers.

gRPC, Connect, JSON, OpenAPI and metrics all follow from this table and the .proto.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from nearword import arguments
from nearword.errors import InvalidQueryError, NearwordError, UnknownWordError
from nearword.index import Index, cost
from nearword.index.search.graph import Shape, shape_of
from nearword.results import Lookup, Neighbour
from nearword.server import exploring, requests
from nearword.server.requests import (
    analogy_method,
    batch_k,
    k,
    limited,
    optional,
    options,
    summed_words,
)
from nearword.v1 import limits, wire
from nearword.v1 import nearword_pb2 as pb

Fields = dict[str, Any]
"""The fields of a response, by name."""
Work = Callable[[Index, Any], int]

_WORK_PER_TEXT = 600_000  # about 20 µs, for the answer or error of even the shortest text


class Batch(NamedTuple):
    """An answer whose items may each be an error."""

    items: Sequence[Any]
    write: Callable[[list[Any], dict[int, pb.Error]], Fields]
    """From the items that did not fail, and the errors by position."""

    def unknown(self) -> list[UnknownWordError]:
        return [item for item in self.items if isinstance(item, UnknownWordError)]

    def fields(self) -> Fields:
        # Each suggestion takes a scan of every word, so only the first errors get them.
        for error in self.unknown()[limits.MAX_ITEMS_WITH_SUGGESTIONS :]:
            error.suggestions, error.examples = {}, []
        answers, errors = [], {}
        for at, item in enumerate(self.items):
            if isinstance(item, NearwordError):
                errors[at] = wire.pack_error(item)
            else:
                answers.append(item)
        return self.write(answers, errors)


class RpcMethod(NamedTuple):
    python_name: str
    answer: Callable[[Any, Any], Fields | Batch]
    """From an `Index` and the request. It checks the server's limits."""
    work: Work | None = None
    """The cost of a short request, as `nearword.index.cost` counts it. None if always small."""
    of_server: bool = False
    """Whether `answer` takes all the indexes, by name, in place of one."""


def _ranking(neighbours: list[Neighbour]) -> Fields:
    words, scores = zip(*neighbours, strict=True) if neighbours else ((), ())
    return {"words": words, "scores": scores}


def _rankings(answers: list[list[Neighbour]], errors: dict[int, pb.Error]) -> Fields:
    # A generator, so that the event loop gets the interpreter while protobuf reads the items.
    ranked, places = map(_ranking, answers), range(len(answers) + len(errors))
    return {"rankings": ({"error": errors[at]} if at in errors else next(ranked) for at in places)}


def _lookups(lookups: list[Lookup]) -> Fields:
    return {"lookups": (lookup._asdict() for lookup in lookups)}


def _matrix(index: Index, rows: Any) -> Fields:
    return {"values": np.asarray(rows, "<f4").tobytes(), "dimension": index.version_info.dimension}


def _vectors(index: Index, request: pb.GetVectorsRequest) -> Fields | Batch:
    words = requests.for_vectors(index, request.words, "words")
    if not request.partial:
        return _matrix(index, index.vectors(words, request.unit))
    return _vector_batch(index, index.vectors_many(words, request.unit))


def _vector_batch(index: Index, items: Sequence[Any]) -> Batch:
    return Batch(items, lambda rows, errors: _matrix(index, rows) | {"errors": errors})


def _look_up(index: Index, request: pb.LookUpWordsRequest) -> Fields:
    found = index.lookup(limited(request.words, "words"), optional(request, "among_set"))
    return _lookups(found) | {"among_set": request.among_set}


def _lookup_work(index: Index, request: pb.LookUpWordsRequest) -> int:
    """Slow if it has to read a set, or to guess spellings."""
    has_set = not request.among_set or request.among_set in index.sets.held
    return 0 if has_set and all(map(index.stored_spelling, request.words)) else cost.SLOW


def _page_size(request: pb.ListWordsRequest) -> int:
    if not request.HasField("page_size"):
        return limits.MAX_BATCH
    return min(limits.MAX_BATCH, arguments.count(request.page_size, "page_size"))


def _page_of_words(index: Index, request: pb.ListWordsRequest) -> Fields:
    if request.start < 0:
        raise InvalidQueryError("start must be at least 0")
    stop = request.start + _page_size(request)
    next_start = stop if stop < index.version_info.size else None
    return {"words": index.vocabulary(request.start, stop), "next_start": next_start}


def _infos(indexes: Mapping[str, Index], _: Any) -> Fields:
    return {
        "indexes": [
            wire.info_fields(index.info()) | {"index": name} for name, index in indexes.items()
        ]
    }


def _ranks(
    shape: Callable[[Any], Shape | None],
    items: str | None = None,
    words: Callable[[Any], Iterable[str]] = lambda _: (),
) -> Work:
    """The work of one ranking, or of one for each item in a field of the request."""

    def work(index: Index, request: Any) -> int:
        count = len(getattr(request, items)) if items else 1
        inputs = words(request) if index.version_info.subwords else ()
        return index.costs.of_rankings(count, shape(request), k(request), options(request), inputs)

    return work


def _triple(analogy: Any) -> tuple[str, str, str]:
    return analogy.a, analogy.b, analogy.c


def _analogy_shape(request: Any) -> Shape | None:
    return "sum" if analogy_method(request) == "add" else None


def _terms_shape(request: Any) -> Shape:
    added = [weight for _, weight in requests.terms(request.positive)]
    return shape_of((*added, *(-weight for _, weight in requests.terms(request.negative))))


def _slow(*_: object) -> int:
    return cost.SLOW


METHODS: dict[str, RpcMethod] = {
    "GetInfo": RpcMethod("info", lambda index, _: wire.info_fields(index.info()), _slow),
    "ListIndexes": RpcMethod("indexes", _infos, _slow, of_server=True),
    "CheckWord": RpcMethod("contains", lambda index, r: {"known": index.contains(r.word)}),
    "ListWords": RpcMethod(
        "vocabulary", _page_of_words, lambda _, r: cost.of_naming(_page_size(r))
    ),
    "GetVectors": RpcMethod("vectors", _vectors),
    "GetSimilarity": RpcMethod(
        "similarity", lambda index, r: {"score": index.similarity(r.a, r.b)}
    ),
    "GetOffsetSimilarity": RpcMethod(
        "offset_similarity",
        lambda index, r: {"score": index.offset_similarity((r.a, r.b), (r.c, r.d))},
    ),
    "GetSetSimilarity": RpcMethod(
        "set_similarity",
        lambda index, r: {"score": index.set_similarity(*summed_words(index, r.words, r.others))},
    ),
    "FindOddOneOut": RpcMethod(
        "odd_one_out", lambda index, r: {"word": index.odd_one_out(*summed_words(index, r.words))}
    ),
    "GetRank": RpcMethod(
        "rank",
        lambda index, r: {"rank": index.rank(r.a, r.b, **options(r))},
        lambda index, r: index.costs.of_rankings(1, None, 1, options(r), (r.a, r.b)),
    ),
    "FindNeighbours": RpcMethod(
        "neighbours",
        lambda index, r: _ranking(index.neighbours(r.word, k(r), **options(r))),
        _ranks(lambda _: "word", words=lambda r: (r.word,)),
    ),
    "SolveAnalogy": RpcMethod(
        "analogy",
        lambda index, r: _ranking(
            index.analogy(r.a, r.b, r.c, k(r), analogy_method(r), **options(r))
        ),
        _ranks(_analogy_shape, words=_triple),
    ),
    "FindMostSimilar": RpcMethod(
        "most_similar",
        lambda index, r: _ranking(
            index.most_similar(
                *map(requests.terms, summed_words(index, r.positive, r.negative)),
                k(r),
                **options(r),
            )
        ),
        _ranks(_terms_shape, words=lambda r: (term.word for term in (*r.positive, *r.negative))),
    ),
    "SearchVector": RpcMethod(
        "search",
        lambda index, r: _ranking(index.search(requests.vector(r.vector), k(r), **options(r))),
        _ranks(lambda _: "vector"),
    ),
    "LookUpWords": RpcMethod("lookup", _look_up, _lookup_work),
    "GetTokens": RpcMethod("tokens", lambda index, r: _lookups(index.tokens(r.text)), _slow),
    "EmbedTexts": RpcMethod(
        "embed",
        lambda index, r: _matrix(index, index.embed(requests.for_vectors(index, r.texts, "texts"))),
        lambda index, _: index.costs.of_embedding(),
    ),
    "GetTextSimilarity": RpcMethod(
        "text_similarity",
        lambda index, r: {"score": index.text_similarity(r.a, r.b)},
        lambda index, _: index.costs.of_embedding(),
    ),
    "SearchText": RpcMethod(
        "search_text",
        lambda index, r: _ranking(index.search_text(r.text, k(r), **options(r))),
        lambda index, r: index.costs.of_embedding() + _ranks(lambda _: "sum")(index, r),
    ),
    "MatchText": RpcMethod(
        "match",
        lambda index, r: _ranking(
            index.match(r.text, r.set_name, k(r), min_score=optional(r, "min_score"))
        ),
        lambda index, r: index.costs.of_matching(r.set_name, k(r)),
    ),
    "Explore": RpcMethod("explore", exploring.explore, _slow),
    "BatchSearchVector": RpcMethod(
        "search_many",
        lambda index, r: Batch(
            index.search_many(
                k=batch_k(r, r.vectors),
                vectors=[requests.vector(item.values) for item in r.vectors],
                **options(r),
            ),
            _rankings,
        ),
        _ranks(lambda _: "vector", "vectors"),
    ),
    "BatchEmbedTexts": RpcMethod(
        "embed_many",
        lambda index, r: _vector_batch(
            index, index.embed_many(requests.for_vectors(index, r.texts, "texts"))
        ),
        lambda index, r: index.costs.of_embedding() + len(r.texts) * _WORK_PER_TEXT,
    ),
    "BatchMatchText": RpcMethod(
        "match_many",
        lambda index, r: Batch(
            index.match_many(
                k=batch_k(r, r.texts),
                texts=r.texts[:],
                set_name=r.set_name,
                min_score=optional(r, "min_score"),
            ),
            _rankings,
        ),
        # Even with no texts it prepares the set.
        lambda index, r: (
            max(1, len(r.texts)) * (index.costs.of_matching(r.set_name, k(r)) + _WORK_PER_TEXT)
        ),
    ),
    "BatchGetSimilarity": RpcMethod(
        "similarity_many",
        lambda index, r: Batch(
            index.similarity_many(requests.pairs(r.pairs)),
            lambda scores, errors: {"scores": scores, "errors": errors},
        ),
    ),
    "BatchFindNeighbours": RpcMethod(
        "neighbours_many",
        lambda index, r: Batch(
            index.neighbours_many(k=batch_k(r, r.words), words=r.words[:], **options(r)), _rankings
        ),
        _ranks(lambda _: "word", "words", lambda r: r.words),
    ),
    "BatchSolveAnalogy": RpcMethod(
        "analogy_many",
        lambda index, r: Batch(
            index.analogy_many(
                k=batch_k(r, r.analogies),
                triples=list(map(_triple, r.analogies)),
                method=analogy_method(r),
                **options(r),
            ),
            _rankings,
        ),
        _ranks(_analogy_shape, "analogies", lambda r: chain(*map(_triple, r.analogies))),
    ),
}
"""By the name of the method in the .proto."""
