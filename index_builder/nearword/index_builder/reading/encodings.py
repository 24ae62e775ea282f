"""Text is UTF-8 unless the user names another encoding. Nothing is guessed."""

import codecs
import re
from collections.abc import Iterator
from itertools import chain

from nearword.index_builder.reading.report import Report

NOT_UTF8 = (
    "the text is not UTF-8; name its encoding, as in --encoding cp1252, "
    "or pass --encoding utf-8 to go on in spite of the broken bytes"
)
_WIDE = {
    rb"\xff\xfe\0\0|\0\0\xfe\xff": "utf-32",
    rb"\xff\xfe|\xfe\xff": "utf-16",
    rb"([^\0]\0){8}": "utf-16-le",
    rb"(\0[^\0]){8}": "utf-16-be",
}


def codec(encoding: str | None, report: Report) -> str | None:
    """The encoding to convert from; None for UTF-8, which needs no conversion."""
    try:
        b"\xff".decode(encoding or "utf-8", "backslashreplace")
    except (LookupError, ValueError):
        raise report.refusal(f"--encoding {encoding} is not a known text encoding") from None
    name = codecs.lookup(encoding or "utf-8").name
    return None if name.startswith("utf-8") else name


def as_utf8(blocks: Iterator[bytes], encoding: str | None, report: Report) -> Iterator[bytes]:
    """At least one block, with no byte-order mark."""
    if name := codec(encoding, report):
        blocks = (text.encode() for text in codecs.iterdecode(blocks, name))
    try:
        head = next(blocks, b"").removeprefix(codecs.BOM_UTF8)
        for pattern, wide in _WIDE.items():
            if re.match(pattern, head):
                raise report.refusal(f"the text is {wide.upper()}; pass --encoding {wide}")
        yield from chain([head], blocks)
    except UnicodeError as error:
        raise report.refusal(f"the text is not {name} ({error}); check --encoding") from None


class Decoder:
    """Escapes broken bytes, and refuses a file in which they are the rule."""

    def __init__(self, report: Report) -> None:
        self._report = report
        self._sound = 0
        self._foreign = 0
        self._first_foreign = 0

    def text(self, data: bytes, line: int) -> str:
        try:
            text = data.decode()
        except UnicodeDecodeError as error:
            # word2vec cuts long words inside a character. Other damage hints at another encoding.
            ends_a_word = error.reason != "invalid start byte" and data[error.end :][:1] in b" \t"
            if not ends_a_word or data[: error.end - 1].isascii():
                self._foreign += 1
                self._first_foreign = self._first_foreign or line
            self._report.note("words with broken UTF-8, kept with those bytes escaped", line)
            return data.decode(errors="backslashreplace")
        self._sound += not text.isascii()
        return text

    def finish(self) -> None:
        if self._foreign > self._sound and self._report.options.encoding is None:
            raise self._report.refusal(NOT_UTF8, self._first_foreign)
