"""The index folder: immutable versions, and one pointer to the current one."""

import os
import re
import time
from pathlib import Path
from typing import NamedTuple

from nearword.errors import InvalidIndexError

POINTER = "CURRENT"
_VERSION = re.compile(r"version-([0-9]{6,9})(?:-([0-9a-f]{16}))?")


class VersionId(NamedTuple):
    """What the name of a version's folder says. Older versions sort first.

    Numbers alone would not do: every fresh index starts at 1, so copying one index folder into
    another would overwrite files that a server has mapped.
    """

    built: int
    """The build time in nanoseconds since 1970, or 0 for format 1, whose names have none."""
    number: int
    name: str


def version_of(name: str) -> VersionId | None:
    """The version that a folder of this name holds."""
    match = _VERSION.fullmatch(name)
    return VersionId(int(match[2] or "0", 16), int(match[1]), name) if match else None


def versions(folder: Path) -> list[VersionId]:
    """The versions on disk, oldest first."""
    try:
        names = os.listdir(folder)
    except OSError as error:
        raise InvalidIndexError(f"cannot read {folder}: {error.strerror}") from None
    return sorted(filter(None, map(version_of, names)))


def next_version(older: list[VersionId]) -> VersionId | None:
    """A version that follows all of these, whatever the clock says; None if no name is left."""
    number = max((version.number for version in older), default=0) + 1
    built = max(time.time_ns(), max((version.built for version in older), default=0) + 1)
    return version_of(f"version-{number:06d}-{built:016x}")


def current_version(folder: Path) -> VersionId:
    try:
        name = (folder / POINTER).read_text("ascii", errors="replace").strip()
    except (FileNotFoundError, NotADirectoryError):
        if _has_versions(folder):
            raise InvalidIndexError(
                f"{folder} has no current version; choose one with `nearword promote`"
            ) from None
        raise InvalidIndexError(
            f"{folder} is not an index folder; make one with `nearword build SOURCE INDEX`"
        ) from None
    except OSError as error:
        raise InvalidIndexError(f"cannot read {folder / POINTER}: {error.strerror}") from None
    version = version_of(name)
    if version is None:
        raise InvalidIndexError(f"{folder / POINTER} is damaged; build the index again")
    return version


def require_index(folder: Path) -> None:
    """Refuse a folder that is no index. One whose versions are all staged has no pointer yet."""
    if not _has_versions(folder):
        current_version(folder)


def _has_versions(folder: Path) -> bool:
    return os.path.isdir(folder) and bool(versions(folder))


def pointed_to(folder: Path) -> VersionId | None:
    """The current version, or None if the pointer is missing or damaged."""
    try:
        return current_version(folder)
    except InvalidIndexError:
        return None


def numbered_version(folder: Path, number: int) -> VersionId:
    """The current version if it has this number, else the newest that has."""
    matches = [version for version in versions(folder) if version.number == number]
    if not matches:
        raise InvalidIndexError(f"{folder} holds no version {number}")
    current = pointed_to(folder)
    return current if current in matches else matches[-1]
