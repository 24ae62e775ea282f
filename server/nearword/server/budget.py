"""The memory that a worker's calls may hold, from a request's first byte to a reply's last."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable
from typing import TypeVar
from weakref import WeakValueDictionary

from nearword import errors

T = TypeVar("T")

SMALL_BYTES = 2**14
"""A message up to this size is not worth counting, and converting it takes under a millisecond."""
MAX_RECEIVING = 8
SLOW_RECEIVE_SECONDS = 5

_MAX_BYTES = 224 * 2**20
_MAX_BYTES_PER_PEER = _MAX_BYTES // 2
# A message may take only this share of what is free. So large messages that nobody reads can
# never leave smaller ones without room.
_SHARE_OF_FREE = 0.25
_MAX_RECEIVING_PER_PEER = 4  # so that one stalled connection cannot take every turn
_MAX_WAITING = 2000


class Budget:
    """One for each worker, shared by its transports. Use it from the event loop only.

    A `peer` names a connection.
    """

    def __init__(self) -> None:
        self.used = 0
        self._used_by = Counter[object]()
        self._turns = asyncio.Semaphore(MAX_RECEIVING)
        self._peer_turns: WeakValueDictionary[object, asyncio.Semaphore] = WeakValueDictionary()
        self._arriving = 0

    def hold(self, peer: object, size: int) -> Callable[[], None]:
        """Count a message until the function returned is called. Raises `OverloadedError`."""
        room = min(
            (_MAX_BYTES - self.used) * _SHARE_OF_FREE, _MAX_BYTES_PER_PEER - self._used_by[peer]
        )
        if size > room and self.used:
            raise errors.OverloadedError("the server holds too many large requests and replies")
        self.used += size
        self._used_by[peer] += size

        def release() -> None:
            nonlocal size
            self.used -= size
            self._used_by[peer] -= size
            size = 0
            if not self._used_by[peer]:
                del self._used_by[peer]

        return release

    async def receive(self, peer: object, read: Callable[[], Awaitable[T]]) -> T:
        """Run `read` in its turn. A request's size may be unknown until all of it has come, so
        only a few are read at a time, and the rest stay with their senders.
        """
        if self._arriving >= _MAX_WAITING:
            raise errors.OverloadedError("the server has too many requests waiting")
        peer_turns = self._peer_turns.setdefault(peer, asyncio.Semaphore(_MAX_RECEIVING_PER_PEER))
        self._arriving += 1
        try:
            async with peer_turns, self._turns:
                return await self._read_unless_stalled(read)
        except TimeoutError:
            raise errors.OverloadedError("the request came too slowly for a busy server") from None
        finally:
            self._arriving -= 1

    async def _read_unless_stalled(self, read: Callable[[], Awaitable[T]]) -> T:
        """A slow sender keeps its turn only while too few calls are arriving for any to wait."""
        loop = asyncio.get_running_loop()
        timer: asyncio.TimerHandle

        def check() -> None:
            nonlocal timer
            if self._arriving > _MAX_RECEIVING_PER_PEER:
                limit.reschedule(0)
            else:
                timer = loop.call_later(SLOW_RECEIVE_SECONDS, check)

        async with asyncio.timeout(None) as limit:
            timer = loop.call_later(SLOW_RECEIVE_SECONDS, check)
            try:
                return await read()
            finally:
                timer.cancel()
