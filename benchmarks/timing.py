"""Times contenders side by side, so that the machine's drift falls on all alike."""

import asyncio
import inspect
import time
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

import numpy as np

CALLERS = 32


@dataclass
class Timings:
    seconds: list[float] = field(default_factory=list)
    answers: list[Any] = field(default_factory=list)

    @property
    def median(self) -> float:
        return float(np.median(self.seconds))

    @property
    def p99(self) -> float:
        return float(np.quantile(self.seconds, 0.99))


def interleaved(
    contenders: Mapping[Any, Callable[[Any], Any]],
    queries: Sequence[Any],
    scans: Collection[Any] = (),
    turn: int = 200,
) -> dict[Any, Timings]:
    """Contenders take turns on the same queries. Those in `scans` get only the first fifth."""
    results = {name: Timings() for name in contenders}
    names = list(contenders)
    for number, start in enumerate(range(0, len(queries), turn)):
        for name in names[number % len(names) :] + names[: number % len(names)]:
            ask, timings = contenders[name], results[name]
            if inspect.iscoroutinefunction(ask):
                asyncio.run(_time_awaited(ask, queries[start : start + turn], timings))
                continue
            done, share = len(timings.seconds), turn // 5 if name in scans else turn
            for query in queries[done : done + share]:
                began = time.perf_counter()
                timings.answers.append(ask(query))
                timings.seconds.append(time.perf_counter() - began)
            if name in scans:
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
    shares = [queries[at::CALLERS] for at in range(CALLERS)]
    with ThreadPoolExecutor(CALLERS) as pool:
        taken, _ = seconds(lambda: list(pool.map(lambda part: len([*map(ask, part)]), shares)))
    return len(queries) / taken


async def task_rate(ask: Callable[[Any], Awaitable[Any]], queries: Sequence[Any]) -> float:
    """Calls a second from concurrent tasks."""

    async def caller(share: Sequence[Any]) -> None:
        for query in share:
            await ask(query)

    await ask(queries[0])
    began = time.perf_counter()
    await asyncio.gather(*(caller(queries[at::CALLERS]) for at in range(CALLERS)))
    return len(queries) / (time.perf_counter() - began)
