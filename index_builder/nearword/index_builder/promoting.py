"""`promote` and `rollback`: choose which version is current."""

import os
from contextlib import suppress
from pathlib import Path

from nearword.errors import BuildError, InvalidIndexError
from nearword.index import Index, storage
from nearword.index.storage import folder, history
from nearword.index.storage.folder import VersionId
from nearword.index_builder import guard, publishing, retention, shipping
from nearword.results import Info


def promote(
    index: str | os.PathLike[str],
    *,
    version: int | None = None,
    source: str | os.PathLike[str] | None = None,
    force: bool = False,
    keep: int = retention.DEFAULT_KEEP,
) -> Info:
    """Verify a version and make it current: the newest staged one, or that numbered `version`.

    A staged version must be named once a later one has been made current.

    `source` names another index folder instead. Its current version (or, if it has none, its newest
    staged one) is copied in under the next number, with its word sets. `index` may then be new. No
    file is rewritten, so no reader is disturbed. If that version is current here already, only the
    sets are copied.

    `force` and `keep` are as for `build`.

    Raises `InvalidIndexError` if a folder is no index or the version is missing or damaged, and
    `BuildError` if nothing is staged, the version is refused or the folder cannot be written.

    >>> from nearword.index_builder import build
    >>> _ = build((["cat", "dog"], [[1.0, 0.0], [1.0, 1.0]]), "pets")
    >>> _ = build((["cat", "dog"], [[1.0, 0.0], [0.0, 1.0]]), "pets", stage=True)
    >>> promote("pets").version
    2
    >>> promote("served-pets", source="pets").version
    1
    """
    root = Path(index)
    retention.check(keep)
    if source is not None:
        if version is not None:
            raise BuildError("promote takes a version or another folder, not both")
        return _install(root, Path(source), force, keep)
    folder.require_index(root)  # before the lock file is put in what may be no index
    with publishing.changing(root):
        chosen = _newest_staged(root) if version is None else folder.numbered_version(root, version)
        opened = storage.Version.open(root / chosen.name)
        info = Index(opened, chosen.number).info()
        if not force:
            guard.check(root, opened)
        _serve(root, chosen, keep)
    return info


def rollback(index: str | os.PathLike[str]) -> Info:
    """Return to the version that was served before the current one, which is marked as rejected.

    It passes over versions that are damaged, were only staged, or were rolled back from.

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
    with publishing.changing(root):
        refusal: Exception = BuildError(f"{root} holds no earlier version to return to")
        for version in history.served_before(root):
            try:
                info = Index(storage.Version.open(root / version.name), version.number).info()
            except InvalidIndexError as error:
                refusal = error
                continue
            publishing.return_to(root, version)
            return info
        raise refusal


def _install(root: Path, source: Path, force: bool, keep: int) -> Info:
    folder.require_index(source)
    has_pointer = os.path.lexists(source / folder.POINTER)
    chosen = folder.current_version(source) if has_pointer else _newest_staged(source)
    original = storage.Version.open(source / chosen.name)
    with publishing.adding(root) as staging:
        sets = shipping.copy_sets(source, root)
        # A twin would push out an older version, and a rollback would go from one to the other.
        version = _current_if_same(root, original)
        if version is None:
            if not force:
                guard.check(root, original)
            copy = shipping.copy_version(original, staging)
            Index(copy, chosen.number)  # makes every check that a server will
            version = publishing.stage(root)
        shipping.install_sets(sets, root)  # first, so that the new version never lacks one
        _serve(root, version, keep)
        installed = storage.Version(root / version.name, original.manifest, original.files)
        return Index(installed, version.number).info()


def _current_if_same(root: Path, other: storage.Version) -> VersionId | None:
    with suppress(InvalidIndexError):  # a missing or damaged one needs the copy
        current = folder.current_version(root)
        if storage.Version.open(root / current.name).manifest == other.manifest:
            return current
    return None


def _newest_staged(root: Path) -> VersionId:
    if version := history.waiting(root):
        return version
    if staged := history.staged(root):
        raise BuildError(
            f"{root} has no staged version newer than those it has served; "
            f"to promote an older one, name it, as with --version {staged[-1].number}"
        )
    raise BuildError(f"{root} has no staged version; make one with `nearword build --stage`")


def _serve(root: Path, version: VersionId, keep: int) -> None:
    publishing.make_current(root, version)
    retention.trim_served(root, keep)
