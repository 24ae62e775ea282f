"""Finds the least effort at which the graph walk reaches a recall goal on every workload."""

import math
from itertools import product
from typing import get_args

import numpy as np

from nearword.index.arrays import Floats, Rows
from nearword.index.parallel import ordered_map
from nearword.index.search import graph
from nearword.index.search.graph import Shape, Tuned
from nearword.index.search.searcher import Searcher
from nearword.index_builder.progress import progress
from nearword.index_builder.workloads import Sampler, Workload
from nearword.index_builder.writer import Writer

# The numbers below decide how long tuning takes and how fast the walk ends up;
# whatever they are, a result is accepted only if fresh queries confirm its recall.

# A deeper ranking averages over more results, so it needs fewer queries for the same certainty.
_QUERIES = {10: 500, 100: 80, 1000: 16}
_SLACKS = [round(1 + 0.02 * 1.07**step, 4) for step in range(75)]  # 1.02 to 4
_RAMPS = [round(32 * 1.3**step) for step in range(12)]  # visits for each result, 32 to 570
# Of the misses that the goal allows, the share that the slack may spend, and that the slack and
# the ramp may spend together. The rest is a margin for chance, and for queries unlike the samples.
_SLACK_SHARE, _RAMP_SHARE = 0.55, 0.65
_ATTEMPTS = 3
_MOST_SCANNED = 0.5  # a walk that gives up more often than this is slower than scanning at once


def tune_graph(writer: Writer, searcher: Searcher, structure: graph.Graph, goal: float) -> None:
    """Fill in the effort for each shape and depth that reaches the goal, and the recall."""
    unit, manifest = writer.unit, writer.manifest
    sampler = Sampler(unit, writer.lengths, np.random.default_rng(0))
    tuner = Tuner(searcher, structure, sampler, goal)
    cases = list(product(get_args(graph.Shape), graph.DEPTHS))
    with progress("Tuning", len(cases), " settings") as bar:
        for shape, depth in cases:
            # A graph that fails a ranking of 10 is not trusted with a deeper one.
            is_first = depth == graph.DEPTHS[0]
            is_trusted = is_first or (shape, graph.DEPTHS[0]) in structure.tuned
            if is_trusted and (result := tuner.tune(shape, depth)):
                structure.tuned[shape, depth] = result[0]
                manifest.recall |= result[1] if is_first else {}
            bar.update()


class Tuner:
    """Runs the very kernel that queries run."""

    def __init__(
        self, searcher: Searcher, structure: graph.Graph, sampler: Sampler, goal: float
    ) -> None:
        self._searcher, self._graph, self._sampler, self._goal = searcher, structure, sampler, goal
        self._limit = searcher.visit_limit(len(structure.links))

    def tune(self, shape: Shape, depth: int) -> tuple[Tuned, dict[str, float]] | None:
        """The effort, and its recall on queries that it was not tuned on; None to scan.

        The effort has two parts. The slack says how far beyond its kth best result a walk keeps
        looking. The ramp is the number of visits over which the slack grows to its full value, so
        that an easy query ends sooner. This finds the least slack that is enough, then the longest
        ramp, and tries the pair on fresh queries. If those fall short of the goal, they join the
        workloads and it starts over.
        """
        workloads = list(self._sampler.draw(shape, _QUERIES[depth], depth).values())
        for _ in range(_ATTEMPTS):
            slack = self._least_slack(shape, depth, workloads)
            if slack is None:
                return None
            effort = Tuned(slack, self._longest_ramp(shape, depth, workloads, slack), 0)
            unseen = self._sampler.draw(shape, _QUERIES[depth], depth)
            trials = {name: self._try(shape, depth, effort, each) for name, each in unseen.items()}
            recalls, visits = zip(*trials.values(), strict=True)
            if min((each > self._limit).mean() for each in visits) > _MOST_SCANNED:
                return None
            if all(_lower_bound(recall) >= self._goal for recall in recalls):
                hardest = round(max(each.mean() for each in visits))
                means = {name: round(float(trial[0].mean()), 4) for name, trial in trials.items()}
                return Tuned(effort.slack, effort.ramp, hardest), means
            # What failed to confirm it becomes part of what the next attempt must satisfy.
            workloads += unseen.values()
        return None

    def _least_slack(self, shape: Shape, depth: int, workloads: list[Workload]) -> float | None:
        """Climbs from the bottom, where a trial is cheap, in long steps while far from the goal."""
        allowed, step = (1 - self._goal) * _SLACK_SHARE, 0
        for workload in workloads:
            while (misses := self._misses(shape, depth, _SLACKS[step], 0, workload)) > allowed:
                step += max(1, int(2.5 * math.log(misses / allowed)))
                if step >= len(_SLACKS):
                    return None
        return _SLACKS[step]

    def _longest_ramp(
        self, shape: Shape, depth: int, workloads: list[Workload], slack: float
    ) -> int:
        """Bisect for the longest ramp at which no workload misses more than is allowed."""
        allowed, low, high = (1 - self._goal) * _RAMP_SHARE, 0, len(_RAMPS)
        # Visits grow more slowly than the depth does.
        ramps = [0] + [round(ramp * 10 * (depth / 10) ** 0.6) for ramp in _RAMPS]
        while low < high:
            middle = (low + high + 1) // 2
            is_enough = all(
                self._misses(shape, depth, slack, ramps[middle], workload) <= allowed
                for workload in reversed(workloads)  # the easiest suffer first, and cost least
            )
            low, high = (middle, high) if is_enough else (low, middle - 1)
        return ramps[low]

    def _misses(
        self, shape: Shape, depth: int, slack: float, ramp: int, workload: Workload
    ) -> float:
        recall, _ = self._try(shape, depth, Tuned(slack, ramp, 0), workload)
        return 1 - float(recall.mean())

    def _try(
        self, shape: Shape, depth: int, effort: Tuned, workload: Workload
    ) -> tuple[Floats, Rows]:
        """Each query's recall and visits. One that is left to the exact scan misses nothing."""
        searcher, parameters = self._searcher, self._graph.walk(shape, depth, effort, self._limit)
        count = len(workload.lowest)
        step = min(searcher.queries_per_call(depth), count // 8)
        parts = [workload.queries.part(slice(at, at + step)) for at in range(0, count, step)]
        found = ordered_map(
            lambda q: searcher.many(q, searcher.everything, parameters, depth), parts
        )
        columns = zip(*((each.scores, each.counts, each.visits) for each in found), strict=True)
        scores, counts, visits = map(np.concatenate, columns)
        is_scanned = counts < 0
        recall = np.where(is_scanned, 1, workload.recall(scores))
        return recall, np.where(is_scanned, self._limit + 1, np.minimum(visits, self._limit))


def _lower_bound(recall: Floats) -> float:
    return float(recall.mean() - recall.std() / math.sqrt(len(recall)))
