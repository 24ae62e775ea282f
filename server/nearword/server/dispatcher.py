"""Decides where a call is computed: cheap ones at once on the event loop, the rest on threads."""

import asyncio
import os
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

from google.protobuf.message import DecodeError

from nearword import errors
from nearword.index import Index, cancellation
from nearword.server import logs
from nearword.server.config import Config
from nearword.server.methods import METHODS
from nearword.server.metrics import Metrics
from nearword.v1 import nearword_pb2 as pb
from nearword.v1 import wire

# Either keeps the loop busy for under a millisecond.
_CHEAP_WORK = 16 * 2**20
_CHEAP_REQUEST_BYTES = 512
_MAX_PENDING_BYTES = 128 * 2**20
_MAX_SUGGESTING = 4
_BUSY_SECONDS = 0.05  # how long after a cheap call more are expected

Outcome = pb.Reply | asyncio.Future[pb.Reply]


class Call:
    """One request on its way to a reply. Times are by `time.monotonic`."""

    __slots__ = ("arrived", "data", "deadline", "index", "method", "name", "request")

    def __init__(self, method: str, data: bytes, arrived: float, deadline: float) -> None:
        self.method = method if method in METHODS else "unknown"
        self.data, self.arrived, self.deadline = data, arrived, deadline
        # These are set when the request is parsed.
        self.request: Any = None
        self.index: Any = None
        self.name = ""


