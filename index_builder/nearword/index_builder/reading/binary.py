"""Reads word2vec's binary format: a word, a space, float32 values, and perhaps a line feed."""

import re
from collections.abc import Iterable, Iterator

import numpy as np

from nearword.arguments import MAX_WORD_BYTES
from nearword.index_builder.reading.report import Chunk, Report

_MORE_OF_A_WORD = re.compile(rb"(?:[!-~]|[\xc2-\xf4][\x80-\xbf]{1,3})+ ")


def read(
    blocks: Iterable[bytes],
    promised: int,
    dimension: int,
    limit: int | None,
    codec: str | None,
    report: Report,
) -> Iterator[Chunk]:
    report.check_dimension(dimension, 1)
    report.place = "record"
    size, count, data, previous = 4 * dimension, 0, b"", b""
    for block in blocks:
        data += block
        start = 0
        words: list[bytes] = []
        values: list[bytes] = []
        while count != limit:
            space = data.find(b" ", start, start + MAX_WORD_BYTES + 2)
            if space < 0 and len(data) - start > MAX_WORD_BYTES + 1:
                raise report.refusal("no word ends here; the file is damaged", count + 1)
            if space < 0 or space + 1 + size > len(data):
                break
            word = data[start:space].removeprefix(b"\n")
            # A space inside a word shifts its values, and the last of them into the next word.
            if _MORE_OF_A_WORD.match(previous) and _is_garbled(word, codec):
                raise report.refusal(
                    "the word seems to hold a space, which this format cannot carry; "
                    "save the vectors as text",
                    count,
                )
            start, count = space + 1 + size, count + 1
            previous = data[space + 1 : start]
            words.append(_as_utf8(word, codec, count, report) if codec else word)
            values.append(previous)
        data = data[start:]
        if words:
            vectors = np.frombuffer(b"".join(values), "<f4").reshape(-1, dimension)
            yield Chunk(words, vectors, np.arange(count - len(words), count) + 1)
        if count == limit:
            return
    if data.strip():
        raise report.refusal(
            "the file ends inside this record; it is truncated, so fetch it again", count + 1
        )
    report.check_count(promised, count)


def _as_utf8(word: bytes, codec: str, record: int, report: Report) -> bytes:
    try:
        return word.decode(codec).encode()
    except UnicodeError:
        report.note(f"words that are not {codec}, kept with those bytes escaped", record)
        return word.decode(codec, "backslashreplace").encode(errors="backslashreplace")


def _is_garbled(word: bytes, codec: str | None) -> bool:
    text = word.decode(codec or "utf-8", "replace").rstrip("\ufffd")
    return any(letter < " " or letter == "\ufffd" for letter in text)
