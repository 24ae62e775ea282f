"""Gets calls answered: deadlines, retries, batches from one index, and gRPC's errors as ours."""

import copy
import random
import time
import weakref
from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from numbers import Real
from typing import Any, Self, TypeVar

from grpc import StatusCode

from nearword import errors
from nearword.client.balancer import Balancer
from nearword.client.cache import Cache
from nearword.client.interfaces import Connector
from nearword.client.waiters import Broken, Waiter
from nearword.v1 import limits, wire
from nearword.v1 import nearword_pb2 as pb

P = TypeVar("P")
T = TypeVar("T")

_SHARED_BYTES = 2**15
_MAX_REQUEST_BYTES = limits.MAX_MESSAGE_BYTES - 100  # less the call that wraps it
_LONGEST_PAUSE_SECONDS = 0.25
_LONGEST_TIMEOUT_SECONDS = 86_400
ROUNDS = 30
"""How often to ask again for parts of an answer that came from different indexes."""
# A call's own errors travel in its reply, so the last three can only be a stream being reset.
_RETRIED = {StatusCode.UNAVAILABLE, StatusCode.CANCELLED, StatusCode.INTERNAL, StatusCode.UNKNOWN}
_OVERLOADED = StatusCode.RESOURCE_EXHAUSTED.value[0]

_REFUSED_WITHOUT_AN_INDEX = {
    status.value[0]
    for status in (
        StatusCode.FAILED_PRECONDITION,  # no index has that name
        StatusCode.DEADLINE_EXCEEDED,
        StatusCode.UNAVAILABLE,
    )
}


class Transport:
    """What queries are written against: `call` for one request, and `gather` for a batch."""

    def __init__(
        self,
        connector: Connector,
        waiter: Callable[[], Waiter],
        timeout: float,
        cache: Cache | None = None,
    ) -> None:
        self._link = _Link(connector)
        self._waiter = waiter
        self.timeout = _checked(timeout)
        self.index, self._index_field = "", b""
        self.cache = cache
        self.replies: list[tuple[str, pb.Reply]] | None = None

    def recording(self) -> tuple[Self, list[tuple[str, pb.Reply]]]:
        """A view, and the list to which it adds each reply with the index name it asked for."""
        view = copy.copy(self)
        view.replies = []
        return view, view.replies

    def with_index(self, name: str | None) -> Self:
        view = copy.copy(self)
        try:
            # `index` has one field number in every request, and protobuf merges messages that
            # are joined, so these bytes name the index at the end of any request.
            view._index_field = pb.GetInfoRequest(index=name).SerializeToString()
        except (TypeError, ValueError):
            raise errors.ConfigurationError(f"an index's name is text, not {name!r}") from None
        view.index = name or ""
        return view

    def with_timeout(self, timeout: float) -> Self:
        view = copy.copy(self)
        view.timeout = _checked(timeout)
        return view

    def close(self) -> None:
        self._link.balancer.close()
        if self.cache:
            self.cache.clear()

    async def call(self, method: str, request: Any) -> Any:
        """The response to one request."""
        return _response(method, await self._finish(self._start(method, request, False)))

    async def gather(
        self,
        method: str,
        parts: Sequence[P],
        request: Callable[[P], Any],
        parse: Callable[[Any], T],
        bulky: bool = False,
    ) -> tuple[list[T], str]:
        """Parsed responses that all come from one index, and that index's fingerprint.

        Each part's request is made only when it is sent, since all may repeat a long filter.
        """
        bulky = bulky or len(parts) > 1
        answers: dict[str, dict[int, T]] = defaultdict(dict)
        missing, running = list(range(len(parts))), deque[_Call]()
        try:
            for _ in range(ROUNDS):
                unsent, seen = deque(missing), set()
                for at in missing:
                    while unsent and len(running) < 2 + self._link.balancer.width:
                        running.append(self._start(method, request(parts[unsent.popleft()]), bulky))
                    reply = await self._finish(running.popleft())
                    answers[reply.fingerprint][at] = parse(_response(method, reply))
                    seen.add(reply.fingerprint)
                best = max(seen, key=lambda fingerprint: len(answers[fingerprint]))
                missing = [at for at in range(len(parts)) if at not in answers[best]]
                if not missing:
                    return [answers[best][at] for at in range(len(parts))], best
        finally:
            for call in running:
                call.end()
        raise self.unsettled()

    def unsettled(self) -> errors.UnavailableError:
        return errors.UnavailableError(f"the index at {self._link.name} keeps changing")

    def _start(self, method: str, request: Any, bulky: bool) -> "_Call":
        data = request.SerializeToString() + self._index_field
        if len(data) > _MAX_REQUEST_BYTES:
            raise errors.InvalidQueryError(
                f"the request is {len(data):,} bytes; the limit is {limits.MAX_MESSAGE_BYTES:,}"
            )
        call = _Call(
            method, data, time.monotonic() + self.timeout, bulky or len(data) > _SHARED_BYTES
        )
        call.send(self._link.balancer, self._waiter())
        return call

    async def _finish(self, call: "_Call") -> pb.Reply:
        """Wait for the reply, sending the call again after an overload or a broken stream.

        The first retry is immediate, and later ones pause for longer and longer. At the deadline
        the error says what was last in the way: overload, no connection, or a slow answer.
        """
        pause, unreachable = 0.0, None
        while True:
            try:
                outcome = await call.stream.receive(call.number, call.deadline, call.waiter)
            finally:
                call.end()
            overloaded: errors.NearwordError | None = None
            if isinstance(outcome, pb.Reply):
                if not outcome.HasField("error") or outcome.error.code != _OVERLOADED:
                    if not outcome.index:
                        self._check_nameless(call, outcome)
                    if self.replies is not None:
                        self.replies.append((self.index, outcome))
                    return outcome
                overloaded = wire.unpack_error(outcome.error)
            elif outcome and outcome.code == StatusCode.RESOURCE_EXHAUSTED:
                overloaded = self._refusal(outcome)
            elif outcome and outcome.code not in _RETRIED:
                raise self._refusal(outcome)
            if call.stream.worker:
                unreachable = None
            elif isinstance(outcome, Broken) and time.monotonic() < call.deadline:
                unreachable = outcome.details
            else:
                unreachable = unreachable or "no connection in time"
            if pause:
                wake = time.monotonic() + pause * random.uniform(0.5, 1)
                await self._waiter().get(min(wake, call.deadline))
            if outcome is None or time.monotonic() >= call.deadline:
                name = self._link.name
                if overloaded:
                    raise overloaded
                if unreachable:
                    raise errors.UnavailableError(f"cannot reach {name}: {unreachable}")
                raise errors.DeadlineExceededError(f"no answer from {name} in {self.timeout:g} s")
            pause = min(2 * pause or 0.005, _LONGEST_PAUSE_SECONDS)
            call.send(self._link.balancer, self._waiter())

    def _check_nameless(self, call: "_Call", reply: pb.Reply) -> None:
        """An older server names no index, and silently ignores the fields that it does not know."""
        if reply.error.code in _REFUSED_WITHOUT_AN_INDEX:
            return
        if not reply.HasField("error") and call.has_newer_filters():
            raise errors.ConfigurationError(f"{self._link.name} is too old for this filter")
        if self.index:
            raise errors.ConfigurationError(
                f"{self._link.name} is too old to choose the index {self.index!r} by name;"
                " upgrade the server, or name no index"
            )

    def _refusal(self, broken: Broken) -> errors.NearwordError:
        if broken.code == StatusCode.UNIMPLEMENTED:
            return errors.ConfigurationError(f"{self._link.name} is not a nearword server")
        message = f"{self._link.name}: {broken.details}"
        return wire.unpack_error(pb.Error(code=broken.code.value[0], message=message))