class Dispatcher:
    """Every call, unary or on a stream, is answered here. Use it from the event loop only.

    `indexes` may change between calls. A call that has started keeps the index that it had.
    """

    def __init__(self, indexes: Mapping[str, Index], config: Config, metrics: Metrics) -> None:
        self._indexes, self._default = indexes, next(iter(indexes))
        self._config = config
        self._metrics = metrics
        self._threads = ThreadPoolExecutor(config.threads, "query")
        self._speller = ThreadPoolExecutor(1, "spelling")
        self._suggesting = 0
        self._pending_bytes = 0
        self._last_cheap = 0.0
        self.pending = 0

    def answer(self, call: Call) -> Outcome:
        try:
            if call.method == "unknown":
                raise errors.InvalidQueryError("this server has no such method")
            if time.monotonic() >= call.deadline:
                raise _expired()
            if len(call.data) > _CHEAP_REQUEST_BYTES and not self._is_one_vector(call):
                return self._defer(call)
            self._parse(call)
            method = METHODS[call.method]
            if method.work and method.work(call.index, call.request) > _CHEAP_WORK:
                return self._defer(call)
            self._last_cheap = call.arrived
            found = method.ask(call.index, call.request)
            if method.is_batch and _unknown_words(found):
                return self._suggest(call, found)
            reply = self._reply(call, found)
        except errors.UnknownWordError as error:
            return self._suggest(call, error.with_traceback(None))
        except Exception as error:
            reply = self._reply(call, error)
        return self._recorded(call, reply)

    def refuse(self, call: Call, error: errors.NearwordError) -> pb.Reply:
        return self._recorded(call, self._reply(call, error))

    def close(self) -> None:
        for pool in (self._threads, self._speller):
            pool.shutdown(wait=False, cancel_futures=True)

    def _is_one_vector(self, call: Call) -> bool:
        """Whether the request is long only because of a vector, which costs little to read."""
        if call.method != "SearchVector":
            return False
        dimension = max(index.version_info.dimension for index in self._indexes.values())
        return len(call.data) <= _CHEAP_REQUEST_BYTES + 4 * dimension

    def _parse(self, call: Call) -> None:
        try:
            call.request = wire.MESSAGES[call.method][0].FromString(call.data)
        except DecodeError:
            raise errors.InvalidQueryError("the request is malformed, or not UTF-8") from None
        if METHODS[call.method].of_server:
            call.index = dict(self._indexes)
            return
        name = call.request.index or self._default
        if name not in self._indexes:
            raise errors.UnknownIndexError(name, self._indexes)
        call.name, call.index = name, self._indexes[name]

    def _reply(self, call: Call, found: Any) -> pb.Reply:
        """From an answer, or from the exception that took its place."""
        reply = pb.Reply()
        if call.name:
            info = call.index.version_info
            reply.index, reply.version, reply.fingerprint = (
                call.name,
                info.version,
                info.fingerprint,
            )
        if isinstance(found, Exception):
            if not isinstance(found, errors.NearwordError):
                logs.failure("call_failed", found)
                found = errors.ServerError("the server failed; its log has the cause")
            reply.error.CopyFrom(wire.pack_error(found))
            self._note_unknown(call, [found])
            return reply
        method, response = METHODS[call.method], wire.MESSAGES[call.method][1]()
        if call.name:
            response.index, response.version = call.name, info.version
        method.write(response, found)
        if method.is_batch:
            self._note_unknown(call, found)
        reply.response = response.SerializeToString()
        return reply

    def _defer(self, call: Call) -> Outcome:
        size = len(call.data)
        if (
            self.pending >= self._config.max_pending
            or self._pending_bytes + size > _MAX_PENDING_BYTES
        ):
            refusal = errors.OverloadedError("the server has too much work in flight")
            return self.refuse(call, refusal)

        def between_steps() -> None:
            if self._has_cheap_traffic():
                # A thread woken on this core could otherwise wait milliseconds for its turn.
                os.sched_yield()
            if time.monotonic() >= call.deadline or answer.cancelled():
                raise _expired()

        def work() -> pb.Reply:
            try:
                between_steps()
                self._parse(call)
                with cancellation.supervised(between_steps, self._has_cheap_traffic()):
                    found = METHODS[call.method].ask(call.index, call.request)
                return self._reply(call, found)
            except Exception as error:
                return self._reply(call, error)

        def release() -> None:
            self.pending -= 1
            self._pending_bytes -= size

        self.pending += 1
        self._pending_bytes += size
        answer: asyncio.Future[pb.Reply] = asyncio.Future()
        return self._run(self._threads, work, release, call, answer)

    def _has_cheap_traffic(self) -> bool:
        return time.monotonic() < self._last_cheap + _BUSY_SECONDS

    def _suggest(self, call: Call, found: Any) -> Outcome:
        """Finding close spellings is slow, so it has a thread. While that is busy, do without."""
        if self._suggesting >= _MAX_SUGGESTING:
            for item in found if isinstance(found, list) else [found]:
                if isinstance(item, errors.UnknownWordError):
                    item.suggestions = {}
            return self._recorded(call, self._reply(call, found))

        def release() -> None:
            self._suggesting -= 1

        self._suggesting += 1
        work = partial(self._reply, call, found)
        return self._run(self._speller, work, release, call, asyncio.Future())

    def _run(
        self,
        pool: ThreadPoolExecutor,
        work: Callable[[], pb.Reply],
        release: Callable[[], None],
        call: Call,
        answer: asyncio.Future[pb.Reply],
    ) -> asyncio.Future[pb.Reply]:
        # Cancelling `answer` frees no place: the work holds it until a thread has looked at it.
        def finish(done: asyncio.Future[pb.Reply]) -> None:
            release()
            if not done.cancelled():
                reply = self._recorded(call, done.result())
                if not answer.cancelled():
                    answer.set_result(reply)

        answer.get_loop().run_in_executor(pool, work).add_done_callback(finish)
        return answer

    def _note_unknown(self, call: Call, items: list[Any]) -> None:
        if words := _unknown_words(items):
            self._metrics.unknown_words(call.name, len(words))
            if self._config.log_unknown_words:
                logs.event("unknown_words", name=call.name, words=words[:100], count=len(words))

    def _recorded(self, call: Call, reply: pb.Reply) -> pb.Reply:
        status = wire.STATUS_CODES[reply.error.code].name if reply.HasField("error") else "OK"
        self._metrics.call(call.name, call.method, status, time.monotonic() - call.arrived)
        call.request = call.index = None  # a reference cycle must not keep an old version in memory
        return reply


def _unknown_words(items: list[Any]) -> list[str]:
    failed = [item for item in items if isinstance(item, errors.UnknownWordError)]
    return [word for error in failed for word in error.words]


def _expired() -> errors.DeadlineExceededError:
    return errors.DeadlineExceededError("the deadline passed before the server could answer")
