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
from typing import Any

import numpy as np

CALLERS = 32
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


@_no_collection()
def interleaved(
    contenders: Mapping[Any, Callable[[Any], Any]],
    queries: Sequence[Any],
    turn: int = 100,
    parallel: Collection[Any] = (),
) -> dict[Any, Timings]:
    """Contenders take turns on the same queries. Those in `parallel` may use all cores."""
    results = {name: Timings() for name in contenders}
    names = list(contenders)
    for number, start in enumerate(range(0, len(queries), turn)):
        for name in names[number % len(names) :] + names[: number % len(names)]:
            ask, timings = contenders[name], results[name]
            if inspect.iscoroutinefunction(ask):
                asyncio.run(_time_awaited(ask, queries[start : start + turn], timings))
                continue
            for query in queries[start : start + turn]:
                began = time.perf_counter()
                timings.answers.append(ask(query))
                timings.seconds.append(time.perf_counter() - began)
            if name in parallel:
                settle()
    return results


async def _time_awaited(
    ask: Callable[[Any], Any], queries: Sequence[Any], timings: Timings
) -> None:
    for query in queries:
        began = time.perf_counter()
        timings.answers.append(await ask(query))
        timings.seconds.append(time.perf_counter() - began)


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

    with ThreadPoolExecutor(CALLERS) as pool:
        return sum(pool.map(caller, range(CALLERS))) / (time.perf_counter() - began)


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

    counts = await asyncio.gather(*(caller() for _ in range(CALLERS)))
    return sum(counts) / (time.perf_counter() - began)
