"""The plain methods: one request, one response, and errors as gRPC statuses."""

import time
from functools import partial
from typing import Any

import grpc
from google.rpc import status_pb2

from nearword import errors
from nearword.server import parsing
from nearword.server.budget import SMALL_BYTES
from nearword.server.dispatcher import Call, Codec, Dispatcher, Reply, abandon
from nearword.v1 import nearword_pb2 as pb
from nearword.v1 import wire

# A status travels as metadata, which clients refuse from 8 KB, and its text is percent-encoded.
_MESSAGE_BYTES = 500
_DETAILS_BYTES = 4000
_EXAMPLE_CHARACTERS = 60


def codec(method: str) -> Codec:
    """`method` may be any text. gRPC keeps its own copy of each reply, beside ours."""
    if method not in wire.MESSAGES:
        return Codec("unknown", bytes, bytes, _status)
    request, response = wire.MESSAGES[method]
    return Codec(method, partial(parsing.parse, request), response.SerializeToString, _status, 2)


def handler(dispatcher: Dispatcher, method: str) -> "grpc.RpcMethodHandler[bytes, bytes]":
    messages = codec(method)

    async def reply_to(context: Any) -> Reply:
        call = Call(messages, b"", context.peer(), time.monotonic(), context.time_remaining())
        try:
            call.data = await dispatcher.budget.receive(call.peer, context.read)
            if not isinstance(call.data, bytes):
                raise errors.InvalidQueryError("the call has no request")
        except errors.NearwordError as error:
            return dispatcher.refuse(call, error)
        call.size = len(call.data)
        answer = dispatcher.answer(call)
        if isinstance(answer, Reply) and len(answer.body) <= SMALL_BYTES:
            answer.release()
            return answer
        # The reply is sent after the handler returns, so it is held until the call is over.
        if isinstance(answer, Reply):
            context.add_done_callback(lambda _, release=answer.release: release())
            return answer
        context.add_done_callback(lambda _: abandon(answer))
        return await answer

    async def respond(_: object, context: Any) -> bytes:
        # The request is no local of this function, because the traceback of an abort would
        # keep it in memory until the next garbage collection.
        reply = await reply_to(context)
        if reply.code:
            await abort(context, reply)
        return reply.body

    # The same on the wire as a unary handler, for which gRPC would first buffer the whole request.
    return grpc.stream_unary_rpc_method_handler(respond)


async def abort(context: Any, reply: Reply) -> None:
    message = status_pb2.Status.FromString(reply.body).message
    trailer = ("grpc-status-details-bin", reply.body)
    await context.abort(wire.STATUS_CODES[reply.code], message, (trailer,))


def _status(error: pb.Error) -> bytes:
    message = error.message.encode()[:_MESSAGE_BYTES].decode(errors="ignore")
    details = pb.Error(code=error.code, message=message, unknown_index=error.unknown_index)
    details.index_names.extend(error.index_names)
    details.example_words.extend(word[:_EXAMPLE_CHARACTERS] for word in error.example_words)
    for word in error.unknown_words:
        if details.ByteSize() + word.ByteSize() > _DETAILS_BYTES:
            break
        details.unknown_words.append(word)
    details.unknown_words_omitted = len(error.unknown_words) - len(details.unknown_words)
    status = status_pb2.Status(code=error.code, message=message)
    status.details.add().Pack(details)
    data: bytes = status.SerializeToString()
    return data
