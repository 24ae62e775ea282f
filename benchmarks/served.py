"""A nearword server, with metrics on, against a plain gRPC server over FAISS's HNSW."""

import asyncio
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from statistics import median

import grpc

from benchmarks import peers, plain_server, processes, report, timing, workloads
from benchmarks.data_set import DataSet
from benchmarks.peers import Hnsw
from benchmarks.plain_server import PlainClient
from benchmarks.workloads import Answer, Query, Workload
from nearword.client import AsyncClient, Client
from nearword.v1 import nearword_pb2 as pb
from nearword.v1.nearword_pb2_grpc import NearwordStub

_DIRECT = [("grpc.enable_http_proxy", 0)]
_ROUNDS = 3
_FIXED, _RETUNED = "Plain server, one efSearch", "Plain server, retuned"
_STORED = "`Client`, stored lists"


@dataclass(frozen=True)
class _Addresses:
    searching: str
    """nearword with no stored lists."""
    default: str
    """nearword on the default build."""
    plain: list[str]
    """With 2 threads, and with 8."""


def measure(data: DataSet) -> None:
    loads = [data.workload(name) for name in workloads.MAIN]
    lowest = {load: data.tuned(Hnsw, load).keywords["ef"] for load in loads}
    efforts = {load: {_FIXED: max(lowest.values()), _RETUNED: lowest[load]} for load in loads}
    with ExitStack() as stack:

        def ours(kind: str) -> str:
            server = processes.serving(data.folder(kind), "--metrics-address", "127.0.0.1:0")
            address = stack.enter_context(server).address
            with Client(address) as client:  # touches the mapped pages, with other queries
                client.neighbours_many([group[0] for group in data.random_words(2000, "warming")])
            return address

        def plain(threads: int) -> str:
            graph = data.structure(Hnsw, *Hnsw.variants)
            server = plain_server.running(data.table, graph, data.options.scratch, threads)
            return stack.enter_context(server)

        addresses = _Addresses(ours("no-lists"), ours("default"), [plain(2), plain(8)])
        _one_caller(data.name, addresses, efforts)
        _many_callers(data.name, addresses, efforts)


def _plain(address: str) -> PlainClient:
    return PlainClient(grpc.insecure_channel(address, _DIRECT))


def _one_caller(name: str, at: _Addresses, efforts: dict[Workload, dict[str, int]]) -> None:
    awaited = peers.nearword(AsyncClient(at.searching))
    stub, plain = NearwordStub(grpc.insecure_channel(at.searching, _DIRECT)), _plain(at.plain[0])

    async def ask_async(query: Query) -> Answer:
        return await awaited(query)

    def ask_unary(query: Query) -> Answer:
        if len(query) == 1:
            found = stub.FindNeighbours(pb.FindNeighboursRequest(word=query[0]), timeout=10)
        else:
            a, b, c = query
            found = stub.SolveAnalogy(pb.SolveAnalogyRequest(a=a, b=b, c=c), timeout=10)
        return list(zip(found.words, found.scores, strict=True))

    ours = {
        "`Client`": peers.nearword(Client(at.searching)),
        "`AsyncClient`": ask_async,
        "Unary gRPC": ask_unary,
        _STORED: peers.nearword(Client(at.default)),
    }
    summary, details = [], []
    for load, effort in efforts.items():
        theirs = {who: partial(plain.ask, effort=ef) for who, ef in effort.items()}
        results = timing.interleaved(ours | theirs, load.queries)
        medians = {who: result.median for who, result in results.items()}
        row = partial(_against_plain, medians, report.duration, lambda we, they: they / we)
        summary.append((load.label, *row("`Client`")))
        if load.name != "analogy":
            summary.append((f"{load.label}, with stored lists", *row(_STORED)))
        for who, result in results.items():
            times = map(report.duration, (result.median, result.mean, result.p99))
            recall = f"{load.recall(result.answers):.4f}"
            details.append((load.label, who, *times, recall, effort.get(who, "")))
    header = "Workload", "`Client`", _FIXED, "Speed-up", _RETUNED, "Speed-up"
    report.table(f"{name}: one caller's median, with no stored lists unless said", header, summary)
    header = "Workload", "Contender", "Median", "Mean", "p99", "Recall", "efSearch"
    report.table(f"{name}: one caller, every contender", header, details)


def _against_plain(
    figures: dict[str, float],
    show: Callable[[float], str],
    speed_up: Callable[[float, float], float],
    ours: str,
) -> list[str]:
    cells = [show(figures[ours])]
    for plain in (_FIXED, _RETUNED):
        cells += show(figures[plain]), report.ratio(speed_up(figures[ours], figures[plain]))
    return cells


def _many_callers(name: str, at: _Addresses, efforts: dict[Workload, dict[str, int]]) -> None:
    rows = []
    for load, effort in efforts.items():
        ours = _our_rates(at, load)
        theirs = {who: _best_plain_rate(at.plain, ef, load.queries) for who, ef in effort.items()}
        rounds = [{who: rate() for who, rate in (ours | theirs).items()} for _ in range(_ROUNDS)]
        rates = {who: median(each[who] for each in rounds) for who in rounds[0]}
        row = partial(_against_plain, rates, "{:,.0f}".format, lambda we, they: we / they)
        rows += [(load.label, who, *row(who)) for who in ours]
    header = "Workload", "Callers", "nearword", _FIXED, "Speed-up", _RETUNED, "Speed-up"
    report.table(f"{name}: answers a second, with no stored lists unless said", header, rows)


def _our_rates(at: _Addresses, load: Workload) -> dict[str, Callable[[], float]]:
    client, queries = Client(at.searching), load.queries

    def tasks() -> float:
        return asyncio.run(timing.task_rate(peers.nearword(AsyncClient(at.searching)), queries))

    def threads(client: Client) -> Callable[[], float]:
        return partial(timing.threaded_rate, peers.nearword(client), queries)

    rates = {f"{timing.THREADS} threads": threads(client), f"{timing.TASKS} tasks": tasks}
    if load.name == "analogy":
        batch = partial(client.analogy_many, queries)
    else:
        batch = partial(client.neighbours_many, [word for (word,) in queries])
        rates[f"{timing.THREADS} threads, with stored lists"] = threads(Client(at.default))
    return rates | {"One, in batches": lambda: len(queries) / timing.seconds(batch)[0]}


def _best_plain_rate(addresses: list[str], ef: int, queries: list[Query]) -> Callable[[], float]:
    """Whichever of the plain servers, and of threads and tasks, is fastest in a trial."""

    def threads(address: str) -> float:
        return timing.threaded_rate(partial(_plain(address).ask, effort=ef), queries)

    def tasks(address: str) -> float:
        async def rate() -> float:
            async with grpc.aio.insecure_channel(address, _DIRECT) as channel:
                ask = partial(PlainClient(channel).ask_async, effort=ef)
                return await timing.task_rate(ask, queries)

        return asyncio.run(rate())

    ways = [partial(callers, address) for callers in (threads, tasks) for address in addresses]
    return max(ways, key=lambda rate: rate())
