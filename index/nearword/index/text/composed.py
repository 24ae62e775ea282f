"""Vectors for texts that the index's own model reads whole, and the choice of who reads them."""

from collections.abc import Sequence

import numpy as np
import regex

from nearword.arguments import MAX_WORD_BYTES
from nearword.index import cancellation, storage
from nearword.index.arrays import Array, Floats, normalised
from nearword.index.storage.vocabulary import Vocabulary
from nearword.index.text import subwords
from nearword.index.text.model import TextModel
from nearword.index.text.subwords.static import StaticModel

OWN_VOCABULARY = "own_vocabulary"
"""A setting of the subwords: the rows are the user's titles or keys, and not words of a text."""

_LONGEST = MAX_WORD_BYTES // 4  # in characters: a longer word might be refused when looked up
# Chinese has no spaces, so a word may start or end at any ideograph.
_LETTER = r"[^\W\p{Ideographic}]"
_WORD = regex.compile(rf"{_LETTER}+|\p{{Ideographic}}")
_RUN = regex.compile(r"\w+")
_WITHIN_A_WORD = regex.compile(rf"(?<={_LETTER}){_LETTER}")


class ComposedText:
    """Stands in for `TextModel`. A text's vector lies in the same space as the stored rows."""

    is_ready = True

    def __init__(
        self, version: storage.Version, vocabulary: Vocabulary, model: subwords.Subwords
    ) -> None:
        self.frequencies = version.manifest.frequencies
        self._vocabulary, self._model = vocabulary, model
        self._has_words = not (version.manifest.subwords or {}).get(OWN_VOCABULARY)

    def read(self, text: str) -> list[tuple[str, int]]:
        """Each token as it stands in the text, and its row if it is a whole, stored word, or -1."""
        if not isinstance(self._model, StaticModel):
            return [(word, -1) for word in text.split()]
        cancellation.checkpoint()
        tokens = []
        for start, stop in self._model.spans(text):
            if token := text[start:stop].strip():
                start = text.index(token, start)
                is_part = any(_WITHIN_A_WORD.match(text, at) for at in (start, start + len(token)))
                is_word = self._has_words and not is_part and len(token) <= _LONGEST
                tokens.append((token, self._vocabulary.find(token) if is_word else -1))
        return tokens

    def weights(self, rows: Sequence[int]) -> list[float]:
        """A model's vectors have their weights in their lengths already."""
        return [1.0] * len(rows)

    def query(self, text: str) -> tuple[list[int], Floats | None]:
        """The rows of a text's words, and its unit vector if it has one."""
        (vector,), (is_found,) = self.embed((text,))
        spelled = {*_RUN.findall(text), *_WORD.findall(text)} if self._has_words else set()
        words = [word for word in spelled if len(word) <= _LONGEST]
        rows = set(self._vocabulary.find_many(words).tolist()) - {-1} if words else set()
        return sorted(rows), vector if is_found else None

    def embed(self, texts: Sequence[str]) -> tuple[Floats, Array]:
        """A unit vector for each text, and whether it has one. If not, its row is zero."""
        if isinstance(self._model, StaticModel):
            vectors = self._model.units(texts)
        else:
            # fastText would take spaces around a text for letters, and give a blank a vector.
            vectors = normalised(subwords.in_steps(self._model, [text.strip() for text in texts]))
        found = vectors[:, 0].astype(bool)  # nearly always enough to tell, and much quicker
        if np.count_nonzero(found) < len(found):
            found[:] = vectors.any(axis=1)
        return vectors, found


Texts = TextModel | ComposedText
"""What reads an index's texts. Either kind is safe across threads."""


def is_composed(manifest: storage.Manifest) -> bool:
    settings = manifest.subwords or {}
    return settings.get("kind") == "tokenizer" or bool(settings.get(OWN_VOCABULARY))


def texts_of(
    version: storage.Version, vocabulary: Vocabulary, model: subwords.Subwords | None
) -> Texts:
    """What reads a version's texts. `model` is its subwords."""
    if model and is_composed(version.manifest):
        return ComposedText(version, vocabulary, model)
    return TextModel(version, vocabulary)
