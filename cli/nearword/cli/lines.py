"""Reads the lines of `--from` as they arrive."""

from collections.abc import Iterator
from functools import partial
from io import BufferedReader
from itertools import chain

from nearword.arguments import MAX_TEXT_BYTES
from nearword.errors import InvalidQueryError

_BLOCK_BYTES = 2**16
_MAX_LINE_BYTES = 4 * MAX_TEXT_BYTES


def arriving(file: BufferedReader, encoding: str | None) -> Iterator[list[tuple[int, bytes]]]:
    """The numbered lines that each read completes, as UTF-8, without the blank ones."""
    from nearword.index_builder.reading import encodings
    from nearword.index_builder.reading.report import Options, Report

    # read1 returns what is there, so a slow producer is not kept waiting for a full block.
    blocks = iter(partial(file.read1, _BLOCK_BYTES), b"")
    report = Report("--from", options=Options(encoding=encoding))
    number, unfinished, after_return = 1, b"", False
    for block in chain(encodings.as_utf8(blocks, encoding, report), [b"\n"]):
        # A read can end between the two bytes of a CRLF.
        lines = (unfinished + block.removeprefix(b"\n" * after_return)).splitlines()
        after_return = block.endswith(b"\r")
        unfinished = b""
        if lines and not block.endswith((b"\r", b"\n")):
            unfinished = lines.pop()[: _MAX_LINE_BYTES + 1]  # enough for `decoded` to refuse it
        yield [(at, line) for at, line in enumerate(lines, number) if line.strip()]
        number += len(lines)


def decoded(line: bytes) -> str:
    if len(line) > _MAX_LINE_BYTES:
        raise InvalidQueryError(f"the line is longer than {_MAX_LINE_BYTES // 2**20} MiB")
    try:
        return line.decode().removeprefix("\ufeff")  # joined files have a mark each
    except UnicodeDecodeError:
        raise InvalidQueryError(
            "the line is not UTF-8; name the encoding, as in --encoding cp1252"
        ) from None
