"""Cuts text into words, and fits them to a vocabulary, as docs/text.md describes."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, pairwise
from typing import NamedTuple, TypeVar
from zlib import crc32

import regex

from nearword.arguments import MAX_WORD_BYTES
from nearword.index import cancellation
from nearword.index.storage.vocabulary import Vocabulary
from nearword.index.text import spelling
from nearword.index.text.phrases import JOINER, PhraseFilter, phrase_key

K = TypeVar("K")
V = TypeVar("V")

BROKEN = "\ufffd"
"""Stands for bytes that could not be decoded. It counts as a letter, so its word stays whole."""
MAX_PHRASE_WORDS = 8
STOPS = ".,;:!?"
"""The punctuation that most often follows a word."""

# Without combining marks, words in Indic scripts and decomposed kana would fall apart.
_RUN = rf"[\p{{L}}\p{{N}}{BROKEN}][\p{{L}}\p{{N}}\p{{M}}\p{{Join_Control}}\xad{BROKEN}]*+"
# An underscore joins, as in New_York, but is dropped at a word's ends, where it marks italics.
WORD = regex.compile(rf"{_RUN}(?:(?:['_-]|(?<=\d)[.,](?=\d)){_RUN})*+")
"""In straightened text: letters and digits, and what is inside don't, re-use and 3.14."""

_OTHER_HYPHEN = regex.compile(r"[\p{Hyphen}&&\p{Dash_Punctuation}&&[^\-]]", regex.V1)
# Unicode has no property for what people type as an apostrophe.
_OTHER_APOSTROPHE = re.compile("[’‘´＇]")
_PICTOGRAPH = regex.compile(r"\p{Extended_Pictographic}")
_STYLED = rf"{_PICTOGRAPH.pattern}[\p{{Emoji_Modifier}}\p{{Grapheme_Extend}}]*+"
_EMOJI = regex.compile(rf"(\p{{Regional_Indicator}}{{2}}|{_STYLED}(?:\u200d{_STYLED})*+)")
_IN_COLOUR = "\ufe0f"  # keyboards differ in whether they put this after an emoji

_CLITIC = "'(?:s|re|ve|m|ll|d)"
_ENGLISH_ENDING = re.compile(rf"(?<=[^'_-])(?:n't|{_CLITIC})$", re.IGNORECASE)
_HYPHEN_OR_CLITIC = re.compile(rf"-|{_CLITIC}\b", re.IGNORECASE)
_IRREGULAR_STEMS = ("ca", "wo", "sha", "ai")  # of can't, won't, shan't and ain't
_SIGN_BEFORE = re.compile(r"[(\"'“]?[#@.]")
_SIGNS_AFTER = re.compile(r"[+#]*")
# How many entries each cache has, and how long their text may be: about 20 MB a cache at most.
_CACHE_SIZE = 50_000
_CACHED_LENGTH = 24


def straightened(text: str) -> str:
    """With ASCII's hyphen and apostrophe for the others. Every character keeps its place."""
    if text.isascii():
        return text
    return _OTHER_HYPHEN.sub("-", _OTHER_APOSTROPHE.sub("'", text))


def folded(text: str) -> str:
    """Straightened, in lower case and one Unicode form, and with no soft hyphens."""
    if text.isascii():
        return text.lower()
    return unicodedata.normalize("NFC", straightened(text).replace("\xad", "")).lower()


def identity(word: str) -> str:
    """What all spellings of a word share: it is folded, with no ligatures or wide letters."""
    # Normalising a long run of combining marks takes quadratic time.
    if word.isascii() or len(word) > MAX_WORD_BYTES:
        return word.lower()
    return folded(unicodedata.normalize("NFKC", straightened(word)))


class _Word(NamedTuple):
    text: str
    row: int
    key: bytes
    """Its `phrase_key`, or empty if punctuation parts it from the word before."""
    crc: int
    """The CRC-32 of that key, or 0 if punctuation parts it from the word after."""


# A lone dash or the like is no word, but it does end a phrase.
_BREAK = _Word("", -1, b"", 0)


