"""Prints results as Markdown tables."""

from collections.abc import Iterable, Sequence

_targets: list[Sequence[str]] = []


def table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print(f"\n### {title}\n")
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(map(str, row)) + " |", flush=True)


def duration(seconds: float) -> str:
    if seconds < 0.00001:
        return f"{seconds * 1e6:.1f} µs"
    if seconds < 0.002:
        return f"{seconds * 1e6:,.0f} µs"
    return f"{seconds * 1e3:.1f} ms" if seconds < 0.1 else f"{seconds:.2f} s"


def faster(what: str, ours: float, theirs: float, target: float | None) -> None:
    """Record two times."""
    _ratio(what, duration(ours), duration(theirs), theirs / ours, target)


def more(what: str, ours: float, theirs: float, target: float | None) -> None:
    """Record two rates."""
    _ratio(what, f"{ours:,.0f}/s", f"{theirs:,.0f}/s", ours / theirs, target)


def at_most(what: str, value: float, limit: float, unit: str) -> None:
    _targets.append((what, f"{value:.1f}{unit}", "", "", f"{limit:g}{unit}", _met(value <= limit)))


def targets(title: str) -> None:
    """Print, and forget, what was recorded."""
    if _targets:
        table(title, ("What", "nearword", "Peer", "Ratio", "Target", "Met"), _targets)
    _targets.clear()


def _ratio(what: str, ours: str, theirs: str, ratio: float, target: float | None) -> None:
    verdict = ("", "") if target is None else (f"{target:g}×", _met(ratio >= target))
    _targets.append((what, ours, theirs, f"{ratio:.1f}×", *verdict))


def _met(is_met: bool) -> str:
    return "yes" if is_met else "**no**"
