"""JSON over HTTP on one worker, against our unary gRPC and a plain FastAPI server, by h2load."""

import json
import re
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from statistics import median
from urllib.parse import urlencode

import httpx
import numpy as np

from benchmarks import processes, report
from benchmarks.data_set import DataSet
from benchmarks.peers import Hnsw
from benchmarks.workloads import Query, Workload
from nearword.v1 import nearword_pb2 as pb
from nearword.v1 import wire

_ROUNDS = 3
_MILLISECONDS = 700
_CONNECTIONS = 16
_RECALL_QUERIES = 200
_ROWS = (("any", "no-lists"), ("analogy", "no-lists"), ("common", "default"))


def measure(data: DataSet) -> None:
    rows = []
    with ExitStack() as stack:
        options = "--http-address", "127.0.0.1:0", "--metrics-address", "127.0.0.1:0"
        servers = {
            kind: stack.enter_context(processes.serving(data.folder(kind), *options))
            for kind in ("no-lists", "default")
        }
        plain = stack.enter_context(_plain_server(data))
        for name, kind in _ROWS:
            load, server, scratch = data.workload(name), servers[kind], data.options.scratch
            effort = data.tuned(Hnsw, load).keywords["ef"]
            ours = urls_of(load, server)
            theirs = [
                f"http://{plain}/rank?{urlencode({'words': query, 'effort': effort}, True)}"
                for query in load.queries
            ]
            recalls = [f"{recall(load, urls):.3f}" for urls in (ours, theirs)]
            rounds = [
                (
                    http_rate(ours, scratch),
                    _grpc_rate(server.address, query, scratch),
                    http_rate(theirs, scratch),
                )
                for query in load.queries[:_ROUNDS]
            ]
            http, *others = map(median, zip(*rounds, strict=True))
            cells = [
                cell for rate in others for cell in (f"{rate:,.0f}", report.ratio(http / rate))
            ]
            label = load.label + (", with stored lists" if kind == "default" else "")
            rows.append((label, f"{http:,.0f}", *cells, " / ".join(recalls)))
    header = "Workload", "HTTP", "Unary gRPC", "Speed-up", "FastAPI", "Speed-up", "Recall / theirs"
    report.table(f"{data.name}: answers a second from one worker, by h2load", header, rows)


@contextmanager
def _plain_server(data: DataSet) -> Iterator[str]:
    scratch, graph = data.options.scratch, data.structure(Hnsw, *Hnsw.variants)
    np.save(scratch / "unit.npy", data.table.unit)
    (scratch / "words.json").write_text(json.dumps(data.table.words))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address, descriptor = f"127.0.0.1:{listener.getsockname()[1]}", listener.fileno()
        module = "benchmarks.plain_http_server"
        command = [sys.executable, "-m", module, graph, scratch, str(descriptor)]
        server = subprocess.Popen(command, pass_fds=[descriptor])
    with server:
        try:
            yield address
        finally:
            server.terminate()


def urls_of(load: Workload, server: processes.Server) -> list[str]:
    return [f"http://{server.http_address}{_path(query)}" for query in load.queries]


def _path(query: Query) -> str:
    if len(query) == 1:
        return f"/v1/neighbours?{urlencode({'word': query[0]})}"
    return f"/v1/analogy?{urlencode(dict(zip('abc', query, strict=True)))}"


def recall(load: Workload, urls: list[str]) -> float:
    with httpx.Client(trust_env=False, timeout=60) as client:
        found = [client.get(url).raise_for_status().json() for url in urls[:_RECALL_QUERIES]]
    pairs = partial(zip, strict=True)
    return load.recall([list(pairs(each["words"], each["scores"])) for each in found])


def http_rate(urls: list[str], scratch: Path) -> float:
    (scratch / "urls").write_text("\n".join(urls))
    return _h2load("--h1", "-i", scratch / "urls")


def _grpc_rate(address: str, query: Query, scratch: Path) -> float:
    """h2load sends only one body, so gRPC repeats a query, and gains from warm CPU caches."""
    if len(query) == 1:
        method, request = "FindNeighbours", pb.FindNeighboursRequest(word=query[0])
    else:
        method, request = "SolveAnalogy", pb.SolveAnalogyRequest(a=query[0], b=query[1], c=query[2])
    message = request.SerializeToString()
    (scratch / "body").write_bytes(b"\0" + len(message).to_bytes(4) + message)
    headers = "-H", "content-type: application/grpc", "-H", "te: trailers"
    return _h2load(*headers, "-d", scratch / "body", f"http://{address}/{wire.SERVICE}/{method}")


def _h2load(*arguments: object) -> float:
    command = ["h2load", "-c", _CONNECTIONS, "-D", f"{_MILLISECONDS}ms", *arguments]
    output = subprocess.check_output([*map(str, command)], text=True, timeout=60)
    done, failed = map(int, re.search(r"(\d+) succeeded, (\d+) failed", output).groups())
    # A gRPC error has the HTTP status 200, but no body. Ten results take over 50 bytes.
    if failed or int(re.search(r"\((\d+)\) data", output)[1]) <= 50 * done:
        raise RuntimeError(f"Requests failed:\n{output}")
    return done * 1000 / _MILLISECONDS
