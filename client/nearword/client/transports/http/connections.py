"""An HTTP/1.1 connection that carries one request at a time, for threads and for event loops."""

import asyncio
import math
import socket
import ssl
import time
from abc import ABC, abstractmethod
from contextlib import suppress

import httptools

from nearword.v1.addresses import Address

_READ_BYTES = 2**16
_TICK_SECONDS = 0.5


class Connection(ABC):
    """The answer is ready once `status` is set. `error` says why there will be none."""

    def __init__(self, address: Address, host: bytes) -> None:
        self.address, self.host = address, host
        self.worker: bytes | None = None
        self.last_heard = time.monotonic()
        self.error: Exception | None = None
        self.reusable = False
        self.status = 0
        self.headers: dict[bytes, bytes] = {}
        self.body: list[bytes] = []
        self._parser: httptools.HttpResponseParser | None = httptools.HttpResponseParser(self)

    @abstractmethod
    async def connect(self, tls: ssl.SSLContext | None, name: str, seconds: float) -> None: ...

    def send(self, data: bytes) -> None:
        """Start to send a request. What does not fit the socket goes during `receive`."""
        self.status, self.reusable, self.last_heard = 0, False, time.monotonic()
        self._write(data)

    @abstractmethod
    def _write(self, data: bytes) -> None: ...

    @abstractmethod
    async def receive(self, seconds: float) -> None:
        """Wait for more of the answer, at most this long. It may return sooner with nothing."""

    def close(self) -> None:
        self._parser = None  # it refers back to this object

    def _parse(self, data: bytes | memoryview) -> None:
        self.last_heard = time.monotonic()
        try:
            if not data or not self._parser:
                raise ConnectionError("socket closed by the server")
            self._parser.feed_data(data)
        except (ConnectionError, httptools.HttpParserError, httptools.HttpParserUpgrade) as error:
            self.error = error

    # httptools calls these four.

    def on_message_begin(self) -> None:
        """A second answer to one request must never be taken for the next request's."""
        self.reusable = False

    def on_header(self, name: bytes, value: bytes) -> None:
        if not self.status:
            self.headers[name.lower()] = value

    def on_body(self, data: bytes) -> None:
        if not self.status:
            self.body.append(data)

    def on_message_complete(self) -> None:
        assert self._parser
        status = self._parser.get_status_code()
        if not self.status and status >= 200:  # a lower one is interim, and the answer follows
            self.status, self.reusable = status, self._parser.should_keep_alive()


class BlockingConnection(Connection):
    """Its coroutines block and never suspend."""

    _socket: socket.socket | None = None
    _unsent: bytes | memoryview = b""

    async def connect(self, tls: ssl.SSLContext | None, name: str, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        self._socket = socket.socket(
            socket.AF_INET6 if ":" in self.address.host else socket.AF_INET
        )
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._socket.settimeout(seconds)
        self._socket.connect(tuple(self.address))
        if tls:
            self._socket.settimeout(max(deadline - time.monotonic(), 0.001))
            self._socket = tls.wrap_socket(self._socket, server_hostname=name)

    def _write(self, data: bytes) -> None:
        assert self._socket
        try:
            sent = self._socket.send(data)
        except TimeoutError:
            sent = 0
        except OSError:  # reading will tell why, and may find a refusal that came early
            sent = len(data)
        self._unsent = memoryview(data)[sent:] if sent < len(data) else b""

    async def receive(self, seconds: float) -> None:
        assert self._socket
        # Setting a timeout is a system call, so most calls share one value.
        seconds = _TICK_SECONDS if seconds > _TICK_SECONDS else max(seconds, 0.001)
        if seconds != self._socket.timeout:
            self._socket.settimeout(seconds)
        if unsent := self._unsent:
            self._write(unsent)  # type: ignore[arg-type]
            if len(self._unsent) < len(unsent):
                self.last_heard = time.monotonic()
            return
        try:
            self._parse(self._socket.recv(_READ_BYTES))
        except OSError as error:
            if error.errno or not isinstance(error, TimeoutError):
                self.error = error.with_traceback(None)

    def close(self) -> None:
        super().close()
        if self._socket:
            self._socket.close()


class LoopConnection(Connection, asyncio.BufferedProtocol):
    def __init__(self, address: Address, host: bytes) -> None:
        super().__init__(address, host)
        self._loop = asyncio.get_running_loop()
        self._transport: asyncio.Transport | None = None
        self._buffer = memoryview(bytearray(_READ_BYTES))
        self._waiting: asyncio.Future[None] | None = None
        self._alarm = math.inf

    async def connect(self, tls: ssl.SSLContext | None, name: str, seconds: float) -> None:
        host, port = self.address
        async with asyncio.timeout(seconds):
            self._transport, _ = await self._loop.create_connection(
                lambda: self, host, port or 0, ssl=tls, server_hostname=name if tls else None
            )

    def _write(self, data: bytes) -> None:
        if self._transport and not self._transport.is_closing():
            self._transport.write(data)

    async def receive(self, seconds: float) -> None:
        # A timer for each call would be costly, so one that rings early enough is left to ring.
        seconds = min(seconds, _TICK_SECONDS)
        if (alarm := time.monotonic() + seconds) < self._alarm:
            self._alarm = alarm
            self._loop.call_later(max(seconds, 0.001), self._ring, alarm)
        self._waiting = self._loop.create_future()
        await self._waiting

    def close(self) -> None:
        """From any thread."""
        super().close()
        if self._transport:
            with suppress(RuntimeError):  # the loop has closed
                self._loop.call_soon_threadsafe(self._transport.abort)

    def _ring(self, alarm: float) -> None:
        if alarm == self._alarm:
            self._alarm = math.inf
            self._wake()

    def _wake(self) -> None:
        if self._waiting and not self._waiting.done():
            self._waiting.set_result(None)

    # The event loop calls these three.

    def get_buffer(self, sizehint: int) -> memoryview:
        return self._buffer

    def buffer_updated(self, nbytes: int) -> None:
        self._parse(self._buffer[:nbytes])
        if self.status or self.error:
            self._wake()

    def connection_lost(self, exc: Exception | None) -> None:
        self.error = self.error or exc or ConnectionError("socket closed by the server")
        self._wake()
