"""Prints results as Markdown tables, and progress to standard error."""

import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager


def table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print(f"\n### {title}\n")
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(map(str, row)) + " |", flush=True)


def duration(seconds: float) -> str:
    if seconds < 0.00001:
        return f"{seconds * 1e6:.1f} µs"
    if seconds < 0.002:
        return f"{seconds * 1e6:,.0f} µs"
    if seconds < 0.1:
        return f"{seconds * 1e3:.1f} ms"
    return f"{seconds:.2f} s" if seconds < 10 else f"{seconds:.0f} s"


def ratio(value: float) -> str:
    return f"{value:.1f}×" if value < 20 else f"{value:,.0f}×"


def close_ratio(value: float) -> str:
    """With two decimals, so that a little slower does not read as level."""
    return f"{value:.2f}×"


def compared(ours: float, theirs: float) -> tuple[str, str, str]:
    """Two times, and how many times as fast the first is."""
    return duration(ours), duration(theirs), ratio(theirs / ours)


@contextmanager
def progress(what: str) -> Iterator[None]:
    began = time.perf_counter()
    yield
    print(f"[{what}: {time.perf_counter() - began:.1f} s]", file=sys.stderr, flush=True)
