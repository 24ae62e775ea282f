"""Both clients over both transports, against Redis and an earlier nearword where there is one.

Every client and every server has a process of its own. There are no stored lists and no cache.
"""

import sys
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from statistics import median

from benchmarks import callers, over_http, peers, processes, redis_peer, report, timing, tuning
from benchmarks.callers import Caller
from benchmarks.data_set import DataSet
from benchmarks.workloads import MAIN, Workload
from nearword.client import Client

_ROUNDS = 3
_PASSES = 2
"""How often one caller asks each query."""
_HTTP, _GRPC, _BASELINE, _REDIS = "HTTP", "gRPC", "Baseline", "Redis"
_CLASSES = "Client", "AsyncClient"
_ABSENT = "–"

Clients = dict[tuple[str, str], Caller]
"""By class and by way: HTTP, gRPC, or the baseline's own client and server over gRPC."""


def measure(data: DataSet) -> None:
    loads = [data.workload(name) for name in MAIN]
    baseline = data.options.baseline
    with ExitStack() as stack:
        ours = _serve(stack, data, data.folder("no-lists"), sys.executable)
        ways = {_HTTP: f"http://{ours.http_address}", _GRPC: ours.address}
        clients = {
            (name, way): _client(stack, name, address)
            for name in _CLASSES
            for way, address in ways.items()
        }
        servers = {_HTTP: ours}
        if baseline:
            earlier = _serve(stack, data, data.baseline_folder("no-lists"), baseline)
            servers[_BASELINE] = earlier
            for name in _CLASSES:
                clients[name, _BASELINE] = _client(stack, name, earlier.address, baseline)
        _one_caller(data, loads, clients)
        _many_callers(data, loads, clients)
        _json(data, loads, servers)
        for_slow_calls = {way: _client(stack, "Client", address) for way, address in ways.items()}
        _beside_slow_calls(data, clients, for_slow_calls)


def _serve(stack: ExitStack, data: DataSet, folder: Path, python: str) -> processes.Server:
    options = "--http-address", "127.0.0.1:0", "--metrics-address", "127.0.0.1:0"
    server = stack.enter_context(processes.serving(folder, *options, python=python))
    with Client(server.address, timeout=120) as client:  # touches the mapped pages
        client.neighbours_many([group[0] for group in data.random_words(2000, "warming")])
    return server


def _client(stack: ExitStack, name: str, address: str, python: str = sys.executable) -> Caller:
    caller = stack.enter_context(callers.started(python))
    caller.call("use_client", name, address)
    return caller


def _one_caller(data: DataSet, loads: list[Workload], clients: Clients) -> None:
    timed, efforts = {}, {}
    with ExitStack() as stack:
        contenders = dict(clients)
        if has_redis := redis_peer.is_installed():
            dump = data.kept("Redis", partial(redis_peer.write, data.table))
            port = stack.enter_context(redis_peer.running(dump))
            redis = contenders["redis-py", _REDIS] = stack.enter_context(callers.started())
        for load in loads:
            if has_redis:
                setting = data.kept_for_seed(f"Redis-{load.name}", partial(_tune, data, port, load))
                redis.call("use_redis", port, data.table.only(load.queries), setting)
                efforts[load] = setting["ef"]
            timed[load] = timing.interleaved(contenders, load.queries * _PASSES)
    _report_transports(data.name, timed)
    if has_redis:
        _report_redis(data.name, timed, efforts)
    else:
        print("Redis is left out: redis-server 8 is not on the path", file=sys.stderr)
    rows = [
        (data.name, load.label, f"`{name}`", way, *_times(result), _recall(load, result))
        for load, results in timed.items()
        for (name, way), result in results.items()
    ]
    header = "Data", "Workload", "Caller", "Way", "Median", "Mean", "p99", "Recall"
    report.table(f"{data.name}: one caller, every contender", header, rows)


def _tune(data: DataSet, port: int, load: Workload) -> peers.Setting:
    ask = redis_peer.RedisClient(port, data.table).ask
    setting = tuning.RecallCheck(load).lowest(ask, peers.efforts(load.k))
    if setting is None:
        raise RuntimeError(f"No EF gives Redis a recall of {tuning.GOAL} on {load.name}")
    return setting


def _times(result: timing.Timings) -> list[str]:
    return [report.duration(seconds) for seconds in (result.median, result.mean, result.p99)]


def _recall(load: Workload, result: timing.Timings) -> str:
    return f"{load.recall(result.answers[: len(load.queries)]):.4f}"


_WAYS_HEADER = _HTTP, _GRPC, _BASELINE, "HTTP's speed-up", "gRPC's speed-up"