class _Call:
    """A request, and its latest attempt."""

    def __init__(self, method: str, data: bytes, deadline: float, bulky: bool) -> None:
        self._method, self._data, self._bulky = method, data, bulky
        self.deadline = deadline

    def send(self, balancer: Balancer, waiter: Waiter) -> None:
        self.stream, self.waiter = balancer.private() if self._bulky else balancer.shared(), waiter
        self.number = self.stream.send(self._method, self._data, self.deadline, waiter)

    def has_newer_filters(self) -> bool:
        request = wire.MESSAGES[self._method][0].FromString(self._data)
        options = getattr(request, "options", pb.RankingOptions())
        is_filtered_rank = self._method == "GetRank" and options.ByteSize()
        return bool(options.among_set or options.exclude_set or is_filtered_rank)

    def end(self) -> None:
        self.stream.forget(self.number)
        if self._bulky:
            self.stream.close()


class _Link:
    """Owns the balancer. Its threads do not refer to this, so dropping the client closes it."""

    def __init__(self, connector: Connector) -> None:
        self.name = connector.name
        self.balancer = Balancer(connector)
        weakref.finalize(self, self.balancer.abandon)


def _response(method: str, reply: pb.Reply) -> Any:
    if reply.HasField("error"):
        raise wire.unpack_error(reply.error)
    return wire.MESSAGES[method][1].FromString(reply.response)


def _checked(timeout: float) -> float:
    if not (isinstance(timeout, Real) and 0 < float(timeout) <= _LONGEST_TIMEOUT_SECONDS):
        raise errors.ConfigurationError("timeout must be a number of seconds, above 0, up to a day")
    return float(timeout)
