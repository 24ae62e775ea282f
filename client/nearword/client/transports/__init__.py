"""A transport has one job: to send a request to some worker, and return its reply.

It raises `ConnectionError` if no server could be reached or the connection broke, and
`TimeoutError` if one was reached and had not answered by the deadline. It never retries.
"""

from typing import NamedTuple, Protocol

from nearword.v1 import nearword_pb2 as pb

CLOSED = "this client is closed"


class Request(NamedTuple):
    method: str
    data: bytes
    deadline: float
    """By `time.monotonic`."""
    bulky: bool
    """Whether it is so large that it should be kept apart from small calls."""


class Exchange(Protocol):
    """A request that was sent. Waiting is a second step, so that one thread can send several."""

    async def reply(self) -> pb.Reply: ...

    def close(self) -> None:
        """Called once, answered or not. A reply that comes later is dropped."""


class Transport(Protocol):
    async def send(self, request: Request) -> Exchange: ...

    def width(self) -> int:
        """How many parts of a batch to have in flight now."""

    def close(self) -> None: ...
