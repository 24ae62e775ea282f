"""Estimates how long a query will take, so that a server can choose where to run it.

The unit is bytes scanned: one core gets through about 30 million of them in a millisecond.
"""

from collections.abc import Mapping
from typing import Any

from nearword.index.index import Index
from nearword.index.search.graph import Shape
from nearword.index.search.ranker import BYTES_PER_RESULT

SLOW = 2**40
"""For a query that reads from disk, guesses spellings, or first has to prepare something."""


def of_rankings(
    index: Index, count: int, shape: Shape | None, k: int, options: Mapping[str, Any]
) -> int:
    """The work of `count` rankings. A `shape` of None stands for a formula that always scans."""
    size = index.version_info.size
    rows = min(size, options.get("within_first") or size)
    if "among" in options:
        rows = min(rows, len(options["among"]))
    for name in ("among_set", "exclude_set"):
        if name in options:
            if (found := index._sets.ready(options[name])) is None:
                return SLOW
            rows = min(rows, len(found.rows)) if name == "among_set" else rows
    return count * index._ranker.estimate(None if options.get("exact") else shape, k, rows)


def of_naming(words: int) -> int:
    return words * BYTES_PER_RESULT


def of_embedding(index: Index) -> int:
    """The work of embedding a few short texts."""
    return 0 if index._text.is_ready else SLOW


def of_matching(index: Index, set_name: str, k: int) -> int:
    found = index._sets.ready(set_name)
    if found is None or found.embedded is None:
        return SLOW
    return of_embedding(index) + found.embedded[1].nbytes + of_naming(k)
