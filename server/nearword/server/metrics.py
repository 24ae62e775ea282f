"""Prometheus metrics. Each worker writes its own files, and the endpoint sums them.

prometheus_client picks its storage when first imported, so it is imported only after
`exported` has named the folder.
"""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from nearword.errors import ConfigurationError
from nearword.v1.addresses import Address

_FOLDER = "PROMETHEUS_MULTIPROC_DIR"
_BUCKETS = (0.00005, 0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.01, 0.05, 0.25, 1, 5)


@contextmanager
def exported(text: str) -> Iterator[str]:
    """Serve the metrics of this process and its children, and give the address."""
    address = Address.parse(text)
    with tempfile.TemporaryDirectory(prefix="nearword-metrics-") as folder:
        os.environ[_FOLDER] = folder
        from prometheus_client import CollectorRegistry, multiprocess, start_http_server

        registry = CollectorRegistry()
        multiprocess.MultiProcessCollector(registry)
        try:
            server, _ = start_http_server(address.port or 0, address.host, registry)
        except OSError as error:
            raise ConfigurationError(f"cannot listen on {address}: {error.strerror}") from None
        with server:
            yield str(address._replace(port=server.server_port))
            server.shutdown()


def forget_worker(pid: int) -> None:
    """Drop a dead worker's gauges. Its counts stay in the sums."""
    from prometheus_client import multiprocess

    multiprocess.mark_process_dead(pid)


class Metrics:
    """Records nothing: what a worker has when metrics are off."""

    def call(self, method: str, status: str, seconds: float) -> None: ...

    def unknown_words(self, count: int) -> None: ...

    def serving(self, version: int) -> None: ...

    def reload(self, outcome: str) -> None: ...


class Prometheus(Metrics):
    def __init__(self) -> None:
        from prometheus_client import Counter, Gauge, Histogram

        calls = Counter("nearword_calls", "Calls answered.", ["method", "status"])
        seconds = Histogram(
            "nearword_call_seconds", "Time from arrival to answer.", ["method"], buckets=_BUCKETS
        )
        self._calls, self._seconds = cache(calls.labels), cache(seconds.labels)
        self._unknown = Counter("nearword_unknown_words", "Inputs that were not in the vocabulary.")
        self._version = Gauge(
            "nearword_index_version", "The lowest version in service.", multiprocess_mode="livemin"
        )
        self._workers = Gauge(
            "nearword_workers", "Workers in service.", multiprocess_mode="livesum"
        )
        self._reloads = Counter("nearword_reloads", "Loads of a new version.", ["outcome"])
        for outcome in ("ok", "failed"):
            self._reloads.labels(outcome)

    def call(self, method: str, status: str, seconds: float) -> None:
        self._calls(method, status).inc()
        self._seconds(method).observe(seconds)

    def unknown_words(self, count: int) -> None:
        self._unknown.inc(count)

    def serving(self, version: int) -> None:
        self._version.set(version)
        self._workers.set(1)

    def reload(self, outcome: str) -> None:
        self._reloads.labels(outcome).inc()
