"""Runs uvicorn in a worker's event loop, with limits on what connections may hold."""

import asyncio
import logging
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import uvicorn
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from nearword.errors import ConfigurationError
from nearword.server import security
from nearword.server.config import Config
from nearword.server.dispatcher import Dispatcher
from nearword.server.http.app import App
from nearword.v1.addresses import Address

_MAX_CONNECTIONS = 1000
_MAX_HEAD_BYTES = 2**16
_MAX_PIPELINED = 128
_IDLE_SECONDS = 75  # longer than the minute for which most proxies keep a connection
_STALL_SECONDS = 10
_CONNECTION_AGE_SECONDS = 120


class Listener(uvicorn.Server):
    def __init__(self, config: Config, address: str, dispatcher: Dispatcher) -> None:
        self._app = App(config, dispatcher)
        self._socket = _bound(Address.parse(address), config.workers > 1)
        self._grace = config.grace
        self._listening = asyncio.Event()
        tls = security.tls_context(config)
        # Any caller could fill the log with its warnings about malformed requests.
        logging.getLogger("uvicorn.error").setLevel(logging.ERROR)
        settings = uvicorn.Config(
            self._app,
            interface="asgi3",
            http=_Connection,
            ws="none",
            lifespan="off",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            date_header=False,
            timeout_keep_alive=_IDLE_SECONDS,
            limit_connection_max_age=_CONNECTION_AGE_SECONDS,
            ssl_context_factory=(lambda *_: tls) if tls else None,
        )
        super().__init__(settings)

    async def start(self) -> None:
        self._running = asyncio.create_task(self.serve([self._socket]))
        listening = asyncio.create_task(self._listening.wait())
        either: list[asyncio.Future[Any]] = [self._running, listening]
        await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        if self._running.done():
            self._running.result()

    async def drain(self) -> None:
        """Stop listening, and give the requests in flight the grace period."""
        self.should_exit = True
        await asyncio.wait([self._running], timeout=self._grace)
        for connection in list(self.server_state.connections):
            connection.transport.abort()
        await self._running
        self._app.close()

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        self._listening.set()

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # the worker handles them


class _Connection(HttpToolsProtocol):
    """Adds the limits that uvicorn lacks: on connections, headers, pipelining and stalls."""

    def connection_made(self, transport: Any) -> None:
        joined: Any = _JoinedWrites(transport)
        self._joined = joined
        super().connection_made(joined)
        self._head_bytes = self._body_bytes = 0
        self._progress: object = None
        self._timer = self.loop.call_later(_STALL_SECONDS, self._close_if_stalled)
        if len(self.connections) > _MAX_CONNECTIONS:
            transport.abort()

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        super().connection_lost(exc)

    def data_received(self, data: bytes | memoryview) -> None:
        request = self.cycle
        self._head_bytes += len(data)
        super().data_received(data)
        if self.cycle is not request:
            self._head_bytes = 0
        if self._head_bytes > _MAX_HEAD_BYTES:
            self.send_400_response("The address and headers are too long; use POST.")
        elif len(self.pipeline) > _MAX_PIPELINED:
            self.transport.abort()

    def on_body(self, body: bytes) -> None:
        self._head_bytes = 0
        self._body_bytes += len(body)
        super().on_body(body)

    def on_response_complete(self) -> None:
        self._joined.flush()  # the answer to HEAD has no body
        super().on_response_complete()

    def _close_if_stalled(self) -> None:
        """Close if, since the last look, we have waited for the caller and it has done nothing."""
        request, unsent = self.cycle, self.transport.get_write_buffer_size()
        if request is None or request.response_complete:
            waits = self.timeout_keep_alive_task is None  # else uvicorn's own timer is running
        else:
            is_held_back = self.flow.read_paused or request.waiting_for_100_continue
            waits = request.more_body and not is_held_back
        progress = request, self._body_bytes, unsent, waits
        if (waits or unsent) and (progress == self._progress or request is None):
            self.transport.abort()
        else:
            self._progress = progress
            self._timer = self.loop.call_later(_STALL_SECONDS, self._close_if_stalled)


class _JoinedWrites:
    """A transport that sends the head of an answer together with its body.

    uvicorn writes them apart, which makes a cheap call about 5% slower.
    """

    def __init__(self, transport: asyncio.Transport) -> None:
        self._transport, self._head = transport, b""
        self.is_closing = transport.is_closing  # asked after every answer

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)

    def write(self, data: bytes) -> None:
        if not self._head and data.startswith(b"HTTP/1.1 200"):
            self._head = data
        else:
            head, self._head = self._head, b""
            self._transport.write(head + data)

    def flush(self) -> None:
        if self._head:
            self.write(b"")

    def close(self) -> None:
        self.flush()
        self._transport.close()


def _bound(address: Address, shared: bool) -> socket.socket:
    family = socket.AF_INET6 if ":" in address.host else socket.AF_INET
    try:
        return socket.create_server(
            (address.host, address.port),
            family=family,
            reuse_port=shared,
            dualstack_ipv6=address.host == "::",
        )
    except OSError as error:
        raise ConfigurationError(f"cannot listen on {address}: {error.strerror}") from None
