"""`diff`: what changes for a caller when one version of an index takes the place of another."""

import os
import re
from dataclasses import dataclass
from itertools import compress
from pathlib import Path
from statistics import fmean
from typing import Literal

import numpy as np
from threadpoolctl import threadpool_limits

from nearword.errors import InvalidIndexError, NearwordError
from nearword.index import Index, storage
from nearword.index.parallel import ordered_map
from nearword.index.storage import folder, history
from nearword.index.storage.folder import VersionId
from nearword.index.storage.vocabulary import Vocabulary
from nearword.index.text import subwords
from nearword.index.text.composed import OWN_VOCABULARY, Texts, texts_of
from nearword.index_builder.progress import progress
from nearword.results import Neighbour

SubwordsChange = Literal["none", "same", "gained", "lost", "changed"]

NEIGHBOURS = 10
_EXAMPLES = 10
_MOVED = 100
# Each sampled word is compared with every word of a version. This many comparisons cover all of
# 20,000 words, or 1,000 of GloVe's 400,000.
_COMPARISONS = 400_000_000
# The mean of this many shares has a standard error of 0.016 at most.
_SMALLEST_SAMPLE = 1000
_WORDS_PER_BATCH = 250
_LINES_PER_BATCH = 4096
# Cosines closer than this differ by float32 rounding alone.
_TIE = 1e-6


@dataclass(frozen=True)
class Side:
    """One of the two versions."""

    folder: str
    version: int
    source: str
    size: int
    dimension: int
    subwords: str
    """Their kind, or "" if the version has none."""


@dataclass(frozen=True)
class Sample:
    """The shared words whose neighbours were compared."""

    size: int
    commonest: int
    """How many are the commonest shared words. The others are spread evenly over the rest."""


@dataclass(frozen=True)
class Moved:
    """A word and its neighbours in each version, nearest first."""

    word: str
    overlap: float
    before: list[str]
    after: list[str]


@dataclass(frozen=True)
class SetLoss:
    """The lines of a word set that stop working.

    Such a line was a word of the index and no longer is, or was a text that `match` could read and
    now has no known word.
    """

    lines: int
    lost: int
    examples: list[str]


@dataclass(frozen=True)
class Diff:
    """How two versions differ. Examples of words are the commonest."""

    old: Side
    new: Side
    shared: int
    added: int
    removed: int
    added_examples: list[str]
    removed_examples: list[str]
    subwords: SubwordsChange
    """What becomes of the subwords, and so of the vectors of words that are not stored."""
    sample: Sample
    overlap: float
    """The mean share of its neighbours that a sampled word keeps. 0 if no word is shared."""
    words_keeping: list[int]
    """How many sampled words keep 0, 1, ... 10 tenths of their neighbours."""
    moved: list[Moved]
    """Up to 100 sampled words that lost a neighbour: least overlap first, then commonest."""
    sets: dict[str, SetLoss]
    """For each word set of the old version's folder."""


