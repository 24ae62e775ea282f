"""Cuts text into words, and fits them to a vocabulary, as docs/text.md describes."""

import re
import unicodedata
from collections.abc import Iterator
from functools import cache
from itertools import chain, pairwise
from operator import itemgetter
from typing import NamedTuple

from nearword.arguments import MAX_WORD_BYTES
from nearword.index import cancellation
from nearword.index.storage.vocabulary import Vocabulary
from nearword.index.text import spelling

BROKEN = "\ufffd"
"""Stands for bytes that could not be decoded. It counts as a letter, so its word stays whole."""
MAX_PHRASE_WORDS = 8

_JOINERS = "_ -"
_JOINER = re.compile(f"[{_JOINERS}]")
_ENGLISH_ENDING = re.compile(r"(?<=[^'’_-])(?:n['’]t|['’](?:s|re|ve|m|ll|d))$", re.IGNORECASE)
_IRREGULAR_STEMS = ("ca", "wo", "sha", "ai")  # of can't, won't, shan't and ain't
_APOSTROPHE = re.compile("['’]")
_SIGN_BEFORE = re.compile(r"[(\"'“]?[#@.]")
_SIGNS_AFTER = re.compile(r"[+#]*")
# How many pieces of text to remember, and how long each may be: about 20 MB at most.
_CACHED_PIECES = 50_000
_CACHED_LENGTH = 24
# Bytes of the filter for each phrase. More make fewer needless lookups.
_SLOTS_PER_PHRASE = 32
_MAX_SLOTS = 2**25


@cache
def word_pattern() -> re.Pattern[str]:
    """Letters and digits, with the punctuation inside don't, re-use, New_York and 3.14."""
    # \w leaves out combining marks, without which words in Indic and other scripts fall apart.
    marks = "".join(c for c in map(chr, range(0x300, 0x2E00)) if unicodedata.category(c)[0] == "M")
    # An underscore joins, as in New_York, but is dropped at a word's ends, where it marks italics.
    run = rf"(?:[^\W_]|{BROKEN})(?:[^\W_]+|[{BROKEN}{marks}\xad\u200c\u200d])*+"
    return re.compile(rf"{run}(?:(?:['’_-]|(?<=\d)[.,](?=\d)){run})*")


def folded(text: str) -> str:
    """In lower case and one Unicode form, with straight apostrophes and no soft hyphens."""
    if text.isascii():
        return text.lower()
    return unicodedata.normalize("NFC", text.replace("’", "'").replace("\xad", "")).lower()


class _Word(NamedTuple):
    text: str
    row: int
    start_hash: int
    """The hash of its first part, or 0 if punctuation parts it from the word before."""
    end_hash: int
    """The hash of its last part, or 0 if punctuation parts it from the word after."""


_ROW = itemgetter(1)


