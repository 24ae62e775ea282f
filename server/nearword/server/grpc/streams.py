"""`StreamCalls`: many calls on one stream, each answered as soon as it is ready."""

import asyncio
import math
import time
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any

import grpc
from google.protobuf.message import DecodeError

from nearword.server.dispatcher import Call, Dispatcher
from nearword.v1 import limits
from nearword.v1 import nearword_pb2 as pb

# After computing for this long, a stream sends what it has and lets the others have a turn.
_TURN_SECONDS = 0.002


class Streams:
    def __init__(self, dispatcher: Dispatcher, worker: pb.Worker) -> None:
        self._dispatcher = dispatcher
        self._greeting = pb.StreamCallsResponse(worker=worker)
        self._open: set[_Stream] = set()
        self.handler: Any = grpc.stream_stream_rpc_method_handler(self._serve)

    def close(self) -> None:
        """Ask every client to send its next calls elsewhere."""
        self._greeting.closing = True
        for stream in self._open:
            stream.start(stream.write(pb.StreamCallsResponse(closing=True)))

    def end_idle(self) -> None:
        for stream in self._open:
            stream.end_if_idle()

    async def _serve(self, _: object, context: Any) -> None:
        stream = _Stream(self._dispatcher, context)
        self._open.add(stream)
        try:
            with suppress(TimeoutError):
                async with stream.lifetime:
                    await stream.write(self._greeting)
                    await stream.read()
        finally:
            self._open.remove(stream)
            stream.abandon()


class _Stream:
    def __init__(self, dispatcher: Dispatcher, context: Any) -> None:
        self._dispatcher = dispatcher
        self._context = context
        self._writing = asyncio.Lock()
        self._late: set[asyncio.Future[Any]] = set()
        self.lifetime = asyncio.timeout(None)

    def end_if_idle(self) -> None:
        if not (self._late or self._writing.locked() or self.lifetime.expired()):
            self.lifetime.reschedule(0)

    async def read(self) -> None:
        # Each message is acknowledged before the next is read. So a client that stops reading
        # stops being read, and its replies cannot pile up.
        while (data := await self._context.read()) is not grpc.aio.EOF:
            try:
                calls = pb.StreamCallsRequest.FromString(data).calls
            except DecodeError:
                await self._refuse("the message is malformed")
            if len(calls) > limits.MAX_CALLS_PER_MESSAGE:
                await self._refuse(f"the limit is {limits.MAX_CALLS_PER_MESSAGE:,} calls a message")
            await self._answer(calls[:])
        while self._late:
            await asyncio.wait(self._late)

    async def write(self, message: pb.StreamCallsResponse) -> None:
        async with self._writing:
            try:
                await self._context.write(message.SerializeToString())
            except (grpc.aio.BaseError, asyncio.InvalidStateError):
                return  # the client has left

    def start(self, work: "Coroutine[Any, Any, None] | asyncio.Future[Any]") -> None:
        future: asyncio.Future[Any] = asyncio.ensure_future(work)
        self._late.add(future)
        future.add_done_callback(self._late.discard)

    def abandon(self) -> None:
        for future in self._late:
            future.cancel()

    async def _refuse(self, cause: str) -> None:
        await self._context.abort(grpc.StatusCode.INVALID_ARGUMENT, cause)

    async def _answer(self, calls: list[pb.Call]) -> None:
        arrived = turn = time.monotonic()
        message = pb.StreamCallsResponse()
        for call in calls:
            if time.monotonic() - turn > _TURN_SECONDS:
                await self.write(message)
                turn, message = time.monotonic(), pb.StreamCallsResponse()
            deadline = arrived + (call.timeout or math.inf)
            reply = self._dispatcher.answer(Call(call.method, call.request, arrived, deadline))
            if isinstance(reply, pb.Reply):
                reply.id = call.id
                message.replies.append(reply)
            else:
                self.start(reply)
                self.start(self._answer_late(call.id, reply))
        message.acknowledged = True
        await self.write(message)

    async def _answer_late(self, number: int, answer: "asyncio.Future[pb.Reply]") -> None:
        reply = await answer
        reply.id = number
        await self.write(pb.StreamCallsResponse(replies=[reply]))
