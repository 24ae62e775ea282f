"""Answers the calls of every transport: checks the token, keeps the deadline and the memory
budget, and computes cheap calls at once on the event loop and the rest on threads.
"""

import asyncio
import hmac
import math
import os
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

from nearword import errors
from nearword.index import Index, cancellation
from nearword.results import Info
from nearword.server import logs
from nearword.server.budget import SMALL_BYTES, Budget
from nearword.server.config import Config
from nearword.server.methods import METHODS, Batch
from nearword.server.metrics import Metrics
from nearword.v1 import nearword_pb2 as pb
from nearword.v1 import wire

# Either keeps the loop busy for under a millisecond.
_CHEAP_WORK = 16 * 2**20
_CHEAP_REQUEST_BYTES = 512
# Parsed, a request can take a hundred times its size. So longer ones are worked on one at a time.
_HUGE_REQUEST_BYTES = 2**20
_MAX_SUGGESTING = 4
_BUSY_SECONDS = 0.05  # how long after a cheap call more are expected


class Codec(NamedTuple):
    """How a transport spells one method's messages. The dispatcher runs these where it computes
    the call, so that a large message is converted off the event loop and only its bytes wait.
    """

    method: str
    decode: Callable[[bytes], Any]
    """To the request message. Raises `InvalidQueryError`."""
    encode: Callable[[Any], bytes]
    """From the response message."""
    encode_error: Callable[[pb.Error], bytes]
    copies: int = 1
    """How many copies of a reply the transport holds while it sends."""


class Call:
    """One request on its way to a reply. Times are by `time.monotonic`."""

    __slots__ = (
        "arrived",
        "codec",
        "data",
        "deadline",
        "index",
        "name",
        "peer",
        "revision",
        "size",
    )

    def __init__(
        self, codec: Codec, data: bytes, peer: object, arrived: float, timeout: float | None
    ) -> None:
        self.codec, self.data, self.peer, self.arrived = codec, data, peer, arrived
        self.size = len(data)
        """A transport raises this if the data is compressed."""
        self.deadline = math.inf if timeout is None else arrived + timeout
        # These are set when the request is decoded.
        self.index: Any = None
        self.name = self.revision = ""


class Reply:
    """An encoded response or error. Call `release` once it is sent, or will never be."""

    __slots__ = ("body", "code", "index", "info", "release", "revision")

    def __init__(self, call: Call, code: int, body: bytes) -> None:
        self.code, self.body = code, body
        """The gRPC status code, which is 0 for a response."""
        self.index = call.name
        self.info: Info | None = call.index.version_info if call.name else None
        """Of the index that answered, if the call reached one."""
        self.revision = call.revision
        if call.name and call.index.sets.revision != call.revision:
            self.revision += call.index.sets.revision  # it may have read the old sets or the new
        self.release: Callable[[], None] = _nothing


