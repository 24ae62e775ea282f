"""The client's cache: a hit against a round trip, and the hit rate on Zipf-distributed words."""

from pathlib import Path

import numpy as np

from benchmarks import processes, report, timing
from benchmarks.data_set import DataSet
from nearword.client import Client

_SIZE = 50_000
_TIMED_WORDS = 2000


def measure(data: DataSet) -> None:
    measure_index(data.name, data.folder("default"), data.rng("cache"), 200_000)


def measure_index(name: str, folder: Path, rng: np.random.Generator, count: int) -> None:
    with (
        processes.serving(folder, "--metrics-address", "127.0.0.1:0") as server,
        Client(server.address) as plain,
        Client(server.address, cache=_SIZE) as cached,
    ):
        vocabulary = plain.vocabulary()  # the commonest words come first
        weights = 1 / np.arange(1, len(vocabulary) + 1)
        words = [
            vocabulary[row] for row in rng.choice(len(weights), count, p=weights / weights.sum())
        ]
        hits, previous = 0, {}
        for word in words:
            # A hit gives a new list of the same immutable items, and a reply gives new items.
            best = cached.neighbours(word)[0]
            hits += previous.get(word) is best
            previous[word] = best
        times = timing.interleaved(
            {"hit": cached.neighbours, "round trip": plain.neighbours}, words[-_TIMED_WORDS:]
        )
    report.table(
        f"{name}: `neighbours` with `cache={_SIZE:_}`, on {count:,} Zipf-distributed words",
        ["Median hit", "Median round trip", "Speed-up", "Hit rate, starting empty"],
        [
            [
                *report.compared(times["hit"].median, times["round trip"].median),
                f"{hits / count:.0%}",
            ]
        ],
    )