class Tokeniser:
    """Safe across threads. Creating one reads every phrase of the vocabulary.

    `function_words` holds the rows of words such as "the" and "of".
    """

    def __init__(self, vocabulary: Vocabulary, function_words: frozenset[int]) -> None:
        self._vocabulary, self._function_words = vocabulary, function_words
        self._cache: dict[str, tuple[_Word, ...]] = {}
        # A Bloom filter of the pairs of words that follow each other in some phrase. It spares
        # nearly all lookups of phrases, at far less memory than a set.
        rows = vocabulary.rows_containing(_JOINERS.encode())
        self._pairs = bytearray(min(_SLOTS_PER_PHRASE * len(rows) + 1, _MAX_SLOTS))
        for row in rows:
            parts = _JOINER.split(folded(vocabulary.words((row,))[0]))
            for first, second in pairwise(map(hash, parts)):
                self._pairs[(first - 2 * second) % len(self._pairs)] = 1

    def read(self, text: str) -> list[tuple[str, int]]:
        """Each word or phrase as it stands in the text, and its row or -1."""
        words, tokens, end = self._words(text), [], 0
        phrases = {first: (stop, row) for first, stop, row in self._phrases(words)}
        at = 0
        while at < len(words):
            stop, row = phrases.get(at, (at + 1, words[at].row))
            start = text.index(words[at].text, end)
            for word in words[at:stop]:
                end = text.index(word.text, end) + len(word.text)
            if end > start:
                tokens.append((text[start:end], row))
            at = stop
        return tokens

    def known_rows(self, text: str) -> list[int]:
        """The rows that `read` gives, without the unknown ones."""
        words = self._words(text)
        rows = list(map(_ROW, words))
        if phrases := self._phrases(words):
            for first, stop, row in phrases:
                rows[first:stop] = [row] + [-1] * (stop - first - 1)
        return [row for row in rows if row >= 0] if -1 in rows else rows

    def _words(self, text: str) -> list[_Word]:
        cached, words = self._cache.get, list[_Word]()
        for piece in text.split():
            words += cached(piece) or self._remember(piece)
        return words

    def _remember(self, piece: str) -> tuple[_Word, ...]:
        cancellation.checkpoint()
        words: tuple[_Word, ...]
        # Most pieces are a plain word, perhaps before a comma or the like, and need no pattern.
        if piece.isalnum():
            words = (self._word(piece),)
        elif (bare := piece.rstrip(".,;:!?")).isalnum():
            words = (self._word(bare, ends_phrase=True),)
        else:
            words = tuple(self._split_piece(piece))
        if len(piece) <= _CACHED_LENGTH and len(words) <= 3:
            if len(self._cache) >= _CACHED_PIECES:
                self._cache.clear()
            self._cache[piece] = words
        return words

    def _split_piece(self, piece: str) -> Iterator[_Word]:
        """The words of a piece of text that has no spaces, but may have punctuation."""
        spans = [match.span() for match in word_pattern().finditer(piece)]
        if not spans:
            # A lone dash or the like is no word, but it does end a phrase.
            yield _Word("", -1, 0, 0)
            return
        whole = self._known_span(piece, spans[0][0], spans[-1][1])
        for start, end in [whole] if whole else spans:
            if not whole:
                cancellation.checkpoint()
                start, end = self._known_span(piece, start, end) or (start, end)
            words = self._split_word(piece[start:end])
            if start > 0:
                words[0] = words[0]._replace(start_hash=0)
            if end < len(piece):
                words[-1] = words[-1]._replace(end_hash=0)
            yield from words

    def _known_span(self, piece: str, start: int, end: int) -> tuple[int, int] | None:
        """The span if it is known, with any sign that belongs to it: c++, #tag, u.s., .net."""
        signs = _SIGNS_AFTER.match(piece, end)
        spans = [(start, signs.end())] if signs and signs[0] else []
        # After a plain word, a full stop more likely ends the sentence than an abbreviation.
        if piece[end : end + 1] == "." and "." in piece[start:end]:
            spans.append((start, end + 1))
        if _SIGN_BEFORE.fullmatch(piece, 0, start):
            spans.append((start - 1, end))
        spans.append((start, end))
        return next((span for span in spans if self._find(piece[slice(*span)]) >= 0), None)

    def _split_word(self, text: str, endings: int = 2) -> list[_Word]:
        """The word if it is known, or else its parts. "shouldn't've" has two endings."""
        word = self._word(text)
        if word.row >= 0:
            return [word]
        # The ending goes first, so that mother-in-law's keeps its hyphens.
        if endings and (ending := _ENGLISH_ENDING.search(text)):
            stem, last = text[: ending.start()], self._word(ending[0])
            if last.row < 0 and ending[0][0] in "nN" and stem.lower() in _IRREGULAR_STEMS:
                return [word]
            return [*self._split_word(stem, endings - 1), last._replace(start_hash=0)]
        if len(parts := _JOINER.split(text)) > 1:
            return list(chain.from_iterable(map(self._split_word, parts)))
        return self._split_at_apostrophes(text)

    def _split_at_apostrophes(self, text: str) -> list[_Word]:
        """As in l'homme. The apostrophe stays with a part that is known with it."""
        words, start = [], 0
        for mark in _APOSTROPHE.finditer(text):
            word = self._word(text[start : mark.end()])
            word = word if word.row >= 0 else self._word(text[start : mark.start()])
            words.append(word._replace(end_hash=0))
            start = mark.end()
        return [*words, self._word(text[start:])]

    def _word(self, text: str, ends_phrase: bool = False) -> _Word:
        if len(text) > MAX_WORD_BYTES:
            return _Word(text, -1, 0, 0)
        key = folded(text)
        if key.isalnum():
            start_hash = end_hash = hash(key)
        else:
            parts = _JOINER.split(key)
            start_hash, end_hash = hash(parts[0]), hash(parts[-1])
        # Skips the named tuple's constructor, which is slow Python code.
        fields = text, self._find(text), start_hash, 0 if ends_phrase else end_hash
        return tuple.__new__(_Word, fields)

    def _find(self, text: str) -> int:
        if len(text) > MAX_WORD_BYTES:
            return -1
        # GloVe has both 's and a rare ’s, and the style of a text must not change its meaning.
        if "’" in text and (row := self._find(text.replace("’", "'"))) >= 0:
            return row
        find = self._vocabulary.find
        if (row := find(text, True)) >= 0:
            return row
        for variant in spelling.equivalents(text.replace("\xad", "")):
            if variant != text and (row := find(variant, True)) >= 0:
                return row
        return -1

    def _phrases(self, words: list[_Word]) -> list[tuple[int, int, int]]:
        """The start, stop and row of each phrase: from the left, the longest that is known."""
        pairs, slots, before, at = self._pairs, len(self._pairs), 0, -1
        linked = []  # the places of words that may form a phrase with the next
        for _, _, start_hash, end_hash in words:
            if before and start_hash and pairs[(before - 2 * start_hash) % slots]:
                linked.append(at)
            before = end_hash
            at += 1
        if not linked:
            return []
        phrases, done, is_linked = [], 0, set(linked)
        for first in linked:
            if first < done:
                continue
            cancellation.checkpoint()
            last = first + 1
            while last in is_linked and last - first + 1 < MAX_PHRASE_WORDS:
                last += 1
            for stop in range(last + 1, first + 1, -1):
                if (row := self._find_phrase(words[first:stop])) >= 0:
                    phrases.append((first, stop, row))
                    done = stop
                    break
        return phrases

    def _find_phrase(self, words: list[_Word]) -> int:
        texts = [word.text for word in words]
        spellings = ["_".join(texts), " ".join(texts)]
        # Large vocabularies hold scraps such as "of-the" and titles such as "The_Who". Their rare
        # rows must not stand in for the commonest words of a text.
        if self._function_words.isdisjoint((words[0].row, words[-1].row)):
            spellings += ["-".join(texts), "_".join(text.capitalize() for text in texts)]
        for text in spellings:
            if (row := self._find(text)) >= 0:
                return row
        return -1