def diff(old: str | os.PathLike[str], new: str | os.PathLike[str] | None = None) -> Diff:
    """Compare two versions, each given as `FOLDER` for its current one, or as `FOLDER@N`.

    One folder alone compares its current version with the newest staged one or, if there is none,
    the previous with the current. `FOLDER@N` alone compares the current version with that one.

    A word's overlap is the share of its ten exact neighbours that it still has in the new version,
    so it depends on neither the rotation nor the dimension of the vectors. A neighbour that is
    removed, or pushed out by an added word, is lost: callers no longer get it.

    Raises `InvalidIndexError` if a version cannot be opened, or there is none to compare with.

    >>> from nearword.index_builder import build
    >>> _ = build((["cat", "dog"], [[1.0, 0.0], [1.0, 1.0]]), "pets")
    >>> _ = build((["cat", "dog", "eel"], [[0.0, 1.0], [1.0, 1.0], [1.0, 0.0]]), "pets")
    >>> found = diff("pets")
    >>> found.added_examples, found.removed, found.overlap
    (['eel'], 0, 1.0)
    """
    before, after = (_Opened(*each) for each in _chosen(old, new))
    had, has = set(before.words), set(after.words)
    added = [word for word in after.words if word not in had]
    removed = [word for word in before.words if word not in has]
    shared = [word for word in before.words if word in has]
    size = max(_SMALLEST_SAMPLE, _COMPARISONS // max(len(had), len(has)))
    words, sample = _sampled(shared, size, before.version.manifest.frequencies != "none")
    compared = _compared(words, before.index, after.index)
    tenths = [int(each.overlap * NEIGHBOURS) for each in compared]
    return Diff(
        old=before.side,
        new=after.side,
        shared=len(shared),
        added=len(added),
        removed=len(removed),
        added_examples=added[:_EXAMPLES],
        removed_examples=removed[:_EXAMPLES],
        subwords=subwords_change(before.version.manifest, after.version.manifest),
        sample=sample,
        overlap=round(fmean([each.overlap for each in compared] or [0]), 9),
        words_keeping=[tenths.count(kept) for kept in range(NEIGHBOURS + 1)],
        moved=sorted((m for m in compared if m.overlap < 1), key=lambda m: m.overlap)[:_MOVED],
        sets=_set_losses(before, after),
    )


class _Opened:
    def __init__(self, root: Path, chosen: VersionId) -> None:
        self.version = storage.Version.open(root / chosen.name)
        self.index = Index(self.version, chosen.number)
        info = self.index.version_info
        self.side = Side(
            str(root), info.version, info.source, info.size, info.dimension, info.subwords
        )
        self.words = self.index.vocabulary()
        """Commonest first, as far as the version tells."""
        if storage.COUNTS in self.version.files:
            rows = np.argsort(-self.version.array(storage.COUNTS), kind="stable")
            self.words = [self.words[row] for row in rows.tolist()]


def _chosen(
    old: str | os.PathLike[str], new: str | os.PathLike[str] | None
) -> list[tuple[Path, VersionId]]:
    if new is not None:
        named = map(_named, (old, new))
        return [(root, version or folder.current_version(root)) for root, version in named]
    root, version = _named(old)
    current = folder.current_version(root)
    if candidate := version or history.waiting(root):
        return [(root, current), (root, candidate)]
    if previous := history.previous(root):
        return [(root, previous), (root, current)]
    raise InvalidIndexError(
        f"{root} has no staged or previous version to compare with; name two, as FOLDER or FOLDER@N"
    )


def _named(name: str | os.PathLike[str]) -> tuple[Path, VersionId | None]:
    """The folder, and the version after its @. A folder may itself have a name such as `a@2`."""
    match = re.fullmatch(r"(.+)@([0-9]{1,9})", os.fspath(name))
    if not match or os.path.isdir(name):
        return Path(name), None
    return Path(match[1]), folder.numbered_version(Path(match[1]), int(match[2]))


def subwords_change(old: storage.Manifest, new: storage.Manifest) -> SubwordsChange:
    if not old.subwords:
        return "gained" if new.subwords else "none"
    if not new.subwords:
        return "lost"
    # Whether the rows are the user's own vocabulary changes no string's vector.
    is_same = old.subwords | {OWN_VOCABULARY: None} == new.subwords | {OWN_VOCABULARY: None}
    return "same" if is_same and old.subword_checksums() == new.subword_checksums() else "changed"


def _sampled(shared: list[str], size: int, by_frequency: bool) -> tuple[list[str], Sample]:
    """Half are the commonest words, which callers ask about most. The rest reach the rarest."""
    if len(shared) <= size:
        return shared, Sample(len(shared), len(shared))
    commonest = size // 2 if by_frequency else 0
    spread = np.linspace(commonest, len(shared) - 1, size - commonest, dtype=int)
    return shared[:commonest] + [shared[at] for at in spread], Sample(size, commonest)


def _compared(words: list[str], old: Index, new: Index) -> list[Moved]:
    def compare(part: list[str]) -> list[Moved]:
        rankings = (index.neighbours_many(part, NEIGHBOURS, exact=True) for index in (old, new))
        return [
            _movement(word, old, _words(before), new, _words(after))
            for word, before, after in zip(part, *rankings, strict=True)
        ]

    batches = (words[at : at + _WORDS_PER_BATCH] for at in range(0, len(words), _WORDS_PER_BATCH))
    compared = []
    # A batch for each core: the products are too small for BLAS to share out well.
    with threadpool_limits(1), progress("Comparing", len(words)) as bar:
        for part in ordered_map(compare, batches):
            compared += part
            bar.update(len(part))
    return compared


def _words(ranking: list[Neighbour] | NearwordError) -> list[str]:
    if isinstance(ranking, NearwordError):
        raise ranking
    return [each.word for each in ranking]


def _movement(word: str, old: Index, before: list[str], new: Index, after: list[str]) -> Moved:
    """Which of several tied words takes the last place is chance, so such a swap loses nothing.

    The tie must hold in both versions. Otherwise vectors that had all collapsed to one point,
    where every word ties, would seem to keep every neighbour.
    """
    lost = [other for other in before if other not in after]
    gained = [other for other in after if other not in before]
    swaps = 0
    if lost and gained and (ties := _tied(new, word, after[-1], lost)):
        swaps = min(ties, _tied(old, word, before[-1], gained))
    kept = len(before) - len(lost) + swaps
    return Moved(word, kept / len(before) if before else 1.0, before, after)


def _tied(index: Index, word: str, last: str, others: list[str]) -> int:
    """How many of the others are as near to the word as its last neighbour is."""
    stored = [other for other in others if index.stored_spelling(other) == other]
    vectors = index.vectors([word, last, *stored], unit=True).astype(np.float64)
    cosines = vectors[1:] @ vectors[0]
    return int(np.count_nonzero(cosines[1:] >= cosines[0] - _TIE))


def _set_losses(before: _Opened, after: _Opened) -> dict[str, SetLoss]:
    # An index reads the sets that lie beside its version. This one has the new version's words in
    # the old one's place, so that both read the same lines.
    in_place = storage.Version(before.version.path, after.version.manifest, after.version.files)
    replacement = Index(in_place, after.side.version)
    old_text, new_text = (
        texts_of(each, Vocabulary(each), subwords.read(each)) for each in (before.version, in_place)
    )
    losses = {}
    for name, info in before.index.info().sets.items():
        texts, unknown = set(before.index.unknown_lines(name)), replacement.unknown_lines(name)
        unreadable = _unreadable(new_text, [line for line in unknown if line in texts])
        spared = texts - (unreadable - _unreadable(old_text, list(unreadable)))
        lost = [line for line in unknown if line not in spared]
        losses[name] = SetLoss(info.lines, len(lost), lost[:_EXAMPLES])
    return losses


def _unreadable(model: Texts, lines: list[str]) -> set[str]:
    """The lines that have no text vector."""
    found: set[str] = set()
    for start in range(0, len(lines), _LINES_PER_BATCH):
        part = lines[start : start + _LINES_PER_BATCH]
        found.update(compress(part, ~model.embed(part)[1]))
    return found
