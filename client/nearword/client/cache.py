"""Recent answers, served while the server is known to have the index that gave them."""

import copy
import functools
import pickle
import time
from collections.abc import Callable
from itertools import chain
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from nearword.errors import ConfigurationError, NearwordError
from nearword.results import Neighbour
from nearword.v1 import nearword_pb2 as pb

_CONFIRMED_SECONDS = 1.0
_MAX_BYTES = 2**14  # of an entry's arguments and of its replies, so that memory is bounded too
# These answers can change while the index does not. So can those that name a word set.
_NEVER_CACHED = frozenset({"info", "indexes"})
_WORD_SET_ARGUMENTS = frozenset({"set_name", "among_set", "exclude_set"})
# Other arguments, such as generators, may give other items each time that they are read.
_PLAIN_DATA = (str, int, float, list, tuple, set, frozenset, type(None), np.ndarray, np.generic)


class Entry(NamedTuple):
    identity: str
    index_name: str
    version: int
    answer: Callable[[], Any]
    """Gives a new copy each time."""


class Slot:
    """The place of one query's answer. `lru_cache` cannot be assigned to, so it holds these."""

    __slots__ = ("entry",)

    def __init__(self, _key: bytes) -> None:
        self.entry: Entry | None = None

    def fill(self, answer: Any, identity: str, replies: list[pb.Reply]) -> None:
        """Keep the answer if it is small, came from a known index, and holds no error."""
        if not identity or sum(len(reply.response) for reply in replies) > _MAX_BYTES:
            return
        if isinstance(answer, list) and any(isinstance(item, NearwordError) for item in answer):
            return
        last = replies[-1]
        self.entry = Entry(identity, last.index, last.version, _copier(answer))


class Cache:
    """Shared by a client's views and threads. Each change is one assignment, so it has no lock."""

    def __init__(self, size: int) -> None:
        if isinstance(size, bool) or not isinstance(size, Integral) or size < 0:
            raise ConfigurationError("cache must be a number of answers, or 0 for no cache")
        self._slots: functools._lru_cache_wrapper[Slot] = functools.lru_cache(int(size))(Slot)
        self._confirmed: dict[str, tuple[str, float]] = {}
        """For each index name that was asked for: its identity, and until when to trust it."""

    def slot(
        self,
        index: str,
        method: str,
        names: list[str],
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
    ) -> Slot | None:
        """Where this query's answer is kept, or None if it must not be.

        `names` are those of the method's parameters, in order.
        """
        if method in _NEVER_CACHED:
            return None
        for name, value in chain(zip(names, args, strict=False), kwargs.items()):
            names_a_set = name in _WORD_SET_ARGUMENTS and value is not None
            if names_a_set or not isinstance(value, _PLAIN_DATA):
                return None
        try:
            # Unlike a tuple, a pickle can hold lists and arrays, and tells 1 from 1.0.
            key = pickle.dumps((index, method, args, kwargs))
        except (pickle.PicklingError, TypeError, AttributeError):
            return None
        return self._slots(key) if len(key) <= _MAX_BYTES else None

    def current(self, index: str, slot: Slot) -> Entry | None:
        """The slot's entry, if a recent reply came from the same index."""
        entry = slot.entry
        identity, until = self._confirmed.get(index, ("", 0.0))
        if entry and entry.identity == identity and time.monotonic() < until:
            return entry
        return None

    def confirm(self, index: str, identity: str, asked: float) -> None:
        """Time counts from when the query was asked, since the reply may have been delayed."""
        if identity:
            self._confirmed[index] = identity, asked + _CONFIRMED_SECONDS
        else:
            self._confirmed.pop(index, None)

    def clear(self) -> None:
        self._slots.cache_clear()


def _copier(answer: Any) -> Callable[[], Any]:
    """A shallow copy is many times faster than a deep one, and enough for immutable items."""
    if isinstance(answer, list) and all(isinstance(item, Neighbour | str) for item in answer):
        return answer.copy().copy
    return functools.partial(copy.deepcopy, copy.deepcopy(answer))
