"""`StreamCalls`: many calls on one stream, each answered as soon as it is ready."""

import asyncio
import time
from collections import deque
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any

import grpc
import psutil

from nearword import errors
from nearword.server import parsing
from nearword.server.budget import SLOW_RECEIVE_SECONDS, SMALL_BYTES
from nearword.server.dispatcher import Call, Dispatcher, Reply, abandon
from nearword.server.grpc import unary
from nearword.server.methods import METHODS
from nearword.v1 import limits, wire
from nearword.v1 import nearword_pb2 as pb

# With this much computed or gathered, a stream sends what it has and lets the others have a turn.
_TURN_SECONDS = 0.002
_TURN_BYTES = 2**16
_MAX_FIELDS = 8 * limits.MAX_CALLS_PER_MESSAGE
_MAX_ARRIVING_BYTES = 128 * 2**20
_SPARED = 4
_WATCH_SECONDS = 0.02
_GROWTH_SECONDS = 10  # what lasts longer, such as a new word set, is no message
_CODECS = {
    name: unary.codec(name)._replace(encode_error=pb.Error.SerializeToString)
    for name in (*METHODS, "unknown")
}


class Streams:
    def __init__(self, dispatcher: Dispatcher, worker: pb.Worker) -> None:
        self._dispatcher = dispatcher
        self._greeting = pb.StreamCallsResponse(worker=worker)
        self._open: set[_Stream] = set()
        self._watcher: asyncio.Task[None] | None = None
        self.handler: Any = grpc.stream_stream_rpc_method_handler(self._serve)

    def close(self) -> None:
        """Ask every client to send its next calls elsewhere."""
        self._greeting.closing = True
        for stream in self._open:
            stream.start(stream.write(pb.StreamCallsResponse(closing=True)))

    def end_idle(self) -> None:
        for stream in self._open:
            stream.end_if_idle(None)

    async def _serve(self, _: object, context: Any) -> None:
        stream = _Stream(self._dispatcher, context)
        self._open.add(stream)
        if not self._watcher:
            self._watcher = asyncio.create_task(self._bound_arrivals())
        try:
            with suppress(TimeoutError):
                async with stream.lifetime:
                    await stream.write(self._greeting)
                    await stream.read()
        finally:
            self._open.remove(stream)
            stream.abandon()
        if stream.refusal:
            await context.abort(wire.STATUS_CODES[stream.refusal.code], stream.refusal.message)

    async def _bound_arrivals(self) -> None:
        """Streams cannot take turns to be read, as unary calls do, because most of them are idle.
        And gRPC shows nothing of a message until all of it has come. So watch the process's memory,
        and if it grows by more than the budget explains, end the streams that may be receiving.
        Their clients send again.
        """
        process = psutil.Process()
        sizes = deque[tuple[float, int]]()  # recent times and sizes, rising: the first is the least
        while self._open:
            now, memory = time.monotonic(), process.memory_info()
            size = memory.rss - getattr(memory, "shared", 0) - self._dispatcher.budget.used
            while sizes and sizes[0][0] < now - _GROWTH_SECONDS:
                sizes.popleft()
            while sizes and sizes[-1][1] >= size:
                sizes.pop()
            sizes.append((now, size))
            if (growth := size - sizes[0][1]) > _MAX_ARRIVING_BYTES:
                self._end_receiving(whoever=growth > 3 * _MAX_ARRIVING_BYTES)
            await asyncio.sleep(_WATCH_SECONDS)
        self._watcher = None

    def _end_receiving(self, whoever: bool) -> None:
        """A few are spared, so that some message always gets through. So at first are those whose
        last message was small.
        """
        recently = time.monotonic() - SLOW_RECEIVE_SECONDS
        suspects = [s for s in self._open if s.reading_since and (whoever or not s.last_was_small)]
        suspects.sort(key=lambda stream: (stream.reading_since < recently, stream.reading_since))
        for stream in suspects[_SPARED:]:
            stream.end_if_idle(errors.OverloadedError("too many large messages are arriving"))