class Tokeniser:
    """Safe across threads. Creating one reads every phrase of the vocabulary.

    `function_words` holds the rows of words such as "the" and "of".
    """

    def __init__(self, vocabulary: Vocabulary, function_words: frozenset[int]) -> None:
        self._vocabulary, self._function_words = vocabulary, function_words
        self._known_pieces: dict[str, tuple[_Word, ...]] = {}
        self._known_phrases: dict[str, int] = {}
        self.phrases = PhraseFilter(vocabulary, identity)

    def read(self, text: str) -> list[tuple[str, int]]:
        """Each word or phrase as it stands in the text, and its row or -1."""
        words, tokens, end, straight = self._words(text), [], 0, straightened(text)
        phrases = {first: (stop, row) for first, stop, row in self._phrases(words)}
        at = 0
        while at < len(words):
            stop, row = phrases.get(at, (at + 1, words[at].row))
            start = straight.index(words[at].text, end)
            for word in words[at:stop]:
                end = straight.index(word.text, end) + len(word.text)
            if end > start:
                tokens.append((text[start:end], row))
            at = stop
        return tokens

    def terms(self, text: str) -> tuple[list[int], list[str]]:
        """What `read` gives, more quickly and in no order: the rows, and the unknown words."""
        words, rows = self._words(text), []
        for first, stop, row in self._phrases(words):
            words[first:stop] = [_BREAK] * (stop - first)
            rows.append(row)
        unknown = []
        for word, row, _, _ in words:
            if row >= 0:
                rows.append(row)
            elif word:
                unknown.append(word)
        return rows, unknown

    def _words(self, text: str) -> list[_Word]:
        cached, words = self._known_pieces.get, list[_Word]()
        for piece in text.split():
            words += cached(piece) or self._remember(piece)
        return words

    def _remember(self, piece: str) -> tuple[_Word, ...]:
        words: tuple[_Word, ...]
        # Most pieces are a plain word, perhaps before a comma or the like, and need no pattern.
        if piece.isalnum():
            words = (self._word(piece),)
        elif (bare := piece.rstrip(STOPS)).isalnum():
            words = (self._word(bare, ends_phrase=True),)
        else:
            words = tuple(_read_each(self._emoji_or_words, _EMOJI.split(straightened(piece))))
        if len(piece) <= _CACHED_LENGTH and len(words) <= 4:
            _keep(self._known_pieces, piece, words)
        return words

    def _emoji_or_words(self, part: str) -> Iterable[_Word]:
        """A part is one emoji, or else has no emoji and no spaces, but may have punctuation."""
        if _EMOJI.match(part):
            return self._emoji(part) or [_BREAK]
        return self._split_at_tail(part) if part else ()

    def _emoji(self, text: str) -> list[_Word]:
        """The emoji if it is known, or else its known pictographs, without skin tones."""
        cancellation.checkpoint()
        for variant in (text, text.replace(_IN_COLOUR, ""), text + _IN_COLOUR):
            if (row := self._vocabulary.find(variant, True)) >= 0:
                return [_Word(text, row, b"", 0)]
        parts = [part for part in _PICTOGRAPH.findall(text) if part != text]
        return list(chain.from_iterable(map(self._emoji, parts)))

    def _split_at_tail(self, piece: str) -> Iterator[_Word]:
        """A word with punctuation of its own stays whole in AT&T's, U.S.'s and U.S.-based."""
        spans = _spans(piece)
        if len(spans) > 1 and not self._known_span(piece, spans[0][0], spans[-1][1]):
            tail = _HYPHEN_OR_CLITIC.search(piece, spans[0][1])
            if tail and (
                not piece[tail.start() - 1].isalnum()
                or self._known_span(piece, spans[0][0], tail.start())
            ):
                stem, rest = piece[: tail.start()], piece[tail.end() :]
                yield from self._split_spans(stem, _spans(stem))
                yield _BREAK if tail[0] == "-" else self._ending(tail[0])
                piece, spans = rest, _spans(rest)
        yield from self._split_spans(piece, spans)

    def _split_spans(self, piece: str, spans: list[tuple[int, int]]) -> Iterator[_Word]:
        if not spans:
            yield _BREAK
            return
        if whole := self._known_span(piece, spans[0][0], spans[-1][1]):
            yield from self._split_span(piece, *whole)
            return
        # Past the first word, only the punctuation after a word bears on how it is read.
        starts = [start for start, _ in spans[1:]] + [len(piece)]
        yield from self._split_lone(piece[: starts[0]])
        rest = [piece[start:stop] for start, stop in pairwise(starts)]
        yield from _read_each(lambda part: self._split_lone(" " + part), rest)

    def _split_lone(self, piece: str) -> list[_Word]:
        """The words of a piece that has one span."""
        (span,) = _spans(piece)
        return self._split_span(piece, *self._known_span(piece, *span) or span)

    def _split_span(self, piece: str, start: int, end: int) -> list[_Word]:
        words = self._split_word(piece[start:end])
        if start > 0:
            words[0] = words[0]._replace(key=b"")
        if end < len(piece):
            words[-1] = words[-1]._replace(crc=0)
        return words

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
            stem, last = text[: ending.start()], self._ending(ending[0])
            if last.row < 0 and ending[0][0] in "nN" and stem.lower() in _IRREGULAR_STEMS:
                return [word]
            return [*self._split_word(stem, endings - 1), last]
        if len(parts := JOINER.split(text)) > 1:
            return list(_read_each(self._split_word, parts))
        return self._split_at_apostrophes(text)

    def _ending(self, text: str) -> _Word:
        """An ending that is not known is dropped, or it would weigh as much as a rare word."""
        word = self._word(text)
        return word._replace(key=b"") if word.row >= 0 else _BREAK

    def _split_at_apostrophes(self, text: str) -> list[_Word]:
        """As in l'homme. The apostrophe stays with a part that is known with it."""
        *parts, last = text.split("'")
        words = {}
        for part in dict.fromkeys(parts):
            word = self._word(part + "'", ends_phrase=True)
            words[part] = word if word.row >= 0 else self._word(part, ends_phrase=True)
        return [*map(words.__getitem__, parts), self._word(last)]

    def _word(self, text: str, ends_phrase: bool = False) -> _Word:
        cancellation.checkpoint()
        if len(text) > MAX_WORD_BYTES:
            return _Word(text, -1, b"", 0)
        key = phrase_key(identity(text))
        # Skips the named tuple's constructor, which is slow Python code.
        return tuple.__new__(_Word, (text, self._find(text), key, 0 if ends_phrase else crc32(key)))

    def _find(self, text: str) -> int:
        if len(text) > MAX_WORD_BYTES:
            return -1
        find = self._vocabulary.find
        if (row := find(text, True)) >= 0:
            return row
        for variant in _variants(text):
            if variant != text and (row := find(variant, True)) >= 0:
                return row
        return -1

    def _phrases(self, words: list[_Word]) -> list[tuple[int, int, int]]:
        """The start, stop and row of each phrase: from the left, the longest that is known."""
        phrases, done = [], 0
        if not (starts := self.phrases.starts(words)):
            return []
        # Equal pieces of text share their words, so a text that repeats itself is read quickly.
        ids, seen = tuple(map(id, words)), dict[tuple[int, ...], tuple[int, int]]()
        for first in starts:
            if first < done:
                continue
            stop = first + MAX_PHRASE_WORDS
            if (longest := seen.get(window := ids[first:stop])) is None:
                longest = self._longest_phrase(words[first:stop])
                _keep(seen, window, longest)
            if length := longest[0]:
                done = first + length
                phrases.append((first, done, longest[1]))
        return phrases

    def _longest_phrase(self, words: list[_Word]) -> tuple[int, int]:
        """The length and row of the longest phrase that these words begin with, or 0 and -1."""
        cancellation.checkpoint()
        longest, crc = (0, -1), words[0].crc
        for length, (before, word) in enumerate(pairwise(words), 2):
            if not (
                before.crc and word.key and self.phrases.may_begin(crc := crc32(word.key, crc))
            ):
                break
            if self.phrases.may_be(crc) and (row := self._phrase(words[:length])) >= 0:
                longest = length, row
        return longest

    def _phrase(self, words: list[_Word]) -> int:
        spaced = " ".join([word.text for word in words])
        if (row := self._known_phrases.get(spaced)) is None:
            row = self._find_phrase(words)
            if len(spaced) <= _CACHED_LENGTH:
                _keep(self._known_phrases, spaced, row)
        return row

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


def _spans(piece: str) -> list[tuple[int, int]]:
    return [match.span() for match in WORD.finditer(piece)]


def _read_each(read: Callable[[str], Iterable[_Word]], parts: list[str]) -> Iterator[_Word]:
    """The words of each part. A part that comes again is not read again."""
    seen: dict[str, tuple[_Word, ...]] = {}
    for part in parts:
        if (words := seen.get(part)) is None:
            _keep(seen, part, words := tuple(read(part)))
        yield from words


def _variants(word: str) -> Iterator[str]:
    """The spellings to try for a straightened word that is not known as typed, in order."""
    word = word.replace("\xad", "")
    yield from spelling.equivalents(word)
    if (compatible := unicodedata.normalize("NFKC", word)) != word:
        yield from (compatible, *spelling.equivalents(compatible))
    # This is last since GloVe has both 's and a rare ’s, and style must not change a meaning.
    if "'" in word:
        curly = word.replace("'", "’")
        yield from (curly, *spelling.equivalents(curly))


def _keep(cache: dict[K, V], key: K, value: V) -> None:
    if len(cache) >= _CACHE_SIZE:
        cache.clear()
    cache[key] = value
