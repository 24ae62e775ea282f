"""Refuses a version that looks as if the wrong file, or a cut one, is replacing the index."""

from contextlib import suppress
from pathlib import Path

from nearword.errors import BuildError, InvalidIndexError, quote
from nearword.index import storage
from nearword.index.storage import folder, history
from nearword.index.storage.vocabulary import Vocabulary

_EXAMPLES = 5
_IF_MEANT = "; if that is meant, pass --force (in Python, force=True)"
_WORDS_PER_STEP = 4096


def check(root: Path, new: storage.Version) -> None:
    """Require the dimension, the kind of subwords and nine tenths of the words now in service."""
    old = _in_service(root)
    if old is None:
        return
    before, after = old.manifest, new.manifest
    lost, examples = _lost(Vocabulary(old), Vocabulary(new))
    too_many = lost * 10 > before.size
    if too_many or after.dimension != before.dimension:
        named = ", ".join(map(quote, examples))
        loss = f", and lacks {lost:,} of the current words, such as {named}" if too_many else ""
        raise BuildError(
            f"{root} holds {before.size:,} words of {before.dimension:,} values; the new version "
            f"has {after.size:,} words of {after.dimension:,} values{loss}{_IF_MEANT}"
        )
    if before.subwords and (kind := before.subwords["kind"]) != (after.subwords or {}).get("kind"):
        raise BuildError(
            f"{root} has {kind} subwords, which give unknown words their vectors, "
            f"and the new version does not{_IF_MEANT}"
        )


def _in_service(root: Path) -> storage.Version | None:
    """The current version or, if that is damaged, the one that a rollback would go to."""
    for version in filter(None, [folder.pointed_to(root), *history.served_before(root)]):
        with suppress(InvalidIndexError):
            return storage.Version.open(root / version.name)
    return None


def _lost(old: Vocabulary, new: Vocabulary) -> tuple[int, list[str]]:
    """How many old words the new vocabulary lacks, and the first few: usually the commonest."""
    count = 0
    examples: list[str] = []
    for start in range(0, old.size, _WORDS_PER_STEP):
        words = old.words(range(start, min(start + _WORDS_PER_STEP, old.size)))
        missing = [word for word in words if new.find(word, as_typed=True) < 0]
        count += len(missing)
        examples = (examples + missing)[:_EXAMPLES]
    return count, examples
