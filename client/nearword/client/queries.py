"""Every query as requests and responses, written once for both clients."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar, Unpack

import numpy as np
from numpy.typing import NDArray

from nearword import arguments
from nearword.arguments import AnalogyMethod, RankingOptions, Term, Word
from nearword.client.calls import ROUNDS, Calls
from nearword.client.decorator import query
from nearword.errors import InvalidQueryError, NearwordError, UnknownWordError
from nearword.results import Info, Lookup, Neighbour, ranking
from nearword.v1 import limits, wire
from nearword.v1 import nearword_pb2 as pb

T = TypeVar("T")

# Parts of a batch are well below the server's limits, so that workers share them and each
# is answered long before its deadline.
_PART = 500
_SCANS_PER_PART = 100
_RESULTS_PER_PART = 20_000
_CHARACTERS_PER_PART = 2**21
_BULKY_RESULTS = 2000
_VECTORS_OF_ANY_DIMENSION = 60


class Queries:
    """See `nearword.index.Index` for the formulas, and `Client` for the errors of any query.

    To add a query to both clients, write one `@query` method here. It is then traced, and
    cached unless `cache.py` lists it as one whose answer can change while the index does not.
    Queries share steps through private methods, since the public ones block on `Client`.
    """

    _calls: Calls

    @query
    async def info(self) -> Info:
        """Size, dimension, version, kind and measured recall.

        Raises only the errors that `Client` lists for every query.
        """
        return await self._info()

    @query
    async def indexes(self) -> dict[str, Info]:
        """The `info` of each of the server's indexes, by name. The default comes first.

        Raises only the errors that `Client` lists for every query.
        """
        calls = Calls(self._calls.session, None, self._calls.timeout)
        response = await calls.call("ListIndexes", pb.ListIndexesRequest())
        return {info.index: wire.unpack_info(info) for info in response.indexes}

    @query
    async def contains(self, word: Word) -> bool:
        """Whether queries accept this word.

        Raises `InvalidQueryError` for a word that is not text.
        """
        request = pb.CheckWordRequest(word=arguments.word(word))
        return bool((await self._calls.call("CheckWord", request)).known)

    @query
    async def vocabulary(self, start: int = 0, stop: int | None = None) -> list[str]:
        """The words in file order: all, or those of rows `start` up to `stop`.

        Raises `InvalidQueryError` for bounds that are not integers.
        """
        for _ in range(ROUNDS):
            info = await self._info()
            span = arguments.span(start, stop, info.size)
            if not span:
                return []
            pages, fingerprint = await self._calls.gather(
                "ListWords",
                _parts(span, limits.MAX_BATCH),
                lambda rows: pb.ListWordsRequest(start=rows[0], page_size=len(rows)),
                lambda response: response.words[:],
            )
            if fingerprint == info.fingerprint:
                return [word for page in pages for word in page]
        raise self._calls.unsettled()

    @query
    async def vectors(self, words: Iterable[Word], unit: bool = False) -> NDArray[np.float32]:
        """The vector of each word, as the rows of an array.

        Raises `UnknownWordError` for unknown words, and `InvalidQueryError` for a word that is not
        text.
        """
        words = arguments.words(words, "words")
        parts = _parts(words, await self._vectors_per_part(len(words)))
        try:
            found, _ = await self._calls.gather(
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
                for item in await self._vectors_many(words, False)
                if isinstance(item, UnknownWordError)
            ]
            unknown = dict.fromkeys(error.words + [item.words[0] for item in failed])
            raise UnknownWordError(unknown, error.suggestions, error.examples) from None
        return np.concatenate(found)

    @query
    async def similarity(self, a: Word, b: Word) -> float:
        """The cosine of two words.

        Raises `UnknownWordError` for unknown words, and `InvalidQueryError` for a word that is not
        text.
        """
        request = pb.GetSimilarityRequest(a=arguments.word(a), b=arguments.word(b))
        return float((await self._calls.call("GetSimilarity", request)).score)

    @query
    async def offset_similarity(self, first: Sequence[Word], second: Sequence[Word]) -> float:
        """For pairs (a, b) and (c, d), the cosine of a - b with c - d.

        Raises `UnknownWordError` for unknown words, and `InvalidQueryError` for a pair whose two
        vectors are equal.
        """
        (a, b), (c, d) = arguments.group(first, 2), arguments.group(second, 2)
        request = pb.GetOffsetSimilarityRequest(a=a, b=b, c=c, d=d)
        return float((await self._calls.call("GetOffsetSimilarity", request)).score)

    @query
    async def set_similarity(self, words: Iterable[Word], others: Iterable[Word]) -> float:
        """The cosine of the mean vectors of two sets of words.

        Raises `UnknownWordError` for unknown words, and `InvalidQueryError` for an empty set.
        """
        request = pb.GetSetSimilarityRequest(
            words=arguments.words(words, "words"), others=arguments.words(others, "others")
        )
        return float((await self._calls.call("GetSetSimilarity", request)).score)

    @query
    async def odd_one_out(self, words: Iterable[Word]) -> str:
        """The word, as typed, that is least like the rest.

        Raises `UnknownWordError` for unknown words, and `InvalidQueryError` for fewer than three
        words.
        """
        request = pb.FindOddOneOutRequest(words=arguments.words(words, "words"))
        return str((await self._calls.call("FindOddOneOut", request)).word)

    @query
    async def rank(self, a: Word, b: Word, **options: Unpack[RankingOptions]) -> int:
        """1 + the number of other words strictly closer to a than b is.

        Raises `UnknownWordError` for unknown words, and `InvalidQueryError` for a word that is not
        text.
        """
        filters = _selection(1, options).get("options")
        request = pb.GetRankRequest(a=arguments.word(a), b=arguments.word(b), options=filters)
        return int((await self._calls.call("GetRank", request)).rank)

    @query
    async def neighbours(
        self, word: Word, k: int = 10, **options: Unpack[RankingOptions]
    ) -> list[Neighbour]:
        """Rank by cosine with the word, leaving it out.

        Raises `UnknownWordError` for unknown words, and `InvalidQueryError` for a bad `k` or
        option.
        """
        request = pb.FindNeighboursRequest(**_selection(k, options), word=arguments.word(word))
        return _ranking(await self._calls.call("FindNeighbours", request))

    @query
    async def analogy(
        self,
        a: Word,
        b: Word,
        c: Word,
        k: int = 10,
        method: AnalogyMethod = "add",
        **options: Unpack[RankingOptions],
    ) -> list[Neighbour]:
        """Rank answers to "a is to b as c is to ?", leaving out a, b and c.

        Raises `UnknownWordError` for unknown words, and `InvalidQueryError` for a bad `k`, method
        or option.
        """
        request = pb.SolveAnalogyRequest(
            method=wire.ANALOGY_METHODS[arguments.method(method)],
            **_selection(k, options),
            a=arguments.word(a),
            b=arguments.word(b),
            c=arguments.word(c),
        )
        return _ranking(await self._calls.call("SolveAnalogy", request))

    @query
    async def most_similar(
        self,
        positive: Word | Iterable[Term],
        negative: str | Iterable[Term] = (),
        k: int = 10,
        **options: Unpack[RankingOptions],
    ) -> list[Neighbour]:
        """Rank by cosine with positive minus negative words. An item may be (word, weight).

        Raises `UnknownWordError` for unknown words, and `InvalidQueryError` for a bad `k` or
        option, or terms that cancel out.
        """
        request = pb.FindMostSimilarRequest(
            positive=_terms(positive, "positive"),
            negative=_terms(negative, "negative"),
            **_selection(k, options),
        )
        return _ranking(await self._calls.call("FindMostSimilar", request))

    @query
    async def search(
        self, vector: Iterable[float], k: int = 10, **options: Unpack[RankingOptions]
    ) -> list[Neighbour]:
        """Rank by cosine with any vector.

        Raises `InvalidQueryError` for a bad `k` or option, or a vector that is zero, not finite or
        of the wrong length, and `UnknownWordError` for unknown words in `among`.
        """
        values = arguments.vector(vector).tolist()
        request = pb.SearchVectorRequest(vector=values, **_selection(k, options))
        return _ranking(await self._calls.call("SearchVector", request))

    @query
    async def vectors_many(
        self, words: Iterable[Word], unit: bool = False
    ) -> list[NDArray[np.float32] | NearwordError]:
        """`vectors`, one array for each word. An item that failed is its error.

        Raises `InvalidQueryError` if given one string in place of a list.
        """
        return await self._vectors_many(words, unit)

    @query
    async def similarity_many(self, pairs: Iterable[Sequence[Word]]) -> list[float | NearwordError]:
        """`similarity` of each pair. An item that failed is its error.

        Raises `InvalidQueryError` if given one string in place of a list.
        """
        return await self._batch(
            "BatchGetSimilarity",
            arguments.each(pairs, lambda pair: arguments.group(pair, 2)),
            lambda part: pb.BatchGetSimilarityRequest(pairs=[{"a": a, "b": b} for a, b in part]),
            lambda response: _with_errors(response.scores, response),
            2 * _PART,
        )

    @query
    async def neighbours_many(
        self, words: Iterable[Word], k: int = 10, **options: Unpack[RankingOptions]
    ) -> list[list[Neighbour] | NearwordError]:
        """`neighbours` of each word. An item that failed is its error.

        Raises only for what all items share: `InvalidQueryError` for a bad argument, and
        `UnknownWordError` for unknown words in `among`.
        """
        selection = _selection(k, options)
        return await self._batch(
            "BatchFindNeighbours",
            arguments.each(words, arguments.word),
            lambda part: pb.BatchFindNeighboursRequest(words=part, **selection),
            _rankings,
            _rankings_per_part(selection["k"], scans=bool(options)),
            selection["k"],
        )

    @query
    async def analogy_many(
        self,
        triples: Iterable[Sequence[Word]],
        k: int = 10,
        method: AnalogyMethod = "add",
        **options: Unpack[RankingOptions],
    ) -> list[list[Neighbour] | NearwordError]:
        """`analogy` of each (a, b, c). An item that failed is its error.

        Raises only for what all items share: `InvalidQueryError` for a bad argument, and
        `UnknownWordError` for unknown words in `among`.
        """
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

    @query
    async def lookup(self, words: Iterable[Word], among_set: str | None = None) -> list[Lookup]:
        """For each word, the stored word that it finds, or None and suggestions.

        With `among_set`, only the words of that set are suggested. Raises `InvalidQueryError` for a
        word that is not text, or if there is no such set.
        """
        name = None if among_set is None else arguments.set_name(among_set, "among_set")

        def parse(response: pb.LookUpWordsResponse) -> list[Lookup]:
            if response.among_set != (name or ""):
                raise InvalidQueryError("this server's lookup does not know among_set; upgrade it")
            return _lookups(response)

        parts, _ = await self._calls.gather(
            "LookUpWords",
            _parts(arguments.words(words, "words"), 2 * _PART),
            lambda part: pb.LookUpWordsRequest(words=part, among_set=name),
            parse,
        )
        return [lookup for part in parts for lookup in part]

    @query
    async def tokens(self, text: str) -> list[Lookup]:
        """How a text is read: each word or phrase, stored or not, or a static model's tokens.

        Raises `InvalidQueryError` for a text that is too long.
        """
        request = pb.GetTokensRequest(text=arguments.text(text))
        return _lookups(await self._calls.call("GetTokens", request))

    @query
    async def embed(self, texts: Iterable[str]) -> NDArray[np.float32]:
        """One unit vector for each text, for comparing texts with texts.

        With a static model, it is the model's own vector for the text.

        Raises `UnknownWordError` if no word or token of a text has a vector.
        """
        checked = list(map(arguments.text, arguments.items(texts, "texts")))
        found, _ = await self._calls.gather(
            "EmbedTexts",
            _text_parts(checked, await self._vectors_per_part(len(checked))),
            lambda part: pb.EmbedTextsRequest(texts=part),
            _matrix,
        )
        return np.concatenate(found)

    @query
    async def embed_many(self, texts: Iterable[str]) -> list[NDArray[np.float32] | NearwordError]:
        """`embed`, one array for each text. An item that failed is its error.

        Raises `InvalidQueryError` if given one string in place of a list.
        """
        items = arguments.each(texts, arguments.text)
        return await self._batch(
            "BatchEmbedTexts",
            items,
            lambda part: pb.BatchEmbedTextsRequest(texts=part),
            _vector_items,
            await self._vectors_per_part(len(items)),
            split=_text_parts,
        )

    @query
    async def text_similarity(self, a: str, b: str) -> float:
        """The cosine of the `embed` vectors of two texts.

        Raises `UnknownWordError` if a text has no known word.
        """
        request = pb.GetTextSimilarityRequest(a=arguments.text(a), b=arguments.text(b))
        return float((await self._calls.call("GetTextSimilarity", request)).score)

    @query
    async def search_text(
        self, text: str, k: int = 10, **options: Unpack[RankingOptions]
    ) -> list[Neighbour]:
        """Rank by cosine with the weighted sum of a text's words, leaving them out.

        With a static model it ranks by the text's `embed` vector. So it does after
        `build --vocabulary`, and then leaves nothing out.

        Raises `UnknownWordError` if no word or token of the text has a vector.
        """
        request = pb.SearchTextRequest(text=arguments.text(text), **_selection(k, options))
        return _ranking(await self._calls.call("SearchText", request))

    @query
    async def match(
        self, text: str, set_name: str, k: int = 10, *, min_score: float | None = None
    ) -> list[Neighbour]:
        """The k lines of a word set with the highest `text_similarity` to a text, or its k labels.

        Raises `UnknownWordError` if the text has no known word, and `InvalidQueryError` if there is
        no such set.
        """
        name, k, least = arguments.matching(set_name, k, min_score)
        request = pb.MatchTextRequest(
            text=arguments.text(text), set_name=name, k=k, min_score=least
        )
        found = _ranking(await self._calls.call("MatchText", request))
        # A 0.2.0 server ignores `min_score`.
        return found if least is None else [each for each in found if each.score >= least]

    @query
    async def match_many(
        self, texts: Iterable[str], set_name: str, k: int = 10, *, min_score: float | None = None
    ) -> list[list[Neighbour] | NearwordError]:
        """`match` for each text. An item that failed is its error.

        Raises only for what all items share: `InvalidQueryError` for a bad argument, or if there is
        no such set.
        """
        name, k, least = arguments.matching(set_name, k, min_score)
        return await self._batch(
            "BatchMatchText",
            arguments.each(texts, arguments.text),
            lambda part: pb.BatchMatchTextRequest(texts=part, set_name=name, k=k, min_score=least),
            _rankings,
            _rankings_per_part(k, scans=True),
            k,
            split=_text_parts,
        )

    @query
    async def search_many(
        self, vectors: Iterable[Iterable[float]], k: int = 10, **options: Unpack[RankingOptions]
    ) -> list[list[Neighbour] | NearwordError]:
        """`search` for each vector. An item that failed is its error.

        Raises only for what all items share, as `neighbours_many` does.
        """
        selection = _selection(k, options)
        items = arguments.each(vectors, lambda vector: arguments.vector(vector).tolist())
        longest = max((len(item) for item in items if isinstance(item, list)), default=0) + 1
        size = _rankings_per_part(selection["k"], scans=bool(options))
        return await self._batch(
            "BatchSearchVector",
            items,
            lambda part: pb.BatchSearchVectorRequest(
                vectors=[{"values": values} for values in part], **selection
            ),
            _rankings,
            min(size, limits.MAX_VECTOR_VALUES // longest or 1),
            selection["k"],
        )

    async def _info(self) -> Info:
        return wire.unpack_info(await self._calls.call("GetInfo", pb.GetInfoRequest()))

    async def _vectors_many(self, words: Iterable[Word], unit: bool) -> list[Any]:
        items = arguments.each(words, arguments.word)
        return await self._batch(
            "GetVectors",
            items,
            lambda part: pb.GetVectorsRequest(words=part, unit=bool(unit), partial=True),
            _vector_items,
            await self._vectors_per_part(len(items)),
        )

    async def _batch(
        self,
        method: str,
        items: list[Any],
        request: Callable[[Sequence[Any]], Any],
        parse: Callable[[Any], list[T | NearwordError]],
        part_size: int,
        results_per_item: int = 1,
        split: Callable[[Sequence[Any], int], list[Sequence[Any]]] | None = None,
    ) -> list[T | NearwordError]:
        """Ask about the items that are not errors already, a part at a time."""
        valid = [item for item in items if not isinstance(item, NearwordError)]
        bulky = len(valid) * results_per_item > _BULKY_RESULTS
        asked = (split or _parts)(valid, part_size)
        parts, _ = await self._calls.gather(method, asked, request, parse, bulky)
        answers = (answer for part in parts for answer in part)
        return [item if isinstance(item, NearwordError) else next(answers) for item in items]

    async def _vectors_per_part(self, count: int) -> int:
        if count <= _VECTORS_OF_ANY_DIMENSION:
            return _VECTORS_OF_ANY_DIMENSION
        return min(2 * _PART, limits.MAX_VECTOR_VALUES // (await self._info()).dimension)


def _parts(items: Sequence[T], size: int) -> list[Sequence[T]]:
    """At least one part, so that the server checks the other arguments of an empty batch too."""
    return [items[start : start + size] for start in range(0, len(items) or 1, size)]


def _text_parts(texts: Sequence[str], size: int) -> list[Sequence[str]]:
    """`_parts`, but a part also ends where its texts would make too long a request."""
    parts: list[Sequence[str]] = []
    start = characters = 0
    for at, text in enumerate(texts):
        characters += len(text)
        if at - start == size or characters > _CHARACTERS_PER_PART:
            parts.append(texts[start:at])
            start, characters = at, len(text)
    return [*parts, texts[start:]]


def _rankings_per_part(k: int, scans: bool) -> int:
    return max(1, min(_SCANS_PER_PART if scans else _PART, _RESULTS_PER_PART // k))


def _selection(k: int, options: RankingOptions) -> dict[str, Any]:
    """The fields that every ranking request has."""
    selection: dict[str, Any] = {"k": arguments.count(k, "k")}
    if options:
        selection["options"] = wire.pack_options(arguments.options(options))
    return selection


def _terms(terms: Word | Iterable[Term], name: str) -> list[pb.Term]:
    weighted = zip(*arguments.terms(terms, name), strict=True)
    return [pb.Term(word=arguments.word(word), weight=weight) for word, weight in weighted]


def _ranking(message: Any) -> list[Neighbour]:
    return ranking(message.words[:], message.scores[:])


def _rankings(response: Any) -> list[list[Neighbour] | NearwordError]:
    return [
        wire.unpack_error(item.error) if item.HasField("error") else _ranking(item)
        for item in response.rankings
    ]


def _lookups(response: Any) -> list[Lookup]:
    return [
        Lookup(item.word, item.stored if item.HasField("stored") else None, item.suggestions[:])
        for item in response.lookups
    ]


def _matrix(response: pb.GetVectorsResponse | pb.EmbedTextsResponse) -> NDArray[np.float32]:
    return np.frombuffer(response.values, "<f4").reshape(-1, response.dimension)


def _vector_items(response: Any) -> list[NDArray[np.float32] | NearwordError]:
    return _with_errors(_matrix(response).copy(), response)


def _with_errors(successes: Iterable[T], response: Any) -> list[T | NearwordError]:
    items: list[T | NearwordError] = list(successes)
    for at, error in sorted(response.errors.items()):
        items.insert(at, wire.unpack_error(error))
    return items
