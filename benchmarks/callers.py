"""Contenders in processes of their own, so that an earlier nearword can be one of them.

The child runs this file under the contender's Python. What it uses of nearword must therefore be
public, and in every version that serves as a baseline. Only plain values cross the pipe.
"""

import asyncio
import pickle
import subprocess
import sys
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks import peers, timing
from benchmarks.workloads import K, Query, Table


class Caller:
    """The benchmark's end of the pipe. `call` runs a method of the child's `_Contender`."""

    def __init__(self, child: subprocess.Popen) -> None:
        self._child = child

    def call(self, method: str, *arguments: Any) -> Any:
        pickle.dump((method, arguments), self._child.stdin)
        self._child.stdin.flush()
        try:
            return pickle.load(self._child.stdout)
        except EOFError:
            raise RuntimeError(f"A contender failed in {method}; its traceback is above") from None

    def time(self, queries: Sequence[Query]) -> timing.Timings:
        return self.call("time", queries)


@contextmanager
def started(python: str = sys.executable) -> Iterator[Caller]:
    """A child process, to be told next what to use: `use_client`, `use_index` or `use_redis`."""
    command, root = [python, "-m", __name__], Path(__file__).parent.parent
    with subprocess.Popen(
        command, cwd=root, stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as child:
        try:
            yield Caller(child)
        finally:
            child.kill()


class _Contender:
    def __init__(self) -> None:
        # One loop for all turns, so that an AsyncClient keeps its connections.
        self._runner, self._is_async = asyncio.Runner(), False
        self.stopped = threading.Event()

    def use_client(self, class_name: str, address: str) -> None:
        from nearword import client

        self._words = getattr(client, class_name)(address)
        self._ask, self._is_async = peers.nearword(self._words), class_name == "AsyncClient"

    def use_index(self, folder: Path, k: int = K) -> None:
        from nearword.index import Index

        self._words = Index.open(folder)
        self._ask = peers.nearword(self._words, k)

    def use_filters(self) -> None:
        """From now on a query is a word, and the options with which to ask for its neighbours."""
        self._ask = lambda query: self._words.neighbours(query[0], K, **query[1])

    def use_redis(self, port: int, table: Table, setting: peers.Setting) -> None:
        from benchmarks.redis_peer import RedisClient

        self._ask = partial(RedisClient(port, table).ask, k=K, **setting)

    def time(self, queries: Sequence[Query]) -> timing.Timings:
        # The first call after a pause wakes both processes, and would decide the p99. So the
        # turn's last query is asked first as well, and that answer is left out.
        queries = [queries[-1], *queries]
        if self._is_async:
            found = self._runner.run(timing.each_awaited(self._ask, queries))
        else:
            found = timing.each(self._ask, queries)
        answers = [[(word, score) for word, score in answer] for answer in found.answers]
        return timing.Timings(found.seconds[1:], answers[1:])

    def concurrent_rate(self, queries: Sequence[Query]) -> float:
        if self._is_async:
            return self._runner.run(timing.task_rate(self._ask, queries))
        return timing.threaded_rate(self._ask, queries)

    def batch_rate(self, queries: Sequence[Query]) -> float:
        if len(queries[0]) == 3:
            batch = partial(self._words.analogy_many, queries)
        else:
            batch = partial(self._words.neighbours_many, [word for (word,) in queries])
        return len(queries) / timing.seconds(batch)[0]

    def start_repeating(self, method: str, arguments: Sequence[Any], options: dict) -> None:
        """Keep one call running until `stop_repeating`, which raises if any has failed."""
        call = partial(getattr(self._words, method), *arguments, **options)
        call()
        self.stopped.clear()

        def repeat() -> None:
            while not self.stopped.is_set():
                call()

        self._repeating = ThreadPoolExecutor(1).submit(repeat)

    def stop_repeating(self) -> None:
        self.stopped.set()
        self._repeating.result()


def _obey() -> None:
    contender, replies = _Contender(), sys.stdout.buffer
    sys.stdout = sys.stderr
    try:
        while sys.stdin.buffer.peek(1):
            method, arguments = pickle.load(sys.stdin.buffer)
            pickle.dump(getattr(contender, method)(*arguments), replies)
            replies.flush()
    finally:
        contender.stopped.set()


if __name__ == "__main__":
    _obey()
