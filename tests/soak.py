"""`make soak`: mixed queries, bad requests, swaps, copies and faults, checked by an oracle."""

import argparse
import itertools
import random
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from functools import partial
from pathlib import Path
from statistics import mean, median

import grpc
import numpy as np
import psutil
import pytest
from threadpoolctl import threadpool_limits

from dev.datasets import write_text
from nearword.client import AsyncClient, Client
from nearword.errors import InvalidQueryError, UnknownWordError
from tests.conftest import Awaited
from tests.oracle import Oracle, assert_ranking, recall, sample
from tests.processes import Load, Server, run, wait_for
from tests.proxy import Proxy

SIZE, DIMENSION = 40_000, 128
MEMORY_GROWTH = 30e6


class Traffic:
    """Each call raises unless its whole answer fits one of the two data sets."""

    def __init__(self, server, proxy, oracles):
        self.oracles, self.recalls = oracles, []
        self.clients = [
            kind(address)
            for kind in (Client, lambda address: Awaited(AsyncClient(address)))
            for address in (server.address, proxy.address)
        ]
        self.raw = server.channel().unary_unary("/nearword.v1.Nearword/SolveAnalogy")
        self.kinds = [self.similarity] * 8 + [self.approximate, self.scan, self.batch, self.bad]

    def __call__(self):
        kind = random.choice(self.kinds)
        kind(random.choice(self.clients), *random.sample(self.oracles[0].words, 3))
        return kind.__name__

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
        self.recalls.append(recall(found, oracle.neighbours(a)))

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
            self.raw(b"\xff" * 9, 20)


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
    with (
        Server(index, "--workers", 2, "--metrics-address", "127.0.0.1:0") as server,
        Proxy(server.address) as proxy,
    ):
        traffic, survivor = Traffic(server, proxy, oracles), server.workers()[0]
        end = time.time() + seconds

        def replace_worker(harm):
            replaced = len(server.events("worker_replaced"))
            (worker,) = set(server.workers()) - {survivor}
            harm(worker)
            wait_for(lambda: len(server.events("worker_replaced")) > replaced)

        faults = itertools.cycle(
            [
                partial(replace_worker, psutil.Process.kill),
                proxy.silence,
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
        print(f"{dict(Counter(load.results))}, {swaps} swaps and faults, {kills} workers lost")

    problems = [repr(error) for error in load.errors[:5]] + server.events("call_failed")
    print(f"calls lost or wrong: {len(load.errors)}; recall {mean(traffic.recalls):.4f}")
    problems += ["recall"] * (mean(traffic.recalls) < 0.99)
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
