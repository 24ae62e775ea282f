"""`@query`, which gives a method of `Queries` its cache, its span and its type on both clients."""

import functools
import time
from collections.abc import Callable, Coroutine
from typing import Any, Concatenate, ParamSpec, TypeVar, cast

from nearword.client import tracing
from nearword.client.blocking import Query
from nearword.client.cache import identity
from nearword.client.transport import Transport

P = ParamSpec("P")
T = TypeVar("T")


def query(method: Callable[Concatenate[Any, P], Coroutine[Any, Any, T]]) -> Query[P, T]:
    @functools.wraps(method)
    async def run(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        transport: Transport = self._transport
        if transport.replies is None:  # otherwise this is a step of another query
            if tracing.enabled():
                with tracing.span(method.__name__) as attributes:
                    return await _answer(method, self, args, kwargs, attributes)
            if transport.cache:
                return await _answer(method, self, args, kwargs, {})
        return await method(self, *args, **kwargs)

    return cast(Query[P, T], run)


async def _answer(
    method: Callable[..., Coroutine[Any, Any, Any]],
    queries: Any,
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
    attributes: dict[str, Any],
) -> Any:
    """Answer from the cache or else the server, and say in a span's `attributes` which did."""
    transport: Transport = queries._transport
    cache, index = transport.cache, transport.index
    slot = cache.slot(index, method.__name__, args, kwargs) if cache else None
    if cache and slot and (entry := cache.current(index, slot)):
        _describe(attributes, entry.index_name, entry.version, cached=True)
        return entry.answer()

    # Callers share `queries`, so this query collects its replies on an object of its own.
    own = object.__new__(type(queries))
    own._transport, replies = transport.recording()
    asked = time.monotonic()
    try:
        answer = await method(own, *args, **kwargs)
    finally:
        if replies:
            name, last = replies[-1]
            _describe(attributes, last.index, last.version, cached=False)
            if cache:
                cache.confirm(name, identity(last), asked)
    if slot:
        slot.fill(answer, [reply for _, reply in replies])
    return answer


def _describe(attributes: dict[str, Any], index: str, version: int, cached: bool) -> None:
    attributes["nearword.index"] = index
    attributes["nearword.version"] = version
    attributes["nearword.cached"] = cached
