"""A server's counters, and the Prometheus endpoint that sums them.

The counters are in shared memory, a set for each worker's place. So counting is one addition that
cannot fail or wait, and a replaced worker goes on from where the last one stopped.
"""

import mmap
import threading
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import accumulate
from typing import IO, Any

from nearword.errors import ConfigurationError
from nearword.index.storage import BUILD_ID_DIGITS
from nearword.results import Info
from nearword.server import shared_memory
from nearword.v1 import wire
from nearword.v1.addresses import Address

_BUCKETS = (0.00005, 0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.01, 0.05, 0.25, 1, 5)
_METHODS = (*wire.MESSAGES, "unknown")
_BYTES_PER_COUNTER = 8


def _layout(names: Sequence[str]) -> dict[tuple[Any, ...], int]:
    """The position of each of a worker's counters. The name "" is for calls that reach no index."""
    keys: list[tuple[Any, ...]] = [("heartbeats",), ("in service",)]
    for name in (*names, ""):
        keys += [("version", name), ("build", name), ("unknown words", name)]
        for method in _METHODS:
            keys += [("calls", name, method, code) for code in wire.STATUS_CODES]
            keys += [("bucket", name, method, at) for at in range(len(_BUCKETS) + 1)]
            keys.append(("seconds", name, method))
    return {key: at for at, key in enumerate(keys)}


class Metrics:
    """One worker's counters."""

    def __init__(self, names: Sequence[str], memory: IO[bytes], place: int) -> None:
        self._at = _layout(names)
        everyone: Any = memoryview(mmap.mmap(memory.fileno(), 0)).cast("d")
        self._values = everyone[place * len(self._at) : (place + 1) * len(self._at)]
        self._lock = threading.Lock()

    def __getitem__(self, key: tuple[Any, ...]) -> float:
        return float(self._values[self._at[key]])

    def call(self, name: str, method: str, code: int, seconds: float) -> None:
        """Only from the event loop."""
        values, at = self._values, self._at
        values[at["calls", name, method, code]] += 1
        values[at["bucket", name, method, bisect_left(_BUCKETS, seconds)]] += 1
        values[at["seconds", name, method]] += seconds

    def unknown_words(self, name: str, count: int) -> None:
        with self._lock:
            self._values[self._at["unknown words", name]] += count

    def serving(self, name: str, info: Info) -> None:
        self._values[self._at["version", name]] = info.version
        self._values[self._at["build", name]] = int(info.build_id, 16)

    def heartbeat(self) -> None:
        self._values[self._at["heartbeats",]] += 1

    def set_in_service(self, is_in_service: bool) -> None:
        self._values[self._at["in service",]] = float(is_in_service)


class Counters:
    """The counters of all workers, and the server's own."""

    def __init__(self, names: Sequence[str], workers: int) -> None:
        self._names = names
        self.memory = shared_memory.create()
        self.memory.write(bytes(workers * len(_layout(names)) * _BYTES_PER_COUNTER))
        self.workers = [Metrics(names, self.memory, place) for place in range(workers)]
        self._reloads = Counter[tuple[str, str]]()

    def reloaded(self, name: str, outcome: str) -> None:
        self._reloads[name, outcome] += 1

    def collect(self) -> Iterator[Any]:
        """Called by prometheus_client for each scrape."""
        from prometheus_client import core, utils

        counter, gauge = core.CounterMetricFamily, core.GaugeMetricFamily
        by_method = ["index", "method"]
        calls = counter("nearword_calls", "Calls answered.", labels=[*by_method, "status"])
        seconds = core.HistogramMetricFamily(
            "nearword_call_seconds", "Time from arrival to answer.", labels=by_method
        )
        bounds = [*map(utils.floatToGoString, _BUCKETS), "+Inf"]
        for name in (*self._names, ""):
            for method in _METHODS:
                for code, status in wire.STATUS_CODES.items():
                    if count := self._sum("calls", name, method, code):
                        calls.add_metric([name, method, status.name], count)
                counts = [self._sum("bucket", name, method, at) for at in range(len(bounds))]
                if any(counts):
                    buckets = list(zip(bounds, accumulate(counts), strict=True))
                    seconds.add_metric([name, method], buckets, self._sum("seconds", name, method))

        unknown = counter(
            "nearword_unknown_words", "Inputs not in the vocabulary.", labels=["index"]
        )
        version = gauge(
            "nearword_index_version", "The lowest version in service.", labels=["index"]
        )
        builds = gauge(
            "nearword_index_build", "Workers that serve a build.", labels=["index", "build_id"]
        )
        reloads = counter("nearword_reloads", "Loads of a version.", labels=["index", "outcome"])
        live = [worker for worker in self.workers if worker["in service",]]
        for name in self._names:
            unknown.add_metric([name], self._sum("unknown words", name))
            if live:
                version.add_metric([name], min(worker["version", name] for worker in live))
            for build, count in Counter(int(worker["build", name]) for worker in live).items():
                builds.add_metric([name, f"{build:0{BUILD_ID_DIGITS}x}"], count)
            for outcome in ("ok", "failed"):
                reloads.add_metric([name, outcome], self._reloads[name, outcome])
        yield from (calls, seconds, unknown, version, builds, reloads)
        yield gauge("nearword_workers", "Workers in service.", len(live))

    def _sum(self, *key: object) -> float:
        return sum(worker[key] for worker in self.workers)


@contextmanager
def exported(text: str, counters: Counters) -> Iterator[str]:
    """Serve the counters over HTTP, and give the address."""
    from prometheus_client import CollectorRegistry, start_http_server

    address, registry = Address.parse(text), CollectorRegistry()
    registry.register(counters)
    try:
        server, _ = start_http_server(address.port or 0, address.host, registry)
    except OSError as error:
        raise ConfigurationError(f"cannot listen on {address}: {error.strerror}") from None
    with server:
        try:
            yield str(address._replace(port=server.server_port))
        finally:
            server.shutdown()
