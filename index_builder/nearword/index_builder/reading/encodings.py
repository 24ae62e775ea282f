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
