"""Adds and removes an index's word sets: the files INDEX/sets/NAME.json, which outlive versions."""

import codecs
import logging
import os
from collections.abc import Iterable
from pathlib import Path
from typing import IO

from nearword import arguments
from nearword.arguments import MAX_SET_BYTES, MAX_SET_LINES, MAX_SETS
from nearword.errors import BuildError, InvalidQueryError
from nearword.index.storage import Manifest, folder, set_files
from nearword.index.storage.set_files import Content, Strings
from nearword.index.storage.word_sets import most_lines_to_match
from nearword.index_builder.output import replacing
from nearword.index_builder.publishing import sync
from nearword.index_builder.reading import opening
from nearword.index_builder.reading.report import Options, Report


def add_set(
    index: str | os.PathLike[str],
    name: str,
    lines_or_file: Iterable[str] | str | os.PathLike[str],
    *,
    encoding: str | None = None,
) -> int:
    """Store lines, or those of a text file, as the set `name`, and give how many it holds.

    Lines are stripped, and blank or repeated ones dropped. A set of that name is replaced. The
    file "-" is standard input. A warning is logged if the set is too large for `match`.

    Raises `InvalidQueryError` for a bad name, `InvalidIndexError` if the folder is no index,
    `InputFileError` if the lines cannot be read or pass a limit, and `BuildError` if the set cannot
    be written.

    >>> from nearword.index_builder import build
    >>> _ = build((["cat", "dog"], [[1.0, 0.0], [1.0, 1.0]]), "pets")
    >>> add_set("pets", "allowed", ["cat", " cat", "", "guinea pig"])
    2
    """
    root, target = Path(index), _path(index, name)
    if isinstance(lines_or_file, str | os.PathLike):
        report = Report(os.fspath(lines_or_file), options=Options(encoding=encoding))
        lines = _distinct(_read(lines_or_file, report), report)
    else:
        lines = _distinct(lines_or_file, Report(f"the set {name}", options=Options()))
    content = Content(Strings.of(lines)).encode()
    if len(content) > MAX_SET_BYTES:
        raise BuildError(f"a set holds at most {MAX_SET_BYTES // 2**20} MiB, as stored in JSON")
    if len(set(set_files.names(root)) - {name}) >= MAX_SETS:
        raise BuildError(f"{index} has {MAX_SETS} sets, which is the limit; remove one first")
    version = folder.current_version(root)
    dimension = Manifest.read(root / version.name).info(version.number).dimension
    _write(target, content)
    if len(lines) > (most := most_lines_to_match(dimension)):
        logging.getLogger("nearword").warning(
            "the set %s can filter rankings, but match will refuse it: "
            "it has %s lines, and on this index match takes up to %s",
            *(name, f"{len(lines):,}", f"{most:,}"),
        )
    return len(lines)


def remove_set(index: str | os.PathLike[str], name: str) -> None:
    """Remove the set `name`.

    A small marker takes the place of its file. That is what tells a server to drop the set, since a
    file that is only missing may be on its way.

    Raises `InvalidQueryError` for a bad name, `InvalidIndexError` if the folder is no index, and
    `BuildError` if there is no such set or it cannot be removed.

    >>> from nearword.index_builder import build
    >>> _ = build((["cat", "dog"], [[1.0, 0.0], [1.0, 1.0]]), "pets")
    >>> add_set("pets", "allowed", ["cat"])
    1
    >>> remove_set("pets", "allowed")
    """
    target = _path(index, name)
    if set_files.is_marker(target):
        raise BuildError(f"{index} has no set called {name}")
    was_there = target.exists()
    _write(target, set_files.REMOVED)  # in any case: a server may hold a set whose file is gone
    if not was_there:
        raise BuildError(f"{index} has no set called {name}; a server that holds one will drop it")


def _write(target: Path, content: bytes) -> None:
    try:
        target.parent.mkdir(exist_ok=True)
        if taken := target.is_file() and target.stat().st_size > 0:
            with target.open("rb") as file:
                if not _is_set(file):
                    raise BuildError(f"{target} exists and is not a word set, so it was left alone")
        with replacing(target, force=taken) as pending:
            pending.write_bytes(content)
            sync(pending)
        sync(target.parent)
        sync(target.parent.parent)
    except OSError as error:
        raise BuildError(f"cannot write {target}: {error.strerror or error}") from error


def _path(index: str | os.PathLike[str], name: str) -> Path:
    arguments.set_name(name, "a set's name")
    folder.current_version(Path(index))  # refuses a folder that is no index
    return set_files.path(Path(index), name)


def _is_set(file: IO[bytes]) -> bool:
    # By its start alone, so that a set that was cut short can be replaced or removed.
    return b"".join(file.read(64).split()).startswith(b'{"nearword_set":')


def _read(file: str | os.PathLike[str], report: Report) -> Iterable[str]:
    content = opening.content(None if file == "-" else Path(file), report, MAX_SET_BYTES)
    # Files that were joined have a byte-order mark at each seam.
    return opening.lines(content.replace(codecs.BOM_UTF8, b""), report)


def _distinct(lines: Iterable[str], report: Report) -> list[str]:
    kept: dict[str, None] = {}
    for number, line in enumerate(lines, 1):
        try:
            data = arguments.encoded(line.strip() if isinstance(line, str) else line, "a line")
        except InvalidQueryError as error:
            raise report.refusal(str(error), number) from None
        if text := data.decode():
            kept[text] = None
        if len(kept) > MAX_SET_LINES:
            raise report.refusal(f"a set holds at most {MAX_SET_LINES:,} lines")
    if not kept:
        raise report.refusal("it holds no lines")
    return list(kept)
