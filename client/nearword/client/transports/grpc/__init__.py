"""Calls on `StreamCalls` streams, which cost half as much as gRPC's unary calls."""

import time
import weakref

from grpc import StatusCode

from nearword.client.transports import Request
from nearword.client.transports.grpc.balancer import Balancer
from nearword.client.transports.grpc.channels import Connector
from nearword.client.transports.grpc.stream import Stream
from nearword.client.transports.waiters import Waiter
from nearword.errors import ConfigurationError
from nearword.v1 import nearword_pb2 as pb

# A call's own errors travel in its reply, so the last three can only be a stream being reset.
_BROKEN = {StatusCode.UNAVAILABLE, StatusCode.CANCELLED, StatusCode.INTERNAL, StatusCode.UNKNOWN}
_SILENCE_SECONDS = 1  # a server that is reachable refuses or hangs up sooner


class GrpcTransport:
    def __init__(self, connector: Connector, waiter: type[Waiter]) -> None:
        self._name, self._waiter = connector.name, waiter
        self._balancer = Balancer(connector)
        # The balancer's threads do not refer to this object, so dropping the client stops them.
        weakref.finalize(self, self._balancer.abandon)

    async def send(self, request: Request) -> "_Exchange":
        stream = self._balancer.private() if request.bulky else self._balancer.shared()
        return _Exchange(stream, request, self._waiter(), self._balancer, self._name)

    def width(self) -> int:
        return 2 + self._balancer.width

    def close(self) -> None:
        self._balancer.close()


class _Exchange:
    def __init__(
        self, stream: Stream, request: Request, waiter: Waiter, balancer: Balancer, name: str
    ) -> None:
        self._stream, self._request, self._waiter, self._name = stream, request, waiter, name
        self._balancer, self._sent = balancer, time.monotonic()
        self._number = stream.send(request, waiter)

    async def reply(self) -> pb.Reply:
        outcome = await self._stream.receive(self._number, self._request.deadline, self._waiter)
        if isinstance(outcome, pb.Reply):
            return outcome
        if outcome is None or time.monotonic() >= self._request.deadline:
            raise TimeoutError if self._stream.worker else ConnectionError("no connection in time")
        code, details = outcome
        if code == StatusCode.UNIMPLEMENTED:
            raise ConfigurationError(f"{self._name} is not a nearword server")
        if "http1.x server" in details:
            raise ConfigurationError(
                f"{self._name} speaks HTTP/1.1, not gRPC; write it with http:// or https://"
            )
        if code in _BROKEN:
            if time.monotonic() - max(self._sent, self._stream.last_heard) > _SILENCE_SECONDS:
                self._balancer.distrust(self._sent)
            raise ConnectionError(details)
        return pb.Reply(error=pb.Error(code=code.value[0], message=f"{self._name}: {details}"))

    def close(self) -> None:
        self._stream.forget(self._number)
        if self._request.bulky:
            self._stream.close()
