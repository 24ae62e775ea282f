"""Reads the words and vectors of an index folder, of any format, exactly as they are stored."""

from collections.abc import Generator
from itertools import pairwise
from pathlib import Path

import numpy as np

from nearword.errors import InvalidIndexError
from nearword.index import storage
from nearword.index.arrays import norms
from nearword.index.storage import folder, vocabulary
from nearword.index_builder.models.stored import StoredModel
from nearword.index_builder.progress import progress
from nearword.index_builder.reading.report import Chunk, Report, rows_per_chunk

_UNIT_TOLERANCE = 1e-3


def read(root: Path, limit: int | None, report: Report) -> Generator[Chunk]:
    version = _current(root, report)
    report.original_name, report.index_folder = version.manifest.source, root
    report.model = StoredModel(version) if version.manifest.subwords else None
    size, dimension = version.manifest.size, version.manifest.dimension
    report.check_dimension(dimension)
    text, offsets = version.files[storage.WORDS], version.array(storage.OFFSETS, size + 1)
    unit = version.array(storage.VECTORS, size, dimension)[:limit]
    lengths = version.array(storage.LENGTHS, size)[:limit]
    step = rows_per_chunk(dimension)
    with progress("Reading", len(unit)) as bar:
        for start in range(0, len(unit), step):
            stop = min(start + step, len(unit))
            words = [text[begin:end] for begin, end in pairwise(offsets[start : stop + 1].tolist())]
            rows = np.arange(start, stop) + 1
            yield _checked(Chunk(words, unit[start:stop], rows, lengths[start:stop]), report)
            bar.update(stop - start)


def _current(root: Path, report: Report) -> storage.Version:
    if not (root / folder.POINTER).exists():
        if any(any(root.glob(f"{inside}key2row")) for inside in ("", "vocab/", "*/vocab/")):
            raise report.refusal(
                "this is a spaCy folder; load it with spaCy and pass build() a mapping from "
                "word to vector, as docs/vector-files.md shows"
            )
        raise report.refusal(
            "this folder is no index; name a vector file, or a folder of .parquet files"
        )
    try:
        version = storage.Version.open(root / folder.current_version(root).name)
        vocabulary.check_words(version)
        return version
    except InvalidIndexError as error:
        raise report.refusal(f"cannot build from this index: {error}") from None


def _checked(chunk: Chunk, report: Report) -> Chunk:
    """These rows are copied without scaling, so they must be fit to store as they are."""
    assert chunk.lengths is not None
    with np.errstate(all="ignore"):
        is_unit = np.abs(norms(chunk.vectors) - 1) < _UNIT_TOLERANCE
        fit = is_unit & (chunk.lengths > 0) & np.isfinite(chunk.lengths)
    if not fit.all():
        raise report.refusal("the stored vector is damaged", int(chunk.lines[fit.argmin()]))
    return chunk
