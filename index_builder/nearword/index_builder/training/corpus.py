"""Turns a corpus into numbered words. The numbers go to a file, so memory holds only the words."""

import codecs
import itertools
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import regex

from nearword.arguments import MAX_WORD_BYTES
from nearword.index.arrays import Rows
from nearword.index.text import tokeniser
from nearword.index_builder.reading import encodings, opening
from nearword.index_builder.reading.report import BLOCK_BYTES, Report

BREAK = 0
"""The number that stands for a sentence end or a paragraph break."""


class Corpus(NamedTuple):
    words: list[str]
    counts: Rows
    """By word number. 0 for what is no usable word."""
    tokens: Rows


def read(path: Path, scratch: Path, report: Report) -> Corpus:
    numbers: dict[str, int] = defaultdict(itertools.count(1).__next__, {"": BREAK})
    counts = np.zeros(1, np.int64)
    pattern = _token_pattern()
    # The file has no name, so it goes with its map, even if the process is killed.
    with (
        opening.blocks(path, report, report.options.member) as packed,
        tempfile.TemporaryFile(dir=scratch) as file,
    ):
        blocks = encodings.as_utf8(packed, report.options.encoding, report)
        for text in _passages(codecs.iterdecode(blocks, "utf-8", "replace")):
            tokens = np.array(list(map(numbers.__getitem__, pattern.findall(text))), np.int32)
            counts = np.pad(counts, (0, len(numbers) - len(counts)))
            counts += np.bincount(tokens, minlength=len(counts))
            file.write(tokens.tobytes())
        file.write(np.int32(BREAK).tobytes())  # an empty file cannot be mapped
        file.flush()
        numbered = np.memmap(file, np.int32, "r")
    words = list(numbers)
    counts[BREAK] = 0
    broken = [at for at, word in enumerate(words) if tokeniser.BROKEN in word]
    if lost := int(counts[broken].sum()):
        if lost > max(10, counts.sum() / 100) and report.options.encoding is None:
            raise report.refusal(encodings.NOT_UTF8)
        report.note(f"words with bytes that are not UTF-8 (see --encoding), left out: {lost:,}")
    counts[broken] = 0
    counts[[at for at, word in enumerate(words) if len(word.encode()) > MAX_WORD_BYTES]] = 0
    if not counts.any():
        raise report.refusal("it holds no words")
    return Corpus(words, counts, numbered)


def _token_pattern() -> "regex.Pattern[str]":
    """Finds a word in its group, or a break, which leaves the group empty."""
    word = tokeniser.WORD.pattern
    return regex.compile(rf"({word})|[.!?…。！？؟।\u2029\f]+|\n[^\S\n]*\n")


def _passages(pieces: Iterable[str]) -> Iterator[str]:
    """The text in lower case, cut only where a run of spaces starts, so that no token is cut."""
    rest = ""
    for piece in pieces:
        text = rest + piece
        head = text.rsplit(maxsplit=1)[:1]
        cut = len(head[0]) if head and len(text) - len(head[0]) < BLOCK_BYTES else len(text)
        rest = text[cut:]
        if len(rest) or len(text) > BLOCK_BYTES:
            yield _folded(text[:cut])
        else:
            rest = text
    yield _folded(rest)


def _folded(text: str) -> str:
    return tokeniser.folded(text.replace("\r\n", "\n").replace("\r", "\n"))
