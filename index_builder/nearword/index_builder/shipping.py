"""Copies a version and word sets from one index folder into the scratch of another."""

import shutil
from contextlib import suppress
from pathlib import Path

from nearword.arguments import MAX_SET_BYTES, MAX_SETS
from nearword.errors import BuildError, InvalidIndexError
from nearword.index import storage
from nearword.index.storage import set_files
from nearword.index_builder.ownership import SCRATCH
from nearword.index_builder.publishing import sync


def copy_version(original: storage.Version, staging: Path) -> storage.Version:
    """Gives the copy, verified."""
    # As bytes, so that keys of a later release stay under the manifest's checksum.
    shutil.copyfile(original.path / storage.MANIFEST, staging / storage.MANIFEST)
    for name, content in original.files.items():
        # One large write lets Linux cache the file in huge pages, which searches read faster.
        (staging / name).write_bytes(content)
    return storage.Version.open(staging)


def copy_sets(source: Path, root: Path) -> list[Path]:
    """Gives verified copies of the files of sets, and of the markers of removed ones."""
    (scratch := root / f"{SCRATCH}sets").mkdir()
    names = set_files.names(source)
    markers = [
        path for path in source.glob(f"{set_files.FOLDER}/*.json") if set_files.is_marker(path)
    ]
    after = {*set_files.names(root), *names} - {path.stem for path in markers}
    if len(after) > MAX_SETS:
        raise BuildError(f"{root} would have {len(after)} sets, and the limit is {MAX_SETS}")
    copies = []
    for original in sorted([*markers, *(set_files.path(source, name) for name in names)]):
        if (content := _whole_set(original)) is None:
            raise InvalidIndexError(f"{original} is damaged; add that word set again")
        target = set_files.path(root, original.stem)
        if target.exists() and target.stat().st_size and _whole_set(target) is None:
            raise BuildError(f"{target} is damaged or is not a word set; move it away")
        copies.append(copy := scratch / target.name)
        copy.write_bytes(content)
        sync(copy)
    return copies


def install_sets(copies: list[Path], root: Path) -> None:
    for copy in copies:
        (root / set_files.FOLDER).mkdir(exist_ok=True)
        copy.replace(root / set_files.FOLDER / copy.name)
        sync(root / set_files.FOLDER)


def _whole_set(path: Path) -> bytes | None:
    """The file's content, if that is a set or the marker of a removed one."""
    with suppress(OSError, ValueError):
        if path.is_file() and path.stat().st_size <= MAX_SET_BYTES:
            set_files.Content.decode(content := path.read_bytes())
            return content
    return None