class Dispatcher:
    """Use it from the event loop only.

    `indexes` may change between calls. A call that has started keeps the index that it had.
    """

    def __init__(self, indexes: Mapping[str, Index], config: Config, metrics: Metrics) -> None:
        self._indexes, self._default = indexes, next(iter(indexes))
        self._config = config
        self._metrics = metrics
        self._token = config.token and config.token.strip().encode()
        self._threads = ThreadPoolExecutor(config.threads, "query")
        # Long requests have threads of their own, so that a queue of them delays no short one.
        self._long = ThreadPoolExecutor(config.threads, "long")
        self._huge = ThreadPoolExecutor(1, "huge")
        self._speller = ThreadPoolExecutor(1, "spelling")
        self._suggesting = 0
        self._last_cheap = 0.0
        self.pending = 0
        self.budget = Budget()

    def authenticate(self, authorization: bytes) -> None:
        """Raises `AuthenticationError` unless this header will do. Ask before reading a request."""
        if self._token:
            scheme, _, token = authorization.partition(b" ")
            if not (
                scheme.lower() == b"bearer" and hmac.compare_digest(token.strip(), self._token)
            ):
                raise errors.AuthenticationError("the token is missing or wrong")

    def answer(self, call: Call) -> Reply | asyncio.Future[Reply]:
        """Cancelling the future stops the work."""
        try:
            if time.monotonic() >= call.deadline:
                raise _expired()
            if call.size > SMALL_BYTES:
                return self._defer(call)
            request, method = self._decode(call), METHODS[call.codec.method]
            if (call.size > _CHEAP_REQUEST_BYTES and _is_long(request)) or (
                method.work and method.work(call.index, request) > _CHEAP_WORK
            ):
                return self._defer(call)
            self._last_cheap = call.arrived
            found = method.answer(call.index, request)
            if type(found) is Batch and (unknown := found.unknown()):
                return self._suggest(call, found, unknown)
            reply = self._reply(call, found)
        except errors.UnknownWordError as error:
            return self._suggest(call, error.with_traceback(None), [error])
        except Exception as error:
            reply = self._reply(call, error)
        return self._finished(call, reply, len(reply.body) > SMALL_BYTES)

    def refuse(self, call: Call, error: errors.NearwordError) -> Reply:
        return self._finished(call, self._reply(call, error), False)

    def close(self) -> None:
        for pool in (self._threads, self._long, self._huge, self._speller):
            pool.shutdown(wait=False, cancel_futures=True)

    def _decode(self, call: Call) -> Any:
        """Gives the request, and chooses its index."""
        request = call.codec.decode(call.data)
        if METHODS[call.codec.method].of_server:
            call.index = dict(self._indexes)
        elif (name := request.index or self._default) in self._indexes:
            call.index, call.name = self._indexes[name], name
            call.revision = call.index.sets.revision
        else:
            raise errors.UnknownIndexError(name, self._indexes)
        return request

    def _reply(self, call: Call, found: Any) -> Reply:
        """From what a method answered, or from the exception that took its place."""
        if isinstance(found, Exception):
            if not isinstance(found, errors.NearwordError):
                logs.failure("call_failed", found)
                found = errors.ServerError("the server failed; its log has the cause")
            if isinstance(found, errors.UnknownWordError):
                self._note_unknown(call, [found])
            error = wire.pack_error(found)
            return Reply(call, error.code, call.codec.encode_error(error))
        if type(found) is Batch:
            self._note_unknown(call, found.unknown())
            found = found.fields()
        response = wire.MESSAGES[call.codec.method][1](**found)
        if call.name:
            response.index, response.version = call.name, call.index.version_info.version
        return Reply(call, 0, call.codec.encode(response))

    def _finished(self, call: Call, reply: Reply, is_held: bool) -> Reply:
        if is_held:
            try:
                reply.release = self.budget.hold(call.peer, len(reply.body) * call.codec.copies)
            except errors.OverloadedError as error:
                reply = self._reply(call, error)
        seconds = time.monotonic() - call.arrived
        self._metrics.call(call.name, call.codec.method, reply.code, seconds)
        # A reference cycle must not keep the request, or an old version, in memory.
        call.data, call.index, call.name = b"", None, ""
        return reply

    def _defer(self, call: Call) -> asyncio.Future[Reply]:
        if self.pending >= self._config.max_pending:
            raise errors.OverloadedError("the server has too much work in flight")
        release_request = self.budget.hold(call.peer, call.size)

        def find() -> Any:
            request = self._decode(call)
            try:
                return METHODS[call.codec.method].answer(call.index, request)
            except errors.UnknownWordError as error:
                return error.with_traceback(None)

        def release() -> None:
            self.pending -= 1
            release_request()

        self.pending += 1
        pool = self._long if call.size > SMALL_BYTES else self._threads
        pool = self._huge if call.size > _HUGE_REQUEST_BYTES else pool
        return self._run(pool, find, release, call)

    def _has_cheap_traffic(self) -> bool:
        return time.monotonic() < self._last_cheap + _BUSY_SECONDS

    def _suggest(
        self, call: Call, found: Any, unknown: list[errors.UnknownWordError]
    ) -> Reply | asyncio.Future[Reply]:
        """Finding close spellings is slow, so it has a thread. While that is busy, do without."""
        if self._suggesting >= _MAX_SUGGESTING:
            for error in unknown:
                error.suggestions = {}
            return self._finished(call, self._reply(call, found), True)

        def release() -> None:
            self._suggesting -= 1

        self._suggesting += 1
        return self._run(self._speller, lambda: found, release, call)

    def _run(
        self,
        pool: ThreadPoolExecutor,
        find: Callable[[], Any],
        release: Callable[[], None],
        call: Call,
    ) -> asyncio.Future[Reply]:
        """Replies with what `find` gives on a thread.

        An early end of the future frees no place: the work holds it until a thread has seen it.
        """
        answer: asyncio.Future[Reply] = asyncio.Future()
        loop = answer.get_loop()

        def between_steps() -> None:
            if self._has_cheap_traffic():
                # A thread woken on this core could otherwise wait milliseconds for its turn.
                os.sched_yield()
            if time.monotonic() >= call.deadline or answer.done():
                raise _expired()

        def work() -> Reply:
            try:
                between_steps()
                # Making the reply is supervised too, since it looks for close spellings.
                with cancellation.supervised(between_steps, self._has_cheap_traffic()):
                    return self._reply(call, find())
            except Exception as error:
                return self._reply(call, error)

        def expire() -> None:
            if not answer.done():
                answer.set_result(self._reply(call, _expired()))

        def finish(done: asyncio.Future[Reply]) -> None:
            release()
            if timer:
                timer.cancel()
            if not done.cancelled():
                reply = self._finished(call, done.result(), not answer.done())
                if not answer.done():
                    answer.set_result(reply)

        left = call.deadline - time.monotonic()
        timer = loop.call_later(left, expire) if left < math.inf else None
        loop.run_in_executor(pool, work).add_done_callback(finish)
        return answer

    def _note_unknown(self, call: Call, unknown: list[errors.UnknownWordError]) -> None:
        if words := [word for error in unknown for word in error.words]:
            self._metrics.unknown_words(call.name, len(words))
            if self._config.log_unknown_words:
                logs.event("unknown_words", name=call.name, words=words[:100], count=len(words))


def abandon(answer: asyncio.Future[Reply]) -> None:
    """End a call whose caller has gone: stop its work, or release its reply."""
    if not answer.cancel() and not answer.cancelled():
        answer.result().release()


def _is_long(request: Any) -> bool:
    """A vector does not count, since it costs little to read."""
    return bool(request.ByteSize() - 4 * len(getattr(request, "vector", ())) > _CHEAP_REQUEST_BYTES)


def _nothing() -> None:
    pass


def _expired() -> errors.DeadlineExceededError:
    return errors.DeadlineExceededError("the deadline passed before the server could answer")
