"""Decides where a call is computed: cheap ones at once on the event loop, the rest on threads."""

import asyncio
import os
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

from google.protobuf.message import DecodeError

from nearword import errors
from nearword.index import Index
from nearword.server import logs, queries
from nearword.server.config import Config
from nearword.server.metrics import Metrics
from nearword.v1 import nearword_pb2 as pb
from nearword.v1 import wire

# Either keeps the loop busy for under a millisecond.
_CHEAP_WORK_BYTES = 16 * 2**20
_CHEAP_REQUEST_BYTES = 512
_MAX_PENDING_BYTES = 128 * 2**20
_MAX_SUGGESTING = 4
_BUSY_SECONDS = 0.05
_HAS_ITEMS = {"GetVectors", "BatchGetSimilarity", "BatchFindNeighbours", "BatchSolveAnalogy"}


class Call(NamedTuple):
    method: str
    request: bytes
    arrived: float
    deadline: float
    """By `time.monotonic`, as `arrived` is."""


class _NotCheapError(Exception):
    pass


def _only_cheap(size: int) -> None:
    if size > _CHEAP_WORK_BYTES:
        raise _NotCheapError


class Dispatcher:
    """Every call, unary or on a stream, is answered here. Use it from the event loop only."""

    def __init__(self, index: Index, config: Config, metrics: Metrics) -> None:
        self._config = config
        self._metrics = metrics
        self._threads = ThreadPoolExecutor(config.threads, "query")
        self._speller = ThreadPoolExecutor(1, "spelling")
        self._suggesting = 0
        self._pending_bytes = 0
        self._last_cheap = 0.0
        self.pending = 0
        self.use(index)

    def use(self, index: Index) -> None:
        """Answer from this index from now on. A call that has started keeps the one it had."""
        self._index, self._cheap = index, index.metered(_only_cheap)
        self._vector_bytes = 4 * index.info().dimension

    def answer(self, call: Call) -> "pb.Reply | asyncio.Future[pb.Reply]":
        try:
            if call.method not in queries.HANDLERS:
                call = call._replace(method="unknown")
                raise errors.InvalidQueryError("this server has no such method")
            if time.monotonic() >= call.deadline:
                raise _expired()
            vector_bytes = self._vector_bytes if call.method == "SearchVector" else 0
            if (
                len(call.request) > _CHEAP_REQUEST_BYTES + vector_bytes
                or call.method == "ListWords"
            ):
                return self._defer(call)
            reply = self._compute(self._cheap, call)
            self._last_cheap = call.arrived
        except _NotCheapError:
            return self._defer(call)
        except errors.UnknownWordError as error:
            if self._suggesting < _MAX_SUGGESTING:
                return self._suggest(call, error)
            reply = self._failed(errors.UnknownWordError(error.words))
        except Exception as error:
            reply = self._failed(error)
        return self._recorded(call, reply)

    def refuse(self, call: Call, error: errors.NearwordError) -> pb.Reply:
        return self._recorded(call, self._failed(error))

    def close(self) -> None:
        for pool in (self._threads, self._speller):
            pool.shutdown(wait=False, cancel_futures=True)

    def _compute(self, index: Index, call: Call) -> pb.Reply:
        request_type, response_type = wire.MESSAGES[call.method]
        try:
            request = request_type.FromString(call.request)
        except DecodeError:
            raise errors.InvalidQueryError("the request is malformed, or not UTF-8") from None
        info = index.info()
        response = response_type(version=info.version)
        queries.HANDLERS[call.method](index, request, response)
        if call.method in _HAS_ITEMS:
            self._note_unknown(queries.item_errors(response))
        return pb.Reply(response=response.SerializeToString(), fingerprint=info.fingerprint)

    def _defer(self, call: Call) -> "pb.Reply | asyncio.Future[pb.Reply]":
        size = len(call.request)
        if (
            self.pending >= self._config.max_pending
            or self._pending_bytes + size > _MAX_PENDING_BYTES
        ):
            return self.refuse(
                call, errors.OverloadedError("the server has too much work in flight")
            )

        def between_steps(_: int) -> None:
            if self._has_cheap_traffic():
                # A thread woken on this core could otherwise wait milliseconds for its turn.
                os.sched_yield()
            if time.monotonic() >= call.deadline or answer.cancelled():
                raise _expired()

        def work() -> pb.Reply:
            try:
                between_steps(0)
                index = self._index.metered(between_steps, self._has_cheap_traffic())
                return self._compute(index, call)
            except Exception as error:
                return self._failed(error)

        def release() -> None:
            self.pending -= 1
            self._pending_bytes -= size

        self.pending += 1
        self._pending_bytes += size
        answer: asyncio.Future[pb.Reply] = asyncio.Future()
        return self._run(self._threads, work, release, call, answer)

    def _has_cheap_traffic(self) -> bool:
        return time.monotonic() < self._last_cheap + _BUSY_SECONDS

    def _suggest(self, call: Call, error: errors.UnknownWordError) -> "asyncio.Future[pb.Reply]":
        def release() -> None:
            self._suggesting -= 1

        self._suggesting += 1
        work = partial(self._failed, error.with_traceback(None))
        return self._run(self._speller, work, release, call, asyncio.Future())

    def _run(
        self,
        pool: ThreadPoolExecutor,
        work: Callable[[], pb.Reply],
        release: Callable[[], None],
        call: Call,
        answer: "asyncio.Future[pb.Reply]",
    ) -> "asyncio.Future[pb.Reply]":
        # Cancelling `answer` frees no place: the work holds it until a thread has looked at it.
        def finish(done: "asyncio.Future[pb.Reply]") -> None:
            release()
            if not done.cancelled():
                reply = self._recorded(call, done.result())
                if not answer.cancelled():
                    answer.set_result(reply)

        answer.get_loop().run_in_executor(pool, work).add_done_callback(finish)
        return answer

    def _failed(self, error: Exception) -> pb.Reply:
        if not isinstance(error, errors.NearwordError):
            logs.failure("call_failed", error)
            error = errors.ServerError("the server failed; its log has the cause")
        reply = pb.Reply(error=wire.pack_error(error))
        self._note_unknown([reply.error])
        return reply

    def _note_unknown(self, failures: list[pb.Error]) -> None:
        if words := [item.word for error in failures for item in error.unknown_words]:
            self._metrics.unknown_words(len(words))
            if self._config.log_unknown_words:
                logs.event("unknown_words", words=words[:100], count=len(words))

    def _recorded(self, call: Call, reply: pb.Reply) -> pb.Reply:
        status = wire.STATUS_CODES[reply.error.code].name if reply.HasField("error") else "OK"
        self._metrics.call(call.method, status, time.monotonic() - call.arrived)
        return reply


def _expired() -> errors.DeadlineExceededError:
    return errors.DeadlineExceededError("the deadline passed before the server could answer")
