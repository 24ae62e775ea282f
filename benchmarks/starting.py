"""Build time, start-up time, and the memory of a further worker. Nothing timed here is kept."""

import subprocess
import sys
import time
from contextlib import ExitStack
from functools import partial
from statistics import median

from benchmarks import peers, processes, report, timing, workloads
from benchmarks.data_set import DataSet
from benchmarks.peers import Hnsw
from nearword.client import Client

_OPEN_INDEX = """
import sys
from nearword.index import Index
print(Index.open(sys.argv[1]).analogy(*sys.argv[2:]), flush=True)
"""
_MAP_GENSIM = """
import sys
from gensim.models import KeyedVectors
model = KeyedVectors.load(sys.argv[1], mmap="r")
print(model.most_similar(sys.argv[3:], sys.argv[2:3]), flush=True)
"""


def measure(data: DataSet) -> None:
    _ = data.source
    text_load, model = timing.seconds(data.load_text)
    data.gensim_file(model)
    _builds(data, text_load)
    _first_answers(data, text_load)
    _worker_memory(data)


def _builds(data: DataSet, text_load: float) -> None:
    (links,) = Hnsw.variants
    graph, index = timing.seconds(partial(Hnsw.build, data.table.unit, links))
    data.kept(f"{Hnsw.name}-{links}", partial(Hnsw.save, index))
    both = "gensim's load and an HNSW32 build", text_load + graph
    rows = []
    for kind, label, (peer, theirs) in (
        ("default", "Default", both),
        ("no-lists", "`--stored-lists 0`", both),
        ("exact", "`--exact`", ("gensim's load", text_load)),
    ):
        ours, _ = timing.seconds(partial(data.build, kind))
        rows.append((label, peer, *report.compared(ours, theirs)))
    header = "Build", "Against", "nearword", "The other", "Speed-up"
    report.table(f"{data.name}: building from text", header, rows)


def _first_answers(data: DataSet, text_load: float) -> None:
    folder = data.folder("default")

    def served(query: workloads.Query) -> float:
        began = time.perf_counter()
        with processes.serving(folder) as server, Client(server.address) as client:
            client.analogy(*query)
            return time.perf_counter() - began

    starts = {
        "`Index.open`": partial(_first_line, _OPEN_INDEX, folder),
        "`nearword serve`": served,
        "gensim, memory-mapped": partial(_first_line, _MAP_GENSIM, data.gensim_file()),
    }
    results = timing.interleaved(starts, data.workload("analogy").queries[:3], turn=1)
    rows = [(who, report.duration(median(result.answers))) for who, result in results.items()]
    rows.append(("gensim, from text (the load alone)", report.duration(text_load)))
    report.table(f"{data.name}: from a new process to its first answer", ("Start", "Time"), rows)


def _first_line(program: str, path: object, query: workloads.Query) -> float:
    """How long a Python program takes to print, not counting its exit."""
    began = time.perf_counter()
    command = [sys.executable, "-c", program, str(path), *query]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        if not process.stdout.readline():
            raise RuntimeError(f"No answer from:{program}")
        return time.perf_counter() - began


def _worker_memory(data: DataSet) -> None:
    with (
        processes.serving(data.folder("default"), "--workers", "2") as server,
        # Each client has its own connections, so with several every worker gets calls.
        ExitStack() as stack,
    ):
        analogies, words = (data.workload(name).queries for name in ("analogy", "any"))
        for _ in range(6):
            client = stack.enter_context(Client(server.address))
            timing.threaded_rate(peers.nearword(client), words)
            client.analogy_many(analogies)
            for method in ("mul", "direction"):
                client.analogy_many(analogies[:20], method=method)
        private = max(worker.memory_full_info().uss for worker in server.workers())
    row = "Private memory of the larger of two workers, after use", f"{private / 1e6:.0f} MB"
    report.table(f"{data.name}: a further worker", ("What", "Size"), [row])
