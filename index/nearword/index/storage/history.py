"""Which versions of an index folder are staged, were served, or were rolled back from.

Each event is an empty file whose name says it all. None is ever changed, so copying one index
folder over another merges their histories.
"""

import os
import re
from pathlib import Path
from typing import Literal, NamedTuple, cast

from nearword.errors import InvalidIndexError
from nearword.index.storage import folder
from nearword.index.storage.folder import VersionId

FOLDER = "history"
_EVENT = re.compile(r"([0-9a-f]{16})-(staged|served|rejected)-(.+)")

State = Literal["staged", "served", "rejected"]


class Event(NamedTuple):
    time: int
    """Nanoseconds since 1970."""
    version: VersionId
    state: State

    @property
    def name(self) -> str:
        return f"{self.time:016x}-{self.state}-{self.version.name}"


def event_of(name: str) -> Event | None:
    """The event that a file of this name records."""
    match = _EVENT.fullmatch(name)
    if match and (version := folder.version_of(match[3])):
        return Event(int(match[1], 16), version, cast(State, match[2]))
    return None


def recorded(root: Path) -> list[Event]:
    """Every event on disk, oldest first, including those of deleted versions."""
    try:
        names = os.listdir(root / FOLDER)
    except (FileNotFoundError, NotADirectoryError):
        return []
    except OSError as error:
        raise InvalidIndexError(f"cannot read {root / FOLDER}: {error.strerror}") from None
    return sorted(filter(None, map(event_of, names)))


def latest(root: Path) -> list[Event]:
    """The last event of each version on disk, oldest first.

    A version with no record was made current when it was built. So if it is newer than the
    current one, it has been rolled back from.
    """
    current = folder.pointed_to(root)
    last = {event.version: event for event in recorded(root)}
    return sorted(
        last.get(version)
        or Event(version.built, version, "rejected" if current and version > current else "served")
        for version in folder.versions(root)
    )


def _others(root: Path, state: State) -> list[VersionId]:
    current = folder.pointed_to(root)
    return [
        each.version for each in latest(root) if each.state == state and each.version != current
    ]


def staged(root: Path) -> list[VersionId]:
    """The versions that were never made current, oldest first."""
    return _others(root, "staged")


def waiting(root: Path) -> VersionId | None:
    """The newest staged version, unless a later one has been made current in its stead."""
    candidates = staged(root)
    passed = set(folder.versions(root)).difference(candidates)
    if candidates and all(version < candidates[-1] for version in passed):
        return candidates[-1]
    return None


def rejected(root: Path) -> list[VersionId]:
    """The versions that were rolled back from, in that order."""
    return _others(root, "rejected")


def served_before(root: Path) -> list[VersionId]:
    """The versions that a rollback may return to, the last served first."""
    return _others(root, "served")[::-1]


def previous(root: Path) -> VersionId | None:
    """The version served before the current one, passing over any that was rolled back from."""
    return next(iter(served_before(root)), None)
