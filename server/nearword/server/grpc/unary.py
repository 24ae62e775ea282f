"""The plain methods: one request, one response, and errors as gRPC statuses."""

import math
import time
from typing import Any

import grpc
from google.rpc import status_pb2

from nearword import errors
from nearword.server.dispatcher import Call, Dispatcher
from nearword.server.receiving import RequestReader
from nearword.v1 import nearword_pb2 as pb
from nearword.v1 import wire

# A status travels as metadata, which clients refuse from 8 KB, and its text is percent-encoded.
_MESSAGE_BYTES = 500
_DETAILS_BYTES = 4000
_EXAMPLE_CHARACTERS = 60


def handler(
    dispatcher: Dispatcher, reader: RequestReader, method: str
) -> "grpc.RpcMethodHandler[bytes, bytes]":
    async def reply_to(context: Any) -> pb.Reply:
        now, left = time.monotonic(), context.time_remaining()
        deadline = math.inf if left is None else now + left
        try:
            request = await reader.read(context.peer(), context.read)
            if not isinstance(request, bytes):
                raise errors.InvalidQueryError("the call has no request")
        except errors.NearwordError as error:
            return dispatcher.refuse(Call(method, b"", now, deadline), error)
        reply = dispatcher.answer(Call(method, request, now, deadline))
        return reply if isinstance(reply, pb.Reply) else await reply

    async def answer(_: object, context: Any) -> bytes:
        # The request is no local of this function, because the traceback of an abort would
        # keep it in memory until the next garbage collection.
        reply = await reply_to(context)
        if reply.HasField("error"):
            await _abort(context, reply.error)
        return reply.response

    # The same on the wire as a unary handler, for which gRPC would first buffer the whole request.
    return grpc.stream_unary_rpc_method_handler(answer)


async def _abort(context: Any, error: pb.Error) -> None:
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
    trailer = ("grpc-status-details-bin", status.SerializeToString())
    await context.abort(wire.STATUS_CODES[error.code], message, (trailer,))
