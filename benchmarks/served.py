"""A nearword server, with metrics on, against the two plain servers and gensim."""

import asyncio
import multiprocessing
import time
from contextlib import ExitStack
from functools import partial
from statistics import median
from typing import Any

import grpc

from benchmarks import peers, plain_server, report, timing
from benchmarks.field import Field
from benchmarks.plain_server import PlainClient
from benchmarks.workloads import Answer, Query
from nearword.client import AsyncClient, Client
from nearword.v1 import nearword_pb2 as pb
from nearword.v1.nearword_pb2_grpc import NearwordStub
from tests.processes import Server

_DIRECT = [("grpc.enable_http_proxy", 0)]
_ROUNDS = 3


def measure(field: Field) -> None:
    with ExitStack() as stack:

        def plain(index: Any, threads: int) -> str:
            running = plain_server.running(index, field.table.words, field.scratch, threads)
            return stack.enter_context(running)

        server = stack.enter_context(Server(field.folder, "--metrics-address", "127.0.0.1:0"))
        flat = plain(peers.faiss_index(field.table.unit, "Flat"), 2)
        hnsw = [plain(field.hnsw_index, threads) for threads in (2, 8)]
        _one_caller(field, server, flat, hnsw[0])
        _rates(field, server.address, hnsw)
        beside_slow_calls(field, server.address)


def _plain(address: str) -> PlainClient:
    return PlainClient(grpc.insecure_channel(address, _DIRECT))


def _one_caller(field: Field, server: Server, flat: str, hnsw: str) -> None:
    awaited, stub = peers.nearword(AsyncClient(server.address)), NearwordStub(server.channel())

    async def ask_async(query: Query) -> Answer:
        return await awaited(query)

    def ask_raw(query: Query) -> Answer:
        if len(query) == 1:
            found = stub.FindNeighbours(pb.FindNeighboursRequest(word=query[0]), timeout=10)
        else:
            a, b, c = query
            found = stub.SolveAnalogy(pb.SolveAnalogyRequest(a=a, b=b, c=c), timeout=10)
        return list(zip(found.words, found.scores, strict=True))

    rows, effort, ask_hnsw = [], max(field.efforts.values()), _plain(hnsw).ask
    contenders = {
        "Client": peers.nearword(Client(server.address)),
        "AsyncClient": ask_async,
        "raw gRPC": ask_raw,
        "plain HNSW server": partial(ask_hnsw, effort=effort),
        "plain flat server": _plain(flat).ask,
        "gensim": peers.gensim(field.gensim),
    }
    for name, workload in field.workloads.items():
        retuned = "plain HNSW server, retuned"
        contenders[retuned] = partial(ask_hnsw, effort=field.efforts[name])
        results = timing.interleaved(contenders, workload.queries, ["gensim", "plain flat server"])
        for who, result in results.items():
            times = map(report.duration, (result.median, result.p99))
            rows.append((name, who, *times, f"{workload.recall(result.answers):.4f}"))
        targets = {"plain HNSW server": 2.5, retuned: None, "plain flat server": 7, "gensim": 10}
        for who, target in targets.items():
            what = f"`Client` against {who}, {name}"
            report.faster(what, results["Client"].median, results[who].median, target)
        what = f"`Client` p99 against plain HNSW server, {name}"
        report.faster(what, results["Client"].p99, results["plain HNSW server"].p99, 2)
    title = f"{field.name}: one caller (efSearch {effort}; retuned, {field.efforts})"
    report.table(title, ("Workload", "Contender", "Median", "p99", "Recall@10"), rows)


def _rates(field: Field, address: str, hnsw: list[str]) -> None:
    """The plain server's rate is its best over both thread counts and both kinds of caller."""
    client, effort = Client(address), max(field.efforts.values())

    async def plain_tasks(target: str, queries: list[Query]) -> float:
        async with grpc.aio.insecure_channel(target, _DIRECT) as channel:
            ask = partial(PlainClient(channel).ask_async, effort=effort)
            return await timing.task_rate(ask, queries)

    def rates(queries: list[Query]) -> dict[Any, float]:
        is_analogy = len(queries[0]) == 3
        batch = partial(client.analogy_many, queries)
        if not is_analogy:
            batch = partial(client.neighbours_many, [word for (word,) in queries])
        found: dict[Any, float] = {
            "threads": timing.threaded_rate(peers.nearword(client), queries),
            "tasks": asyncio.run(timing.task_rate(peers.nearword(AsyncClient(address)), queries)),
            "batches": len(queries) / timing.seconds(batch)[0],
        }
        for target in hnsw:
            ask = partial(_plain(target).ask, effort=effort)
            ask(queries[0])  # connects
            found[target, "threads"] = timing.threaded_rate(ask, queries[:800])
            found[target, "tasks"] = asyncio.run(plain_tasks(target, queries[:800]))
        return found

    for name, workload in field.workloads.items():
        rounds = [rates(workload.queries) for _ in range(_ROUNDS)]
        rate = {who: median(each[who] for each in rounds) for who in rounds[0]}
        best = max(value for who, value in rate.items() if isinstance(who, tuple))
        report.more(f"32 threads against plain HNSW server, {name}", rate["threads"], best, 3)
        report.more(f"32 tasks against plain HNSW server, {name}", rate["tasks"], best, 3)
        report.more(f"Batches against plain HNSW server, {name}", rate["batches"], best, 10)


def beside_slow_calls(field: Field, address: str) -> None:
    """The p99 of cheap calls while another process keeps one slow call running."""
    context = multiprocessing.get_context("spawn")
    ask = peers.nearword(Client(address))
    queries, triples = field.workloads["any"].queries, field.workloads["analogy"].queries
    for kind in ("scans", "batches"):
        idle, busy = [], []
        for _ in range(_ROUNDS):
            idle.append(timing.interleaved({0: ask}, queries)[0].p99)
            started = context.Event()
            other = context.Process(target=_keep_busy, args=(address, kind, triples, started))
            other.start()
            started.wait(60)
            busy.append(timing.interleaved({0: ask}, queries)[0].p99)
            other.terminate()
            other.join()
            timing.settle()
        report.at_most(f"Cheap p99 beside {kind}, over idle", median(busy) / median(idle), 3, "×")


def _keep_busy(address: str, kind: str, triples: list[Query], started: Any) -> None:
    client, end = Client(address), time.monotonic() + 60
    while time.monotonic() < end:
        if kind == "scans":
            client.analogy(*triples[0], method="mul")
        else:
            client.analogy_many(triples[:500])
        started.set()
