"""The plain methods: one request, one response, and errors as gRPC statuses."""

import math
import time
from typing import Any

import grpc
from google.rpc import status_pb2

from nearword.server.dispatcher import Call, Dispatcher
from nearword.v1 import nearword_pb2 as pb
from nearword.v1 import wire

# A status travels as metadata, which clients refuse from 8 KB, and its text is percent-encoded.
_MESSAGE_BYTES = 500
_DETAILS_BYTES = 4000


def handler(dispatcher: Dispatcher, method: str) -> "grpc.RpcMethodHandler[bytes, bytes]":
    async def answer(request: bytes, context: Any) -> bytes:
        now, left = time.monotonic(), context.time_remaining()
        deadline = math.inf if left is None else now + left
        reply = dispatcher.answer(Call(method, request, now, deadline))
        if not isinstance(reply, pb.Reply):
            reply = await reply
        if reply.HasField("error"):
            await _abort(context, reply.error)
        return reply.response

    return grpc.unary_unary_rpc_method_handler(answer)


async def _abort(context: Any, error: pb.Error) -> None:
    message = error.message.encode()[:_MESSAGE_BYTES].decode(errors="ignore")
    details = pb.Error(code=error.code, message=message)
    for word in error.unknown_words:
        if details.ByteSize() + word.ByteSize() > _DETAILS_BYTES:
            break
        details.unknown_words.append(word)
    details.unknown_words_omitted = len(error.unknown_words) - len(details.unknown_words)
    status = status_pb2.Status(code=error.code, message=message)
    status.details.add().Pack(details)
    trailer = ("grpc-status-details-bin", status.SerializeToString())
    await context.abort(wire.STATUS_CODES[error.code], message, (trailer,))
