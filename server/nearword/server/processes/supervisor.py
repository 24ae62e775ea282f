"""Keeps several workers running, and hands them each version of each index, and its word sets.

Workers are spawned, since gRPC does not survive a fork.
"""

import logging
import multiprocessing
import signal
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Connection, wait

import psutil

from nearword.errors import NearwordError, ServerError
from nearword.index import Index
from nearword.server import logs, shared_memory
from nearword.server.config import Config
from nearword.server.metrics import Counters, Metrics
from nearword.server.processes import signals
from nearword.server.processes.reloader import Served
from nearword.server.processes.shared_sets import SharedSets
from nearword.server.processes.snapshot import Snapshot

_CHECK_SECONDS = 1  # also the least time between two starts in one place
# A worker is frozen if, for this many checks in a row, its event loop has not run and it has used
# no CPU. A busy one uses CPU. Counting checks, not seconds, forgives a pause of the whole machine.
_FROZEN_CHECKS = 5
_IDLE_CPU_SECONDS = 0.02


class _Place:
    """One worker process, as the supervisor sees it."""

    def __init__(self, config: Config, server_name: str, number: int, counters: Counters) -> None:
        context = multiprocessing.get_context("spawn")
        self.connection, theirs = context.Pipe()
        self.process = context.Process(target=_work, args=(config, server_name, number, theirs))
        with theirs:
            self.process.start()
        self.started = time.monotonic()
        self.metrics = counters.workers[number]
        self._heartbeats = self._cpu_seconds = 0.0
        self._silent_checks = 0
        with suppress(OSError):  # it has died already, which the supervisor will see
            shared_memory.send(self.connection, counters.memory)

    def send(self, name: str, served: Served, with_version: bool = True) -> None:
        with suppress(OSError):
            self.connection.send((name, with_version))
            if with_version:
                served.snapshot.send(self.connection)
            served.sets.send(self.connection)

    def is_frozen(self) -> bool:
        try:
            heartbeats = self.metrics["heartbeats",]
            cpu_seconds = sum(psutil.Process(self.process.pid).cpu_times()[:2])
        except psutil.Error:
            return False
        if heartbeats != self._heartbeats or cpu_seconds > self._cpu_seconds + _IDLE_CPU_SECONDS:
            self._heartbeats, self._cpu_seconds, self._silent_checks = heartbeats, cpu_seconds, 0
        else:
            self._silent_checks += 1
        return self._silent_checks >= _FROZEN_CHECKS

    def report(self) -> NearwordError | None:
        """Wait to hear how its start went."""
        try:
            error: NearwordError | None = self.connection.recv()
        except (EOFError, OSError):
            return ServerError("a worker died while starting")
        return error


class Supervisor:
    """New versions replace the old in `served`, so the caller must hold no other reference."""

    def __init__(
        self, config: Config, server_name: str, served: dict[str, Served], counters: Counters
    ) -> None:
        self._config = config
        self._new_place = partial(_Place, config, server_name, counters=counters)
        self._places: dict[int, _Place] = {}
        self._starting: set[_Place] = set()
        # What is in service. A new worker gets this, whatever the folders hold by then.
        self._served = served
        self._lock = threading.Lock()

    def run(
        self, follow: Callable[[Callable[[str, Served], None]], None], ready: Callable[[], None]
    ) -> None:
        """Serve until told to stop."""
        for number in signals.stopping():
            signal.signal(number, signal.default_int_handler)
        try:
            for place in [self._start(number) for number in range(self._config.workers)]:
                if error := place.report():
                    raise error
            ready()
            follow(self._use)
            self._watch()
        except KeyboardInterrupt:
            pass
        finally:
            self._stop()

    def _start(self, number: int) -> _Place:
        with self._lock:
            self._places[number] = place = self._new_place(number)
            for name, served in self._served.items():
                place.send(name, served)
        return place

    def _use(self, name: str, served: Served) -> None:
        with self._lock:
            is_new_version = served.snapshot is not self._served[name].snapshot
            self._served[name] = served
            for place in self._places.values():
                place.send(name, served, is_new_version)

    def _watch(self) -> None:
        next_check = time.monotonic()
        while True:
            places = self._places.values()
            events = [place.process.sentinel for place in places]
            wait([*events, *(place.connection for place in self._starting)], _CHECK_SECONDS / 4)
            for place in [place for place in self._starting if place.connection.poll()]:
                self._starting.remove(place)
                if error := place.report():
                    logs.event("worker_failed", logging.ERROR, cause=str(error))
                else:
                    logs.event("worker_replaced", worker=place.process.pid)
            if time.monotonic() >= next_check:
                next_check = time.monotonic() + _CHECK_SECONDS
                for place in places:
                    if place.is_frozen():
                        logs.event("worker_frozen", logging.ERROR, worker=place.process.pid)
                        place.process.kill()
            for number, place in list(self._places.items()):
                if not place.process.is_alive():
                    self._replace(number, place)

    def _replace(self, number: int, dead: _Place) -> None:
        dead.metrics.set_in_service(False)
        logs.event(
            "worker_died", logging.ERROR, worker=dead.process.pid, exit=dead.process.exitcode
        )
        time.sleep(max(0, dead.started + _CHECK_SECONDS - time.monotonic()))
        self._starting.add(self._start(number))

    def _stop(self) -> None:
        for number in signals.stopping():
            signal.signal(number, signal.SIG_IGN)
        for place in self._places.values():
            place.process.terminate()
        deadline = time.monotonic() + self._config.grace + 2
        for place in self._places.values():
            while (
                place.process.is_alive() and time.monotonic() < deadline and not place.is_frozen()
            ):
                place.process.join(_CHECK_SECONDS)
            place.process.kill()


def _work(config: Config, server_name: str, number: int, supervisor: Connection) -> None:
    """A worker's main function."""
    for each in (signal.SIGINT, signal.SIGHUP):  # a terminal sends these to the whole group
        signal.signal(each, signal.SIG_IGN)
    logging.getLogger("nearword").setLevel(logging.ERROR)  # the supervisor has given any advice
    from nearword.server.processes import worker

    latest: dict[str, Index] = {}

    def receive() -> tuple[str, Index]:
        name, with_version = supervisor.recv()
        if with_version:
            latest[name] = Snapshot.receive(supervisor).open()
        latest[name].sets.hold(SharedSets.receive(supervisor).open())
        return name, latest[name]

    def report(error: NearwordError | None = None) -> None:
        with suppress(OSError):  # the supervisor has given up
            supervisor.send(error)

    def follow(use: worker.SwapIndex) -> None:
        def receive_all() -> None:
            with suppress(EOFError, OSError):
                while True:
                    use(*receive())

        threading.Thread(target=receive_all, name="reloader", daemon=True).start()

    with logs.configured(), suppress(EOFError):
        try:
            metrics = Metrics(list(config.indexes), shared_memory.receive(supervisor), number)
            indexes = dict(receive() for _ in config.indexes)
            worker.run(config, server_name, indexes, metrics, follow, report)
        except NearwordError as error:
            report(error)
            sys.exit(1)
