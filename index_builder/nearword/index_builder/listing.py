"""`versions`: what an index folder holds."""

import os
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from nearword.errors import InvalidIndexError
from nearword.index import storage
from nearword.index.storage import folder, history


@dataclass(frozen=True)
class VersionInfo:
    """One version of an index folder. What a damaged manifest cannot tell is None."""

    number: int
    name: str
    """That of its folder. After a copy, two versions can share a number but not a name."""
    state: Literal["current", "staged", "served", "rejected"]
    """`served` is a version that a rollback can return to, and `rejected` one that it left."""
    time: datetime | None
    """When it was built, or installed by `promote`. Format 1 does not tell."""
    source: str | None = None
    size: int | None = None
    """Words."""
    dimension: int | None = None
    bytes: int | None = None
    """On disk."""


def versions(index: str | os.PathLike[str]) -> list[VersionInfo]:
    """The versions of an index folder, oldest first. Their files are not verified.

    Raises `InvalidIndexError` if the folder is no index.

    >>> from nearword.index_builder import build
    >>> _ = build((["cat", "dog"], [[1.0, 0.0], [1.0, 1.0]]), "pets")
    >>> _ = build((["cat", "dog"], [[1.0, 0.0], [0.0, 1.0]]), "pets", stage=True)
    >>> [(each.number, each.state) for each in versions("pets")]
    [(1, 'current'), (2, 'staged')]
    """
    root = Path(index)
    folder.require_index(root)
    current = folder.pointed_to(root)
    events = sorted(history.latest(root), key=lambda event: event.version)
    return [_described(root, event, event.version == current) for event in events]


def _described(root: Path, event: history.Event, is_current: bool) -> VersionInfo:
    built, number, name = event.version
    state: Literal["current"] | history.State = "current" if is_current else event.state
    time = datetime.fromtimestamp(built // 10**9, UTC) if built else None
    with suppress(OSError, InvalidIndexError):
        manifest = storage.Manifest.read(root / name)
        disk = sum((root / name / file).stat().st_size for file in manifest.checksums)
        return VersionInfo(
            number, name, state, time, manifest.source, manifest.size, manifest.dimension, disk
        )
    return VersionInfo(number, name, state, time)
