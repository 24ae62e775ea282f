"""Changes an index folder so that a reader, or a crash, sees either the old state or the new."""

import logging
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from nearword.errors import BuildError, InvalidIndexError
from nearword.index import Index, storage
from nearword.index.storage import folder, word_sets
from nearword.results import Info

_LOCK = ".lock"
# Unfinished work has the project's name on it, which shows that a later build may delete it.
_SCRATCH = ".nearword-tmp-"
_STAGING = f"{_SCRATCH}staging"
_NEXT_POINTER = f"{_SCRATCH}pointer"
# Left by earlier releases, rsync, file systems and file managers. These are never touched.
_PASSED_OVER = re.compile(r"\.staging|\.next|\.CURRENT\.\w{6}|lost\+found|\.DS_Store|Thumbs\.db")

log = logging.getLogger("nearword")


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
        _clear_scratch(root)
        staging.mkdir()
        try:
            yield staging, version.number
            for path in (*staging.iterdir(), staging):
                sync(path)
        except BaseException:
            _clear_scratch(root)
            if created and os.listdir(root) == [_LOCK]:
                with suppress(OSError):
                    (root / _LOCK).unlink()
                    root.rmdir()
            raise
        kept = _last_good(root, older)
        staging.rename(root / version.name)
        _point_to(root, version)
        for old in older:
            if old != kept:
                _discard(root / old.name)
        _clear_scratch(root)


def check_replaces(root: Path, new: storage.Manifest) -> None:
    """Refuse a shape that suggests the wrong file, or a cut one, is replacing the index."""
    for version in _current_and_older(root, folder.versions(root)):
        try:
            old = storage.Manifest.read(root / version.name)
        except (OSError, InvalidIndexError):
            continue
        if new.dimension != old.dimension or new.size * 10 < old.size * 9:
            raise BuildError(
                f"{root} holds {old.size:,} words of {old.dimension:,} values, and this build has "
                f"{new.size:,} words of {new.dimension:,} values; "
                "if that is meant, pass --force (in Python, force=True)"
            )
        return


def rollback(index: str | os.PathLike[str]) -> Info:
    """Make the newest whole version before the current one current again.

    Raises `BuildError` if there is no earlier version or the folder cannot be written, and
    `InvalidIndexError` if the folder is no index or every earlier version is damaged.

    >>> from nearword.index_builder import build
    >>> build((["cat", "dog"], [[1.0, 0.0], [1.0, 1.0]]), "pets").version
    1
    >>> build((["cat", "dog"], [[1.0, 0.0], [0.0, 1.0]]), "pets").version
    2
    >>> rollback("pets").version
    1
    """
    root = Path(index)
    folder.current_version(root)  # before the lock file is put in what may be no index
    try:
        with _locked(root):
            current = folder.current_version(root)
            refusal: Exception = BuildError(f"{root} holds no earlier version to return to")
            for version in reversed([each for each in folder.versions(root) if each < current]):
                try:
                    info = Index(storage.Version.open(root / version.name), version.number).info()
                except InvalidIndexError as error:
                    refusal = error
                    continue
                _point_to(root, version)
                return info
            raise refusal
    except OSError as error:
        raise BuildError(f"cannot write {root}: {error.strerror or error}") from error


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
        return bool(folder.pointed_to(root)) or any(
            _has_manifest(root / version.name) for version in folder.versions(root)
        )
    if name == word_sets.FOLDER or folder.version_of(name):
        return (root / name).is_dir()  # whatever it holds, since a copy may be under way
    return name == _LOCK or name.startswith(_SCRATCH) or bool(_PASSED_OVER.fullmatch(name))


def _has_manifest(path: Path) -> bool:
    try:
        storage.Manifest.read(path)
    except (OSError, InvalidIndexError):
        return False
    return True


def _current_and_older(root: Path, versions: list[folder.VersionId]) -> list[folder.VersionId]:
    """Newest first. Without a sound pointer, that is all of them."""
    current = folder.pointed_to(root)
    return [version for version in reversed(versions) if current is None or version <= current]


def _last_good(root: Path, versions: list[folder.VersionId]) -> folder.VersionId | None:
    """The version to keep for a rollback: the current one, unless that is damaged."""
    for version in _current_and_older(root, versions):
        with suppress(InvalidIndexError):
            storage.Version.open(root / version.name)
            return version
    return None


def _discard(path: Path) -> None:
    """Turn a version into scratch, if its checksums prove that a build wrote all that it holds."""
    with suppress(OSError, InvalidIndexError):
        written = {storage.MANIFEST, *storage.Version.open(path).files}
        if not path.is_symlink() and set(os.listdir(path)) == written:
            path.rename(path.with_name(_SCRATCH + path.name))
            return
    log.warning("%s was not deleted: it is incomplete, or not as a build wrote it", path)


def _clear_scratch(root: Path) -> None:
    for path in root.glob(f"{_SCRATCH}*"):
        shutil.rmtree(path, ignore_errors=True)


@contextmanager
def _locked(root: Path) -> Iterator[None]:
    lock = root / _LOCK
    if lock.is_symlink() or (lock.exists() and (not lock.is_file() or lock.stat().st_size)):
        # Taking the lock would empty the file.
        raise BuildError(f"{lock} is not nearword's, whose lock is an empty file; move it away")
    try:
        with FileLock(lock, timeout=0):
            yield
    except Timeout:
        raise BuildError(f"another build is writing to {root}; wait for it to end") from None


def _point_to(root: Path, version: folder.VersionId) -> None:
    pending = root / _NEXT_POINTER
    try:
        pending.write_text(version.name + "\n")
        sync(pending)
        sync(root)
        pending.replace(root / folder.POINTER)
    finally:
        pending.unlink(missing_ok=True)
    sync(root)


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
