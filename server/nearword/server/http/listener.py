"""A worker's HTTP port: accepts connections, closes those that are overdue, and drains."""

import asyncio
import socket
import time
from email.utils import formatdate

from nearword.errors import ConfigurationError
from nearword.server import security
from nearword.server.config import Config
from nearword.server.dispatcher import Dispatcher
from nearword.server.http.connection import STALL_SECONDS, Connection
from nearword.server.http.router import Router
from nearword.v1 import nearword_pb2 as pb
from nearword.v1.addresses import Address

_MAX_CONNECTIONS = 1000
_BACKLOG = 2048
_DRAIN_STEP_SECONDS = 0.02


class Listener:
    def __init__(self, config: Config, dispatcher: Dispatcher, worker: pb.Worker) -> None:
        self._config = config
        self._connections: set[Connection] = set()
        self.router = Router(config, dispatcher)
        self.greeting = f"nearword-worker: {worker.name} {worker.count}\r\n".encode()
        """A header of each connection's first response, so that a client can reach every worker."""
        self.date = b""

    async def start(self, address: str) -> None:
        tls = security.tls_context(self._config)
        self._server = await asyncio.get_running_loop().create_server(
            lambda: Connection(self),
            sock=_bound(Address.parse(address), self._config.workers > 1),
            backlog=_BACKLOG,
            ssl=tls,
            ssl_handshake_timeout=STALL_SECONDS if tls else None,
            ssl_shutdown_timeout=1 if tls else None,  # idle clients never answer a goodbye
        )
        self._tick()

    async def drain(self) -> None:
        """Stop listening, and give the requests in flight the grace period."""
        self.router.is_draining = True
        self._server.close()
        end = time.monotonic() + self._config.grace
        while self._connections and time.monotonic() < end:
            for connection in list(self._connections):
                connection.close_if_idle()
            await asyncio.sleep(_DRAIN_STEP_SECONDS)
        for connection in list(self._connections):
            connection.abort()

    def add(self, connection: Connection) -> None:
        self._connections.add(connection)
        if len(self._connections) > _MAX_CONNECTIONS:
            connection.abort()

    def discard(self, connection: Connection) -> None:
        self._connections.discard(connection)

    def close_overdue(self, now: float) -> None:
        for connection in [each for each in self._connections if now > each.deadline]:
            connection.abort()

    def _tick(self) -> None:
        self.date = f"date: {formatdate(usegmt=True)}\r\n".encode()
        self.close_overdue(time.monotonic())
        asyncio.get_running_loop().call_later(1, self._tick)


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
