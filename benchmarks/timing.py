"""Times contenders side by side, so that the machine's drift falls on all alike."""

import asyncio
import gc
import inspect
import itertools
import time
from collections.abc import Awaitable, Callable, Collection, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Protocol, runtime_checkable

import numpy as np

THREADS, TASKS = 32, 64
_RATE_SECONDS = 0.4


@dataclass
class Timings:
    seconds: list[float] = field(default_factory=list)
    answers: list[Any] = field(default_factory=list)

    @property
    def median(self) -> float:
        return float(np.median(self.seconds))

    @property
    def mean(self) -> float:
        return float(np.mean(self.seconds))

    @property
    def p99(self) -> float:
        return float(np.quantile(self.seconds, 0.99))


@contextmanager
def _no_collection() -> Iterator[None]:
    """As in timeit: collecting the benchmark's own objects would add to one contender's mean."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


@runtime_checkable
class TimesItself(Protocol):
    """A contender in another process, where it must be timed to leave the pipe out."""

    def time(self, queries: Sequence[Any]) -> Timings: ...


def interleaved(
    contenders: Mapping[Any, Callable[[Any], Any] | TimesItself],
    queries: Sequence[Any],
    turn: int = 100,
    parallel: Collection[Any] = (),
) -> dict[Any, Timings]:
    """Contenders take turns until each has had every query. Those in `parallel` may use all cores.

    Each starts at a different query. Otherwise one that shares an index with the one before it
    would find its rows in the CPU's cache.
    """
    parts = [queries[start : start + turn] for start in range(0, len(queries), turn)]
    timed: dict[Any, dict[int, Timings]] = {name: {} for name in contenders}
    for step in range(len(parts)):
        for place, (name, ask) in enumerate(contenders.items()):
            part = (step + place) % len(parts)
            if isinstance(ask, TimesItself):
                timed[name][part] = ask.time(parts[part])
            elif inspect.iscoroutinefunction(ask):
                timed[name][part] = asyncio.run(each_awaited(ask, parts[part]))
            else:
                timed[name][part] = each(ask, parts[part])
            if name in parallel:
                settle()
    results = {name: Timings() for name in contenders}
    for name, result in results.items():
        for part in range(len(parts)):
            result.seconds += timed[name][part].seconds
            result.answers += timed[name][part].answers
    return results


def each(
    ask: Callable[[Any], Any],
    queries: Sequence[Any],
    clock: Callable[[], float] = time.perf_counter,
) -> Timings:
    timings = Timings()
    with _no_collection():
        for query in queries:
            began = clock()
            timings.answers.append(ask(query))
            timings.seconds.append(clock() - began)
    return timings


async def each_awaited(ask: Callable[[Any], Awaitable[Any]], queries: Sequence[Any]) -> Timings:
    timings = Timings()
    with _no_collection():
        for query in queries:
            began = time.perf_counter()
            timings.answers.append(await ask(query))
            timings.seconds.append(time.perf_counter() - began)
    return timings


def settle() -> None:
    """Wait for BLAS's threads to stop spinning, which would slow the next contender."""
    time.sleep(0.15)


def seconds(work: Callable[[], Any]) -> tuple[float, Any]:
    began = time.perf_counter()
    result = work()
    return time.perf_counter() - began, result


def threaded_rate(ask: Callable[[Any], Any], queries: Sequence[Any]) -> float:
    """Calls a second from concurrent threads."""
    ask(queries[0])  # connects
    began, endless = time.perf_counter(), itertools.cycle(queries)

    def caller(_: int) -> int:
        calls = 0
        while time.perf_counter() < began + _RATE_SECONDS:
            ask(next(endless))
            calls += 1
        return calls

    with ThreadPoolExecutor(THREADS) as pool:
        return sum(pool.map(caller, range(THREADS))) / (time.perf_counter() - began)


async def task_rate(ask: Callable[[Any], Awaitable[Any]], queries: Sequence[Any]) -> float:
    """Calls a second from concurrent tasks."""
    await ask(queries[0])  # connects
    began, endless = time.perf_counter(), itertools.cycle(queries)

    async def caller() -> int:
        calls = 0
        while time.perf_counter() < began + _RATE_SECONDS:
            await ask(next(endless))
            calls += 1
        return calls

    counts = await asyncio.gather(*(caller() for _ in range(TASKS)))
    return sum(counts) / (time.perf_counter() - began)
