"""The unary half of the Connect protocol, with `application/proto` bodies."""

import base64
import time
import zlib
from functools import partial

import orjson
from grpc import StatusCode

from nearword.errors import InvalidQueryError
from nearword.server import parsing
from nearword.server.dispatcher import Call, Codec, Reply
from nearword.server.http.messages import STATUS_OF_CODE, Request, Response
from nearword.v1 import limits, wire
from nearword.v1 import nearword_pb2 as pb

PREFIX = f"/{wire.SERVICE}/".encode()
_PROTO = b"content-type: application/proto\r\n"
_JSON = b"content-type: application/json\r\n"
_UNIMPLEMENTED = StatusCode.UNIMPLEMENTED.value[0]
_GZIP_WINDOW = 16 + zlib.MAX_WBITS


class Route:
    """One method."""

    verbs = (b"POST",)

    def __init__(self, method: str) -> None:
        request, response = wire.MESSAGES[method]
        parse = partial(parsing.parse, request)
        self.codec = Codec(method, parse, response.SerializeToString, _encode_error)
        self._gzip_codec = self.codec._replace(decode=lambda data: parse(_gunzipped(data)))

    def unsupported(self, request: Request) -> Response | None:
        kind = request.headers.get(b"content-type", b"")
        if (
            kind != b"application/proto"
            and kind.split(b";")[0].strip().lower() != b"application/proto"
        ):
            refusal = self.failure(
                _UNIMPLEMENTED, "send application/proto here, or JSON to the paths in /v1/"
            )
            return Response(415, _JSON + b"accept-post: application/proto\r\n", refusal.body)
        if request.headers.get(b"content-encoding", b"gzip") not in (b"gzip", b"identity"):
            refusal = self.failure(_UNIMPLEMENTED, "the supported encodings are gzip and identity")
            return refusal._replace(headers=_JSON + b"accept-encoding: gzip\r\n")
        return None

    def call(self, request: Request) -> Call:
        timeout = None
        if (given := request.headers.get(b"connect-timeout-ms")) is not None:
            if not (given.isdigit() and len(given) <= 10):
                raise InvalidQueryError("Connect-Timeout-Ms must be a number of up to 10 digits")
            timeout = int(given) / 1000
        call = Call(self.codec, bytes(request.body), request.peer, time.monotonic(), timeout)
        if call.data and request.headers.get(b"content-encoding") == b"gzip":
            call.codec, call.size = self._gzip_codec, max(call.size, _gunzipped_size(call.data))
            if call.size > limits.MAX_MESSAGE_BYTES:
                raise InvalidQueryError("the body is not gzip, or unpacks to over 16 MiB")
        return call

    @staticmethod
    def response(reply: Reply) -> Response:
        headers = _JSON if reply.code else _PROTO
        if info := reply.info:
            index = f"{reply.index} {info.version} {info.fingerprint} {reply.revision}"
            headers += f"nearword-index: {index}\r\n".encode()
        return Response(STATUS_OF_CODE[reply.code], headers, reply.body, reply.release)

    @staticmethod
    def failure(code: int, message: str) -> Response:
        body = _encode_error(pb.Error(code=code, message=message))
        return Response(STATUS_OF_CODE[code], _JSON, body)


def _encode_error(error: pb.Error) -> bytes:
    value = base64.b64encode(error.SerializeToString()).rstrip(b"=").decode()
    return orjson.dumps(
        {
            "code": wire.STATUS_CODES[error.code].name.lower(),
            "message": error.message,
            "details": [{"type": pb.Error.DESCRIPTOR.full_name, "value": value}],
        }
    )


def _gunzipped_size(data: bytes) -> int:
    """What gzip's last four bytes claim. No more than that is ever unpacked."""
    return int.from_bytes(data[-4:], "little")


def _gunzipped(data: bytes) -> bytes:
    unpacker = zlib.decompressobj(_GZIP_WINDOW)
    try:
        unpacked = unpacker.decompress(data, _gunzipped_size(data) + 1)
        if unpacker.eof and not unpacker.unused_data:
            return unpacked
    except zlib.error:
        pass
    raise InvalidQueryError("the body is not one whole gzip stream")
