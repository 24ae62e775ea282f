"""Keeps one stream to every worker of every reachable server, and takes turns among them.

gRPC balances streams, not the calls inside them, and the kernel gives each connection to one
worker. So a discovery thread opens streams, and then connections, until it meets no new worker.
It also renews old streams: it opens the new one first, and then lets the old one drain.
Calls start discovery, so an idle client does nothing.

Invariants:

1. `_channels_lock` guards `_channels`. Only closing and forking hold it while they wait.
2. `_lock` guards `_streams` and the timing of discovery. Every call takes it, so it is held only
   briefly. A thread that needs both locks takes `_channels_lock` first.
3. At most one discovery thread runs, and `_next_discovery` is infinite while it does.
4. Once `_closed` is set, no channel is made.
"""

import itertools
import math
import os
import threading
import time
import weakref
from collections import Counter
from contextlib import suppress

from nearword.client.transports import CLOSED
from nearword.client.transports.grpc.channels import CLOSING_SECONDS, Channel, Connector
from nearword.client.transports.grpc.stream import State, Stream
from nearword.errors import ConfigurationError

_STREAM_SECONDS = 60  # a stream pins its connection, which the server wants renewed now and then
# The pause between discoveries doubles: short while connections come up, long once all is steady.
_FIRST_PAUSE_SECONDS = 0.005
_LONGEST_PAUSE_SECONDS = 5
_GREETING_SECONDS = 2
# A connection reaches a random worker, so 6n of them miss a given one of n under 0.25% of the time.
_CHANNELS_PER_WORKER = 6


