"""Spreads array work over the cores. numpy, Arrow and the kernels all release the GIL."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")


@cache
def cores() -> int:
    """How many cores this process may use, given its affinity and its container's CPU quota."""
    import loky  # type: ignore[import-untyped]  # slow to import

    return int(loky.cpu_count())


@contextmanager
def limited_threads() -> Iterator[None]:
    """Hold the BLAS and OpenMP libraries loaded so far to `cores()`. A lower setting stays."""
    from threadpoolctl import ThreadpoolController

    with ExitStack() as stack:
        for library in ThreadpoolController().lib_controllers:
            if (threads := library.num_threads) > cores():
                library.set_num_threads(cores())
                stack.callback(library.set_num_threads, threads)
        yield


def ordered_map(work: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """Like `Executor.map`, but takes items only as fast as results are used."""
    with ThreadPoolExecutor(cores()) as pool:
        running: deque[Future[R]] = deque()
        for item in items:
            running.append(pool.submit(work, item))
            if len(running) > cores():
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
