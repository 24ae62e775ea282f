"""Finds a peer's fastest setting that reaches the recall goal.

Peers are tuned on the very queries that are timed, which nearword's builder never sees.
"""

from collections.abc import Callable, Mapping
from functools import partial

from benchmarks import timing
from benchmarks.peers import Ask, Peer, Setting
from benchmarks.workloads import Answer, Workload

GOAL = 0.99


def fastest(variants: Mapping[int, Peer], workload: Workload) -> tuple[int, Setting]:
    check = RecallCheck(workload)
    candidates = [
        (variant, setting)
        for variant, peer in variants.items()
        for setting in peer.settings(workload.k, partial(check.lowest, peer.ask))
    ]
    if not candidates:
        raise RuntimeError(f"No setting reaches a recall of {GOAL} on {workload.name}")
    asks = {
        number: partial(variants[variant].ask, k=workload.k, **setting)
        for number, (variant, setting) in enumerate(candidates)
    }
    # A short race picks the finalists, and a longer one decides between them.
    for count, places in ((len(workload.queries) // 10, 4), (len(workload.queries) // 2, 1)):
        if len(asks) > places:
            results = timing.interleaved(asks, workload.queries[:count], turn=count // 2)
            ranked = sorted(results, key=lambda number, times=results: times[number].median)
            asks = {number: asks[number] for number in ranked[:places]}
    return candidates[next(iter(asks))]


class RecallCheck:
    """Asks the hardest queries first, so that a setting that falls short is dismissed early."""

    def __init__(self, workload: Workload) -> None:
        self._workload = workload
        self._last_misses = dict.fromkeys(range(len(workload.queries)), 0)

    def lowest(self, ask: Callable[..., Answer], settings: list[Setting]) -> Setting | None:
        ask = partial(ask, k=self._workload.k)
        return next((each for each in settings if self._is_enough(partial(ask, **each))), None)

    def _is_enough(self, ask: Ask) -> bool:
        workload, misses = self._workload, self._last_misses
        allowed = round((1 - GOAL) * workload.k * len(workload.queries))
        for number in sorted(misses, key=misses.__getitem__, reverse=True):
            misses[number] = workload.misses(number, ask(workload.queries[number]))
            allowed -= misses[number]
            if allowed < 0:
                return False
        return True
