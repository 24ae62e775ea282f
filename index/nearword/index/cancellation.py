"""Lets a server stop a long query, and keep it from crowding out short ones."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple


class Supervision(NamedTuple):
    check: Callable[[], None]
    """Called between the steps of a query. It cancels the query by raising."""
    short_steps: bool
    """Whether to take shorter steps, at some cost in speed."""


_current: ContextVar[Supervision | None] = ContextVar("supervision", default=None)
current = _current.get


@contextmanager
def supervised(check: Callable[[], None], short_steps: bool = False) -> Iterator[None]:
    """Applies to the queries that this thread runs in the block. They stay on this thread."""
    token = _current.set(Supervision(check, short_steps))
    try:
        yield
    finally:
        _current.reset(token)


@contextmanager
def shielded() -> Iterator[None]:
    """For work that later queries need too. If one could cancel it, each might start it anew."""
    token = _current.set(None)
    try:
        yield
    finally:
        _current.reset(token)


def checkpoint() -> None:
    if supervision := current():
        supervision.check()


def wants_short_steps() -> bool:
    supervision = current()
    return supervision is not None and supervision.short_steps
