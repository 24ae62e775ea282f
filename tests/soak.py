"""`make soak`: mixed queries, bad requests, swaps, copies and faults, checked by an oracle.

`Client` and `AsyncClient` each call over gRPC and over HTTP, directly and through a proxy.
"""

import argparse
import asyncio
import itertools
import random
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter, defaultdict
from contextlib import suppress
from functools import partial
from pathlib import Path
from statistics import mean, median

import grpc
import httpx
import numpy as np
import psutil
import pytest
from threadpoolctl import threadpool_limits

from dev.datasets import write_text
from nearword.client import AsyncClient, Client
from nearword.errors import InvalidQueryError, UnknownWordError
from tests.conftest import Awaited
from tests.helpers.oracle import Oracle, assert_ranking, recall, sample
from tests.helpers.processes import Load, Server, run, wait_for
from tests.helpers.proxy import Proxy

SIZE, DIMENSION = 40_000, 128
MEMORY_GROWTH = 30e6
RAW_METHOD, GARBAGE = "/nearword.v1.Nearword/SolveAnalogy", b"\xff" * 9


class OnLoop:
    """An AsyncClient whose calls are tasks of one lasting event loop, as in a service.

    `Awaited` starts a loop for each call instead, so its calls never share a loop.
    """

    def __init__(self, client):
        self._client, self._loop = client, asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, daemon=True).start()

    def __getattr__(self, name):
        def call(*args, **kwargs):
            query = getattr(self._client, name)(*args, **kwargs)
            return asyncio.run_coroutine_threadsafe(query, self._loop).result(60)

        return call


class Traffic:
    """Each call raises unless its whole answer fits one of the two data sets."""

    def __init__(self, server, proxies, oracles):
        self.oracles, self.recalls = oracles, defaultdict(list)
        http_address = server.started["http_address"]
        addresses = {
            "gRPC": [server.address, proxies["gRPC"].address],
            "HTTP": [f"http://{http_address}", f"http://{proxies['HTTP'].address}"],
        }
        self.clients = {}
        for transport, both in addresses.items():
            self.clients[transport, "Client"] = [Client(address) for address in both]
            self.clients[transport, "AsyncClient"] = [
                awaited(AsyncClient(address)) for address in both for awaited in (Awaited, OnLoop)
            ]
        self.raw_grpc = server.channel().unary_unary(RAW_METHOD)
        self.raw_http = httpx.Client(base_url=f"http://{http_address}", trust_env=False, timeout=20)
        self.kinds = [self.similarity] * 8 + [self.approximate, self.scan, self.batch, self.bad]

    def __call__(self):
        way, kind = random.choice(list(self.clients)), random.choice(self.kinds)
        try:
            found = kind(random.choice(self.clients[way]), *random.sample(self.oracles[0].words, 3))
        except pytest.fail.Exception as failure:  # not an Exception, so Load would miss it
            raise AssertionError(f"{way}: {failure}") from failure
        except Exception as error:
            raise AssertionError(f"{way}, {kind.__name__}: {error!r}") from error
        if kind == self.approximate:
            self.recalls[way].append(found)
        return way

    def which(self, word, other, score):
        """The oracle that gives this cosine."""
        oracle = min(self.oracles, key=lambda o: abs(o.u(word) @ o.u(other) - score))
        assert score == pytest.approx(oracle.u(word) @ oracle.u(other), abs=1e-5)
        return oracle

    def similarity(self, client, a, b, _):
        self.which(a, b, client.similarity(a, b))

    def approximate(self, client, a, *_):
        found = client.neighbours(a)
        (oracle,) = {self.which(a, *neighbour) for neighbour in found}
        return recall(found, oracle.neighbours(a))

    def scan(self, client, *triple):
        method = random.choice(["add", "mul"])
        found = client.analogy(*triple, method=method, exact=True)
        expected = [oracle.analogy(*triple, method=method) for oracle in self.oracles]
        assert_ranking(found, max(expected, key=lambda ranking: recall(found, ranking)))

    def batch(self, client, *_):
        rows = random.sample(range(SIZE), 2500)
        found = client.vectors([f"w{row}" for row in rows])
        assert any(np.allclose(found, oracle.raw[rows], rtol=1e-5) for oracle in self.oracles)

    def bad(self, client, a, *_):
        with pytest.raises(UnknownWordError):
            client.neighbours(a + "?")
        with pytest.raises(InvalidQueryError):
            client.neighbours(a, 10**6)
        with pytest.raises(grpc.RpcError, match=r"INVALID_ARGUMENT|UNAVAILABLE"):
            self.raw_grpc(GARBAGE, 20)
        # Like UNAVAILABLE above: with no retry, a call is lost if its worker is harmed.
        with suppress(httpx.NetworkError, httpx.RemoteProtocolError):
            headers = {"content-type": "application/proto"}
            reply = self.raw_http.post(RAW_METHOD, content=GARBAGE, headers=headers)
            assert reply.json()["code"] in ("invalid_argument", "unavailable")