class Balancer:
    def __init__(self, connector: Connector) -> None:
        self._connector = connector
        self._closed = threading.Event()
        self._channels_lock = threading.RLock()
        self._channels: list[Channel] = []
        self._channel_turns = itertools.count()
        self._lock = threading.RLock()
        self._streams: tuple[Stream, ...] = ()
        self._stream_turns = itertools.count()
        self._pause = _FIRST_PAUSE_SECONDS
        self._next_discovery = 0.0
        self._discovery: threading.Thread | None = None
        with _forking:
            _balancers.add(self)

    def shared(self) -> Stream:
        """The stream whose turn it is."""
        with self._lock:
            if streams := self._streams:
                stream = streams[next(self._stream_turns) % len(streams)]
                if stream.state is State.OPEN:
                    if time.monotonic() >= self._next_discovery and stream.worker:
                        self._start_discovery()
                    return stream
        return self._replace_ended_streams()

    def private(self) -> Stream:
        """A new stream, for a call so large that it would hold others up. The caller closes it."""
        return self._open(self.shared().channel)

    @property
    def width(self) -> int:
        """How many streams calls are spread over."""
        return len(self._streams)

    def distrust(self, since: float) -> None:
        """A connection was lost in silence. Others that were not heard since may be lost too, and
        finding that out would cost a call seconds for each, so connect anew.
        """
        with self._channels_lock:
            streams = self._open_streams()
            heard = [stream.channel for stream in streams if stream.last_heard > since]
            for channel in self._channels:
                if channel not in heard:
                    channel.target = ""  # no longer current
            for stream in streams:
                if stream.channel not in heard:
                    stream.drain()

    def close(self) -> None:
        self._closed.set()
        with self._lock:
            discovery = self._discovery
        if discovery:
            discovery.join(CLOSING_SECONDS)  # so that the stream it is opening can end cleanly
        self._disconnect()

    def abandon(self) -> None:
        """`close` for a finalizer, which may interrupt any thread and so must not take our locks.

        `_streams` is only ever replaced whole, so it is safe to read. If discovery adds a stream
        meanwhile, it closes the balancer itself when it ends.
        """
        self._closed.set()
        for stream in self._streams:
            stream.close()

    def before_fork(self) -> None:
        """gRPC survives a fork only while idle. Calls that this cuts off are sent again."""
        self._channels_lock.acquire()
        self._disconnect()
        self._lock.acquire()

    def after_fork(self, in_child: bool) -> None:
        if in_child:
            self._next_discovery, self._discovery = 0.0, None  # a child has no discovery thread
        self._lock.release()
        self._channels_lock.release()

    def _check_open(self) -> None:
        if self._closed.is_set():
            raise ConfigurationError(CLOSED)

    def _open_streams(self) -> list[Stream]:
        with self._lock:
            return [stream for stream in self._streams if stream.state is State.OPEN]

    def _replace_ended_streams(self) -> Stream:
        """Give an open stream, a new one if none is left, and bring discovery forward."""
        self._check_open()  # before the lock, which `close` may hold for a while
        with self._channels_lock:
            streams = self._open_streams() or [self._open(None)]
            with self._lock:
                self._streams, self._pause = tuple(streams), _FIRST_PAUSE_SECONDS
                if self._next_discovery != math.inf:
                    self._next_discovery = min(self._next_discovery, time.monotonic() + self._pause)
            return streams[0]

    def _open(self, channel: Channel | None) -> Stream:
        """A new stream on this channel if it is still current, and otherwise on the next."""
        with self._channels_lock:
            channels = self._current_channels() or [self._connect()]
            if channel is None or channel not in channels:
                channel = channels[next(self._channel_turns) % len(channels)]
            return Stream(channel)

    def _current_channels(self) -> list[Channel]:
        """Those for the servers' present addresses. Others are closed once they are unused."""
        with self._channels_lock:
            self._check_open()
            target = self._connector.target()
            for channel in [c for c in self._channels if c.target != target and not c.streams]:
                self._channels.remove(channel)
                channel.close()
            return [channel for channel in self._channels if channel.target == target]

    def _connect(self) -> Channel:
        with self._channels_lock:
            self._check_open()
            self._channels.append(channel := self._connector.connect(self._connector.target()))
            return channel

    def _disconnect(self) -> None:
        with self._channels_lock:
            with self._lock:
                streams, self._streams = self._streams, ()
            channels, self._channels = self._channels, []
            for stream in streams:
                stream.close()
            for channel in channels:
                channel.close()

    def _start_discovery(self) -> None:
        self._next_discovery = math.inf
        thread = threading.Thread(
            target=self._run_discovery, name="nearword-discovery", daemon=True
        )
        thread.start()
        self._discovery = thread

    def _run_discovery(self) -> None:
        with suppress(ConfigurationError, ConnectionError):  # closed, or no name resolves
            self._discover()
        if self._closed.is_set():
            self._disconnect()
        with self._lock:
            self._pause = min(2 * self._pause, _LONGEST_PAUSE_SECONDS)
            self._next_discovery = time.monotonic() + self._pause

    def _discover(self) -> None:
        """Look for workers on the channels we have, then on new ones while some are missing."""
        oldest = time.monotonic() - _STREAM_SECONDS
        channels = self._current_channels() or [self._connect()]
        old = [s for s in self._open_streams() if s.opened < oldest or s.channel not in channels]
        for channel in channels:
            self._explore(channel, old)
        for _ in range(self._channel_limit() - len(channels)):
            channel = self._connect()
            if not self._explore(channel, old):
                channel.target = ""  # no longer current
            if not self._channel_limit():
                break
        for stream in old:
            stream.drain()

    def _channel_limit(self) -> int:
        """How many channels to allow while a server has workers that were not met; else 0."""
        workers = [worker for stream in self._open_streams() if (worker := stream.worker)]
        met = Counter(worker.server for worker in workers)
        counts = [worker.count for worker in workers if met[worker.server] < worker.count]
        return _CHANNELS_PER_WORKER * max(counts, default=0)

    def _explore(self, channel: Channel, old: list[Stream]) -> bool:
        """Open streams until one reaches a worker for the second time. True if any was kept."""
        met: set[str] = set()
        kept = False
        while not self._closed.is_set():
            stream = self._open(channel)
            worker = stream.wait_for_worker(_GREETING_SECONDS)
            if worker and self._adopt(stream, worker.name, old):
                kept = True
            else:
                stream.close()
            if worker is None or worker.name in met:
                return kept
            met.add(worker.name)
        return kept

    def _adopt(self, stream: Stream, name: str, old: list[Stream]) -> bool:
        """Send calls on this stream too, unless its worker has one that is not yet old."""
        with self._channels_lock, self._lock:
            live = self._open_streams()
            same = [other for other in live if (worker := other.worker) and worker.name == name]
            if self._closed.is_set() or any(other not in old for other in same):
                return False
            self._streams = (*(other for other in live if other not in same), stream)
            return True


_balancers: weakref.WeakSet[Balancer] = weakref.WeakSet()
_paused: list[Balancer] = []
_forking = threading.RLock()


def _before_fork() -> None:
    _forking.acquire()
    _paused[:] = _balancers
    for balancer in _paused:
        balancer.before_fork()


def _after_fork(in_child: bool) -> None:
    while _paused:
        _paused.pop().after_fork(in_child)
    _forking.release()


if hasattr(os, "register_at_fork"):  # Windows has no fork
    os.register_at_fork(
        before=_before_fork,
        after_in_parent=lambda: _after_fork(False),
        after_in_child=lambda: _after_fork(True),
    )
