"""Build time, start-up time, and the memory of a further worker."""

import subprocess
import sys
import time
from statistics import median

import numpy as np
import psutil

from benchmarks import datasets, peers, report, timing
from benchmarks.field import Field
from nearword.client import Client
from tests.processes import NEARWORD, Server

_PEAK_MEMORY = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024)
"""


def measure(field: Field) -> None:
    _ = field.folder, field.hnsw_index, field.build("exact", "--exact")
    field.build("no lists", "--stored-lists", "0")
    taken = field.seconds
    both = taken["gensim"] + taken["hnsw"]
    report.faster("Default build against gensim's load and HNSW32", taken["default"], both, 2)
    report.faster("The same with `--stored-lists 0`", taken["no lists"], both, None)
    report.faster("`build --exact` against gensim's load", taken["exact"], taken["gensim"], 6)

    starts = []
    for query in field.workloads["analogy"].queries[:5]:
        began = time.perf_counter()
        with Server(field.folder) as server, Client(server.address) as client:
            client.analogy(*query)
            starts.append(time.perf_counter() - began)
    report.faster(
        "Start to first answer against gensim's load", median(starts), taken["gensim"], 20
    )

    with Server(field.folder, "--workers", 2) as server, Client(server.address) as client:
        for workload in field.workloads.values():
            timing.threaded_rate(peers.nearword(client), workload.queries)
        for method in ("add", "mul", "direction"):
            client.analogy_many(field.workloads["analogy"].queries[:400], method=method)
        private = max(psutil.Process(w.pid).memory_full_info().uss for w in server.workers())
    report.at_most("Private memory of a further worker", private / 1e6, 150, " MB")


def large(field: Field) -> None:
    """A file of glove.840B's shape, and a tenth of it, made of noisy copies of the field's rows."""
    rows = []
    for size in (220_000, 2_200_000):
        source, folder = field.scratch / "large.txt", field.scratch / "large"
        datasets.write_text(source, _noisy_rows(field, size))
        command = [sys.executable, "-c", _PEAK_MEMORY, *NEARWORD, "build", source, folder]
        taken, peak = timing.seconds(lambda command=command: int(subprocess.check_output(command)))
        with Server(folder) as server, Client(server.address) as client:
            info = client.info()
            queries = [[f"w{row}"] for row in field.rng.integers(size, size=500)]
            latency = timing.interleaved({0: peers.nearword(client)}, queries)[0].median
        memory = f"{peak / 1e9:.2f} GB, {peak / (size * info.dimension * 4):.2f}× the matrix"
        recall = min(info.recall.values(), default=1)
        lists, shape = f"{info.stored_lists:,}", f"{size:,} × {info.dimension}"
        rows.append((shape, f"{taken:.0f} s", memory, recall, lists, report.duration(latency)))
    header = "Shape", "Build", "Peak memory", "Lowest recall", "Stored lists", "`Client`, any word"
    report.table(f"Generated from {field.name}", header, rows)


def _noisy_rows(field: Field, size: int) -> datasets.Rows:
    unit = field.table.unit
    for start in range(0, size, 10_000):
        block = unit[field.rng.integers(len(unit), size=10_000)]
        block += field.rng.standard_normal(block.shape, np.float32) * 0.6 / np.sqrt(unit.shape[1])
        yield from ((f"w{start + at}", vector) for at, vector in enumerate(block))
