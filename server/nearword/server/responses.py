"""Writes each kind of answer into a response."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from nearword.errors import NearwordError, UnknownWordError
from nearword.results import Info, Lookup, Neighbour
from nearword.server.requests import Vectors
from nearword.v1 import limits, wire


def field(name: str) -> Callable[[Any, Any], None]:
    return lambda response, value: setattr(response, name, value)


def repeated(name: str) -> Callable[[Any, Any], None]:
    return lambda response, values: getattr(response, name).extend(values)


def merged(response: Any, answer: Any) -> None:
    response.MergeFrom(answer)


def info(response: Any, answer: Info) -> None:
    response.MergeFrom(wire.pack_info(answer, response.index))


def page_of_words(response: Any, page: tuple[list[str], int | None]) -> None:
    response.words.extend(page[0])
    if page[1] is not None:
        response.next_start = page[1]


def lookups(response: Any, items: list[Lookup]) -> None:
    for item in items:
        response.lookups.add(**item._asdict())


def ranking(message: Any, neighbours: list[Neighbour]) -> None:
    if neighbours:
        words, scores = zip(*neighbours, strict=True)
        message.words.extend(words)
        message.scores.extend(scores)


def rankings(response: Any, items: list[list[Neighbour] | NearwordError]) -> None:
    for item in _with_few_suggestions(items):
        if isinstance(item, NearwordError):
            response.rankings.add(error=wire.pack_error(item))
        else:
            ranking(response.rankings.add(), item)


def scores(response: Any, items: list[float | NearwordError]) -> None:
    response.scores.extend(_successes(response, items))


def vectors(response: Any, items: Vectors) -> None:
    response.dimension = items.dimension
    response.values = np.array(_successes(response, items), "<f4").tobytes()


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
