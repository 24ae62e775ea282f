"""The queries of `Index` that read free text or suggest spellings."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from typing import TypeVar, Unpack

import numpy as np
from numpy.typing import NDArray

from nearword import arguments
from nearword.arguments import RankingOptions, Word
from nearword.errors import NearwordError, UnknownWordError
from nearword.index.arrays import Floats, Rows
from nearword.index.search import scoring
from nearword.index.search.ranker import Ranker
from nearword.index.search.selection import Selection
from nearword.index.storage.vocabulary import Vocabulary
from nearword.index.storage.word_sets import WordSets
from nearword.index.text.composed import ComposedText, Texts
from nearword.results import Lookup, Neighbour

T = TypeVar("T")

_TEXTS_PER_STEP = 1024  # bounds the vectors that a batch of matches holds at once
_LOOKUPS_WITH_SUGGESTIONS = 10  # each takes about a millisecond


class TextQueries(ABC):
    """A base of `Index`, whose docstring makes the index that these examples use."""

    _vocabulary: Vocabulary
    _text: Texts
    _ranker: Ranker
    sets: WordSets

    @abstractmethod
    def _selection(self, k: int, options: RankingOptions) -> Selection: ...

    def lookup(self, words: Iterable[Word], among_set: str | None = None) -> list[Lookup]:
        """For each word, the stored word that it finds, or None and suggestions.

        A word that is made from subwords finds none. With `among_set`, only the words of that set
        are suggested. Raises `InvalidQueryError` if there is no such set.

        >>> words.lookup(["King", "quen"])[1]
        Lookup(word='quen', stored=None, suggestions=['queen'])
        """
        find, among = self._vocabulary.find, None
        if among_set is not None:
            among = self.sets.get(arguments.set_name(among_set, "among_set")).rows
        return self._lookups(
            [(word, find(word)) for word in arguments.words(words, "words")], among
        )

    def tokens(self, text: str) -> list[Lookup]:
        """How a text is read: each word or phrase, stored or not.

        With a static model these are its tokens. One that is part of a word is not stored, and
        none gets suggestions.

        >>> [token.stored for token in words.tokens("The King, a man.")]
        [None, 'king', None, 'man']
        """
        tokens = self._text.read(arguments.text(text))
        # A piece of a word is no misspelling, and the keys of a user's titles correct none.
        return self._lookups(tokens, suggest=not isinstance(self._text, ComposedText))

    def embed(self, texts: Iterable[str]) -> NDArray[np.float32]:
        """One unit vector for each text, for comparing texts with texts, but not with words.

        It is the sum of the words' vectors, whitened and weighted as docs/text.md describes. Each
        unknown word adds the vector that fastText's subwords give it, or else a fixed direction of
        its own. With a static model, or after `build --vocabulary`, it is instead the model's own
        vector for the whole text, which can be compared with the stored rows too.

        Raises `UnknownWordError` if no word or token of a text has a vector.

        >>> words.embed(["a king", "an apple"]).shape
        (2, 3)
        """
        checked = list(map(arguments.text, arguments.items(texts, "texts")))
        vectors, valid = self._text.embed(checked)
        if not valid.all():
            raise self._no_vector([checked[at] for at in np.flatnonzero(~valid).tolist()])
        return vectors.astype(np.float32, copy=False)

    def embed_many(self, texts: Iterable[str]) -> list[NDArray[np.float32] | NearwordError]:
        """`embed`, as one array for each text.

        An item that failed is its error, which is not raised.

        >>> king, empty = words.embed_many(["a king", ""])
        >>> king.shape, type(empty).__name__
        ((3,), 'UnknownWordError')
        """
        return self._text_batch(texts, lambda vectors: vectors.astype(np.float32, copy=False))

    def text_similarity(self, a: str, b: str) -> float:
        """The cosine of the `embed` vectors of two texts.

        Raises `UnknownWordError` if a text has no known word.

        >>> round(words.text_similarity("the king", "The King!"), 4)
        1.0
        """
        return scoring.cosine(*self.embed((a, b)))

    def search_text(
        self, text: str, k: int = 10, **options: Unpack[RankingOptions]
    ) -> list[Neighbour]:
        """Rank by cosine with the frequency-weighted sum of a text's u(w), leaving its words out.

        With a static model it ranks by the text's `embed` vector. So it does after
        `build --vocabulary`, and then leaves nothing out.

        Raises `UnknownWordError` if no word or token of the text has a vector, or a word of `among`
        is unknown.

        >>> words.search_text("the king and the woman", k=1)[0].word
        'queen'
        """
        rows, vector = self._text.query(arguments.text(text))
        if vector is None:
            raise self._no_vector([text])
        return self._ranker.nearest(rows, (), vector, self._selection(k, options))

    def match(
        self, text: str, set_name: str, k: int = 10, *, min_score: float | None = None
    ) -> list[Neighbour]:
        """The k lines of a word set with the highest `text_similarity` to a text.

        A set with labels gives labels, each scored by its best line. Lines with no known word are
        passed over, and so are scores under `min_score`.

        Raises `UnknownWordError` if the text has no known word, and `InvalidQueryError` if there is
        no such set.

        >>> from nearword.index_builder import add_set
        >>> _ = add_set("royals", "titles", ["An Apple", "Royal Queen"])
        >>> words.match("long live the queen", "titles", k=1)[0].word
        'Royal Queen'
        """
        name, k, min_score = arguments.matching(set_name, k, min_score)
        vectors = self.embed((text,))
        return self.sets.matcher(name).rank(vectors, k, min_score)[0]

    def match_many(
        self, texts: Iterable[str], set_name: str, k: int = 10, *, min_score: float | None = None
    ) -> list[list[Neighbour] | NearwordError]:
        """`match` for each text.

        An item that failed is its error. Raises `InvalidQueryError` if there is no such set.

        >>> from nearword.index_builder import add_set
        >>> _ = add_set("royals", "kinds", {"Food": "apple", "People": ["king", "woman"]})
        >>> [best.word for (best,) in words.match_many(["queen", "apple"], "kinds", k=1)]
        ['People', 'Food']
        """
        name, k, min_score = arguments.matching(set_name, k, min_score)
        matcher = self.sets.matcher(name)
        return self._text_batch(texts, lambda vectors: matcher.rank(vectors, k, min_score))

    def unknown_lines(self, set_name: str) -> list[str]:
        """The lines of a word set that `among_set` and `exclude_set` pass over.

        Raises `InvalidQueryError` if there is no such set.

        >>> from nearword.index_builder import add_set
        >>> _ = add_set("royals", "fruit", ["Apple", "pear"])
        >>> words.unknown_lines("fruit")
        ['pear']
        """
        found = self.sets.get(arguments.set_name(set_name, "set_name"))
        return found.content.lines.take(found.unknown)

    def _text_batch(
        self, texts: Iterable[str], answer: Callable[[Floats], Iterable[T]]
    ) -> list[T | NearwordError]:
        """Answer, as matrices of vectors, the texts that have one."""
        items = arguments.each(texts, arguments.text)
        checked = [item for item in items if isinstance(item, str)]
        found: list[T | NearwordError] = []
        for start in range(0, len(checked), _TEXTS_PER_STEP):
            part = checked[start : start + _TEXTS_PER_STEP]
            vectors, valid = self._text.embed(part)
            answers = iter(answer(vectors[valid]))
            for text, has_vector in zip(part, valid.tolist(), strict=True):
                found.append(next(answers) if has_vector else self._no_vector([text]))
        in_order = iter(found)
        return [next(in_order) if isinstance(item, str) else item for item in items]

    def _no_vector(self, texts: list[str]) -> NearwordError:
        """Why these texts have no vector."""
        try:
            self._known_rows(texts)
        except UnknownWordError as error:
            return error.with_traceback(None)  # whose frames would keep a whole batch alive
        return scoring.no_direction()

    def _known_rows(self, texts: list[str]) -> list[int]:
        """The rows of the texts' known words, or an error if a text has none."""
        rows, unknown = [], []
        for text in texts:
            tokens = self._text.read(text)
            known = [row for _, row in tokens if row >= 0]
            rows += known
            if not known:
                unknown += [word for word, _ in tokens] or [text[:100]]
        if unknown:
            raise self._vocabulary.unknown(unknown, [-1] * len(unknown))
        return rows

    def _lookups(
        self, found: list[tuple[str, int]], among: Rows | None = None, suggest: bool = True
    ) -> list[Lookup]:
        unknown = list(dict.fromkeys(word for word, row in found if row < 0)) if suggest else []
        close = {
            w: self._vocabulary.close_to(w, among) for w in unknown[:_LOOKUPS_WITH_SUGGESTIONS]
        }
        stored = iter(self._vocabulary.words(row for _, row in found if row >= 0))
        return [
            Lookup(word, next(stored) if row >= 0 else None, list(close.get(word, ())))
            for word, row in found
        ]
