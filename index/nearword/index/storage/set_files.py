"""The files of word sets, `sets/NAME.json`: what they hold, and which have changed.

A file that is missing or cut short says nothing, since a copy may be under way. A set is removed
by a marker in place of its file, which copies carry along like any other change.
"""

import json
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
import xxhash

from nearword import arguments
from nearword.errors import InvalidQueryError
from nearword.index.arrays import Array

FOLDER = "sets"
REMOVED = b'{"nearword_set": 1, "removed": true}'


@dataclass(frozen=True, eq=False)
class Strings:
    """A list of strings as two arrays, which is compact and can be shared between processes."""

    utf8: Array
    bounds: Array

    @classmethod
    def of(cls, strings: Iterable[str]) -> "Strings":
        encoded = [each.encode() for each in strings]
        return cls(np.frombuffer(b"".join(encoded), np.uint8), np.cumsum([0, *map(len, encoded)]))

    def __len__(self) -> int:
        return len(self.bounds) - 1

    def take(self, places: Array | slice = slice(None)) -> list[str]:
        starts, stops = self.bounds[:-1][places].tolist(), self.bounds[1:][places].tolist()
        utf8 = self.utf8.data
        return [str(utf8[start:stop], "utf-8") for start, stop in zip(starts, stops, strict=True)]


class Labels(NamedTuple):
    names: Strings
    bounds: Array
    """Label i has the lines from `bounds[i]` up to `bounds[i + 1]`."""


class Content(NamedTuple):
    """What a set's file holds. It depends on no version of the index."""

    lines: Strings
    labels: Labels | None = None

    @classmethod
    def labelled(cls, lines: Mapping[str, Collection[str]]) -> "Content":
        labels = Labels(Strings.of(lines), np.cumsum([0, *map(len, lines.values())]))
        return cls(Strings.of(chain.from_iterable(lines.values())), labels)

    def checksum(self) -> list[int]:
        arrays = [self.lines.utf8, self.lines.bounds]
        if self.labels:
            arrays += [self.labels.names.utf8, self.labels.names.bounds, self.labels.bounds]
        return [xxhash.xxh3_64_intdigest(array.data) for array in arrays]

    def encode(self) -> bytes:
        lines = self.lines.take()
        fields: dict[str, object] = {"nearword_set": 1, "lines": lines}
        if self.labels:
            # A number of its own, so that a release without labels cannot answer with the lines.
            groups = (lines[start:stop] for start, stop in pairwise(self.labels.bounds.tolist()))
            labels = dict(zip(self.labels.names.take(), groups, strict=True))
            fields = {"nearword_set": 2, "labels": labels}
        return json.dumps(fields, ensure_ascii=False).encode()

    @classmethod
    def decode(cls, data: bytes) -> "Content | None":
        """None for the marker of a removed set. Raises `ValueError` if it is neither."""
        if data == REMOVED:
            return None
        with suppress(LookupError, TypeError, AttributeError, RecursionError, InvalidQueryError):
            fields = json.loads(data)
            if fields["nearword_set"] == 1 and len(fields["lines"]) <= arguments.MAX_SET_LINES:
                return cls(Strings.of(arguments.words(fields["lines"], "lines")))
            if fields["nearword_set"] == 2:
                labels = {
                    arguments.word(label): arguments.words(lines, "lines")
                    for label, lines in fields["labels"].items()
                }
                sizes = list(map(len, labels.values()))
                if all(sizes) and sum(sizes) <= arguments.MAX_SET_LINES:
                    return cls.labelled(labels)
        raise ValueError("not a word set")


def path(root: Path, name: str) -> Path:
    return root / FOLDER / f"{name}.json"


def names(root: Path) -> list[str]:
    """The sets of an index folder that have a file which is not a marker, sorted."""
    return [name for name in _listed(root) if not is_marker(path(root, name))]


def is_marker(file: Path) -> bool:
    with suppress(OSError):
        return file.stat().st_size == len(REMOVED) and file.read_bytes() == REMOVED
    return False


def _listed(root: Path) -> list[str]:
    found = []
    with suppress(OSError):
        for file in (root / FOLDER).glob("*.json"):
            with suppress(InvalidQueryError):
                found.append(arguments.set_name(file.stem, "a name"))
    return sorted(found)


class SetFiles:
    """Reads each file once for each time that it changes. Use it from one thread at a time."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._stamps: dict[str, object] = {}
        self.damaged: set[str] = set()
        """The sets whose files could not be read when they were last tried."""

    def changes(self, only: Iterable[str] | None = None) -> dict[str, Content | None]:
        """The new content of each set that has one, or None if it has been removed."""
        found = {}
        for name in _listed(self._root) if only is None else only:
            file = path(self._root, name)
            try:
                status = file.stat()
                stamp = status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
                if stamp != self._stamps.get(name) and file.is_file():
                    with file.open("rb") as opened:
                        data = opened.read(min(status.st_size, arguments.MAX_SET_BYTES))
                    self._stamps[name] = stamp
                    found[name] = Content.decode(data)
                    self.damaged.discard(name)
            except (FileNotFoundError, NotADirectoryError):
                self._stamps.pop(name, None)
                self.damaged.discard(name)
            except (OSError, ValueError):
                self.damaged.add(name)
        return found

    def forget(self, names: Iterable[str]) -> None:
        """Have these files read again, because their changes could not be used."""
        for name in names:
            self._stamps.pop(name, None)
