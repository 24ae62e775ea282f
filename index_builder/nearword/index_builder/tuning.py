"""Finds the cheapest search setting that reaches a recall goal on every workload."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from nearword.index.arrays import Floats, Rows
from nearword.index.clusters import Clusters
from nearword.index.storage import Setting
from nearword.index_builder.workloads import Sample, Workload

_ATTEMPTS = 4
# Of the misses that the goal allows, the share to aim for. The rest is a margin for chance.
_AIM = 0.65
# Of those, the share that may come from unvisited clusters and not from the coarse codes.
_ROUTING_SHARE = 0.8
_SLOPES = np.linspace(0.4, 1.8, 15).tolist()
_EVERY_CLUSTER = 2.0  # an offset that no two products can differ by


class Tuner:
    def __init__(self, clusters: Clusters, assigned: Rows, samples: Iterator[Sample]) -> None:
        self._clusters = clusters
        self._assigned = assigned
        self._sizes = np.bincount(assigned, minlength=clusters.centroids.shape[1])
        self._fresh = samples
        self._samples: list[Sample] = []

    def tune(
        self, depth: int, goal: float, only: Sequence[str] = (), adaptive: bool = True
    ) -> tuple[Setting, dict[str, float]] | None:
        """A setting, and its recall on queries that it was not tuned on; None if none will do."""
        for attempt in range(1, _ATTEMPTS + 1):
            misses = (1 - goal) * _AIM**attempt
            workloads = list(self._sample(0, only).values())
            route = self._cheapest_route(workloads, depth, misses * _ROUTING_SHARE, adaptive)
            setting = self._fewest_candidates(workloads, route, misses)
            if setting is None:
                return None
            unseen = self._sample(attempt, only)
            recalls = {name: self._recall(workload, setting) for name, workload in unseen.items()}
            if all(_lower_bound(recall) >= goal for recall in recalls.values()):
                return setting, {name: round(float(r.mean()), 4) for name, r in recalls.items()}
        return None

    def _sample(self, number: int, only: Sequence[str]) -> Sample:
        while len(self._samples) <= number:
            self._samples.append(next(self._fresh))
        return {name: self._samples[number][name] for name in only or self._samples[number]}

    def _cheapest_route(
        self, workloads: list[Workload], depth: int, misses: float, adaptive: bool
    ) -> Setting:
        """Which clusters to visit. The exact answers' own clusters tell, with no search run."""
        # Axes: workload, query, then cluster or exact answer.
        affinity = np.stack([workload.queries for workload in workloads]) @ self._clusters.centroids
        order = (-affinity).argsort(axis=2)
        homes = self._assigned[np.stack([workload.rows[:, :depth] for workload in workloads])]
        home_rank = np.take_along_axis(order.argsort(axis=2), homes, 2).reshape(len(workloads), -1)
        home_affinity = np.take_along_axis(affinity, homes, 2)
        affinity = np.take_along_axis(affinity, order, 2)
        best, scanned = affinity[:, :, :1], self._sizes[order].cumsum(axis=2)

        fewest = int(_needed(home_rank, misses)) + 1
        fixed = Setting(depth, 0, _EVERY_CLUSTER, fewest, depth, -1)
        if not adaptive:
            return fixed

        def cost(setting: Setting) -> float:
            near = affinity[:, :, : setting.probes] >= setting.slope * best - setting.offset
            last = np.maximum(near.sum(axis=2, keepdims=True) - 1, 0)
            # The geometric mean: halving an easy query's work counts as much as a hard one's.
            return float(np.log1p(np.take_along_axis(scanned, last, 2)).mean())

        options = [fixed]
        for probes in {min(math.ceil(fewest * more), len(self._sizes)) for more in (1.2, 1.6, 2.2)}:
            for slope in _SLOPES:
                gaps = (slope * best - home_affinity).reshape(len(workloads), -1)
                offset = _needed(np.where(home_rank < probes, gaps, _EVERY_CLUSTER), misses)
                options.append(Setting(depth, round(slope, 2), offset, probes, depth, -1))
        return min(options, key=cost)._replace(floor=float(best.min()))

    def _fewest_candidates(
        self, workloads: list[Workload], route: Setting, misses: float
    ) -> Setting | None:
        for factor in (1.3, 1.6, 2, 2.5, 3.2, 4, 6, 8, 12, 16, 24, 32, 64):
            setting = route._replace(candidates=round(route.depth * factor))
            if all(self._recall(each, setting).mean() >= 1 - misses for each in workloads[::-1]):
                return setting
        return None

    def _recall(self, workload: Workload, setting: Setting) -> Floats:
        count = setting.candidates + workload.inputs.shape[1]
        rows, scores = self._clusters.search_many(workload.queries, setting, count)
        recall = workload.recall(rows, scores, setting.depth)
        recall[scores[:, setting.depth + workload.inputs.shape[1] - 1] == -np.inf] = 1  # scanned
        return recall


def _needed(values: Floats | Rows, misses: float) -> float:
    """The least bound that leaves out no more than this share of any workload's values."""
    return float(np.quantile(values, 1 - misses, axis=1, method="higher").max())


def _lower_bound(recall: Floats) -> float:
    return float(recall.mean() - recall.std() / math.sqrt(len(recall)))
