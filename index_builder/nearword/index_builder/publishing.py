"""Changes an index folder so that a reader, or a crash, sees either the old state or the new."""

import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from nearword.errors import BuildError
from nearword.index.storage import folder, history
from nearword.index.storage.folder import VersionId
from nearword.index_builder.ownership import LOCK, SCRATCH, check_is_ours

_STAGING = f"{SCRATCH}staging"
_NEXT_POINTER = f"{SCRATCH}pointer"


@contextmanager
def changing(root: Path) -> Iterator[None]:
    """Hold the folder's lock, with no scratch left before or after. Raises no `OSError`."""
    try:
        with _locked(root):
            _clear_scratch(root)
            try:
                yield
            finally:
                _clear_scratch(root)
    except OSError as error:
        raise _cannot_write(root, error) from error


@contextmanager
def adding(root: Path) -> Iterator[Path]:
    """`changing`, for a folder that may be new. Gives an empty folder to fill and `stage`."""
    try:
        if not (created := not root.exists()):
            check_is_ours(root)
        root.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise _cannot_write(root, error) from error
    with changing(root):
        next_version(root)  # refuses now, and not after hours of work
        (root / _STAGING).mkdir()
        try:
            yield root / _STAGING
        except BaseException:
            _clear_scratch(root)
            if created and os.listdir(root) == [LOCK]:
                with suppress(OSError):
                    (root / LOCK).unlink()
                    root.rmdir()
            raise


def next_version(root: Path) -> VersionId:
    # Deleted versions count, so that a number in a log never means two things.
    known = [*folder.versions(root), *(event.version for event in history.recorded(root))]
    if version := folder.next_version(known):
        return version
    raise BuildError(f"{root} has run out of version names; build into a new folder")


def stage(root: Path) -> VersionId:
    """Turn the folder that `adding` gave into a version that waits to be made current."""
    staging, version = root / _STAGING, next_version(root)
    for path in (*staging.iterdir(), staging):
        sync(path)
    _record(root, version, "staged")  # first, since a version with no record counts as served
    staging.rename(root / version.name)
    sync(root)
    return version


def make_current(root: Path, version: VersionId) -> None:
    """Serve a version, so that a rollback returns to the one that is current now."""
    _settle(root)
    _prepare_pointer(root, version)
    _switch_pointer(root)
    _record(root, version, "served")  # last, so that no rollback goes to what was never served


def return_to(root: Path, version: VersionId) -> None:
    """Serve an earlier version again, and reject the one that is current now."""
    _prepare_pointer(root, version)  # first, so that a full disk changes nothing
    _record(root, folder.current_version(root), "rejected")
    _switch_pointer(root)


def _settle(root: Path) -> None:
    """Write down what only the pointer tells, before it moves."""
    current, events = folder.pointed_to(root), history.latest(root)
    for event in set(events).difference(history.recorded(root)):
        _write(root, event)
    # A copy or a kill can leave a current version that is not on record as the last one served.
    served = [event.version for event in events if event.state == "served"]
    for event in events:
        if event.version == current and event.state != "rejected" and served[-1:] != [current]:
            _record(root, event.version, "served")


def _record(root: Path, version: VersionId, state: history.State) -> None:
    """Add an event that follows all the others, whatever the clock says."""
    last = max((each.time for each in history.recorded(root) + history.latest(root)), default=0)
    _write(root, history.Event(max(time.time_ns(), last + 1), version, state))


def _write(root: Path, event: history.Event) -> None:
    if history.event_of(event.name) is None:
        raise BuildError(f"{root} has run out of version names; build into a new folder")
    (root / history.FOLDER).mkdir(exist_ok=True)
    (root / history.FOLDER / event.name).touch()
    sync(root / history.FOLDER)
    sync(root)


def _prepare_pointer(root: Path, version: VersionId) -> None:
    (root / _NEXT_POINTER).write_text(version.name + "\n")
    sync(root / _NEXT_POINTER)


def _switch_pointer(root: Path) -> None:
    (root / _NEXT_POINTER).replace(root / folder.POINTER)
    sync(root)


def _clear_scratch(root: Path) -> None:
    with suppress(OSError):
        (root / _NEXT_POINTER).unlink()
    for path in root.glob(f"{SCRATCH}*"):
        shutil.rmtree(path, ignore_errors=True)


def _cannot_write(root: Path, error: OSError) -> BuildError:
    return BuildError(f"cannot write {root}: {error.strerror or error}")


@contextmanager
def _locked(root: Path) -> Iterator[None]:
    lock = root / LOCK
    if lock.is_symlink() or (lock.exists() and (not lock.is_file() or lock.stat().st_size)):
        # Taking the lock would empty the file.
        raise BuildError(f"{lock} is not nearword's, whose lock is an empty file; move it away")
    try:
        with FileLock(lock, timeout=0):
            yield
    except Timeout:
        raise BuildError(f"another build is writing to {root}; wait for it to end") from None


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
