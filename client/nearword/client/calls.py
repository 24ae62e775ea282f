"""Gets calls answered on any transport: deadlines, retries, batches, the cache and spans."""

import math
import random
import time
from collections import defaultdict, deque
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import nullcontext, suppress
from contextvars import ContextVar
from numbers import Real
from typing import Any, TypeVar

from grpc import StatusCode

from nearword import errors
from nearword.client import tracing
from nearword.client.cache import Cache
from nearword.client.transports import Exchange, Request, Transport
from nearword.client.transports.grpc import GrpcTransport
from nearword.client.transports.grpc.channels import Connector
from nearword.client.transports.http import HttpTransport
from nearword.client.transports.servers import Security, Servers
from nearword.client.transports.waiters import Waiter
from nearword.v1 import limits, wire
from nearword.v1 import nearword_pb2 as pb

P = TypeVar("P")
T = TypeVar("T")

ROUNDS = 30
"""How often to ask again for parts of an answer that came from different indexes."""
_BULKY_BYTES = 2**15
_MAX_REQUEST_BYTES = limits.MAX_MESSAGE_BYTES - 100  # less the call that wraps it on a stream
_LONGEST_PAUSE_SECONDS = 0.25
_LONGEST_TIMEOUT_SECONDS = 86_400
_FAIR_TRY_SECONDS = 0.1
_RETRIED = {StatusCode.RESOURCE_EXHAUSTED.value[0], StatusCode.UNAVAILABLE.value[0]}
_NO_SPAN = nullcontext[dict[str, Any]]({})

_replies: ContextVar[list[pb.Reply] | None] = ContextVar("replies", default=None)
"""The replies to the query that this thread or task is making, if it is cached or traced."""


def identity(reply: pb.Reply) -> str:
    """Names the state of the index that replied. A 0.2.0 server sends no revision."""
    return reply.fingerprint and f"{reply.fingerprint}/{reply.version}/{reply.revision}"


def _is_timeout(value: object) -> bool:
    return isinstance(value, Real) and 0 < float(value) <= _LONGEST_TIMEOUT_SECONDS