def soak(root, seconds):
    oracles = []
    for seed in (0, 1):
        words, vectors = sample(SIZE, DIMENSION, seed)
        vectors = vectors.round(2)  # so that the text holds them whole
        write_text(root / f"{seed}.txt", zip(words, vectors, strict=True))
        oracles.append(Oracle(words, vectors))
    index = root / "index"

    def copy(seed, command):
        fresh = Path(tempfile.mkdtemp(dir=root))
        run("build", root / f"{seed}.txt", fresh, "--exact").check_returncode()
        for _ in range(2):
            subprocess.run([*command, f"{fresh}/.", index], check=True)
        shutil.rmtree(fresh)

    def command(*arguments):
        return lambda: run(*arguments).check_returncode()

    exact = command("build", root / "0.txt", index, "--exact")
    steps = itertools.cycle(
        [
            command("build", root / "1.txt", index, "--stored-lists", 1000),
            exact,
            command("rollback", index),
            partial(copy, 0, ["cp", "-r"]),
            partial(copy, 1, ["rsync", "-a", "--inplace"]),
            exact,
            exact,
        ]
    )
    exact()
    ports = "--http-address", "127.0.0.1:0", "--metrics-address", "127.0.0.1:0"
    with (
        Server(index, "--workers", 2, *ports) as server,
        Proxy(server.address) as grpc_proxy,
        Proxy(server.started["http_address"]) as http_proxy,
    ):
        traffic = Traffic(server, {"gRPC": grpc_proxy, "HTTP": http_proxy}, oracles)
        survivor = server.workers()[0]
        end = time.time() + seconds

        def replace_worker(harm):
            replaced = len(server.events("worker_replaced"))
            (worker,) = set(server.workers()) - {survivor}
            harm(worker)
            wait_for(lambda: len(server.events("worker_replaced")) > replaced)

        def silence():
            grpc_proxy.silence()
            http_proxy.silence()

        faults = itertools.cycle(
            [
                partial(replace_worker, psutil.Process.kill),
                silence,
                partial(replace_worker, psutil.Process.suspend),
            ]
        )
        watched = {
            "worker": survivor,
            "supervisor": psutil.Process(server.process.pid),
            "client": psutil.Process(),
        }
        memory, swaps = {name: [] for name in watched}, 0
        with Load(traffic, 6, seconds + 120) as load:
            while time.time() < end and not load.errors:
                next(steps)()
                swaps += 1
                next(faults)()
                time.sleep(3)
                for name, process in watched.items():
                    usage = process.memory_info()
                    memory[name].append(usage.rss - usage.shared)
        kills = len(server.events("worker_died"))
        print(f"{swaps} swaps and faults, {kills} workers lost")

    problems = [repr(error) for error in load.errors[:5]] + server.events("call_failed")
    print(f"calls lost or wrong: {len(load.errors)}")
    calls = Counter(load.results)
    for way in traffic.clients:
        name, reached = "{1} over {0}".format(*way), mean(traffic.recalls[way] or [0])
        print(f"{name}: {calls[way]} calls, recall {reached:.4f}")
        problems += [f"recall of {name}"] * (reached < 0.99)
    for name, sizes in memory.items():
        quarter = max(1, len(sizes) // 4)
        early, late = median(sizes[quarter : 2 * quarter] or sizes), median(sizes[-quarter:])
        print(f"{name}: {early / 1e6:.0f} MB in the second quarter, {late / 1e6:.0f} in the last")
        problems += [f"{name} grew"] * (late - early > MEMORY_GROWTH)
    return problems


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=600)
    with tempfile.TemporaryDirectory() as folder, threadpool_limits(1):
        found = soak(Path(folder), parser.parse_args().seconds)
    sys.exit(f"failed: {found}" if found else 0)