class _Stream:
    def __init__(self, dispatcher: Dispatcher, context: Any) -> None:
        self._dispatcher = dispatcher
        self._context, self._peer = context, context.peer()
        self._writing = asyncio.Lock()
        self._tasks: set[asyncio.Task[None]] = set()
        self._late: set[asyncio.Future[Reply]] = set()
        self._held: list[Callable[[], None]] = []
        """Releases what the message being answered, and its prompt replies, have of the budget."""
        self.lifetime = asyncio.timeout(None)
        self.reading_since = 0.0
        """When it began to wait for the next message, or 0 while it is not waiting."""
        self.last_was_small = False
        self.refusal: pb.Error | None = None

    def end_if_idle(self, cause: errors.NearwordError | None) -> None:
        if self.reading_since and not (self._tasks or self.lifetime.expired()):
            self.refusal = wire.pack_error(cause) if cause else None
            self.lifetime.reschedule(0)

    async def read(self) -> None:
        # Each message is acknowledged before the next is read. So a client that stops reading
        # stops being read, and its replies cannot pile up.
        try:
            while await self._read_message():
                pass
        except errors.NearwordError as error:
            # Not raised from here, where its traceback would keep the message in memory.
            self.refusal = wire.pack_error(error)
            return
        while self._tasks:
            await asyncio.wait(self._tasks)

    async def write(self, message: pb.StreamCallsResponse) -> None:
        async with self._writing:
            await self._write(message.SerializeToString())

    def start(self, work: Coroutine[Any, Any, None]) -> None:
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._tasks.discard)

    def abandon(self) -> None:
        for answer in self._late:
            abandon(answer)
        for task in self._tasks:
            task.cancel()

    async def _read_message(self) -> bool:
        self.reading_since = time.monotonic()
        data = await self._context.read()
        self.reading_since = 0
        if data is grpc.aio.EOF:
            return False
        calls = parsing.parse(pb.StreamCallsRequest, data, _MAX_FIELDS).calls
        if len(calls) > limits.MAX_CALLS_PER_MESSAGE:
            limit = limits.MAX_CALLS_PER_MESSAGE
            raise errors.InvalidQueryError(f"the limit is {limit:,} calls a message")
        size = len(data)
        self.last_was_small = size <= _TURN_BYTES
        del data
        try:
            if size > SMALL_BYTES:
                self._held.append(self._dispatcher.budget.hold(self._peer, size))
            await self._answer(calls[:])
        finally:
            while self._held:
                self._held.pop()()
        return True

    async def _answer(self, calls: list[pb.Call]) -> None:
        arrived = turn = time.monotonic()
        message, size = pb.StreamCallsResponse(), 0
        for asked in calls:
            if size > _TURN_BYTES or time.monotonic() - turn > _TURN_SECONDS:
                await self.write(message)
                turn, message, size = time.monotonic(), pb.StreamCallsResponse(), 0
            codec = _CODECS.get(asked.method) or _CODECS["unknown"]
            call = Call(codec, asked.request, self._peer, arrived, asked.timeout or None)
            answer: Reply | asyncio.Future[Reply]
            if codec.method == "unknown":
                error = errors.InvalidQueryError("this server has no such method")
                answer = self._dispatcher.refuse(call, error)
            else:
                answer = self._dispatcher.answer(call)
            if isinstance(answer, Reply):
                size += len(answer.body)
                _add(message, asked.id, answer)
                self._held.append(answer.release)
            else:
                self._late.add(answer)
                self.start(self._answer_late(asked.id, answer))
        message.acknowledged = True
        await self.write(message)

    async def _answer_late(self, number: int, answer: "asyncio.Future[Reply]") -> None:
        reply = await answer
        async with self._writing:
            await self._write(_add(pb.StreamCallsResponse(), number, reply).SerializeToString())
        reply.release()
        self._late.discard(answer)

    async def _write(self, data: bytes) -> None:
        with suppress(grpc.aio.BaseError, asyncio.InvalidStateError):  # the client has left
            await self._context.write(data)


def _add(message: pb.StreamCallsResponse, number: int, reply: Reply) -> pb.StreamCallsResponse:
    added = message.replies.add(id=number, index=reply.index, revision=reply.revision)
    if reply.info:
        added.version, added.fingerprint = reply.info.version, reply.info.fingerprint
    if reply.code:
        added.error.MergeFromString(reply.body)
    else:
        added.response = reply.body
    return message
