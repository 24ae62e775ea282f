"""Word sets and texts: what a set adds to a call, `match`, and `embed` against gensim.

`python -m benchmarks.text INDEX GENSIM_FILE` runs the last alone, on an index and a saved
`KeyedVectors` of the same words.
"""

import argparse
import re
import time
from functools import partial

import numpy as np
from gensim.models import KeyedVectors
from threadpoolctl import threadpool_limits

from benchmarks import processes, report, timing
from benchmarks.data_set import DataSet
from nearword.client import Client
from nearword.index import Index
from nearword.index_builder import add_set, remove_set

_CALLS = 2000
_TEXTS = 10_000
_ROUNDS = 7
_WORD = re.compile(r"\w+")


def measure(data: DataSet) -> None:
    folder, rng = data.folder("default"), data.rng("text")
    vocabulary = Index.open(folder).vocabulary()
    allowed = rng.choice(len(vocabulary), min(30_000, len(vocabulary) // 2), replace=False)
    sets = {
        "allowed": [vocabulary[row] for row in allowed],
        "stop": vocabulary[:300],
        "labels": list(dict.fromkeys(_texts(vocabulary, rng, 20_000, 2)))[:5000],
    }
    try:
        for name, lines in sets.items():
            add_set(folder, name, lines)
        with (
            processes.serving(folder, "--metrics-address", "127.0.0.1:0") as server,
            Client(server.address, timeout=60) as client,
        ):
            _filters(data, client, vocabulary, len(allowed))
            _match(data, client, vocabulary, len(sets["labels"]))
    finally:
        for name in sets.keys() & Index.open(folder).info().sets:
            remove_set(folder, name)  # other parts use the same index
    _embed(data.name, Index.open(folder), data.gensim, data.rng("texts"))


def _zipf(vocabulary: list[str], rng: np.random.Generator, count: int) -> list[str]:
    """Words whose chance is one over their place in the file."""
    weights = 1 / np.arange(1, len(vocabulary) + 1)
    return [vocabulary[row] for row in rng.choice(len(weights), count, p=weights / weights.sum())]


def _texts(vocabulary: list[str], rng: np.random.Generator, count: int, length: int) -> list[str]:
    words = _zipf(list(filter(str.isalpha, vocabulary)), rng, count * length)
    return [" ".join(words[at : at + length]).capitalize() for at in range(0, len(words), length)]


def _filters(data: DataSet, client: Client, vocabulary: list[str], allowed: int) -> None:
    rng, rows = data.rng("set queries"), []
    calls = {
        "none": client.neighbours,
        f"Among {allowed:,} random words": partial(client.neighbours, among_set="allowed"),
        "Without the first 300 words": partial(client.neighbours, exclude_set="stop"),
    }
    for ask in calls.values():
        ask(vocabulary[-1])  # connects, and prepares the set
    # Common words have stored lists, which make the unfiltered call faster.
    for kind, words in {
        "Uniform": [vocabulary[row] for row in rng.integers(len(vocabulary), size=_CALLS)],
        "Zipf": _zipf(vocabulary, rng, _CALLS),
    }.items():
        times = timing.interleaved(calls, words)
        plain = times.pop("none").median
        rows += [(name, kind, *_cost(each.median, plain)) for name, each in times.items()]
    report.table(
        f"{data.name}: median `Client.neighbours` with a word set",
        ("Set", "Query words", "With the set", "Unfiltered", "Cost"),
        rows,
    )


def _match(data: DataSet, client: Client, vocabulary: list[str], labels: int) -> None:
    titles = _texts(vocabulary, data.rng("titles"), _CALLS, 6)
    client.match(titles[-1], "labels")  # embeds the labels
    times = timing.interleaved(
        {
            "match": lambda query: client.match(query[0], "labels"),
            "similarity": lambda query: client.similarity(*query[1]),
        },
        [(title, title.split()[-2:]) for title in titles],
    )
    report.table(
        f"{data.name}: median `Client.match` of six words against {labels:,} labels",
        ("`match`", "`similarity`", "Cost"),
        [_cost(times["match"].median, times["similarity"].median)],
    )


def _embed(name: str, index: Index, gensim: KeyedVectors, rng: np.random.Generator) -> None:
    vocabulary, mean = index.vocabulary(), gensim.get_mean_vector
    contenders = index.embed, lambda texts: [mean(_WORD.findall(text.lower())) for text in texts]
    times = np.empty((_ROUNDS, len(contenders)))
    # Each round has new texts, and the median leaves out the first round's loading.
    with threadpool_limits(1):
        for seconds in times:
            texts = _texts(vocabulary, rng, _TEXTS, 8)
            for at, embed in enumerate(contenders):
                seconds[at] = timing.each(embed, [texts], time.process_time).median
    report.table(
        f"{name}: {_TEXTS:,} texts of eight words, CPU time on one thread, median of {_ROUNDS}",
        ("`Index.embed`", "gensim's `get_mean_vector`", "Speed-up"),
        [report.compared(*np.median(times, axis=0))],
    )


def _cost(seconds: float, baseline: float) -> tuple[str, str, str]:
    return report.duration(seconds), report.duration(baseline), f"{seconds / baseline:.2f}×"


def main() -> None:
    parser = argparse.ArgumentParser(description="Time `embed` against gensim.")
    parser.add_argument("index")
    parser.add_argument("gensim_file")
    arguments = parser.parse_args()
    index, gensim = Index.open(arguments.index), KeyedVectors.load(arguments.gensim_file)
    _embed(arguments.index, index, gensim, np.random.default_rng())


if __name__ == "__main__":
    main()
