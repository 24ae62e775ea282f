"""How a caller waits to be woken: `Client` blocks its thread, and `AsyncClient` suspends."""

import asyncio
import queue
import time
from contextlib import suppress
from typing import Any


class ThreadWaiter:
    """Its `get` blocks and never suspends, so a coroutine that uses it needs no event loop."""

    blocks = True

    def __init__(self) -> None:
        # Looked up now, not on import, because gevent may have replaced the class since.
        self._queue: queue.SimpleQueue[Any] = queue.SimpleQueue()

    def put(self, value: Any) -> None:
        """Deliver, from any thread."""
        self._queue.put(value)

    async def get(self, deadline: float) -> Any:
        """What was delivered, or None at the deadline."""
        try:
            return self._queue.get(timeout=max(0, deadline - time.monotonic()))
        except queue.Empty:
            return None


class LoopWaiter:
    blocks = False

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._future: asyncio.Future[Any] = self._loop.create_future()

    def put(self, value: Any) -> None:
        with suppress(RuntimeError):  # the loop has closed
            self._loop.call_soon_threadsafe(self._set, value)

    async def get(self, deadline: float) -> Any:
        timer = self._loop.call_later(deadline - time.monotonic(), self._set, None)
        try:
            return await self._future
        finally:
            timer.cancel()

    def _set(self, value: Any) -> None:
        if not self._future.done():
            self._future.set_result(value)


Waiter = ThreadWaiter | LoopWaiter
