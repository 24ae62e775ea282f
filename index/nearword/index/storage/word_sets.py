"""Named lists of lines, kept beside an index's versions and prepared for one of them."""

import os
import threading
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import xxhash

from nearword.errors import InvalidIndexError, InvalidQueryError, quote
from nearword.index import cancellation
from nearword.index.arrays import Array, Floats, Rows
from nearword.index.search.selection import row_set
from nearword.index.storage import set_files
from nearword.index.storage.set_files import Content, SetFiles, Strings
from nearword.index.storage.vocabulary import Vocabulary
from nearword.index.text.composed import Texts
from nearword.results import Info, Neighbour, SetInfo, ranking

MAX_MATCH_VALUES = 30_000_000
"""Lines times dimension. A set that is matched against takes that many float32."""
# Many sets are only ever filters, so no more than 512 MiB of text vectors are made unasked.
_MAX_VALUES_AHEAD = 2**27

_SCORES_PER_STEP = 2**22  # bounds memory, and the time between checks for cancellation
_FRESH_SECONDS = 1  # how long a look at a file is trusted


def most_lines_to_match(dimension: int) -> int:
    return MAX_MATCH_VALUES // dimension


class TextVectors(NamedTuple):
    columns: Floats
    """One for each line that has a text vector."""
    places: Array
    """Of those lines or, in a set with labels, of the labels that have such a line."""
    starts: Array | None
    """In a set with labels, the first column of each of those labels."""


