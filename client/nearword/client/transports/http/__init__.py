"""Unary calls of the Connect protocol over HTTP/1.1, sent and read by the caller itself."""

import asyncio
import base64
import functools
import json
import os
import ssl
import time
import weakref
from collections.abc import AsyncIterator
from contextlib import suppress

from google.protobuf.message import DecodeError
from grpc import StatusCode

from nearword.client.transports import CLOSED, Request
from nearword.client.transports.http.connections import Connection
from nearword.client.transports.http.pool import MAX_CALLS, Pool
from nearword.client.transports.servers import Servers
from nearword.client.transports.waiters import Waiter
from nearword.errors import ConfigurationError, quote
from nearword.v1 import credentials, wire
from nearword.v1 import nearword_pb2 as pb

_SILENCE_SECONDS = 3
_STALL_SECONDS = 0.5  # a gap in an answer that has begun, and is overdue
_TURN_SECONDS = 0.01  # how long to listen to each of two connections
_RETRIED_STATUSES = {408, 429, 502, 503, 504}
_PROXY_ERRORS = {401: "unauthenticated", 413: "invalid_argument", 500: "internal"}
_CODES = {status.name.lower(): status.value[0] for status in StatusCode}
_TEMPLATES = {
    method: f"POST /{wire.SERVICE}/{method} HTTP/1.1\r\nhost: %b\r\n%b".encode()
    + b"content-type: application/proto\r\nconnect-protocol-version: 1\r\n"
    + b"connect-timeout-ms: %d\r\ncontent-length: %d\r\n\r\n%b"
    for method in wire.MESSAGES
}

# Each event loop has its own pools, and threads share theirs. Bulky calls have a pool apart.
_Key = tuple[asyncio.AbstractEventLoop | None, bool]
_Pools = dict[_Key, Pool]


class HttpTransport:
    def __init__(self, servers: Servers, waiter: type[Waiter]) -> None:
        self._servers, self._waiter = servers, waiter
        self._tls = _tls_context(servers) if servers.tls else None
        token = servers.authorization
        self._token_line = f"{credentials.TOKEN_HEADER}: {token}\r\n".encode() if token else b""
        self._closed = False
        self._pools: _Pools = {}
        self._closers: dict[_Key, AsyncIterator[None]] = {}
        weakref.finalize(self, _close, self._pools)
        _transports.add(self)

    async def send(self, request: Request) -> "_Exchange":
        key = None if self._waiter.blocks else asyncio.get_running_loop(), request.bulky
        pool = self._pools.get(key) or await self._add_pool(*key)
        if time.monotonic() >= pool.next_probe:
            await pool.probe(request.deadline)
        if waiter := pool.enter():
            await pool.wait_for_turn(waiter, request.deadline)
        exchange = _Exchange(pool, request, self._token_line)
        try:
            exchange.send_on(pool.take() or await pool.connect(request.deadline))
        except BaseException:
            exchange.close()
            raise
        return exchange

    def width(self) -> int:
        """A batch holds connections while it takes more, so it must never wait for a second one."""
        pool = self._pools.get((None if self._waiter.blocks else asyncio.get_running_loop(), True))
        return 2 + len(pool.workers()) if pool and pool.calls < MAX_CALLS // 2 else 1

    def close(self) -> None:
        self._closed = True
        _close(self._pools)

    async def _add_pool(self, loop: asyncio.AbstractEventLoop | None, bulky: bool) -> Pool:
        for key in self._closers.copy():
            if key[0] and key[0].is_closed():
                self._pools.pop(key, None)
                self._closers.pop(key, None)
        pool = self._pools.setdefault((loop, bulky), Pool(self._servers, self._tls, self._waiter))
        if self._closed:
            _close(self._pools)
            raise ConfigurationError(CLOSED)
        if loop:
            closer = self._closers[loop, bulky] = _close_with_loop(self._pools, (loop, bulky), pool)
            await anext(closer)
        return pool


