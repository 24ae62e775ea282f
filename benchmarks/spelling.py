"""Suggestions for real misspellings: those in codespell's list, which is for English."""

import time
import zlib
from importlib.resources import files

import numpy as np

from benchmarks import report
from benchmarks.data_set import DataSet
from nearword.index import Index

_SAMPLE = 5000


def measure(data: DataSet) -> None:
    index = Index.open(data.folder("default"))
    pairs = _misspellings(set(index.vocabulary()))
    chosen = data.rng("spelling").permutation(len(pairs))[:_SAMPLE]
    places, counts, seconds = [], [], []
    for typed, meant in (pairs[at] for at in chosen):
        began = time.perf_counter()
        suggestions = index.lookup([typed])[0].suggestions
        seconds.append(time.perf_counter() - began)
        places.append(suggestions.index(meant) if meant in suggestions else -1)
        counts.append(len(suggestions))
    shares = np.equal(places, 0), np.not_equal(places, -1), np.equal(counts, 0)
    times = np.quantile(seconds, [0.5, 0.99])
    report.table(
        f"{data.name}: suggestions for {len(chosen):,} of {len(pairs):,} misspellings",
        ("First is right", "One is right", "None given", "Median", "99th percentile"),
        [[*(f"{share.mean():.1%}" for share in shares), *map(report.duration, times)]],
    )


def _misspellings(known: set[str]) -> list[tuple[str, str]]:
    """The lower-case entries with one correction, where only the correction is known.

    The ranking's weight was chosen on the corrections whose CRC-32 is even, so they are left out.
    """
    lines = (files("codespell_lib") / "data/dictionary.txt").read_text("utf-8").splitlines()
    return [
        (typed, meant)
        for typed, meant in (line.split("->") for line in lines)
        if (typed + meant).islower() and "," not in meant and zlib.crc32(meant.encode()) % 2
        if meant in known and typed not in known
    ]