class Matcher(NamedTuple):
    """Ranks one state of a set, so that all of a batch is answered alike."""

    names: Strings
    """The set's labels, or else its lines."""
    vectors: TextVectors

    def rank(self, queries: Floats, k: int, min_score: float | None) -> list[list[Neighbour]]:
        """For each unit vector, the k nearest lines, or the k labels with the nearest lines."""
        columns, places, starts = self.vectors
        step, found = max(1, _SCORES_PER_STEP // max(1, columns.shape[1])), []
        for start in range(0, len(queries), step):
            cancellation.checkpoint()
            scores = queries[start : start + step] @ columns
            if starts is not None:
                scores = np.maximum.reduceat(scores, starts, axis=1)
            for row in scores.clip(-1, 1, out=scores):
                top = _best(row, k, min_score)
                found.append(ranking(self.names.take(places[top]), row[top].tolist()))
        return found


@dataclass(eq=False)
class WordSet:
    """A set's content, and what one version of the index makes of it."""

    content: Content
    rows: Rows
    """Those of the lines that are a word or phrase of the vocabulary."""
    unknown: Array
    """The places of the other lines."""
    vectors: TextVectors | None = None
    memo: dict[str, Any] = field(default_factory=dict)

    def info(self) -> SetInfo:
        lines, labels = len(self.content.lines), self.content.labels
        return SetInfo(lines, lines - len(self.unknown), len(labels.names) if labels else 0)


class WordSets:
    """The sets of one version: those given to `hold`, and any other that the folder has.

    The others are read and prepared when first asked for, and again when their files change. A set
    stays until it is replaced or removed, whatever else becomes of its file. Safe across threads.
    """

    def __init__(self, root: Path, vocabulary: Vocabulary, text: Texts, info: Info) -> None:
        self._root, self._vocabulary, self._text = root, vocabulary, text
        self._dimension, self._build_id = info.dimension, info.build_id
        self.revision = info.build_id
        """Names the version and the held sets, which together decide every answer."""
        self.held: Mapping[str, WordSet] = {}
        """The sets that can be had at once, without touching the disk."""
        self._followed = _Followed(SetFiles(root))
        self._locks: dict[tuple[int, str], threading.Lock] = {}

    def hold(self, sets: Mapping[str, WordSet]) -> None:
        """Answer from these, which `prepared` made, and leave their files to the caller."""
        self.held, self._followed = sets, _Followed(SetFiles(self._root))
        contents = sorted((name, each.content.checksum()) for name, each in sets.items())
        self.revision = xxhash.xxh3_64_hexdigest(repr((self._build_id, contents)).encode())

    def prepared(self, changes: Mapping[str, Content | None]) -> dict[str, WordSet]:
        """The held sets with these changes, and with text vectors from the smallest set up."""
        sets = {name: each for name, each in self.held.items() if name not in changes}
        sets |= {name: self._resolved(content) for name, content in changes.items() if content}
        values = 0
        for name, each in sorted(sets.items(), key=lambda item: len(item[1].content.lines)):
            values += len(each.content.lines) * self._dimension
            fits = values <= _MAX_VALUES_AHEAD and self._can_match(each)
            vectors = (each.vectors or self._embedded(each)) if fits else None
            sets[name] = replace(each, vectors=vectors, memo={})
        return sets

    def get(self, name: str) -> WordSet:
        if found := self.held.get(name):
            return found
        followed = self._followed
        if time.monotonic() >= followed.fresh_until.get(name, 0):
            self._follow(followed, [name])
        if found := followed.sets.get(name):
            return found
        if name in followed.files.damaged:
            raise InvalidIndexError(f"the word set {quote(name)} is damaged; add it again")
        names = {*self.held, *followed.sets.copy(), *set_files.names(self._root)} - {name}
        known = ", ".join(map(quote, sorted(names))) or "none"
        raise InvalidQueryError(f"no word set is named {quote(name)}; there are: {known}")

    def info(self) -> dict[str, SetInfo]:
        held, followed = self.held, self._followed
        if others := {*followed.sets.copy(), *set_files.names(self._root)} - held.keys():
            self._follow(followed, others)
        return {name: each.info() for name, each in sorted({**followed.sets, **held}.items())}

    def matcher(self, name: str) -> Matcher:
        found = self.get(name)
        if not self._can_match(found):
            most = most_lines_to_match(self._dimension)
            raise InvalidQueryError(f"on this index, match takes a set of up to {most:,} lines")
        if found.vectors is None:
            with self._lock("vectors"), cancellation.shielded():
                found.vectors = found.vectors or self._embedded(found)
        lines, labels = found.content
        return Matcher(labels.names if labels else lines, found.vectors)

    def matchable(self, name: str) -> int | None:
        """How many lines of a set `match` ranks, or None if it refuses the set as too large."""
        found = self.get(name)
        if not self._can_match(found):
            return None
        return int((found.vectors or self._embedded(found)).columns.shape[1])

    def _lock(self, purpose: str) -> threading.Lock:
        """One thread works while the others wait. A forked child must not inherit a held lock."""
        return self._locks.setdefault((os.getpid(), purpose), threading.Lock())

    def _follow(self, followed: "_Followed", names: Iterable[str]) -> None:
        with self._lock("files"), cancellation.shielded():
            for name in names:
                try:
                    for content in followed.files.changes([name]).values():
                        if content:
                            followed.sets[name] = self._resolved(content)
                        else:
                            followed.sets.pop(name, None)
                except BaseException:  # such as Ctrl-C
                    followed.files.forget([name])
                    raise
                if name in followed.sets:
                    followed.fresh_until[name] = time.monotonic() + _FRESH_SECONDS
                else:
                    followed.fresh_until.pop(name, None)

    def _resolved(self, content: Content) -> WordSet:
        rows, unknown = [], []
        for at, line in enumerate(content.lines.take()):
            row = self._vocabulary.find(line)
            if row < 0 and " " in line and len(tokens := self._text.read(line)) == 1:
                row = tokens[0][1]  # a phrase that the vocabulary joins in its own way
            if row < 0:
                unknown.append(at)
            else:
                rows.append(row)
        return WordSet(content, row_set(rows), np.array(unknown, np.int32))

    def _can_match(self, found: WordSet) -> bool:
        return len(found.content.lines) <= most_lines_to_match(self._dimension)

    def _embedded(self, found: WordSet) -> TextVectors:
        vectors, valid = self._text.embed(found.content.lines.take())
        places, columns = np.flatnonzero(valid), vectors.T.compress(valid, axis=1)
        if not (labels := found.content.labels):
            return TextVectors(columns, places, None)
        owners = labels.bounds.searchsorted(places, side="right") - 1
        return TextVectors(columns, *np.unique(owners, return_index=True))


def _best(scores: Floats, k: int, min_score: float | None) -> Array:
    """The places of the k highest scores, best first; of equals, the earliest."""
    least = np.partition(scores, -k)[-k] if k < len(scores) else -np.inf
    (top,) = (scores >= least).nonzero()
    top = top[(-scores[top]).argsort(kind="stable")[:k]]
    # In float64, as the caller sees the scores.
    return top if min_score is None else top[scores[top].astype(np.float64) >= min_score]


@dataclass
class _Followed:
    """The sets that a `WordSets` has read for itself."""

    files: SetFiles
    sets: dict[str, WordSet] = field(default_factory=dict)
    fresh_until: dict[str, float] = field(default_factory=dict)
