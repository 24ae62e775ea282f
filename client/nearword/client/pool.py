"""Keeps one stream to every worker of every reachable server, and takes turns among them.

gRPC balances streams, not the calls inside them, and the kernel gives each connection to one
worker. So a scout opens streams, and then connections, until it meets no one new.
"""

import itertools
import os
import threading
import time
import weakref
from collections import Counter
from contextlib import suppress

from nearword.client.channels import Channel, Servers
from nearword.client.stream import Stream
from nearword.errors import ConfigurationError, NearwordError

_STREAM_SECONDS = 60  # a stream pins its connection, which the server wants renewed now and then
_FIRST_PAUSE_SECONDS = 0.005
_LONGEST_PAUSE_SECONDS = 5
_GREETING_SECONDS = 2
_CHANNELS_PER_WORKER = 6


class Pool:
    def __init__(self, servers: Servers) -> None:
        self._servers = servers
        self._lock = threading.RLock()
        self._channels: list[Channel] = []
        self._streams: list[Stream] = []
        self._turns = itertools.count()
        self._closed = self._scouting = False
        self._pause = _FIRST_PAUSE_SECONDS
        self._next_scout = 0.0
        with _forking:
            _pools.add(self)

    def shared(self) -> Stream:
        """The stream whose turn it is."""
        if streams := self._streams:
            stream = streams[next(self._turns) % len(streams)]
            if stream.accepting:
                if time.monotonic() >= self._next_scout and stream.worker:
                    self._start_scout()
                return stream
        with self._lock:
            streams = [stream for stream in self._streams if stream.accepting]
            self._streams = streams = streams or [self._open(None)]
            self._pause = _FIRST_PAUSE_SECONDS
            self._next_scout = min(self._next_scout, time.monotonic() + self._pause)
            return streams[0]

    def private(self) -> Stream:
        """A new stream, for a call so large that it would hold others up. The caller closes it."""
        return self._open(self.shared().channel)

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._disconnect()

    def abandon(self) -> None:
        """`close` for a finalizer, which may run on the very thread that `close` waits for."""
        self._closed = True
        for stream in self._streams:
            stream.close()

    def before_fork(self) -> None:
        """gRPC survives a fork only while idle. Calls that this cuts off are sent again."""
        self._lock.acquire()
        self._disconnect()

    def after_fork(self, in_child: bool) -> None:
        if in_child:
            self._scouting, self._next_scout = False, 0.0
        self._lock.release()

    @property
    def width(self) -> int:
        return len(self._streams)

    def _open(self, channel: Channel | None) -> Stream:
        with self._lock:
            for failed in [other for other in self._channels if other.needs_new_lookup]:
                self._drop(failed)
            if not self._channels:
                self._connect()
            if channel is None or channel not in self._channels:
                channel = self._channels[next(self._turns) % len(self._channels)]
            return Stream(channel)

    def _connect(self) -> Channel:
        with self._lock:
            if self._closed:
                raise ConfigurationError("this client is closed")
            self._channels.append(channel := self._servers.connect())
            return channel

    def _drop(self, channel: Channel) -> None:
        with self._lock:
            self._channels = [other for other in self._channels if other is not channel]
            channel.close()

    def _disconnect(self) -> None:
        streams, channels = self._streams, self._channels
        self._streams, self._channels = [], []
        for stream in streams:
            stream.close()
        for channel in channels:
            channel.close()

    def _start_scout(self) -> None:
        with self._lock:
            if not self._scouting:
                self._scouting, self._next_scout = True, float("inf")
                threading.Thread(target=self._scout, name="nearword-scout", daemon=True).start()

    def _scout(self) -> None:
        with suppress(NearwordError):  # the client was closed
            self._meet_everyone()
        with self._lock:
            self._pause = min(2 * self._pause, _LONGEST_PAUSE_SECONDS)
            self._scouting, self._next_scout = False, time.monotonic() + self._pause

    def _meet_everyone(self) -> None:
        old = [s for s in self._streams if s.opened < time.monotonic() - _STREAM_SECONDS]
        for channel in list(self._channels):
            self._explore(channel, old)
        for _ in range(self._room() - len(self._channels)):
            channel = self._connect()
            if not self._explore(channel, old):
                self._drop(channel)
            if not self._room():
                break
        for stream in old:
            stream.retire()

    def _room(self) -> int:
        """How many channels to allow while a server has workers that were not met; else 0."""
        workers = [stream.worker for stream in self._streams if stream.worker]
        met = Counter(worker.server for worker in workers)
        counts = [worker.count for worker in workers if met[worker.server] < worker.count]
        return _CHANNELS_PER_WORKER * max(counts, default=0)

    def _explore(self, channel: Channel, old: list[Stream]) -> bool:
        """Open streams until the channel's turn comes round again. True if any was kept."""
        met: set[str] = set()
        kept = False
        while True:
            stream = self._open(channel)
            worker = stream.greeting(_GREETING_SECONDS)
            if worker and self._adopt(stream, worker.name, old):
                kept = True
            else:
                stream.close()
            if worker is None or worker.name in met:
                return kept
            met.add(worker.name)

    def _adopt(self, stream: Stream, name: str, old: list[Stream]) -> bool:
        with self._lock:
            live = [other for other in self._streams if other.accepting]
            same = [other for other in live if other.worker and other.worker.name == name]
            if self._closed or any(other not in old for other in same):
                return False
            self._streams = [other for other in live if other not in same] + [stream]
            return True


_pools: weakref.WeakSet[Pool] = weakref.WeakSet()
_paused: list[Pool] = []
_forking = threading.RLock()


def _before_fork() -> None:
    _forking.acquire()
    _paused[:] = _pools
    for pool in _paused:
        pool.before_fork()


def _after_fork(in_child: bool) -> None:
    while _paused:
        _paused.pop().after_fork(in_child)
    _forking.release()


os.register_at_fork(
    before=_before_fork,
    after_in_parent=lambda: _after_fork(False),
    after_in_child=lambda: _after_fork(True),
)
