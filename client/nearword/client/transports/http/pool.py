"""Kept connections, used in turn, so that calls are spread over the workers that they reach."""

import random
import ssl
import threading
import time
from collections import Counter, OrderedDict, deque
from contextlib import suppress

from nearword.client.transports import CLOSED
from nearword.client.transports.http.connections import (
    BlockingConnection,
    Connection,
    LoopConnection,
)
from nearword.client.transports.servers import Servers
from nearword.client.transports.waiters import Waiter
from nearword.errors import ConfigurationError
from nearword.v1.addresses import Address

MAX_CALLS = 64
"""In flight at once, each on its own connection. A worker takes 1,000 from all its clients."""
_IDLE_SECONDS = 60  # the server hangs up after 75
_CONNECT_SECONDS = 3
_PROBE_SECONDS = 0.25
_FIRST_PAUSE_SECONDS = 0.005
_LONGEST_PAUSE_SECONDS = 5


class Pool:
    def __init__(self, servers: Servers, tls: ssl.SSLContext | None, waiter: type[Waiter]) -> None:
        self.servers, self._tls, self._waiter = servers, tls, waiter
        self.closed = False
        self.calls = 0
        self.next_probe = 0.0
        self._lock = threading.Lock()  # guards `calls` and `_queue`; the rest changes atomically
        self._queue: OrderedDict[Waiter, None] = OrderedDict()
        self._open: set[Connection] = set()
        self._idle: deque[Connection] = deque()
        self._failed: dict[Address, float] = {}
        self._misses = 0

    def enter(self) -> Waiter | None:
        """Count a call in. If the pool is full, give the waiter for `wait_for_turn` instead."""
        with self._lock:
            if self.calls < MAX_CALLS:
                self.calls += 1
                return None
            self._queue[waiter := self._waiter()] = None
            return waiter

    async def wait_for_turn(self, waiter: Waiter, deadline: float) -> None:
        try:
            if not await waiter.get(deadline):
                raise TimeoutError
        except BaseException:
            with self._lock:
                had_turn = self._queue.pop(waiter, True)
            if had_turn:
                self.leave()
            raise

    def leave(self) -> None:
        with self._lock:
            if self._queue:
                self._queue.popitem(last=False)[0].put(True)
            else:
                self.calls -= 1

    def take(self, heard_since: float = 0) -> Connection | None:
        """The connection that has been idle for longest. Those not fit to use are closed."""
        while True:
            try:
                connection = self._idle.popleft()
            except IndexError:
                return None
            fresh = connection.last_heard > max(heard_since, time.monotonic() - _IDLE_SECONDS)
            if fresh and connection.reusable and not connection.error:
                return connection
            self.discard(connection)

    def give_back(self, connection: Connection) -> None:
        """Keep a connection whose answer was read whole, and close any other."""
        if connection.worker is None and connection.status:
            connection.worker = connection.headers.get(b"nearword-worker", b"")
            self._failed.pop(connection.address, None)
        connection.headers, connection.body = {}, []
        if not connection.reusable or len(self._idle) >= 2 * MAX_CALLS:
            self.discard(connection)
            self._probe_soon()
            return
        self._idle.append(connection)
        if self.closed:
            self.close()

    def discard(self, connection: Connection) -> None:
        self._open.discard(connection)
        connection.close()

    def suspect(self, address: Address, since: float) -> None:
        """Avoid a server that failed, and drop its idle connections that were not heard since."""
        self._failed[address] = time.monotonic()
        for connection in self._idle.copy():
            if connection.address == address and connection.last_heard <= since:
                with suppress(ValueError, IndexError):  # another thread took it
                    self._idle.remove(connection)
                    self.discard(connection)

    async def connect(self, deadline: float, address: Address | None = None) -> Connection:
        """A new connection: by default, to the working server that has the fewest."""
        if self.closed:
            raise ConfigurationError(CLOSED)
        known, started = self.servers.resolve(), time.monotonic()
        seconds = deadline - started
        if address not in known:
            counts = Counter(each.address for each in self._open.copy())
            address = min(known, key=lambda a: (self._failed.get(a, 0), counts[a], random.random()))
            seconds /= min(len(known), 2)  # leave time to try another
        assert address
        kind = BlockingConnection if self._waiter.blocks else LoopConnection
        self._open.add(connection := kind(address, str(known[address]).encode("idna")))
        name = self.servers.tls_server_name or self.servers.addresses[0].host
        try:
            await connection.connect(self._tls, name, min(max(seconds, 0.001), _CONNECT_SECONDS))
        except BaseException as error:
            self.discard(connection)
            if not isinstance(error, OSError):
                raise
            self._failed[address] = time.monotonic()
            cause = "no connection in time" if isinstance(error, TimeoutError) else str(error)
            raise ConnectionError(cause or "socket closed by the server") from None
        return connection

    def workers(self) -> set[tuple[Address, bytes]]:
        """Each as its address and its header, `SERVER/PID COUNT`."""
        return {
            (each.address, each.worker) for each in self._open.copy() if each.worker is not None
        }

    async def probe(self, deadline: float) -> None:
        """Try one new connection to a server with workers not yet met, and keep it if it finds one.

        The kernel gives each connection to any worker, so meeting them all takes several tries.
        A caller waits for this, so it is brief, and ever rarer while it finds nothing.
        """
        started = time.monotonic()
        deadline = started + min(_PROBE_SECONDS, (deadline - started) / 4)
        self.next_probe = started + _LONGEST_PAUSE_SECONDS  # one caller at a time
        workers = self.workers()
        with suppress(ConnectionError):
            if workers and (wanted := self._wanted(workers)):
                await self._meet(random.choice(wanted), workers, deadline)
        self._misses = 0 if self.workers() - workers else self._misses + 1
        pause = _FIRST_PAUSE_SECONDS * 2 ** min(self._misses / (len(workers) or 1), 10)
        now = time.monotonic()
        self.next_probe = now + min(max(pause, 20 * (now - started)), _LONGEST_PAUSE_SECONDS)

    def _wanted(self, workers: set[tuple[Address, bytes]]) -> list[Address]:
        """The addresses that failed, or that have more workers than were met."""
        known = self.servers.resolve()
        self._failed = {each: at for each, at in self._failed.copy().items() if each in known}
        met = Counter(address for address, _ in workers)
        counts = {address: worker.rpartition(b" ")[2] for address, worker in workers}
        sizes = {address: int(count) for address, count in counts.items() if count.isdigit()}
        return [each for each in known if each in self._failed or met[each] < sizes.get(each, 1)]

    async def _meet(self, address: Address, met: set[tuple[Address, bytes]], until: float) -> None:
        self._failed[address] = time.monotonic()  # unless it answers
        connection = await self.connect(until, address)
        try:
            connection.send(b"GET /healthz HTTP/1.1\r\nhost: %b\r\n\r\n" % connection.host)
            while not (connection.status or connection.error) and time.monotonic() < until:
                await connection.receive(until - time.monotonic())
        finally:
            if 0 < connection.status < 500:
                self._failed.pop(address, None)
            worker = address, connection.headers.get(b"nearword-worker", b"")
            if connection.status == 200 and worker not in met:
                self.give_back(connection)
            else:
                self.discard(connection)

    def _probe_soon(self) -> None:
        self._misses = 0
        self.next_probe = min(self.next_probe, time.monotonic() + 20 * _FIRST_PAUSE_SECONDS)

    def close(self) -> None:
        """Takes no lock, so a finalizer may call it. A call in flight closes its own later."""
        self.closed = True
        while connection := self.take():
            self.discard(connection)
