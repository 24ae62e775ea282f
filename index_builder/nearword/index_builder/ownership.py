"""Tells an index folder, and what nearword wrote in it, from other people's files."""

import os
import re
from contextlib import suppress
from pathlib import Path

from nearword.errors import BuildError, InvalidIndexError
from nearword.index import storage
from nearword.index.storage import folder, history, set_files

LOCK = ".lock"
SCRATCH = ".nearword-tmp-"
"""Unfinished work has the project's name on it, which shows that a later build may delete it."""
# Left by earlier releases, rsync, file systems and file managers. These are never touched.
_PASSED_OVER = re.compile(r"\.staging|\.next|\.CURRENT\.\w{6}|lost\+found|\.DS_Store|Thumbs\.db")


def check_is_ours(root: Path) -> None:
    if not root.is_dir():
        raise BuildError(f"{root} is a file; INDEX must be a new, empty or index folder")
    foreign = [name for name in os.listdir(root) if not _is_ours(root, name)]
    if foreign:
        raise BuildError(
            f"{root} holds {min(foreign)!r}, which is no part of an index; "
            "INDEX must be a new, empty or index folder"
        )


def _is_ours(root: Path, name: str) -> bool:
    if name == folder.POINTER:
        # Other programs, LevelDB among them, keep a file of this name too.
        return bool(folder.pointed_to(root)) or any(
            _has_manifest(root / version.name) for version in folder.versions(root)
        )
    if name == history.FOLDER:
        # rsync hides a file behind a dot until it has all arrived.
        return (root / name).is_dir() and all(
            history.event_of(each) or each.startswith(".") or _PASSED_OVER.fullmatch(each)
            for each in os.listdir(root / name)
        )
    if name == set_files.FOLDER or folder.version_of(name):
        return (root / name).is_dir()  # whatever it holds, since a copy may be under way
    return name == LOCK or name.startswith(SCRATCH) or bool(_PASSED_OVER.fullmatch(name))


def _has_manifest(path: Path) -> bool:
    try:
        storage.Manifest.read(path)
    except (OSError, InvalidIndexError):
        return False
    return True


def is_as_built(path: Path) -> bool:
    """Whether a version's checksums prove that a build wrote all that its folder holds."""
    with suppress(OSError, InvalidIndexError):
        written = {storage.MANIFEST, *storage.Version.open(path).files}
        return not path.is_symlink() and set(os.listdir(path)) == written
    return False
