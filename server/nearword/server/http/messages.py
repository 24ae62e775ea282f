"""An HTTP request and response, as a connection and the routes pass them to each other."""

from collections.abc import Callable
from typing import NamedTuple

from grpc import StatusCode

# Other headers are dropped as they are parsed, since thousands of tiny ones would take megabytes.
HEADERS = frozenset(
    b"authorization connect-timeout-ms content-encoding content-length content-type expect host "
    b"nearword-timeout origin transfer-encoding".split()
)
_STATUSES = {
    StatusCode.OK: 200,
    StatusCode.INVALID_ARGUMENT: 400,
    StatusCode.FAILED_PRECONDITION: 400,
    StatusCode.UNAUTHENTICATED: 401,
    StatusCode.PERMISSION_DENIED: 403,
    StatusCode.NOT_FOUND: 404,
    StatusCode.RESOURCE_EXHAUSTED: 429,
    StatusCode.UNIMPLEMENTED: 501,
    StatusCode.UNAVAILABLE: 503,
    StatusCode.DEADLINE_EXCEEDED: 504,
}
STATUS_OF_CODE = {status.value[0]: _STATUSES.get(status, 500) for status in StatusCode}
"""From a gRPC status code to the HTTP status, as the Connect protocol maps them."""


class Request:
    __slots__ = ("body", "headers", "is_complete", "keeps_alive", "peer", "target", "verb")

    def __init__(self, peer: object) -> None:
        self.peer = peer
        self.verb = self.target = b""
        self.headers: dict[bytes, bytes] = {}
        """Those of `HEADERS` that were sent."""
        self.body = bytearray()
        self.is_complete = self.keeps_alive = False


class Response(NamedTuple):
    status: int
    headers: bytes
    """Whole lines, each with its CRLF."""
    body: bytes
    release: Callable[[], None] | None = None
    """To be called once it is sent, or will never be."""
