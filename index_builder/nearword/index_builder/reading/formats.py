"""Tells a file's format by its content, and hands it to that format's reader."""

import re
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import IO

from nearword.index_builder.models import fasttext
from nearword.index_builder.reading import binary, encodings, layout, matrices, opening
from nearword.index_builder.reading.report import Chunk, Report

_OTHER_FILES = {
    rb"\s*\Z": "the file is empty",
    rb"version https://git-lfs": "this is a Git LFS pointer, not the data; run `git lfs pull`",
    # Unless numbers follow, in which case the tag is a word.
    rb"\s*<(?i:!doctype\s+html|html\b|head>|\?xml)(?!\S*[ \t,;]+[-+.0-9])": (
        "this is a web page (HTML), probably an error page saved in place of the download"
    ),
    rb"\x80[\x02-\x05]": (
        "this is a pickle, such as a gensim model, and pickles are never loaded; if you trust it, "
        "load it in Python and pass its KeyedVectors to build(), or use save_word2vec_format"
    ),
    rb"\x89HDF\r\n": (
        "this is an HDF5 file; read it with h5py or pandas and pass (words, array) to build(), "
        "or save the matrix as .npy and pass --words FILE"
    ),
    # Little-endian float64 values of about 1 in size, with no header.
    rb"(?s)(.{7}[\x3e-\x40\xbe-\xc0]){8}": (
        "this is raw float64, such as GloVe's .bin, which has no words; "
        "use the .txt file that GloVe writes with -binary 0 or 2"
    ),
    rb"SQLite format 3": "this is an SQLite database, such as a Magnitude file; export it as text",
}
_BINARY_HEADER = re.compile(rb" *([0-9]{1,18}) +([0-9]{1,18}) *\r?\n")
_NPY = re.compile(rb"\x93NUMPY")
_PARQUET = re.compile(rb"PAR1[\0-\x08\x0e-\x1f]")
_ARROW = re.compile(rb"ARROW1\0\0|\xff{4}")
_JSON_OBJECT = re.compile(rb'\s*\{\s*"(?:[^"\\\n]|\\.)*"\s*:')
_CONTROL = re.compile(rb"[\0-\x08\x0e-\x1f]")


def read(path: Path | None, report: Report) -> Generator[Chunk]:
    """With no path, standard input is read."""
    limit, member, encoding = report.options.limit, report.options.member, report.options.encoding
    codec = encodings.codec(encoding, report)
    with opening.blocks(path, report, member) as blocks:
        head = next(blocks, b"")
        if opening.ARCHIVE.match(head) and not report.in_archive:  # it came through a pipe
            with _copied(chain([head], blocks)) as copy:
                report.in_archive = True
                yield from read(Path(copy.name), report)
            return
        if reader := _seeking_reader(head):
            with _seekable(path, head, blocks) as file:
                yield from reader(file, report)
            return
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
        if _JSON_OBJECT.match(head):
            from nearword.index_builder.reading import records  # Arrow is slow to import

            yield from records.read_json(chain([head], blocks), report)
            return
        found = layout.detect(head, report)

        from nearword.index_builder.reading import text  # Arrow is slow to import

        yield from text.read(chain([head], blocks), found, limit, report)


def _seeking_reader(head: bytes) -> Callable[[IO[bytes], Report], Iterator[Chunk]] | None:
    """The reader, if this is one of the formats that are not read from start to end."""
    if _NPY.match(head):
        return matrices.read_npy
    if opening.SAFETENSORS.match(head):
        return matrices.read_safetensors
    if fasttext.SIGNATURE.match(head):
        return fasttext.read
    if _PARQUET.match(head) or _ARROW.match(head):
        from nearword.index_builder.reading import records  # Arrow is slow to import

        return records.read_parquet if _PARQUET.match(head) else records.read_arrow
    return None


@contextmanager
def _seekable(path: Path | None, head: bytes, rest: Iterator[bytes]) -> Iterator[IO[bytes]]:
    """The file itself, or a copy of its content if it is packed or a pipe."""
    if path is not None and path.is_file():
        with path.open("rb") as file:
            if file.read(len(head)) == head:
                file.seek(0)
                yield file
                return
    with _copied(chain([head], rest)) as copy:
        yield copy


@contextmanager
def _copied(blocks: Iterator[bytes]) -> Iterator[IO[bytes]]:
    with NamedTemporaryFile(prefix="nearword-") as copy:
        copy.writelines(blocks)
        copy.seek(0)
        yield copy


def _is_binary(body: bytes) -> bool:
    sample = body[:65_536]
    is_text = not _CONTROL.search(sample) and sample.decode(errors="replace").count("\ufffd") < 2
    return not is_text and not layout.has_rows(body)
