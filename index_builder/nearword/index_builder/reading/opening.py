"""The first step of all reading: a file's content as bytes, as UTF-8, or as lines of text.

With no path, the content is standard input. The encoding is that of the report's options.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from nearword.index_builder.reading import containers, encodings
from nearword.index_builder.reading.report import BLOCK_BYTES, Report


@contextmanager
def blocks(
    path: Path | None, report: Report, member: str | None = None
) -> Iterator[Iterator[bytes]]:
    """The bytes inside whatever archive and compression the file is in."""
    with containers.opened(path, member, report) as read:
        yield iter(partial(read, BLOCK_BYTES), b"")


def content(path: Path | None, report: Report, most: int | None = None) -> bytes:
    """All of a file of up to `most` bytes, converted to UTF-8 but not yet checked."""
    whole = bytearray()
    with blocks(path, report) as parts:
        for block in encodings.as_utf8(parts, report.options.encoding, report):
            whole += block
            if most is not None and len(whole) > most:
                raise report.refusal(f"it is over {most // 2**20} MiB, the limit for such a file")
    return bytes(whole)


def lines(data: bytes, report: Report) -> list[str]:
    """The lines of a `content`. Broken bytes are escaped, as they are in an index's words."""
    if b"\0" in data:
        raise report.refusal("it holds NUL bytes, so it is binary or UTF-16; see --encoding")
    decoder = encodings.Decoder(report)
    found = [decoder.text(line, number) for number, line in enumerate(data.splitlines(), 1)]
    decoder.finish()
    return found
