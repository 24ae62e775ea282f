"""Changes an index folder so that a reader, or a crash, sees either the old state or the new."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from nearword.errors import BuildError, InvalidIndexError
from nearword.index import Index, folder, storage
from nearword.results import Info

_LOCK = ".lock"
_STAGING = ".staging"
_NEXT_POINTER = ".next"
# The last three are put there by file systems and file managers.
_EXPECTED = {folder.POINTER, _LOCK, _STAGING, _NEXT_POINTER, "lost+found", ".DS_Store", "Thumbs.db"}


@contextmanager
def new_version(root: Path) -> Iterator[tuple[Path, int]]:
    """Give a folder to fill and its version number. It becomes current if the block ends well."""
    created = not root.exists()
    if not created:
        _check_is_ours(root)
    root.mkdir(parents=True, exist_ok=True)
    with _locked(root):
        older = folder.versions(root)
        version = folder.next_version(older)
        if version is None:
            raise BuildError(f"{root} has run out of version names; build into a new folder")
        staging = root / _STAGING
        shutil.rmtree(staging, ignore_errors=True)
        staging.mkdir()
        try:
            yield staging, version.number
            for path in (*staging.iterdir(), staging):
                _sync(path)
        except BaseException:
            shutil.rmtree(root if created and not older else staging, ignore_errors=True)
            raise
        kept = _last_good(root, older)
        staging.rename(root / version.name)
        _point_to(root, version)
        for old in older:
            if old != kept:
                shutil.rmtree(root / old.name, ignore_errors=True)


def rollback(index: str | os.PathLike[str]) -> Info:
    """Make the previous version current again, once it is seen to be whole."""
    root = Path(index)
    folder.current_version(root)  # before the lock file is put in what may be no index
    with _locked(root):
        previous = folder.previous_version(root)
        if previous is None:
            raise BuildError(f"{root} holds no earlier version to return to")
        info = Index(storage.Version.open(root / previous.name), previous.number).info()
        _point_to(root, previous)
    return info


def _check_is_ours(root: Path) -> None:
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
        return bool(folder.versions(root) or folder.pointed_to(root))
    return name in _EXPECTED or (folder.version_of(name) is not None and (root / name).is_dir())


def _last_good(root: Path, versions: list[folder.VersionId]) -> folder.VersionId | None:
    """The version to keep for a rollback: the current one, unless that is damaged."""
    current = folder.pointed_to(root)
    for version in reversed(versions):
        if current is None or version <= current:
            with suppress(InvalidIndexError):
                storage.Version.open(root / version.name)
                return version
    return current


@contextmanager
def _locked(root: Path) -> Iterator[None]:
    try:
        with FileLock(root / _LOCK, timeout=0):
            yield
    except Timeout:
        raise BuildError(f"another build is writing to {root}; wait for it to end") from None


def _point_to(root: Path, version: folder.VersionId) -> None:
    pending = root / _NEXT_POINTER
    pending.write_text(version.name + "\n")
    _sync(pending)
    _sync(root)
    pending.replace(root / folder.POINTER)
    _sync(root)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
