"""Tells text from word2vec binary, and both from what is not a vector file at all."""

import re
from collections.abc import Generator, Iterator
from functools import partial
from itertools import chain
from pathlib import Path

from nearword.index_builder.reading import binary, containers, encodings, layout
from nearword.index_builder.reading.report import BLOCK_BYTES, Chunk, Report

_OTHER_FILES = {
    rb"\s*\Z": "the file is empty",
    rb"\xba\x16\x4f\x2f": "this is a fastText model; use the .vec file that is published beside it",
    rb"version https://git-lfs": "this is a Git LFS pointer, not the data; run `git lfs pull`",
    # Unless numbers follow, in which case the tag is a word.
    rb"\s*<(?i:!doctype\s+html|html\b|head>|\?xml)(?!\S*[ \t,;]+[-+.0-9])": (
        "this is a web page (HTML), probably an error page saved in place of the download"
    ),
    rb"\x80[\x02-\x05]": (
        "this is a pickle, such as a gensim model; load it in Python and pass "
        "(words, array) to build(), or save it with save_word2vec_format"
    ),
    rb"\x93NUMPY": "this is a numpy array, which has no words; pass (words, array) to build()",
    rb"SQLite format 3": "this is an SQLite database, such as a Magnitude file; export it as text",
}
_BINARY_HEADER = re.compile(rb" *([0-9]{1,18}) +([0-9]{1,18}) *\r?\n")
_CONTROL = re.compile(rb"[\0-\x08\x0e-\x1f]")


def read(
    path: Path, limit: int | None, member: str | None, encoding: str | None, report: Report
) -> Generator[Chunk]:
    codec = encodings.codec(encoding, report)
    with containers.opened(path, member, report) as read_bytes:
        head = read_bytes(BLOCK_BYTES)
        blocks: Iterator[bytes] = iter(partial(read_bytes, BLOCK_BYTES), b"")
        header = _BINARY_HEADER.match(head)
        if header and _is_binary(head[header.end() :]):
            rest = chain([head[header.end() :]], blocks)
            yield from binary.read(rest, int(header[1]), int(header[2]), limit, codec, report)
            return
        blocks = encodings.as_utf8(chain([head], blocks), encoding, report)
        head = next(blocks)
        for pattern, cause in _OTHER_FILES.items():
            if re.match(pattern, head):
                raise report.refusal(cause)
        found = layout.detect(head, report)

        from nearword.index_builder.reading import text  # Arrow is slow to import

        yield from text.read(chain([head], blocks), found, limit, report)


def _is_binary(body: bytes) -> bool:
    sample = body[:65_536]
    is_text = not _CONTROL.search(sample) and sample.decode(errors="replace").count("\ufffd") < 2
    return not is_text and not layout.has_rows(body)
