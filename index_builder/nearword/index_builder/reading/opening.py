"""The first step of all reading: a file's content as bytes, as UTF-8, or as lines of text.

With no path, the content is standard input. The encoding is that of the report's options.
"""

import io
import os
import re
import sys
import tarfile
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path, PurePosixPath
from typing import IO, Any

from xopen import xopen

from nearword.errors import NearwordError, quote
from nearword.index_builder.progress import progress
from nearword.index_builder.reading import encodings
from nearword.index_builder.reading.report import BLOCK_BYTES, Report

_NOT_DATA = re.compile(
    r"(^|/)(\.[^/]*|(readme|licen[cs]e|notice|copying)[^/]*)$|\.(md|json|pdf|html)$|__MACOSX/",
    re.IGNORECASE,
)
_MEMBERS_SHOWN = 20
ARCHIVE = re.compile(rb"PK\x03\x04|PK\x05\x06|.{257}ustar[\0 ]", re.DOTALL)
SAFETENSORS = re.compile(rb'.{4}\0{4}\{\s*"', re.DOTALL)


@contextmanager
def blocks(
    path: Path | None, report: Report, member: str | None = None
) -> Iterator[Iterator[bytes]]:
    """The bytes inside whatever archive and compression the file is in, judged by content."""
    with ExitStack() as stack:
        try:
            file = stack.enter_context(
                open(path or sys.stdin.fileno(), "rb", closefd=path is not None)
            )
        except OSError as error:
            raise report.refusal(f"cannot open it: {error.strerror}") from None
        with _as_refusals(report):
            stream, size = _unpack(file, member, report, stack)
            unpacked = _decompressed(stream, stack)
        bar = stack.enter_context(progress("Reading", size or None, "B"))

        def read() -> bytes:
            with _as_refusals(report):
                data = unpacked.read(BLOCK_BYTES)
            bar.update(stream.tell() - bar.n if size else len(data))
            return data

        yield iter(read, b"")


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
    with suppress(UnicodeDecodeError):
        return [line.decode() for line in data.splitlines()]
    decoder = encodings.Decoder(report)
    found = [decoder.text(line, number) for number, line in enumerate(data.splitlines(), 1)]
    decoder.finish()
    return found


def _unpack(
    file: io.BufferedReader, member: str | None, report: Report, stack: ExitStack
) -> tuple[IO[bytes], int]:
    """The file itself or the chosen member, and its size if that is known."""
    if not file.seekable():
        return file, 0
    if file.peek(4).startswith((b"PK\3\4", b"PK\5\6")):
        zipped = stack.enter_context(zipfile.ZipFile(file))
        names = (entry.filename for entry in zipped.infolist() if not entry.is_dir())
        entry = zipped.getinfo(_choose(names, member, report))
        return stack.enter_context(zipped.open(entry)), entry.file_size
    # is_tarfile alone takes a run of zero bytes for an empty archive, and a cut one for none.
    with ExitStack() as probe:
        head = _decompressed(file, probe).read(262)
    file.seek(0)
    if head.endswith(b"ustar"):
        tar = stack.enter_context(tarfile.open(fileobj=file))  # noqa: SIM115
        entries: dict[str, tarfile.TarInfo] = {}
        names = (entries.setdefault(item.name, item).name for item in tar if item.isfile())
        item = entries[_choose(names, member, report)]
        return tar.extractfile(item) or file, item.size
    if member is not None and not SAFETENSORS.match(head):  # there it names a tensor
        raise report.refusal("--member was given, but this is not a zip or tar archive")
    return file, os.fstat(file.fileno()).st_size


def _choose(names: Iterable[str], member: str | None, report: Report) -> str:
    seen = []
    for name in names:
        seen.append(name)
        if name == member:
            break  # a compressed tar is listed by unpacking it, so stop early
    if "[Content_Types].xml" in seen or "content.xml" in seen:
        raise report.refusal("this is a spreadsheet or office file; save it as CSV")
    if any(name.endswith("/data.pkl") for name in seen):
        raise report.refusal(
            "this is a PyTorch pickle, which is never loaded; "
            "save the matrix as safetensors or .npy, and pass --words FILE"
        )
    data = [name for name in seen if not _NOT_DATA.search(name)]
    if member is None:
        matches = data
    elif member in seen:
        matches = [member]
    else:  # numpy names the arrays of an .npz without their suffix
        matches = [n for n in seen if PurePosixPath(n).name in (member, f"{member}.npy")]
    if len(matches) != 1:
        listed = ", ".join(map(repr, (data or seen)[:_MEMBERS_SHOWN])) or "nothing: it is empty"
        problem = f"no single member is called {quote(member)}" if member else "pass --member NAME"
        raise report.refusal(f"{problem}; the archive holds {listed}")
    report.source += f":{PurePosixPath(matches[0]).name}"
    report.in_archive = True
    return matches[0]


def _decompressed(stream: IO[bytes], stack: ExitStack) -> IO[bytes]:
    # xopen trusts a name over the content and closes what it is given, so it gets a bare view.
    view = io.BufferedReader(_Nameless(stream))
    return stack.enter_context(xopen(view, "rb", threads=0))


class _Nameless(io.RawIOBase):
    def __init__(self, stream: Any) -> None:
        self._stream = stream

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        return int(self._stream.readinto(buffer))


@contextmanager
def _as_refusals(report: Report) -> Iterator[None]:
    try:
        yield
    except NearwordError:
        raise
    except Exception as error:  # each decompressor has error classes of its own
        raise report.refusal(
            f"cannot unpack it ({error}); it is truncated or damaged, so fetch it again"
        ) from error
