"""Keeps several workers running. They are spawned, since neither gRPC nor FAISS survives a fork."""

import logging
import multiprocessing
import signal
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess

from nearword.errors import NearwordError, ServerError
from nearword.server import logs, metrics
from nearword.server.config import Config

_RESTART_PAUSE_SECONDS = 1  # at most one start a second for each place, should workers keep dying


def run(config: Config, server_name: str, ready: Callable[[], None]) -> None:
    """Serve until SIGTERM or SIGINT."""
    context = multiprocessing.get_context("spawn")
    workers: dict[BaseProcess, float] = {}

    def start(report: Connection | None) -> None:
        worker = context.Process(target=_work, args=(config, server_name, report))
        worker.start()
        workers[worker] = time.monotonic()

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        reports = []
        for _ in range(config.workers):
            reader, writer = context.Pipe(duplex=False)
            with writer:
                start(writer)
            reports.append(reader)
        for reader in reports:
            _await_report(reader)
        ready()
        while True:
            wait([worker.sentinel for worker in workers])
            for dead in [worker for worker in workers if not worker.is_alive()]:
                logs.event("worker_died", logging.ERROR, worker=dead.pid, exit=dead.exitcode)
                if config.metrics_address and dead.pid:
                    metrics.forget_worker(dead.pid)
                time.sleep(max(0, workers.pop(dead) + _RESTART_PAUSE_SECONDS - time.monotonic()))
                start(None)
    except KeyboardInterrupt:
        pass
    finally:
        _stop(list(workers), config.grace)


def _await_report(reader: Connection) -> None:
    with reader:
        try:
            error = reader.recv()
        except EOFError:
            error = ServerError("a worker died while starting")
    if error:
        raise error


def _stop(workers: list[BaseProcess], grace: float) -> None:
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, signal.SIG_IGN)
    for worker in workers:
        worker.terminate()
    deadline = time.monotonic() + grace + 2
    for worker in workers:
        worker.join(max(0, deadline - time.monotonic()))
        worker.kill()


def _work(config: Config, server_name: str, report: Connection | None) -> None:
    """A worker's main function. One of the first workers reports how its start went."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the whole process group
    logs.configure()
    from nearword.server import worker

    def ready() -> None:
        if report is None:
            logs.event("worker_replaced")
            return
        with suppress(OSError):  # the supervisor has given up
            report.send(None)

    try:
        worker.run(config, server_name, ready, replacing=report is None)
    except NearwordError as error:
        if report is None:
            logs.event("worker_failed", logging.ERROR, cause=str(error))
        else:
            with suppress(OSError):
                report.send(error)
        sys.exit(1)
