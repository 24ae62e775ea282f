"""`Index` and the default build, against those of an earlier nearword.

Each side builds its own index and searches it in a process of its own, and they take turns.
"""

import os
import shutil
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from statistics import mean
from typing import Any

import numpy as np

from benchmarks import callers, processes, report, timing
from benchmarks.data_set import DataSet
from benchmarks.workloads import MAIN, K, Table

_OURS, _BASELINE = "`Index`", "Baseline"
_PASSES = 3
"""How often each unfiltered query is asked."""
_FILTERED_QUERIES, _AMONG_QUERIES = 500, 100
_AMONG_WORDS = 30_000
_SET = "half"
_WARMING_ROWS = 21_000
"""Enough for a build to make a graph."""

Filtered = tuple[str, dict[str, Any]]
"""A word, and the options with which to ask for its neighbours."""


def _pythons(data: DataSet) -> dict[str, str]:
    return {_OURS: sys.executable, _BASELINE: data.options.baseline}


def searches(data: DataSet) -> None:
    words, rng = data.table.words, data.rng("filters")
    half = [words[row] for row in rng.choice(len(words), len(words) // 2, False)]
    built = {_OURS: data.folder("no-lists"), _BASELINE: data.baseline_folder("no-lists")}
    rows = []
    with ExitStack() as stack:
        sides = {}
        for side, python in _pythons(data).items():
            sides[side] = caller = stack.enter_context(callers.started(python))
            caller.call("use_index", _with_set(data, built[side], half, python))
            caller.time([group[:1] for group in data.random_words(2000, "warming")])
        for load in map(data.workload, MAIN):
            timed = timing.interleaved(sides, load.queries * _PASSES)
            recalls = [load.recall(each.answers[: len(load.queries)]) for each in timed.values()]
            rows.append(_row(data, load.label, timed, recalls))
        for caller in sides.values():
            caller.call("use_filters")
        for label, queries in _filters(data, rng):
            timed = timing.interleaved(sides, queries, turn=len(queries) // 10)
            exact = list(_exact(data.table, queries, half))
            recalls = [_recall(exact, each.answers) for each in timed.values()]
            rows.append(_row(data, label, timed, recalls))
    times = "Median", "Baseline's", "Speed-up", "p99", "Baseline's", "Speed-up"
    title = f"{data.name}: searches in process against the baseline, with no stored lists"
    report.table(title, ("Data", "Workload", *times, "Recalls"), rows)


def _with_set(data: DataSet, index: Path, words: list[str], python: str) -> Path:
    """Links to the index's files, and a set beside them, so that a kept index stays as it is."""
    folder = data.options.scratch / f"{index.name}-with-set"
    shutil.copytree(index, folder, copy_function=os.symlink)
    lines = data.options.scratch / "set.txt"
    lines.write_text("\n".join(words), encoding="utf-8")
    processes.run("sets", "add", folder, _SET, lines, python=python)
    return folder


def _filters(data: DataSet, rng: np.random.Generator) -> Iterator[tuple[str, list[Filtered]]]:
    """Any word's neighbours, under filters that are drawn without regard to it."""
    words = data.table.words

    def draw(count: int) -> list[str]:
        return [words[row] for row in rng.choice(len(words), count, False)]

    asked = partial(draw, _FILTERED_QUERIES)
    yield "`exclude` of 100 words", [(word, {"exclude": draw(100)}) for word in asked()]
    yield "`among_set` of half the words", [(word, {"among_set": _SET}) for word in asked()]
    yield "`exclude_set` of half the words", [(word, {"exclude_set": _SET}) for word in asked()]
    for first in (len(words) // 2, len(words) // 10):
        yield f"`within_first` {first:,}", [(word, {"within_first": first}) for word in asked()]
    count = min(_AMONG_WORDS, len(words) // 2)
    among = [(word, {"among": draw(count)}) for word in draw(_AMONG_QUERIES)]
    yield f"`among` of {count:,} words", among


def _exact(table: Table, queries: Sequence[Filtered], half: list[str]) -> Iterator[set[str]]:
    def marked(words: list[str]) -> np.ndarray:
        marks = np.zeros(len(table.words), bool)
        marks[[table.row[word] for word in words]] = True
        return marks

    in_set, rows = marked(half), np.arange(len(table.words))
    allowed_by = {
        "exclude": lambda words: ~marked(words),
        "among": marked,
        "among_set": lambda _: in_set,
        "exclude_set": lambda _: ~in_set,
        "within_first": lambda first: rows < first,
    }
    for start in range(0, len(queries), 100):
        part = queries[start : start + 100]
        products = table.unit[[table.row[word] for word, _ in part]] @ table.unit.T
        for (word, options), scores in zip(part, products, strict=True):
            ((name, value),) = options.items()
            allowed = np.flatnonzero(allowed_by[name](value) & (rows != table.row[word]))
            yield {table.words[row] for row in allowed[np.argpartition(scores[allowed], -K)[-K:]]}
    timing.settle()


def _recall(exact: list[set[str]], answers: Sequence[Any]) -> float:
    return mean(
        len(best & set(dict(found))) / K for best, found in zip(exact, answers, strict=True)
    )


def _row(
    data: DataSet, label: str, timed: Mapping[str, timing.Timings], recalls: list[float]
) -> list[str]:
    ours, theirs, cells = timed[_OURS], timed[_BASELINE], []
    for we, they in (ours.median, theirs.median), (ours.p99, theirs.p99):
        cells += report.duration(we), report.duration(they), report.close_ratio(they / we)
    return [data.name, label, *cells, ", ".join(f"{recall:.4f}" for recall in recalls)]


def builds(data: DataSet) -> None:
    pythons, folder = _pythons(data), data.options.scratch / "timed-build"
    build = partial(processes.run, "build", data.source, folder)
    for python in pythons.values():  # so that no timed build compiles the kernels
        build("--limit", _WARMING_ROWS, python=python)
        shutil.rmtree(folder)
    seconds, sizes = {side: [] for side in pythons}, {}
    for side in (_OURS, _BASELINE, _BASELINE, _OURS):  # steady drift falls on both alike
        seconds[side].append(timing.seconds(partial(build, python=pythons[side]))[0])
        sizes[side] = sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
        shutil.rmtree(folder)
    row = (
        data.name,
        *(", ".join(f"{each:.1f} s" for each in times) for times in seconds.values()),
        report.close_ratio(mean(seconds[_BASELINE]) / mean(seconds[_OURS])),
        *(f"{sizes[side] / 1e6:,.1f} MB" for side in pythons),
        f"{sizes[_OURS] / sizes[_BASELINE] - 1:+.1%}",
    )
    header = "Data", "Two builds", "Baseline's", "Speed-up", "Size", "Baseline's", "Change"
    report.table(f"{data.name}: the default build against the baseline", header, [row])
