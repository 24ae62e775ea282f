"""JSON at `/v1/NAME`, by GET or POST."""

import math
import time

from nearword.errors import InvalidQueryError
from nearword.server.dispatcher import Call, Codec, Reply
from nearword.server.http import encoding, openapi
from nearword.server.http.decoding import Decoder
from nearword.server.http.messages import STATUS_OF_CODE, Request, Response
from nearword.v1 import nearword_pb2 as pb
from nearword.v1 import wire

HEADERS = (
    b"content-type: application/json\r\n"
    # Else another site could load a query as a script, and learn from the status if a word exists.
    b"cross-origin-resource-policy: same-origin\r\n"
)


class Route:
    """One method."""

    verbs = (b"GET", b"HEAD", b"POST")

    def __init__(self, method: str) -> None:
        request, response = wire.MESSAGES[method]
        decoder = Decoder(request)
        self.codec = Codec(method, decoder.from_json, encoding.encoder(response), _encode_error)
        self._query_codec = self.codec._replace(decode=decoder.from_query)

    def unsupported(self, request: Request) -> None:
        """A body is read as JSON whatever its type."""

    def call(self, request: Request) -> Call:
        given, query = request.headers.get(b"nearword-timeout"), request.target.partition(b"?")[2]
        timeout = None if given is None else _seconds(given)
        if request.verb != b"POST":
            if request.body:
                raise InvalidQueryError("a GET takes no body; use POST")
            return Call(self._query_codec, query, request.peer, time.monotonic(), timeout)
        if query:
            raise InvalidQueryError("a POST takes its fields in the body alone")
        return Call(self.codec, bytes(request.body), request.peer, time.monotonic(), timeout)

    @staticmethod
    def response(reply: Reply) -> Response:
        return Response(STATUS_OF_CODE[reply.code], HEADERS, reply.body, reply.release)

    @staticmethod
    def failure(code: int, message: str) -> Response:
        body = _encode_error(pb.Error(code=code, message=message))
        return Response(STATUS_OF_CODE[code], HEADERS, body)


def _encode_error(error: pb.Error) -> bytes:
    return encoding.to_json({"error": encoding.error(error)})


def _seconds(header: bytes) -> float:
    try:
        if 0 < (seconds := float(header)) < math.inf:
            return seconds
    except ValueError:
        pass
    raise InvalidQueryError(f"{openapi.TIMEOUT_HEADER} must be a number of seconds above 0")
