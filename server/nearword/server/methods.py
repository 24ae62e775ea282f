"""The table of methods: one row for each query that a server answers.

Unary gRPC, streams, HTTP, OpenAPI and metrics all follow from this table and the .proto.
"""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from nearword.index import Index, cost
from nearword.index.graph import Shape, shape_of
from nearword.server import exploring, requests, responses
from nearword.server.requests import analogy_method, batch_k, k, options, summed_words
from nearword.v1 import wire

Work = Callable[[Index, Any], int]


class Method(NamedTuple):
    python_name: str
    ask: Callable[[Any, Any], Any]
    """From an `Index` and the request to the answer. It checks the server's limits."""
    write: Callable[[Any, Any], None]
    """Fills the response from the answer."""
    work: Work | None = None
    """The cost of a short request, as `nearword.index.cost` counts it. None if always small."""
    is_batch: bool = False
    """Whether the answer is a list of items, each of which may be an error."""
    of_server: bool = False
    """Whether `ask` takes all the indexes, by name, in place of one."""


def _ranks(shape: Callable[[Any], Shape | None], items: str | None = None) -> Work:
    """The work of one ranking, or of one for each item in a field of the request."""

    def work(index: Index, request: Any) -> int:
        count = len(getattr(request, items)) if items else 1
        return cost.of_rankings(index, count, shape(request), k(request), options(request))

    return work


def _analogy_shape(request: Any) -> Shape | None:
    return "sum" if analogy_method(request) == "add" else None


def _terms_shape(request: Any) -> Shape:
    added = [weight for _, weight in requests.terms(request.positive)]
    return shape_of((*added, *(-weight for _, weight in requests.terms(request.negative))))


def _slow(*_: object) -> int:
    return cost.SLOW


def _infos(indexes: Mapping[str, Index], _: Any) -> list[Any]:
    return [wire.pack_info(index.info(), name) for name, index in indexes.items()]


METHODS: dict[str, Method] = {
    "GetInfo": Method("info", lambda index, _: index.info(), responses.info, _slow),
    "ListIndexes": Method("indexes", _infos, responses.repeated("indexes"), _slow, of_server=True),
    "CheckWord": Method(
        "contains", lambda index, r: index.contains(r.word), responses.field("known")
    ),
    "ListWords": Method(
        "vocabulary",
        requests.page_of_words,
        responses.page_of_words,
        lambda index, r: cost.of_naming(requests.page_size(r)),
    ),
    "GetVectors": Method("vectors", requests.vectors, responses.vectors, is_batch=True),
    "GetSimilarity": Method(
        "similarity", lambda index, r: index.similarity(r.a, r.b), responses.field("score")
    ),
    "GetOffsetSimilarity": Method(
        "offset_similarity",
        lambda index, r: index.offset_similarity((r.a, r.b), (r.c, r.d)),
        responses.field("score"),
    ),
    "GetSetSimilarity": Method(
        "set_similarity",
        lambda index, r: index.set_similarity(*summed_words(index, r.words, r.others)),
        responses.field("score"),
    ),
    "FindOddOneOut": Method(
        "odd_one_out",
        lambda index, r: index.odd_one_out(*summed_words(index, r.words)),
        responses.field("word"),
    ),
    "GetRank": Method(
        "rank",
        lambda index, r: index.rank(r.a, r.b, **options(r)),
        responses.field("rank"),
        lambda index, r: cost.of_rankings(index, 1, None, 1, options(r)),
    ),
    "FindNeighbours": Method(
        "neighbours",
        lambda index, r: index.neighbours(r.word, k(r), **options(r)),
        responses.ranking,
        _ranks(lambda _: "word"),
    ),
    "SolveAnalogy": Method(
        "analogy",
        lambda index, r: index.analogy(r.a, r.b, r.c, k(r), analogy_method(r), **options(r)),
        responses.ranking,
        _ranks(_analogy_shape),
    ),
    "FindMostSimilar": Method(
        "most_similar",
        lambda index, r: index.most_similar(
            *map(requests.terms, summed_words(index, r.positive, r.negative)), k(r), **options(r)
        ),
        responses.ranking,
        _ranks(_terms_shape),
    ),
    "SearchVector": Method(
        "search",
        lambda index, r: index.search(requests.vector(r.vector), k(r), **options(r)),
        responses.ranking,
        _ranks(lambda _: "vector"),
    ),
    "LookUpWords": Method(
        "lookup",
        lambda index, r: index.lookup(requests.limited(r.words, "words")),
        responses.lookups,
        lambda index, r: 0 if all(map(index.contains, r.words)) else cost.SLOW,
    ),
    "GetTokens": Method("tokens", lambda index, r: index.tokens(r.text), responses.lookups, _slow),
    "EmbedTexts": Method(
        "embed", requests.embeddings, responses.vectors, lambda index, _: cost.of_embedding(index)
    ),
    "GetTextSimilarity": Method(
        "text_similarity",
        lambda index, r: index.text_similarity(r.a, r.b),
        responses.field("score"),
        lambda index, _: cost.of_embedding(index),
    ),
    "SearchText": Method(
        "search_text",
        lambda index, r: index.search_text(r.text, k(r), **options(r)),
        responses.ranking,
        lambda index, r: cost.of_embedding(index) + _ranks(lambda _: "sum")(index, r),
    ),
    "MatchText": Method(
        "match",
        lambda index, r: index.match(r.text, r.set_name, k(r)),
        responses.ranking,
        lambda index, r: cost.of_matching(index, r.set_name, k(r)),
    ),
    "Explore": Method("explore", exploring.explore, responses.merged, _slow),
    "BatchSearchVector": Method(
        "search_many",
        lambda index, r: index.search_many(
            k=batch_k(r, r.vectors),
            vectors=[requests.vector(item.values) for item in r.vectors],
            **options(r),
        ),
        responses.rankings,
        _ranks(lambda _: "vector", "vectors"),
        is_batch=True,
    ),
    "BatchGetSimilarity": Method(
        "similarity_many",
        lambda index, r: index.similarity_many(requests.pairs(r.pairs)),
        responses.scores,
        is_batch=True,
    ),
    "BatchFindNeighbours": Method(
        "neighbours_many",
        lambda index, r: index.neighbours_many(r.words[:], batch_k(r, r.words), **options(r)),
        responses.rankings,
        _ranks(lambda _: "word", "words"),
        is_batch=True,
    ),
    "BatchSolveAnalogy": Method(
        "analogy_many",
        lambda index, r: index.analogy_many(
            k=batch_k(r, r.analogies),
            triples=[(item.a, item.b, item.c) for item in r.analogies],
            method=analogy_method(r),
            **options(r),
        ),
        responses.rankings,
        _ranks(_analogy_shape, "analogies"),
        is_batch=True,
    ),
}
"""By the name of the method in the .proto."""
