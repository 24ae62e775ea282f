"""Adds and removes an index's word sets: the files INDEX/sets/NAME.json, which outlive versions."""

import codecs
import logging
import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import IO

from nearword import arguments
from nearword.arguments import MAX_SET_BYTES, MAX_SET_LINES, MAX_SETS
from nearword.errors import BuildError, InvalidQueryError, quote
from nearword.index.storage import Manifest, folder, set_files
from nearword.index.storage.set_files import Content, Strings
from nearword.index.storage.word_sets import most_lines_to_match
from nearword.index_builder.output import replacing
from nearword.index_builder.publishing import sync
from nearword.index_builder.reading import opening
from nearword.index_builder.reading.labels import labelled_texts
from nearword.index_builder.reading.report import Options, Report

_Row = tuple[int | None, str, str]
"""A line's number if it has one, its label, and its text."""


def add_set(
    index: str | os.PathLike[str],
    name: str,
    lines_or_file: Iterable[str] | Mapping[str, str | Iterable[str]] | str | os.PathLike[str],
    *,
    encoding: str | None = None,
    labelled: bool = False,
) -> int:
    """Store lines, or those of a text file, as the set `name`, and give how many it holds.

    A mapping gives each label its line or lines, and so does a `labelled` file, whose rows are a
    label and a text. `match` then answers with labels.

    Lines are stripped, and blank or repeated ones dropped. A set of that name is replaced. The
    file "-" is standard input. A warning is logged if the set is too large for `match`.

    Raises `InvalidQueryError` for a bad name, `InvalidIndexError` if the folder is no index,
    `InputFileError` if the lines cannot be read or pass a limit, and `BuildError` if the set cannot
    be written.

    >>> from nearword.index_builder import build
    >>> _ = build((["cat", "dog"], [[1.0, 0.0], [1.0, 1.0]]), "pets")
    >>> add_set("pets", "allowed", ["cat", " cat", "", "guinea pig"])
    2
    >>> add_set("pets", "kinds", {"Feline": ["cat", "a big cat"], "Canine": "dog"})
    3
    """
    root, target = Path(index), _path(index, name)
    rows: Iterable[_Row]
    if isinstance(lines_or_file, str | os.PathLike):
        report = Report(os.fspath(lines_or_file), options=Options(encoding=encoding))
        lines = _read(lines_or_file, report)
        rows = labelled_texts(lines, report) if labelled else _unlabelled(lines)
    else:
        report = Report(f"the set {name}")
        if isinstance(lines_or_file, Mapping):
            rows, labelled = _mapped(lines_or_file, report), True
        elif labelled:
            raise report.refusal("give a mapping from each label to its lines, or a file")
        else:
            rows = _unlabelled(lines_or_file)
    content = _content(rows, labelled, report)
    size, stored = len(content.lines), content.encode()
    if len(stored) > MAX_SET_BYTES:
        raise BuildError(f"a set holds at most {MAX_SET_BYTES // 2**20} MiB, as stored in JSON")
    if len(set(set_files.names(root)) - {name}) >= MAX_SETS:
        raise BuildError(f"{index} has {MAX_SETS} sets, which is the limit; remove one first")
    version = folder.current_version(root)
    dimension = Manifest.read(root / version.name).info(version.number).dimension
    _write(target, stored)
    if size > (most := most_lines_to_match(dimension)):
        logging.getLogger("nearword").warning(
            "the set %s can filter rankings, but match will refuse it: "
            "it has %s lines, and on this index match takes up to %s",
            *(name, f"{size:,}", f"{most:,}"),
        )
    return size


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


def _read(file: str | os.PathLike[str], report: Report) -> list[str]:
    content = opening.content(None if file == "-" else Path(file), report, MAX_SET_BYTES)
    # Files that were joined have a byte-order mark at each seam.
    return opening.lines(content.replace(codecs.BOM_UTF8, b""), report)


def _unlabelled(lines: Iterable[str]) -> Iterator[_Row]:
    return ((number, "", line) for number, line in enumerate(lines, 1))


def _mapped(labels: Mapping[str, str | Iterable[str]], report: Report) -> Iterator[_Row]:
    for label, lines in labels.items():
        if not isinstance(lines, Iterable) or isinstance(lines, Mapping):
            raise report.refusal(f"the label {quote(str(label))} needs a text or a list of texts")
        yield None, label, ""  # so that a label with no lines is noticed
        for line in [lines] if isinstance(lines, str) else lines:
            yield None, label, line


def _content(rows: Iterable[_Row], labelled: bool, report: Report) -> Content:
    """The distinct lines of each label, in the order given."""
    kept: dict[str, dict[str, None]] = {}
    size = 0
    for number, label, line in rows:
        try:
            label, text = _stripped(label, "a label"), _stripped(line, "a line")
        except InvalidQueryError as error:
            raise report.refusal(str(error), number) from None
        if labelled and not label:
            raise report.refusal("a label is blank", number)
        lines = kept.setdefault(label, {})
        if text and text not in lines:
            lines[text], size = None, size + 1
        if size > MAX_SET_LINES:
            raise report.refusal(f"a set holds at most {MAX_SET_LINES:,} lines")
    if not size:
        raise report.refusal("it holds no lines")
    if empty := [label for label, lines in kept.items() if not lines]:
        raise report.refusal(f"the label {quote(empty[0])} has no text")
    return Content.labelled(kept) if labelled else Content(Strings.of(kept[""]))


def _stripped(value: str, what: str) -> str:
    return arguments.encoded(value.strip() if isinstance(value, str) else value, what).decode()
