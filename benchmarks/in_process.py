"""`Index` against ScaNN, FAISS HNSW and gensim."""

from functools import partial
from pathlib import Path

from matplotlib.figure import Figure

from benchmarks import peers, report, timing
from benchmarks.field import Field
from nearword.index import Index

_TARGETS = {"common": 5, "any": 2, "analogy": 2}
_EFFORTS = (0.25, 0.5, 1, 2)

Curves = dict[str, dict[str, list[tuple[float, float]]]]
"""By workload and contender, (recall, seconds) at several settings."""


def measure(field: Field) -> Curves:
    index = peers.nearword(Index.open(field.folder))
    scanns = [peers.Scann(field.table, values_per_code) for values_per_code in (1, 2)]
    rows, curves = [], {}
    for name, workload in field.workloads.items():
        scann = peers.fastest([ask for each in scanns for ask in each.settings(workload)], workload)
        leaves, effort = scann.keywords["leaves"], field.efforts[name]
        contenders = {("nearword", 1): index, ("gensim", 1): peers.gensim(field.gensim)}
        for scale in _EFFORTS:
            contenders["ScaNN", scale] = partial(
                scann, leaves=min(1000, round(leaves * scale) or 1)
            )
            contenders["HNSW", scale] = partial(field.hnsw.ask, effort=round(effort * scale))
        results = timing.interleaved(contenders, workload.queries, scans=[("gensim", 1)])
        settings = {"ScaNN": scann.keywords, "HNSW": {"efSearch": effort}}
        curves[name] = {}
        for (who, scale), result in results.items():
            recall = workload.recall(result.answers)
            curves[name].setdefault(who, []).append((recall, result.median))
            if scale == 1:
                times = map(report.duration, (result.median, result.p99))
                setting = ", ".join(
                    f"{key} {value}" for key, value in settings.get(who, {}).items()
                )
                rows.append((name, who, *times, f"{recall:.4f}", setting))
        ours, theirs = results["nearword", 1].median, results["ScaNN", 1].median
        report.faster(f"`Index` against ScaNN, {name}", ours, theirs, _TARGETS[name])
    header = "Workload", "Contender", "Median", "p99", "Recall@10", "Setting"
    report.table(f"{field.name}: in process", header, rows)
    return curves


def plot(curves: dict[str, Curves], path: Path) -> None:
    figure = Figure(figsize=(11, 3.4 * len(curves)), layout="constrained")
    grid = figure.subplots(len(curves), len(_TARGETS), squeeze=False, sharey="row")
    for row, (data, by_workload) in zip(grid, curves.items(), strict=True):
        for axes, (workload, by_contender) in zip(row, by_workload.items(), strict=True):
            for who, points in by_contender.items():
                recalls, times = zip(*points, strict=True)
                marker = "*" if who == "nearword" else "o"
                size = 14 if who == "nearword" else 5
                axes.plot(recalls, [t * 1e6 for t in times], marker=marker, ms=size, label=who)
            axes.axvline(peers.GOAL, color="0.7", linestyle=":")
            axes.set(
                title=f"{data}, {workload}", xlabel="recall@10", yscale="log", xlim=(0.95, 1.003)
            )
        row[0].set_ylabel("median µs (lower is better)")
    grid[0][0].legend(loc="upper left")
    figure.savefig(path, dpi=100)
