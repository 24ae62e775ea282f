"""Every query as requests and responses, written once for both clients."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar, Unpack

import numpy as np
from numpy.typing import NDArray

from nearword import arguments
from nearword.arguments import Method, RankingOptions, Term
from nearword.client.transport import ROUNDS, Transport
from nearword.errors import NearwordError, UnknownWordError
from nearword.results import Info, Neighbour, ranking
from nearword.v1 import limits, wire
from nearword.v1 import nearword_pb2 as pb

T = TypeVar("T")

# Parts of a batch are well below the server's limits, so that workers share them and each
# is answered long before its deadline.
_PART = 500
_SCANS_PER_PART = 100
_RESULTS_PER_PART = 20_000
_BULKY_RESULTS = 2000
_VECTORS_OF_ANY_DIMENSION = 60


class Queries:
    """See `nearword.index.Index` for the formulas."""

    _transport: Transport

    async def info(self) -> Info:
        """Size, dimension, version, kind and measured recall."""
        return wire.unpack_info(await self._transport.call("GetInfo", pb.GetInfoRequest()))

    async def indexes(self) -> dict[str, Info]:
        """The `info` of each of the server's indexes, by name. The default comes first."""
        response = await self._transport.with_index(None).call(
            "ListIndexes", pb.ListIndexesRequest()
        )
        return {info.index: wire.unpack_info(info) for info in response.indexes}

    async def contains(self, word: str) -> bool:
        """Whether queries accept this word."""
        request = pb.CheckWordRequest(word=arguments.word(word))
        return bool((await self._transport.call("CheckWord", request)).known)

    async def vocabulary(self, start: int = 0, stop: int | None = None) -> list[str]:
        """The words in file order: all, or those of rows `start` up to `stop`."""
        for _ in range(ROUNDS):
            info = await self.info()
            span = arguments.span(start, stop, info.size)
            if not span:
                return []
            pages, fingerprint = await self._transport.gather(
                "ListWords",
                _parts(span, limits.MAX_BATCH),
                lambda rows: pb.ListWordsRequest(start=rows[0], page_size=len(rows)),
                lambda response: response.words[:],
            )
            if fingerprint == info.fingerprint:
                return [word for page in pages for word in page]
        raise self._transport.unsettled()

    async def vectors(self, words: Iterable[str], unit: bool = False) -> NDArray[np.float32]:
        """The vector of each word, as the rows of an array."""
        words = arguments.words(words, "words")
        parts = _parts(words, await self._vectors_per_part(len(words)))
        try:
            found, _ = await self._transport.gather(
                "GetVectors",
                parts,
                lambda part: pb.GetVectorsRequest(words=part, unit=bool(unit)),
                _matrix,
            )
        except UnknownWordError as error:
            if len(parts) == 1:
                raise
            failed = [
                item
                for item in await self.vectors_many(words)
                if isinstance(item, UnknownWordError)
            ]
            unknown = dict.fromkeys(error.words + [item.words[0] for item in failed])
            raise UnknownWordError(unknown, error.suggestions, error.examples) from None
        return np.concatenate(found)

    async def similarity(self, a: str, b: str) -> float:
        """The cosine of two words."""
        request = pb.GetSimilarityRequest(a=arguments.word(a), b=arguments.word(b))
        return float((await self._transport.call("GetSimilarity", request)).score)

    async def offset_similarity(self, first: Sequence[str], second: Sequence[str]) -> float:
        """For pairs (a, b) and (c, d), the cosine of a - b with c - d."""
        (a, b), (c, d) = arguments.group(first, 2), arguments.group(second, 2)
        request = pb.GetOffsetSimilarityRequest(a=a, b=b, c=c, d=d)
        return float((await self._transport.call("GetOffsetSimilarity", request)).score)

    async def set_similarity(self, words: Iterable[str], others: Iterable[str]) -> float:
        """The cosine of the mean vectors of two sets of words."""
        request = pb.GetSetSimilarityRequest(
            words=arguments.words(words, "words"), others=arguments.words(others, "others")
        )
        return float((await self._transport.call("GetSetSimilarity", request)).score)

    async def odd_one_out(self, words: Iterable[str]) -> str:
        """The word, as typed, that is least like the rest."""
        request = pb.FindOddOneOutRequest(words=arguments.words(words, "words"))
        return str((await self._transport.call("FindOddOneOut", request)).word)

    async def rank(self, a: str, b: str) -> int:
        """1 + the number of other words strictly closer to a than b is."""
        request = pb.GetRankRequest(a=arguments.word(a), b=arguments.word(b))
        return int((await self._transport.call("GetRank", request)).rank)

    async def neighbours(
        self, word: str, k: int = 10, **options: Unpack[RankingOptions]
    ) -> list[Neighbour]:
        """Rank by cosine with the word, leaving it out."""
        request = pb.FindNeighboursRequest(**_selection(k, options), word=arguments.word(word))
        return _ranking(await self._transport.call("FindNeighbours", request))

    async def analogy(
        self,
        a: str,
        b: str,
        c: str,
        k: int = 10,
        method: Method = "add",
        **options: Unpack[RankingOptions],
    ) -> list[Neighbour]:
        """Rank answers to "a is to b as c is to ?", leaving out a, b and c."""
        request = pb.SolveAnalogyRequest(
            method=wire.ANALOGY_METHODS[arguments.method(method)],
            **_selection(k, options),
            a=arguments.word(a),
            b=arguments.word(b),
            c=arguments.word(c),
        )
        return _ranking(await self._transport.call("SolveAnalogy", request))

    async def most_similar(
        self,
        positive: str | Iterable[Term],
        negative: str | Iterable[Term] = (),
        k: int = 10,
        **options: Unpack[RankingOptions],
    ) -> list[Neighbour]:
        """Rank by cosine with positive minus negative words. An item may be (word, weight)."""
        request = pb.FindMostSimilarRequest(
            positive=_terms(positive, "positive"),
            negative=_terms(negative, "negative"),
            **_selection(k, options),
        )
        return _ranking(await self._transport.call("FindMostSimilar", request))

    async def search(
        self, vector: Iterable[float], k: int = 10, **options: Unpack[RankingOptions]
    ) -> list[Neighbour]:
        """Rank by cosine with any vector."""
        values = arguments.vector(vector).tolist()
        request = pb.SearchVectorRequest(vector=values, **_selection(k, options))
        return _ranking(await self._transport.call("SearchVector", request))

    async def vectors_many(
        self, words: Iterable[str], unit: bool = False
    ) -> list[NDArray[np.float32] | NearwordError]:
        """`vectors`, one array for each word. An item that failed is its error."""
        items = arguments.each(words, arguments.word)
        return await self._batch(
            "GetVectors",
            items,
            lambda part: pb.GetVectorsRequest(words=part, unit=bool(unit), partial=True),
            lambda response: _with_errors(_matrix(response).copy(), response),
            await self._vectors_per_part(len(items)),
        )

    async def similarity_many(self, pairs: Iterable[Sequence[str]]) -> list[float | NearwordError]:
        """`similarity` of each pair. An item that failed is its error."""
        return await self._batch(
            "BatchGetSimilarity",
            arguments.each(pairs, lambda pair: arguments.group(pair, 2)),
            lambda part: pb.BatchGetSimilarityRequest(pairs=[{"a": a, "b": b} for a, b in part]),
            lambda response: _with_errors(response.scores, response),
            2 * _PART,
        )

    async def neighbours_many(
        self, words: Iterable[str], k: int = 10, **options: Unpack[RankingOptions]
    ) -> list[list[Neighbour] | NearwordError]:
        """`neighbours` of each word. An item that failed is its error."""
        selection = _selection(k, options)
        return await self._batch(
            "BatchFindNeighbours",
            arguments.each(words, arguments.word),
            lambda part: pb.BatchFindNeighboursRequest(words=part, **selection),
            _rankings,
            _rankings_per_part(selection["k"], scans=bool(options)),
            selection["k"],
        )

    async def analogy_many(
        self,
        triples: Iterable[Sequence[str]],
        k: int = 10,
        method: Method = "add",
        **options: Unpack[RankingOptions],
    ) -> list[list[Neighbour] | NearwordError]:
        """`analogy` of each (a, b, c). An item that failed is its error."""
        shared = {
            "method": wire.ANALOGY_METHODS[arguments.method(method)],
            **_selection(k, options),
        }
        return await self._batch(
            "BatchSolveAnalogy",
            arguments.each(triples, lambda triple: arguments.group(triple, 3)),
            lambda part: pb.BatchSolveAnalogyRequest(
                analogies=[{"a": a, "b": b, "c": c} for a, b, c in part], **shared
            ),
            _rankings,
            _rankings_per_part(shared["k"], scans=bool(options) or method != "add"),
            shared["k"],
        )

    async def _batch(
        self,
        method: str,
        items: list[Any],
        request: Callable[[Sequence[Any]], Any],
        parse: Callable[[Any], list[T | NearwordError]],
        part_size: int,
        results_per_item: int = 1,
    ) -> list[T | NearwordError]:
        """Ask about the items that are not errors already, a part at a time."""
        valid = [item for item in items if not isinstance(item, NearwordError)]
        bulky = len(valid) * results_per_item > _BULKY_RESULTS
        parts, _ = await self._transport.gather(
            method, _parts(valid, part_size), request, parse, bulky
        )
        answers = (answer for part in parts for answer in part)
        return [item if isinstance(item, NearwordError) else next(answers) for item in items]

    async def _vectors_per_part(self, count: int) -> int:
        if count <= _VECTORS_OF_ANY_DIMENSION:
            return _VECTORS_OF_ANY_DIMENSION
        return min(2 * _PART, limits.MAX_VECTOR_VALUES // (await self.info()).dimension)


def _parts(items: Sequence[T], size: int) -> list[Sequence[T]]:
    """At least one part, so that the server checks the other arguments of an empty batch too."""
    return [items[start : start + size] for start in range(0, len(items) or 1, size)]


def _rankings_per_part(k: int, scans: bool) -> int:
    return max(1, min(_SCANS_PER_PART if scans else _PART, _RESULTS_PER_PART // k))


def _selection(k: int, options: RankingOptions) -> dict[str, Any]:
    """The fields that every ranking request has."""
    selection: dict[str, Any] = {"k": arguments.count(k, "k")}
    if options:
        selection["options"] = wire.pack_options(arguments.options(options))
    return selection


def _terms(terms: str | Iterable[Term], name: str) -> list[pb.Term]:
    weighted = zip(*arguments.terms(terms, name), strict=True)
    return [pb.Term(word=arguments.word(word), weight=weight) for word, weight in weighted]


def _ranking(message: Any) -> list[Neighbour]:
    return ranking(message.words[:], message.scores[:])


def _rankings(response: Any) -> list[list[Neighbour] | NearwordError]:
    return [
        wire.unpack_error(item.error) if item.HasField("error") else _ranking(item)
        for item in response.rankings
    ]


def _matrix(response: pb.GetVectorsResponse) -> NDArray[np.float32]:
    return np.frombuffer(response.values, "<f4").reshape(-1, response.dimension)


def _with_errors(successes: Iterable[T], response: Any) -> list[T | NearwordError]:
    items: list[T | NearwordError] = list(successes)
    for at, error in sorted(response.errors.items()):
        items.insert(at, wire.unpack_error(error))
    return items
