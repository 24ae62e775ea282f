"""How a caller waits for another thread: the one difference between `Client` and `AsyncClient`."""

import asyncio
import queue
import time
from contextlib import suppress
from typing import ClassVar, NamedTuple, Protocol

from grpc import StatusCode

from nearword.v1 import nearword_pb2 as pb


class Broken(NamedTuple):
    """Why a stream ended before it answered."""

    code: StatusCode
    details: str


Outcome = pb.Reply | Broken | None


class Waiter(Protocol):
    blocks: ClassVar[bool]
    """Whether the caller's thread has nothing else to do while it waits."""

    def put(self, outcome: Outcome) -> None:
        """Deliver, from any thread."""

    async def get(self, deadline: float) -> Outcome:
        """What was delivered, or None at the deadline."""


class ThreadWaiter:
    """Its `get` blocks and never suspends, so a coroutine that uses it needs no event loop."""

    blocks: ClassVar[bool] = True

    def __init__(self) -> None:
        # Looked up now, not on import, because gevent may have replaced the class since.
        self._queue: queue.SimpleQueue[Outcome] = queue.SimpleQueue()

    def put(self, outcome: Outcome) -> None:
        self._queue.put(outcome)

    async def get(self, deadline: float) -> Outcome:
        try:
            return self._queue.get(timeout=max(0, deadline - time.monotonic()))
        except queue.Empty:
            return None


class LoopWaiter:
    blocks: ClassVar[bool] = False

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._future: asyncio.Future[Outcome] = self._loop.create_future()

    def put(self, outcome: Outcome) -> None:
        with suppress(RuntimeError):  # the loop has closed
            self._loop.call_soon_threadsafe(self._set, outcome)

    async def get(self, deadline: float) -> Outcome:
        timer = self._loop.call_later(deadline - time.monotonic(), self._set, None)
        try:
            return await self._future
        finally:
            timer.cancel()

    def _set(self, outcome: Outcome) -> None:
        if not self._future.done():
            self._future.set_result(outcome)
