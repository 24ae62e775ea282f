"""How every command writes a file: all at once, and over another file only when forced."""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from nearword.errors import BuildError

_PREFIX = ".nearword-"
_OUTPUT = "output"
_LOCK = "lock"
_SIGNATURE = b"Scratch of nearword. If no process holds this lock, a later run clears it.\n"


@contextmanager
def replacing(target: Path, force: bool) -> Iterator[Path]:
    """Give a path to write, in a scratch folder. It becomes `target` if the block ends well.

    Without `force`, an existing target must be empty: a file's look does not prove whose it is.
    A symbolic link is followed, and an `OSError` becomes a `BuildError`.
    """
    real = Path(os.path.realpath(target))

    def check() -> None:
        if not real.exists():
            return
        if not real.is_file():
            raise BuildError(f"{target} exists and is not a regular file; name another")
        if real.stat().st_size and not force:
            raise BuildError(f"{target} exists; name another file, or pass --force to replace it")

    try:
        _clear_abandoned(real.parent)
        check()
        with _scratch(real.parent) as pending:
            yield pending
            check()  # again, since the work may have taken hours
            if real.exists():
                shutil.copymode(real, pending)
            pending.replace(real)
    except OSError as error:
        raise BuildError(f"cannot write {target}: {error.strerror or error}") from error


@contextmanager
def _scratch(parent: Path) -> Iterator[Path]:
    """A path in a new folder, whose lock the kernel frees however this process ends."""
    scratch = Path(tempfile.mkdtemp(dir=parent, prefix=_PREFIX))
    try:
        with (scratch / _LOCK).open("wb", buffering=0) as lock:
            # Signed only once locked, so that no other run can take a new folder for abandoned.
            fcntl.flock(lock, fcntl.LOCK_EX)
            lock.write(_SIGNATURE)
            yield scratch / _OUTPUT
    finally:
        _remove(scratch)


def _clear_abandoned(parent: Path) -> None:
    """Remove the scratch of runs that were killed."""
    for path in list(parent.glob(f"{_PREFIX}*/{_LOCK}")):
        with suppress(OSError), path.open("r+b") as lock:  # fails if in use, or another user's
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if lock.read(len(_SIGNATURE) + 1) == _SIGNATURE:
                _remove(path.parent)


def _remove(scratch: Path) -> None:
    """Deletes by name, so a file that someone else put there stays, and the folder with it."""
    with suppress(OSError):
        (scratch / _OUTPUT).unlink(missing_ok=True)
        (scratch / _LOCK).unlink(missing_ok=True)
        scratch.rmdir()