def _by_way(rates: Mapping[str, float], show: Callable[[float], str]) -> list[str]:
    """The cells under _WAYS_HEADER."""
    cells = [show(rates[_HTTP]), show(rates[_GRPC])]
    if _BASELINE not in rates:
        return cells + [_ABSENT] * 3
    speed_ups = (report.close_ratio(rates[way] / rates[_BASELINE]) for way in (_HTTP, _GRPC))
    return [*cells, show(rates[_BASELINE]), *speed_ups]


def _report_transports(title: str, timed: dict[Workload, dict]) -> None:
    rows = []
    for name in _CLASSES:
        for load, results in timed.items():
            rates = {way: 1 / each.median for (who, way), each in results.items() if who == name}
            cells = _by_way(rates, lambda rate: report.duration(1 / rate))
            rows.append((title, load.label, f"`{name}`", *cells))
    header = "Data", "Workload", "Caller", *_WAYS_HEADER
    report.table(f"{title}: one caller's median", header, rows)


def _report_redis(title: str, timed: dict[Workload, dict], efforts: dict[Workload, int]) -> None:
    rows = []
    for load, results in timed.items():
        ours, theirs = results["Client", _HTTP], results["redis-py", _REDIS]
        cells = []
        for we, they in (ours.median, theirs.median), (ours.p99, theirs.p99):
            cells += report.duration(we), report.duration(they), report.close_ratio(they / we)
        recalls = f"{_recall(load, ours)}, {_recall(load, theirs)}"
        rows.append((title, load.label, *cells, recalls, efforts[load]))
    times = "Median", "Redis's", "Speed-up", "p99", "Redis's", "Speed-up"
    header = "Data", "Workload", *times, "Recalls", "`EF`"
    report.table(f"{title}: `Client` over HTTP against Redis", header, rows)


def _median_rates(measures: Mapping[str, Callable[[], float]]) -> dict[str, float]:
    rounds = [{way: rate() for way, rate in measures.items()} for _ in range(_ROUNDS)]
    return {way: median(each[way] for each in rounds) for way in measures}


def _many_callers(data: DataSet, loads: list[Workload], clients: Clients) -> None:
    kinds = (
        (f"{timing.THREADS} threads", "Client", "concurrent_rate"),
        (f"{timing.TASKS} tasks", "AsyncClient", "concurrent_rate"),
        ("One, in batches", "Client", "batch_rate"),
    )
    rows = []
    for load in loads:
        for label, name, method in kinds:
            measures = {
                way: partial(caller.call, method, load.queries)
                for (who, way), caller in clients.items()
                if who == name
            }
            cells = _by_way(_median_rates(measures), "{:,.0f}".format)
            rows.append((data.name, load.label, label, *cells))
    header = "Data", "Workload", "Callers", *_WAYS_HEADER
    report.table(f"{data.name}: answers a second from one process", header, rows)


def _json(data: DataSet, loads: list[Workload], servers: dict[str, processes.Server]) -> None:
    rows = []
    for load in loads:
        urls = {way: over_http.urls_of(load, server) for way, server in servers.items()}
        recalls = ", ".join(f"{over_http.recall(load, each):.3f}" for each in urls.values())
        rate = partial(over_http.http_rate, scratch=data.options.scratch)
        rates = _median_rates({way: partial(rate, each) for way, each in urls.items()})
        against = [_ABSENT] * 2
        if _BASELINE in rates:
            against = [
                f"{rates[_BASELINE]:,.0f}",
                report.close_ratio(rates[_HTTP] / rates[_BASELINE]),
            ]
        rows.append((data.name, load.label, f"{rates[_HTTP]:,.0f}", *against, recalls))
    header = "Data", "Workload", "JSON", _BASELINE, "Speed-up", "Recalls"
    report.table(f"{data.name}: JSON answers a second from one worker, by h2load", header, rows)


def _beside_slow_calls(data: DataSet, clients: Clients, others: dict[str, Caller]) -> None:
    queries, triples = data.workload("any").queries, data.workload("analogy").queries
    slow_calls = {
        "`mul` scans": ("analogy", triples[0], {"method": "mul"}),
        "Batches of 1,000 analogies": ("analogy_many", [triples], {}),
    }
    rows = []
    for label, slow_call in slow_calls.items():
        for way, other in others.items():
            cheap, idle, busy = clients["Client", way], [], []
            for _ in range(_ROUNDS):
                idle.append(cheap.time(queries).p99)
                other.call("start_repeating", *slow_call)
                busy.append(cheap.time(queries).p99)
                other.call("stop_repeating")
                timing.settle()
            alone, beside = median(idle), median(busy)
            times = report.duration(alone), report.duration(beside)
            rows.append((data.name, label, way, *times, report.close_ratio(beside / alone)))
    header = "Data", "Slow calls", "Transport", "Idle", "Beside them", "Slowdown"
    report.table(f"{data.name}: p99 of any word's neighbours beside slow calls", header, rows)
