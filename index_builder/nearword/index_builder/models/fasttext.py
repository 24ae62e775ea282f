"""Reads fastText models: the .bin file that fastText saves, and gensim's form in memory."""

import mmap
import re
import struct
from collections.abc import Iterator, Sequence
from typing import IO, TYPE_CHECKING, Any, Protocol, runtime_checkable

import numpy as np

from nearword.index.arrays import Floats
from nearword.index_builder.progress import progress
from nearword.index_builder.reading.report import Chunk, Report, rows_per_chunk

if TYPE_CHECKING:
    from nearword.index_builder.writer import Writer

_MAGIC = b"\xba\x16\x4f\x2f"
# Before 2017 a file began with its settings: twelve int32, of which these are the dimension, the
# loss, the kind of model, and the least and greatest length of an n-gram.
SIGNATURE = re.compile(_MAGIC + rb"|..\0\0.{20}[\1-\4]\0{3}[\1-\3]\0{3}.{4}.\0{3}.\0{3}", re.DOTALL)
_NEWEST_VERSION = 12
_SUPERVISED = 3
# After each word of the dictionary: a NUL, its count as an int64, and whether it is a label.
_ENTRY_TAIL = 10
# No sum of a word's rows overflows float32 below this.
_LARGEST_VALUE = 1e30


@runtime_checkable
class FastTextKeyedVectors(Protocol):
    """The part of gensim's class that holds the subwords."""

    vectors: Any
    vectors_ngrams: Any
    bucket: int
    min_n: int
    max_n: int


class _Model:
    def __init__(self, table: Floats, min_n: int, max_n: int, report: Report) -> None:
        from nearword.index.text.subwords.fasttext import Ngrams  # numba is slow to import

        self.ngrams, self._report = Ngrams(table, min_n, max_n), report

    def vectors(self, strings: Sequence[str]) -> Floats:
        return self.ngrams.vectors(strings)

    def write(self, writer: "Writer") -> None:
        from nearword.index.text.subwords.fasttext import TABLE

        table = self.ngrams.table
        step = rows_per_chunk(table.shape[1])
        with progress("Storing subwords", len(table), " rows") as bar:
            for start in range(0, len(table), step):
                rows = table[start : start + step]
                if not np.abs(rows).max() < _LARGEST_VALUE:
                    raise self._report.refusal(
                        "a value of its subwords is NaN, infinite or too large; "
                        "the training that made the model probably diverged"
                    )
                writer.append(TABLE, rows)
                bar.update(len(rows))
        writer.manifest.subwords = {
            "kind": "fasttext",
            "buckets": len(table),
            "min_n": self.ngrams.min_n,
            "max_n": self.ngrams.max_n,
        }


def _model(table: Floats, min_n: int, max_n: int, report: Report) -> _Model | None:
    min_n = max(min_n, 1)
    if len(table) and min_n <= max_n:
        return _Model(table, min_n, max_n, report)
    report.note("the model was trained without subwords, so unknown words will have no vector")
    return None


def from_gensim(source: FastTextKeyedVectors, report: Report) -> _Model | None:
    table = source.vectors_ngrams
    if not isinstance(table, np.ndarray) or table.shape != (source.bucket, source.vectors.shape[1]):
        raise report.refusal(
            "the model's subwords are not a full table, so it is untrained, pruned or quantised; "
            "for its words alone, pass (index_to_key, vectors)"
        )
    table = np.ascontiguousarray(table, np.float32)
    return _model(table, int(source.min_n), int(source.max_n), report)


def read(file: IO[bytes], report: Report) -> Iterator[Chunk]:
    """The file is mapped, so its matrix is never in this process's own memory."""
    report.place = "word"
    if report.options.encoding and not re.fullmatch(r"(?i)utf[-_]?8", report.options.encoding):
        raise report.refusal(
            "fastText cuts words into n-grams as UTF-8, so no other --encoding applies to a model"
        )
    words, own_rows, model = _parse(_Cursor(file, report), report)
    report.model, step = model, rows_per_chunk(own_rows.shape[1])
    words = words[: report.options.limit]
    with progress("Composing", len(words)) as bar:
        for start in range(0, len(words), step):
            part = words[start : start + step]
            rows = own_rows[start : start + len(part)]
            vectors = model.ngrams.word_vectors(part, rows) if model else rows
            yield Chunk(part, vectors, np.arange(len(part)) + start + 1)
            bar.update(len(part))


def _parse(cursor: "_Cursor", report: Report) -> tuple[list[bytes], Floats, _Model | None]:
    """The dictionary's words, their own rows of the input matrix, and the subwords."""
    has_version = cursor.content[: len(_MAGIC)] == _MAGIC
    if has_version and (version := cursor.unpack("<4xi")[0]) > _NEWEST_VERSION:
        raise report.refusal(
            f"this fastText model has format {version}, and the newest that is read is "
            f"{_NEWEST_VERSION}; use its .vec file"
        )
    dimension, kind, buckets, min_n, max_n = cursor.unpack("<i24x4i12x")
    entries, size = cursor.unpack("<2i12x")
    pruned = cursor.unpack("<q")[0] if has_version else 0
    cursor.require(0 <= size <= entries and buckets >= 0)
    words = [cursor.word() for _ in range(entries)][:size]  # labels come last
    cursor.skip(8 * max(pruned, 0))
    if has_version and cursor.unpack("<?")[0]:
        raise report.refusal(
            "this is a quantised fastText model (.ftz); use the .bin of an unsupervised model"
        )
    if kind == _SUPERVISED:
        raise report.refusal(
            "this is a supervised fastText model, which is a classifier; "
            "use a skipgram or cbow model, or the .vec file that was saved beside this one"
        )
    cursor.require(cursor.unpack("<2q") == (size + buckets, dimension))
    report.check_dimension(dimension)
    values = (size + buckets) * dimension
    matrix = np.frombuffer(cursor.content, "<f4", values, cursor.skip(4 * values))
    matrix = matrix.reshape(-1, dimension)
    return words, matrix[:size], _model(matrix[size:], min_n, max_n, report)


class _Cursor:
    """Reads a model's file in order, and refuses it where it ends early."""

    def __init__(self, file: IO[bytes], report: Report) -> None:
        # The map outlives the file, even one that is deleted on closing.
        self.content = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        self._at, self._report = 0, report

    def require(self, condition: bool) -> None:
        if not condition:
            raise self._report.refusal(
                "this fastText model is truncated or damaged; fetch it again, or use its .vec file"
            )

    def skip(self, size: int) -> int:
        """Gives where those bytes start."""
        start, self._at = self._at, self._at + size
        self.require(self._at <= len(self.content))
        return start

    def unpack(self, layout: str) -> tuple[int, ...]:
        return struct.unpack_from(layout, self.content, self.skip(struct.calcsize(layout)))

    def word(self) -> bytes:
        end = self.content.find(b"\0", self._at)
        self.require(end >= 0)
        return self.content[self.skip(end + _ENTRY_TAIL - self._at) : end]
