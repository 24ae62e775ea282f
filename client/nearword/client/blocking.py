"""Turns the coroutines of `Queries` into the blocking methods of `Client`, types included."""

import functools
import inspect
from collections.abc import Callable, Coroutine
from typing import Any, ParamSpec, Protocol, TypeVar, overload

P = ParamSpec("P")
T_co = TypeVar("T_co", covariant=True)


class Blocking:
    """A subclass gets a blocking method for each public coroutine method that it inherits."""

    _queries: Any
    """The object that the coroutines run on, where they can still await each other."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        for name, method in inspect.getmembers(cls, inspect.iscoroutinefunction):
            if not name.startswith("_") and name not in vars(cls):
                setattr(cls, name, _blocking(method))


class Query(Protocol[P, T_co]):
    """How a type checker sees a query: it gives a result on `Client`, and else a coroutine."""

    @overload
    def __get__(self, client: Blocking, owner: Any = None, /) -> Callable[P, T_co]: ...

    @overload
    def __get__(
        self, client: object, owner: Any = None, /
    ) -> Callable[P, Coroutine[Any, Any, T_co]]: ...


def _blocking(coroutine: Callable[..., Coroutine[Any, Any, Any]]) -> Callable[..., Any]:
    """A `ThreadWaiter` blocks where others suspend, so one step runs the coroutine to its end."""

    @functools.wraps(coroutine)
    def method(self: Blocking, /, *args: Any, **kwargs: Any) -> Any:
        try:
            coroutine(self._queries, *args, **kwargs).send(None)
        except StopIteration as done:
            return done.value
        raise AssertionError("a ThreadWaiter never suspends")

    return method