class Session:
    """What a client shares with its views: connections and cached answers."""

    def __init__(
        self,
        address: str | Iterable[str],
        waiter: type[Waiter],
        cache: int,
        pickle_token: bool,
        security: Security,
    ) -> None:
        address = address if isinstance(address, str) else list(address)
        self._arguments = address, waiter, cache, pickle_token, security
        self._is_secret = bool(security.get("token")) and not pickle_token
        self.servers, self.waiter = Servers(address, **security), waiter
        self.cache = None if cache == 0 else Cache(cache)
        self.transport: Transport = (
            HttpTransport(self.servers, waiter)
            if self.servers.scheme
            else GrpcTransport(Connector(self.servers), waiter)
        )

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds only the arguments."""
        if self._is_secret:
            raise errors.ConfigurationError(
                "pickling this client would write out its token;"
                " allow that with pickle_token=True, or make a client in each process"
            )
        return Session, self._arguments

    def close(self) -> None:
        self.transport.close()
        if self.cache:
            self.cache.clear()


class Calls:
    """What queries are written against: `call` for one request, and `gather` for a batch."""

    def __init__(self, session: Session, index: str | None, timeout: float) -> None:
        if not _is_timeout(timeout):
            raise errors.ConfigurationError(
                "timeout must be a number of seconds, above 0, up to a day"
            )
        try:
            # `index` has one field number in every request, and protobuf merges messages that
            # are joined, so these bytes name the index at the end of any request.
            self._index_field = pb.GetInfoRequest(index=index).SerializeToString()
        except (TypeError, ValueError):
            raise errors.ConfigurationError(f"an index's name is text, not {index!r}") from None
        self.session, self.index, self.timeout = session, index or "", float(timeout)

    async def call(self, method: str, message: Any) -> Any:
        """The response to one request."""
        reply = await self._reply(self._request(method, message, False))
        return wire.MESSAGES[method][1].FromString(reply.response)

    async def gather(
        self,
        method: str,
        parts: Sequence[P],
        message: Callable[[P], Any],
        parse: Callable[[Any], T],
        bulky: bool = False,
    ) -> tuple[list[T], str]:
        """Parsed responses that all come from one index, and that index's fingerprint.

        Each part's request is made only when it is sent, since all may repeat a long filter.
        """
        transport, response = self.session.transport, wire.MESSAGES[method][1]
        bulky = bulky or len(parts) > 1
        answers: dict[str, dict[int, T]] = defaultdict(dict)
        missing, sent = list(range(len(parts))), deque[tuple[Request, Exchange | None]]()
        try:
            for _ in range(ROUNDS):
                unsent, seen = deque(missing), {}
                for at in missing:
                    while unsent and (not sent or len(sent) < transport.width()):
                        request = self._request(method, message(parts[unsent.popleft()]), bulky)
                        exchange = None
                        with suppress(ConnectionError, TimeoutError):  # `_reply` tries again
                            exchange = await transport.send(request)
                        sent.append((request, exchange))
                    reply = await self._reply(*sent.popleft())
                    answers[identity(reply)][at] = parse(response.FromString(reply.response))
                    seen[identity(reply)] = reply.fingerprint
                best = max(seen, key=lambda index: len(answers[index]))
                missing = [at for at in range(len(parts)) if at not in answers[best]]
                if not missing:
                    return [answers[best][at] for at in range(len(parts))], seen[best]
                # Replicas take turns, so a few parts could go to the wrong one round after round.
                missing *= math.ceil(transport.width() / len(missing))
        finally:
            for _, exchange in sent:
                if exchange:
                    exchange.close()
        raise self.unsettled()

    async def observe(self, name: str, arguments: Any, query: Callable[[], Awaitable[T]]) -> T:
        """Answer a whole query in one span, from the cache or else by calling `query`."""
        cache, servers = self.session.cache, self.session.servers
        with tracing.span(name, servers) if tracing.enabled() else _NO_SPAN as attributes:
            slot = cache.slot(self.index, name, *arguments) if cache else None
            if cache and slot and (entry := cache.current(self.index, slot)):
                attributes.update(tracing.source(entry.index_name, entry.version, cached=True))
                return entry.answer()  # type: ignore[no-any-return]
            replies: list[pb.Reply] = []
            asked, outer = time.monotonic(), _replies.set(replies)
            try:
                answer = await query()
            finally:
                with suppress(ValueError):  # a task that is collected unfinished has no context
                    _replies.reset(outer)
                if replies:
                    last = replies[-1]
                    attributes.update(tracing.source(last.index, last.version, cached=False))
                    if cache and name != "indexes":  # which does not ask this view's index
                        cache.confirm(self.index, identity(last), asked)
            if slot and len(indexes := set(map(identity, replies))) == 1:
                slot.fill(answer, indexes.pop(), replies)
            return answer

    def unsettled(self) -> errors.UnavailableError:
        return errors.UnavailableError(f"the index at {self.session.servers.name} keeps changing")

    def _request(self, method: str, message: Any, bulky: bool) -> Request:
        data = message.SerializeToString() + self._index_field
        if len(data) > _MAX_REQUEST_BYTES:
            raise errors.InvalidQueryError(
                f"the request is {len(data):,} bytes; the limit is {limits.MAX_MESSAGE_BYTES:,}"
            )
        deadline = time.monotonic() + self.timeout
        return Request(method, data, deadline, bulky or len(data) > _BULKY_BYTES)

    async def _reply(self, request: Request, exchange: Exchange | None = None) -> pb.Reply:
        """A reply that holds no error. After an overload or a lost connection, send again.

        The first retry is immediate, and later ones pause for longer and longer. At the deadline
        the error says what was last in the way: overload, no connection, or a slow answer.
        """
        session, deadline = self.session, request.deadline
        pause, had_time = 0.0, True
        obstacle: errors.NearwordError
        while True:
            try:
                exchange = exchange or await session.transport.send(request)
                try:
                    reply = await exchange.reply()
                finally:
                    exchange.close()
            except (ConnectionError, TimeoutError) as error:
                # A try that the deadline cut short says less than the one before it.
                if had_time or time.monotonic() < deadline:
                    obstacle = self._no_reply(error)
            else:
                if (replies := _replies.get()) is not None:
                    replies.append(reply)
                if not reply.HasField("error"):
                    return reply
                if reply.error.code not in _RETRIED:
                    raise wire.unpack_error(reply.error)
                obstacle = wire.unpack_error(reply.error)
            if pause:
                wake = time.monotonic() + pause * random.uniform(0.5, 1)
                await session.waiter().get(min(wake, deadline))
            if (left := deadline - time.monotonic()) <= 0:
                raise obstacle
            exchange, had_time = None, left > min(_FAIR_TRY_SECONDS, self.timeout / 2)
            pause = min(2 * pause or 0.005, _LONGEST_PAUSE_SECONDS)

    def _no_reply(self, error: OSError) -> errors.NearwordError:
        name = self.session.servers.name
        if isinstance(error, TimeoutError):
            return errors.DeadlineExceededError(f"no answer from {name} in {self.timeout:g} s")
        return errors.UnavailableError(f"cannot reach {name}: {error}")
