"""Estimates how long a query will take, so that a server can choose where to run it.

The unit is bytes scanned: one core gets through about 30 million of them in a millisecond.
"""

from collections.abc import Mapping
from typing import Any

from nearword.index.graph import Shape
from nearword.index.index import Index
from nearword.index.ranker import BYTES_PER_RESULT


def of_rankings(
    index: Index, count: int, shape: Shape | None, k: int, options: Mapping[str, Any]
) -> int:
    """The work of `count` rankings. A `shape` of None stands for a formula that always scans."""
    size = index.info().size
    rows = min(size, options.get("within_first") or size)
    if "among" in options:
        rows = min(rows, len(options["among"]))
    return count * index._ranker.estimate(None if options.get("exact") else shape, k, rows)


def of_naming(words: int) -> int:
    return words * BYTES_PER_RESULT
