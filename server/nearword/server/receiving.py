"""Bounds the memory that requests take while they arrive."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar
from weakref import WeakValueDictionary

from nearword import errors

T = TypeVar("T")

_MAX_READING = 8
_MAX_READING_PER_PEER = 4  # so that one stalled connection cannot take every slot
_MAX_WAITING = 2000
_SLOW_READ_SECONDS = 5


class RequestReader:
    """Receives a few requests at a time. The rest stay with their senders until then."""

    def __init__(self) -> None:
        self._slots = asyncio.Semaphore(_MAX_READING)
        self._peer_slots: WeakValueDictionary[str, asyncio.Semaphore] = WeakValueDictionary()
        self._calls = 0

    async def read(self, peer: str, receive: Callable[[], Awaitable[T]]) -> T:
        """Run `receive` once a slot is free. `peer` names the connection."""
        if self._calls >= _MAX_WAITING:
            raise errors.OverloadedError("the server has too many requests waiting")
        peer_slots = self._peer_slots.setdefault(peer, asyncio.Semaphore(_MAX_READING_PER_PEER))
        self._calls += 1
        try:
            async with peer_slots, self._slots:
                return await self._read_unless_stalled(receive)
        except TimeoutError:
            raise errors.OverloadedError("the request came too slowly for a busy server") from None
        finally:
            self._calls -= 1

    async def _read_unless_stalled(self, receive: Callable[[], Awaitable[T]]) -> T:
        """A slow sender keeps its slot only while too few calls are arriving for any to wait."""
        loop = asyncio.get_running_loop()
        timer: asyncio.TimerHandle

        def check() -> None:
            nonlocal timer
            if self._calls > _MAX_READING_PER_PEER:
                limit.reschedule(0)
            else:
                timer = loop.call_later(_SLOW_READ_SECONDS, check)

        async with asyncio.timeout(None) as limit:
            timer = loop.call_later(_SLOW_READ_SECONDS, check)
            try:
                return await receive()
            finally:
                timer.cancel()
