"""Which old versions stay on disk. Call these with the folder's lock held."""

import logging
from contextlib import suppress
from pathlib import Path

from nearword.errors import BuildError, InvalidIndexError
from nearword.index import storage
from nearword.index.storage import history
from nearword.index.storage.folder import VersionId
from nearword.index_builder import ownership

# The current version and two before it, so that two bad builds in a row leave a good one.
DEFAULT_KEEP = 3

log = logging.getLogger("nearword")


def check(keep: int) -> None:
    if type(keep) is not int or keep < 1:
        raise BuildError(f"keep must be a number of versions, at least 1, not {keep!r}")


def trim_served(root: Path, keep: int) -> None:
    """Keep this many with the current one. Rejected versions get only the places left over."""
    _trim(root, history.served_before(root) + history.rejected(root)[::-1], keep - 1)


def trim_staged(root: Path, keep: int) -> None:
    """Staged versions have places of their own, so they push out none that was served."""
    _trim(root, history.staged(root)[::-1], keep)


def _trim(root: Path, best_first: list[VersionId], places: int) -> None:
    if len(best_first) <= places:
        return
    for version in best_first:
        if not places:
            _discard(root / version.name)
            continue
        with suppress(InvalidIndexError):  # a damaged version takes no place from a whole one
            storage.Version.open(root / version.name)
            places -= 1


def _discard(path: Path) -> None:
    """Turn a version into scratch in one step, so that a kill leaves no half of it."""
    if ownership.is_as_built(path):
        with suppress(OSError):
            path.rename(path.with_name(ownership.SCRATCH + path.name))
            return
    log.warning("%s was not deleted: it is incomplete, or not as a build wrote it", path)
