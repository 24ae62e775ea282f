"""`Index` against ScaNN and SymphonyQG, each retuned for each workload."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from benchmarks import peers, report, timing, workloads
from benchmarks.data_set import DataSet
from benchmarks.peers import Peer, Scann, Symphony
from benchmarks.workloads import Answer, Workload
from nearword.index import Index

OURS = "`Index`"


@dataclass(frozen=True)
class Comparison:
    workload: Workload
    timings: dict[str, timing.Timings]
    settings: dict[str, str]


def compare(
    data: DataSet, index: Index, workload: Workload, against: Sequence[type[Peer]]
) -> Comparison:
    tuned = {peer.name: data.tuned(peer, workload) for peer in against}
    contenders = {OURS: peers.nearword(index, workload.k), **tuned}
    timings = timing.interleaved(contenders, workload.queries)
    return Comparison(workload, timings, {name: _describe(ask) for name, ask in tuned.items()})


def _describe(ask: "partial[Answer]") -> str:
    peer = ask.func.__self__
    setting = {peer.variant_name: peer.variant} | ask.keywords
    return ", ".join(f"{name} {value}" for name, value in setting.items() if name != "k")


def searches(data: DataSet) -> None:
    index, against = data.index("no-lists"), (Scann, Symphony)
    found = [compare(data, index, data.workload(name), against) for name in data.options.workloads]
    medians, tails = [], []
    for each in found:
        ours, scann, symphony = each.timings.values()
        medians.append(
            (
                each.workload.label,
                *(report.duration(timings.median) for timings in (ours, scann, symphony)),
                *(report.ratio(peer.median / ours.median) for peer in (scann, symphony)),
                f"{each.workload.recall(ours.answers):.4f}",
            )
        )
        mean, p99 = report.compared(ours.mean, scann.mean), report.compared(ours.p99, scann.p99)
        tails.append((each.workload.label, *mean, *p99))
    title = f"{data.name}: searches in process, with no stored lists"
    names = [peer.name for peer in against]
    header = (
        "Workload",
        OURS,
        *names,
        *(f"Speed-up over {name}" for name in names),
        f"{OURS} recall",
    )
    report.table(f"{title}: median", header, medians)
    header = "Workload", f"{OURS} mean", "ScaNN mean", "Speed-up", f"{OURS} p99", "ScaNN p99"
    report.table(f"{title}: mean and p99", (*header, "Speed-up"), tails)
    details(f"{title}: every contender", found)


def details(title: str, found: Sequence[Comparison]) -> None:
    rows = [
        (
            each.workload.label,
            who,
            *map(report.duration, (timings.median, timings.mean, timings.p99)),
            f"{each.workload.recall(timings.answers):.4f}",
            each.settings.get(who, ""),
        )
        for each in found
        for who, timings in each.timings.items()
    ]
    header = "Workload", "Contender", "Median", "Mean", "p99", "Recall", "Setting"
    report.table(title, header, rows)


def stored_lists(data: DataSet) -> None:
    """The default build, which looks some answers up, against one that searches for them all."""
    default, searching, rows = data.index("default"), data.index("no-lists"), []
    for workload in map(data.workload, ("common", "any")):
        contenders = {
            "default": peers.nearword(default),
            "searching": peers.nearword(searching),
            "one more": peers.nearword(default, workloads.K + 1),
        }
        results = timing.interleaved(contenders, workload.queries)
        medians = (report.duration(result.median) for result in results.values())
        rows.append(
            (workload.label, *medians, f"{workload.recall(results['default'].answers):.4f}")
        )
    stored = default.info().stored_lists
    title = f"{data.name}: median in process; the default build stores lists for {stored:,} words"
    header = "Workload", "With stored lists", "Without", "With, k = 11", "Recall with"
    report.table(title, header, rows)
