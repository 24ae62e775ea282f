"""Named lists of lines, kept beside an index's versions and read against one of them."""

import json
import os
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from nearword import arguments
from nearword.errors import InvalidIndexError, InvalidQueryError, quote
from nearword.index import cancellation
from nearword.index.arrays import Floats, Rows
from nearword.index.search.selection import row_set
from nearword.index.storage import folder
from nearword.index.storage.vocabulary import Vocabulary
from nearword.index.text.model import TextModel
from nearword.results import Neighbour, SetInfo, ranking

FOLDER = "sets"
MAX_MATCH_VALUES = 30_000_000
"""Lines times dimension. Each process that matches against a set holds that many float32."""

_FRESH_SECONDS = 1  # how long a look at the folder is trusted
_LINES_PER_STEP = 4096


@dataclass
class WordSet:
    lines: list[str]
    rows: Rows
    """Those of the lines that are a word or phrase of the vocabulary."""
    unknown: list[str]
    memo: dict[str, Any] = field(default_factory=dict)
    embedded: tuple[list[str], Floats] | None = None
    """The lines that have a text vector, and those vectors as columns. Made on first use."""


class WordSets:
    """Follows the files of the `sets` folder. Safe across threads."""

    def __init__(self, root: Path, vocabulary: Vocabulary, text: TextModel, dimension: int) -> None:
        self._root, self._vocabulary, self._text = root, vocabulary, text
        self._dimension = dimension
        self._stamps: dict[str, object] = {}
        self._loaded: dict[str, tuple[object, WordSet]] = {}
        self._fresh_until = 0.0
        self._locks: dict[int, threading.Lock] = {}

    def ready(self, name: str) -> WordSet | None:
        """The set, if it can be had without touching the disk."""
        stamp, found = self._loaded.get(name, (None, None))
        is_current = stamp == self._stamps.get(name) and time.monotonic() < self._fresh_until
        return found if is_current else None

    def get(self, name: str) -> WordSet:
        if found := self.ready(name):
            return found
        self._look()
        # One thread reads while the others wait. A forked child must not inherit a held lock.
        with self._locks.setdefault(os.getpid(), threading.Lock()):
            if name not in self._stamps:
                self._look(again=True)
            if (stamp := self._stamps.get(name)) is None:
                known = ", ".join(map(quote, sorted(self._stamps))) or "none"
                raise InvalidQueryError(f"no word set is named {quote(name)}; there are: {known}")
            before, found = self._loaded.get(name, (None, None))
            if found is None or before != stamp:
                try:
                    found = self._resolved(self._read(name))
                except InvalidIndexError:
                    if found is None:
                        raise
                    # It is probably being copied in, so keep the old lines until it changes again.
                self._loaded[name] = stamp, found
            return found

    def info(self) -> dict[str, SetInfo]:
        self._look(again=True)
        found = {}
        for name in sorted(self._stamps):
            with suppress(InvalidIndexError, InvalidQueryError):  # damaged, or just removed
                lines, unknown = (each := self.get(name)).lines, each.unknown
                found[name] = SetInfo(len(lines), len(lines) - len(unknown))
        return found

    def match(self, vector: Floats, name: str, k: int) -> list[Neighbour]:
        """The k lines whose text vectors are nearest to a unit vector; of equals, the earliest."""
        found = self.get(name)
        if found.embedded is None:
            if len(found.lines) * self._dimension > MAX_MATCH_VALUES:
                most = MAX_MATCH_VALUES // self._dimension
                raise InvalidQueryError(f"on this index, match takes a set of up to {most:,} lines")
            vectors, valid = self._text.embed(found.lines)
            kept = np.flatnonzero(valid)
            found.embedded = [found.lines[at] for at in kept.tolist()], vectors[kept].T.copy()
        lines, columns = found.embedded
        scores = vector @ columns
        least = np.partition(scores, -k)[-k] if k < len(lines) else -np.inf
        (top,) = (scores >= least).nonzero()
        top = top[(-scores[top]).argsort(kind="stable")[:k]]
        return ranking([lines[at] for at in top.tolist()], scores[top].clip(-1, 1).tolist())

    def _look(self, again: bool = False) -> None:
        if again or time.monotonic() >= self._fresh_until:
            # If the whole index folder is gone or unreachable, its sets are kept as its words are.
            with suppress(OSError):
                (self._root / folder.POINTER).stat()
                self._stamps = stamps = dict(self._files())
                self._loaded = {n: v for n, v in self._loaded.copy().items() if n in stamps}
            self._fresh_until = time.monotonic() + _FRESH_SECONDS

    def _files(self) -> Iterator[tuple[str, object]]:
        for path in (self._root / FOLDER).glob("*.json"):
            with suppress(FileNotFoundError, InvalidQueryError):
                name, status = arguments.set_name(path.stem, "a name"), path.stat()
                yield name, (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)

    def _read(self, name: str) -> list[str]:
        try:
            content = json.loads((self._root / FOLDER / f"{name}.json").read_bytes())
            if content["nearword_set"] == 1 and len(content["lines"]) <= arguments.MAX_SET_LINES:
                return arguments.words(content["lines"], "lines")
        except (OSError, ValueError, LookupError, TypeError):
            pass
        raise InvalidIndexError(f"the word set {quote(name)} is damaged; add it again")

    def _resolved(self, lines: list[str]) -> WordSet:
        rows, unknown = [], []
        for at, line in enumerate(lines):
            if at % _LINES_PER_STEP == 0:
                cancellation.checkpoint()
            row = self._vocabulary.find(line)
            if row < 0 and " " in line and len(tokens := self._text.read(line)) == 1:
                row = tokens[0][1]  # a phrase that the vocabulary joins in its own way
            if row < 0:
                unknown.append(line)
            else:
                rows.append(row)
        return WordSet(lines, row_set(rows), unknown)
