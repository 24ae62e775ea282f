"""The index folder: immutable numbered versions, and one pointer to the current one."""

import os
import re
from pathlib import Path

from nearword.errors import InvalidIndexError

POINTER = "CURRENT"
_VERSION = re.compile(r"version-([0-9]{6,9})")


def version_path(folder: Path, version: int) -> Path:
    return folder / f"version-{version:06d}"


def version_of(name: str) -> int | None:
    """The number of the version that a folder of this name holds."""
    match = _VERSION.fullmatch(name)
    return int(match[1]) if match else None


def versions(folder: Path) -> list[int]:
    """The versions on disk, oldest first."""
    return sorted(filter(None, map(version_of, os.listdir(folder))))


def current_version(folder: Path) -> int:
    try:
        name = (folder / POINTER).read_text("ascii", errors="replace").strip()
    except (FileNotFoundError, NotADirectoryError):
        raise InvalidIndexError(
            f"{folder} is not an index folder; make one with `nearword build SOURCE INDEX`"
        ) from None
    except OSError as error:
        raise InvalidIndexError(f"cannot read {folder / POINTER}: {error.strerror}") from None
    version = version_of(name)
    if version is None:
        raise InvalidIndexError(f"{folder / POINTER} is damaged; build the index again")
    return version


def previous_version(folder: Path) -> int | None:
    """The version that was current before this one, if it is still on disk."""
    current = current_version(folder)
    return max((version for version in versions(folder) if version < current), default=None)
