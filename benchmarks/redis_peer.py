"""Redis's vector sets as a peer: float32 vectors, 32 links, and searches on its main thread."""

import re
import shutil
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import redis
from redis.utils import HIREDIS_AVAILABLE

from benchmarks.workloads import Answer, Query, Table

_KEY = "words"
_LINKS = 32
_LOADED_AT_ONCE = 1000
_START_SECONDS = 600


class RedisClient:
    """Redis cannot add vectors, so the caller holds those of analogies' words, at no cost."""

    def __init__(self, port: int, table: Table) -> None:
        if not HIREDIS_AVAILABLE:
            raise RuntimeError("Without hiredis, redis-py is slower than it should be")
        # One connection of its own is faster than redis-py's pool.
        client = redis.Redis(
            "127.0.0.1", port, decode_responses=True, single_connection_client=True
        )
        self._similar, self._table = client.vset().vsim, table

    def ask(self, query: Query, k: int, ef: int) -> Answer:
        about = query[0] if len(query) == 1 else self._table.vector(query).tobytes()
        found = self._similar(
            _KEY, about, with_scores=True, count=k + len(query), ef=ef, no_thread=True
        )
        # Redis's score is (1 + the cosine) / 2.
        return [(word, 2 * score - 1) for word, score in found.items() if word not in query][:k]


def is_installed() -> bool:
    """Vector sets came with Redis 8."""
    if not shutil.which("redis-server"):
        return False
    version = subprocess.check_output(["redis-server", "--version"], text=True)
    return int(re.search(r"v=(\d+)", version)[1]) >= 8


def write(table: Table, folder: Path) -> None:
    """Load the vectors, which takes many minutes, and leave Redis's dump in the folder."""
    with running(folder) as port, redis.Redis("127.0.0.1", port, socket_timeout=None) as client:
        pipeline = client.pipeline(transaction=False)
        for word, vector in zip(table.words, table.unit, strict=True):
            pipeline.execute_command(
                "VADD", _KEY, "FP32", vector.tobytes(), word, "NOQUANT", "M", _LINKS
            )
            if len(pipeline) == _LOADED_AT_ONCE:
                pipeline.execute()
        pipeline.execute()
        client.save()


@contextmanager
def running(folder: Path) -> Iterator[int]:
    """A server on a free loopback port, once it has read the folder's dump, if there is one."""
    with socket.create_server(("127.0.0.1", 0)) as holder:
        port = holder.getsockname()[1]
    options = "--bind", "127.0.0.1", "--port", str(port), "--dir", folder, "--save", ""
    with subprocess.Popen(["redis-server", *options], stdout=subprocess.DEVNULL) as server:
        try:
            deadline = time.monotonic() + _START_SECONDS
            while not _answers(port):
                if server.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"Redis did not start in {folder}")
                time.sleep(0.1)
            yield port
        finally:
            server.terminate()


def _answers(port: int) -> bool:
    try:
        with redis.Redis("127.0.0.1", port, retry=None) as client:
            return client.ping()
    except (redis.ConnectionError, redis.TimeoutError):
        return False
