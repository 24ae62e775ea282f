"""`build --extend`: the current version's rows, which a source's rows replace or follow."""

from collections.abc import Generator, Iterable
from pathlib import Path
from typing import Any

import numpy as np

from nearword.errors import BuildError, InvalidIndexError
from nearword.index import storage
from nearword.index.storage import folder, history
from nearword.index.text.composed import OWN_VOCABULARY
from nearword.index_builder.cleaning import Cleaner
from nearword.index_builder.comparing import subwords_change
from nearword.index_builder.reading import Chunk, Report, indexes


def current_manifest(root: Path) -> storage.Manifest:
    try:
        return storage.Manifest.read(root / folder.current_version(root).name)
    except (InvalidIndexError, OSError) as error:
        raise BuildError(f"there is no index to extend: {error}") from None


def check_none_waits(root: Path) -> None:
    """Staged extensions do not add up, so promoting the second would lose the first's words."""
    if waiting := history.waiting(root):
        raise BuildError(
            f"--extend starts from the current version of {root}, without the changes of staged "
            f"version {waiting.number}; promote that first, or pass --force to leave them out"
        )


def options_of(manifest: storage.Manifest) -> dict[str, Any]:
    """The options that a version was built with. Format 1 recorded only their effects."""
    return manifest.options or {"exact": not (manifest.recall or manifest.stored_lists)}


def match_subwords(root: Path, new: storage.Manifest, adds_texts: bool) -> None:
    """Texts are read as they were before, and the user's own all come from one model."""
    old = current_manifest(root)
    if not (old.subwords and new.subwords):
        return
    has_texts = old.subwords.get(OWN_VOCABULARY)
    if (has_texts or adds_texts) and subwords_change(old, new) == "changed":
        raise BuildError(
            f"{root} was built with another model, whose vectors cannot be compared with these; "
            "give the index itself as the source, or build all of it again without --extend"
        )
    new.subwords = {name: value for name, value in new.subwords.items() if name != OWN_VOCABULARY}
    if has_texts:
        new.subwords[OWN_VOCABULARY] = True


def extended(root: Path, report: Report, chunks: Iterable[Chunk]) -> Generator[Chunk]:
    """A replaced word keeps its place, and new words go last. The source is held in memory.

    An index with subwords keeps them, or takes the source's. One without them gains none.
    """
    manifest, cleaner = current_manifest(root), Cleaner(report)
    kept = []
    for chunk in chunks:
        if chunk.vectors.shape[1] != manifest.dimension:
            raise report.refusal(
                f"its vectors have {chunk.vectors.shape[1]:,} values, "
                f"and those of {root} have {manifest.dimension:,}"
            )
        kept.append(cleaner.keep(chunk))
    waiting = {word: row for row, word in enumerate(cleaner.finish())}
    unit, lengths = map(np.concatenate, zip(*kept, strict=True))
    del kept
    report.original_name = manifest.source

    earlier = Report(str(root), place="row")
    for old in indexes.read(root, None, earlier):
        assert old.lengths is not None
        if places := [at for at, word in enumerate(old.words) if word in waiting]:
            rows = [waiting.pop(old.words[at]) for at in places]
            vectors, old_lengths = old.vectors.copy(), old.lengths.copy()
            vectors[places], old_lengths[places] = unit[rows], lengths[rows]
            old = old._replace(vectors=vectors, lengths=old_lengths)
        yield old
    report.note(f"words replaced: {len(unit) - len(waiting):,}; added: {len(waiting):,}")
    if report.model and earlier.model:
        report.note("its subwords take the place of the index's")
    elif report.model:
        report.note("its subwords are left out, since the index has none")
    report.model = earlier.model and (report.model or earlier.model)
    if rows := list(waiting.values()):
        yield Chunk(list(waiting), unit[rows], np.array(rows) + 1, lengths[rows])
