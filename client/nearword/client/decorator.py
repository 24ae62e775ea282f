"""Makes one coroutine into a method of both clients, with its cache, its span and its types."""

import functools
import inspect
from collections.abc import Callable, Coroutine
from typing import Any, Concatenate, ParamSpec, Protocol, TypeVar, cast, overload

from nearword.client import tracing

P = ParamSpec("P")
T = TypeVar("T")
T_co = TypeVar("T_co", covariant=True)


class Blocking:
    """A subclass gets a blocking method for each public coroutine method that it inherits."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        for name, method in inspect.getmembers(cls, inspect.iscoroutinefunction):
            if not name.startswith("_") and name not in vars(cls):
                setattr(cls, name, _blocking(method))


class ClientMethod(Protocol[P, T_co]):
    """How a type checker sees a query: it gives a result on `Client`, and else a coroutine."""

    @overload
    def __get__(self, client: Blocking, owner: Any = None, /) -> Callable[P, T_co]: ...

    @overload
    def __get__(
        self, client: object, owner: Any = None, /
    ) -> Callable[P, Coroutine[Any, Any, T_co]]: ...


def query(method: Callable[Concatenate[Any, P], Coroutine[Any, Any, T]]) -> ClientMethod[P, T]:
    _self, *names = inspect.signature(method).parameters

    @functools.wraps(method)
    async def run(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        if self._calls.session.cache or tracing.enabled():
            ask = functools.partial(method, self, *args, **kwargs)
            return await self._calls.observe(method.__name__, (names, args, kwargs), ask)
        return await method(self, *args, **kwargs)

    return cast(ClientMethod[P, T], run)


def _blocking(coroutine: Callable[..., Coroutine[Any, Any, Any]]) -> Callable[..., Any]:
    """A `Client` blocks wherever it waits, so one step runs the coroutine to its end."""

    @functools.wraps(coroutine)
    def method(*args: Any, **kwargs: Any) -> Any:
        try:
            coroutine(*args, **kwargs).send(None)
        except StopIteration as done:
            return done.value
        raise AssertionError("a blocking client never suspends")

    return method
