"""Spells synonym rules as Lucene's SolrSynonymParser reads them, for Solr and Elasticsearch."""

import re
import unicodedata
from collections.abc import Iterable
from functools import cache

from nearword.results import Neighbour

_SYNTAX = re.compile(r"[\\,=#]")
_PHRASE_JOINER = re.compile(r"(?<=[^_])_+(?=[^_])")
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]")
# Lucene cuts a token after 255 UTF-16 units, which could part a word from its weight.
_TOO_LONG = re.compile(r"\S{121}")

_LETTER_OR_DIGIT = {"Lu", "Ll", "Lt", "Lm", "Lo", "Nd"}
# Letters to Unicode, but no word alone: the closing mark 〆 and two half-width voicing marks.
_LONE_MARKS = "\u3006\uff9e\uff9f"
_LETTERS_OF_LATER_SCRIPTS = re.compile(
    "[\u07ca-\u07ea"  # N'Ko
    "\u1950-\u196d"  # Tai Le
    "\u1a00-\u1a16"  # Buginese
    "\u1b05-\u1b33"  # Balinese
    "\u1c5a-\u1c77"  # Ol Chiki
    "\u2d30-\u2d67"  # Tifinagh
    "\ua500-\ua60b"  # Vai
    "\ua807-\ua80a\ua80c-\ua822"  # Syloti Nagri
    "\ua984-\ua9b2"  # Javanese
    "\uabc0-\uabe2"  # Meetei Mayek
    "\U0001e900-\U0001e943]"  # Adlam
)


def can_hold(word: str, weighted: bool) -> bool:
    """Whether a rule may have this word. One bad term makes Lucene refuse the whole file."""
    return (
        any(map(_makes_a_token, word))
        and not _CONTROL.search(word)
        and not _TOO_LONG.search(_as_typed(word))
        and not (weighted and "|" in word)  # the boost filter has no escape for its delimiter
    )


def rule(word: str, neighbours: Iterable[Neighbour], weight: float | None) -> str:
    """The line `word => word, near, ...`, or "" if no neighbour adds to the word.

    A rule goes one way, as nearness does. It replaces its left side, which is therefore repeated.
    With a weight, a neighbour is `near|boost`, as DelimitedBoostTokenFilter reads it.
    """
    left = _term(word)
    endings = {left: ""}
    for near, score in neighbours:
        if weight is None:
            endings.setdefault(_term(near), "")
        elif (boost := round(weight * score, 3)) > 0:  # a SynonymQuery throws on any other
            endings.setdefault(_term(near), f"|{boost:g}")
    right = ", ".join(term + ending for term, ending in endings.items())
    return f"{left} => {right}\n" if len(endings) > 1 else ""


def _as_typed(word: str) -> str:
    return " ".join(_PHRASE_JOINER.sub(" ", word).split())


def _term(word: str) -> str:
    return _SYNTAX.sub(r"\\\g<0>", _as_typed(word))


@cache
def _makes_a_token(character: str) -> bool:
    """Whether the standard analyser is sure to keep something of a word with this character.

    It drops signs such as ½ and ², and letters newer than its own tables: Unicode 9 in Lucene 8.
    The only older tables that Python has are those of Unicode 3.2, so later scripts are listed.
    """
    categories = {unicodedata.category(character), unicodedata.ucd_3_2_0.category(character)}
    if categories <= _LETTER_OR_DIGIT:
        return character not in _LONE_MARKS
    return bool(_LETTERS_OF_LATER_SCRIPTS.match(character))