class _Exchange:
    """One call. HTTP has no pings, so a lost connection looks the same as a slow answer.

    After a silence, the request is therefore sent again on a new connection. The first one stays
    open, and whichever answers first is used. The copy may itself reach a worker that is frozen,
    so it is renewed while the silence lasts.
    """

    def __init__(self, pool: Pool, request: Request, token_line: bytes) -> None:
        self._pool, self._request, self._token_line = pool, request, token_line
        self._connections: list[Connection] = []
        self._next_copy = 0.0

    def send_on(self, connection: Connection) -> None:
        self._connections.append(connection)
        method, data, deadline, _ = self._request
        now = time.monotonic()
        self._next_copy = now + _SILENCE_SECONDS
        milliseconds = max(1, 1 + 1000 * (deadline - now))
        fields = connection.host, self._token_line, milliseconds, len(data), data
        connection.send(_TEMPLATES[method] % fields)

    async def reply(self) -> pb.Reply:
        pool, connections, deadline = self._pool, self._connections, self._request.deadline
        while True:
            connection = connections[0]
            since = connection.last_heard
            if not (connection.status or connection.error):
                left = min(deadline, self._copy_due()) - time.monotonic()
                await connection.receive(min(left, _TURN_SECONDS) if connections[1:] else left)
            if connection.status:
                return _reply(connection, pool.servers.name)
            if pool.closed:
                raise ConfigurationError(CLOSED)
            now = time.monotonic()
            silent = connection.last_heard == since
            if connection.error:
                pool.suspect(connection.address, since)
                if len(connections) == 1:
                    raise _failure(connection.error, pool.servers.name)
                pool.give_back(connections.pop(0))
                self._next_copy = min(self._next_copy, now + _STALL_SECONDS)
            elif now >= deadline and (silent or now >= deadline + _TURN_SECONDS):
                pool.suspect(connection.address, since)
                raise TimeoutError
            elif now >= self._copy_due():
                pool.suspect(connection.address, since)
                self._next_copy = now + _SILENCE_SECONDS
                connections.sort(key=lambda each: each.last_heard)
                while connections[1:]:
                    pool.give_back(connections.pop())
                with suppress(ConnectionError):
                    await self._send_copy(since, min(deadline, now + 1))
            elif silent:
                connections.reverse()

    def _copy_due(self) -> float:
        """Counted from sending: a batch reads its parts in turn, so it may hear each one late."""
        heard = max(self._connections[0].last_heard, self._connections[-1].last_heard)
        return max(self._next_copy, heard + _STALL_SECONDS)

    async def _send_copy(self, since: float, deadline: float) -> None:
        """Prefer a connection that has answered while this call waited."""
        self.send_on(self._pool.take(heard_since=since) or await self._pool.connect(deadline))

    def close(self) -> None:
        for connection in self._connections:
            self._pool.give_back(connection)
        self._pool.leave()


def _reply(connection: Connection, name: str) -> pb.Reply:
    status, headers, body = connection.status, connection.headers, b"".join(connection.body)
    reply = pb.Reply.FromString(_index_fields(headers.get(b"nearword-index", b"")))
    if status == 200 and headers.get(b"content-type") == b"application/proto":
        reply.response = body
    elif error := _error(body):
        if error.code in (_CODES["permission_denied"], _CODES["unimplemented"]):
            raise ConfigurationError(f"{name}: {error.message}")
        reply.error.CopyFrom(error)
    elif status in _RETRIED_STATUSES:
        raise ConnectionError(f"HTTP status {status}")
    elif status in _PROXY_ERRORS:
        reply.error.code = _CODES[_PROXY_ERRORS[status]]
        reply.error.message = f"{name} answered with HTTP status {status}"
    else:
        raise ConfigurationError(
            f"{name} is not the HTTP port of a nearword server later than 0.2.0: it answered"
            f" {status}, {quote(body[:200].decode(errors='replace'))}"
        )
    return reply


@functools.lru_cache(64)
def _index_fields(header: bytes) -> bytes:
    """The serialised `Reply` that holds a header's `NAME VERSION FINGERPRINT REVISION`."""
    with suppress(ValueError):
        name, version, fingerprint, revision = header.decode().rsplit(" ", 3)
        fields = pb.Reply(
            index=name, version=int(version), fingerprint=fingerprint, revision=revision
        )
        return fields.SerializeToString()
    return b""


def _error(body: bytes) -> pb.Error | None:
    """The error in a Connect body. A proxy's own answer has none."""
    with suppress(ValueError, LookupError, TypeError, AttributeError, DecodeError):
        found = json.loads(body)
        for detail in found.get("details", ()):
            if detail["type"] == pb.Error.DESCRIPTOR.full_name:
                return pb.Error.FromString(base64.b64decode(detail["value"] + "=="))
        return pb.Error(code=_CODES[found["code"]], message=found.get("message"))
    return None


def _failure(error: Exception, name: str) -> Exception:
    if isinstance(error, OSError):
        return ConnectionError(str(error))
    return ConfigurationError(
        f"{name} does not speak HTTP/1.1. If that is the gRPC port, write it as HOST:PORT;"
        " otherwise give the server's --http-address"
    )


def _tls_context(servers: Servers) -> ssl.SSLContext:
    for path in servers.tls_ca, servers.tls_cert, servers.tls_key:
        credentials.read_pem(path)  # for its errors, which name the file
    try:
        context = ssl.create_default_context(cafile=servers.tls_ca)
        if servers.tls_cert:
            # Without a password, an encrypted key would be asked about on the terminal.
            context.load_cert_chain(servers.tls_cert, servers.tls_key, password="")
    except ssl.SSLError as error:
        raise ConfigurationError(f"cannot use the TLS files: {error}") from None
    return context


async def _close_with_loop(pools: _Pools, key: _Key, pool: Pool) -> AsyncIterator[None]:
    """A loop that ends closes its unfinished generators. It gives no other notice."""
    try:
        yield
    finally:
        if pools.get(key) is pool:
            del pools[key]
        pool.close()


def _close(pools: _Pools) -> None:
    for key in pools.copy():
        if pool := pools.pop(key, None):
            pool.close()


def _leave_connections_to_parent() -> None:
    for transport in _transports:
        _close(transport._pools)


_transports: weakref.WeakSet[HttpTransport] = weakref.WeakSet()
if hasattr(os, "register_at_fork"):  # Windows has no fork
    os.register_at_fork(after_in_child=_leave_connections_to_parent)
