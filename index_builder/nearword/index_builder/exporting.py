"""`export`: an index's vectors, or its words' neighbours, as files that other programs read."""

import json
import logging
import os
import re
from collections.abc import Iterator
from numbers import Real
from pathlib import Path
from typing import Literal, Unpack, get_args

import numpy as np

from nearword import arguments
from nearword.arguments import RankingOptions
from nearword.errors import BuildError, quote
from nearword.index import Index
from nearword.index.arrays import Floats
from nearword.index_builder import neighbour_files
from nearword.index_builder.output import replacing
from nearword.index_builder.progress import progress
from nearword.index_builder.reading import word_lists
from nearword.index_builder.reading.report import rows_per_chunk

Format = Literal["word2vec", "npy", "neighbours", "synonyms"]

_DEFAULT_K = 10
_SPACE = re.compile(r"\s", re.ASCII)
_NOT_A_CELL = re.compile(r"[\n\r\t\0\ufeff]|^\s|\s$|  ")


def export(
    index: str | os.PathLike[str],
    file: str | os.PathLike[str],
    *,
    format: Format | None = None,
    first: int | None = None,
    set_name: str | None = None,
    k: int = _DEFAULT_K,
    weight: float | None = None,
    force: bool = False,
    **options: Unpack[RankingOptions],
) -> list[Path]:
    """Write the current version's vectors, at their original lengths, and give the files written.

    By default the format is `npy` if the file's name ends so, else word2vec text. Beside a `.npy`
    goes its word list: `NAME.words.txt`, or `NAME.words.json` if a word is not fit for a line.
    Subwords are not written, and a warning says so.

    The formats `neighbours` (TSV) and `synonyms` (for Solr and Elasticsearch) hold each word's
    `neighbours(word, k, **options)` instead, and raise what that does. The words are those of the
    index or of the set `set_name`: all, or the `first` so many in the index's order. What is
    skipped is logged as a warning. Synonyms need a person's review, as neighbours include
    opposites. A `weight`, above 0 and at most 1, gives each synonym a boost of that times its
    score, for Lucene's delimited boost filter.

    A file that exists and is not empty, be it the word list, is replaced only with `force`.

    Raises `InvalidIndexError` if the index cannot be opened, and `BuildError` if the file cannot be
    written, would hold no neighbour, or is of a format that cannot hold one of the words.

    >>> from nearword.index_builder import build
    >>> _ = build((["cat", "dog"], [[1.0, 0.0], [1.0, 1.0]]), "pets")
    >>> [path.name for path in export("pets", "pets.npy")]
    ['pets.npy', 'pets.words.txt']
    >>> export("pets", "synonyms.txt", format="synonyms")[0].read_text().splitlines()[2:]
    ['cat => cat, dog', 'dog => dog, cat']
    >>> export("pets", "weighted.txt", format="synonyms", weight=0.5)[0].read_text().split()[-1]
    'cat|0.354'
    """
    target = Path(file)
    format = format or ("npy" if target.suffix.lower() == ".npy" else "word2vec")
    if format not in get_args(Format):
        raise BuildError(f"the format must be one of {', '.join(get_args(Format))}, not {format!r}")
    if weight is not None and format != "synonyms":
        raise BuildError("--weight is only for --format synonyms")
    if weight is not None and not (isinstance(weight, Real) and 0 < weight <= 1):
        raise BuildError(f"the weight must be above 0 and at most 1, not {weight!r}")
    filters = arguments.options(options)
    opened = Index.open(index)
    if format in ("neighbours", "synonyms"):
        stop = None if first is None else arguments.count(first, "first")
        k = arguments.count(k, "k")
        if set_name is None:
            words = opened.vocabulary(0, stop)
        else:
            words = neighbour_files.words_of(opened, set_name)[:stop]
        neighbour_files.write(opened, words, target, format, k, filters, weight, force)
        return [target]
    if filters or (first, set_name, k) != (None, None, _DEFAULT_K):
        raise BuildError(
            f"{format} holds every word's vector; "
            "to choose words or rank them, pass --format neighbours or --format synonyms"
        )
    write = _write_npy if format == "npy" else _write_word2vec
    written = write(opened, opened.vocabulary(), target, force)
    if opened.version_info.subwords:
        logging.getLogger("nearword").warning(
            "%s holds only the stored words; the subwords, which give other words their vectors, "
            "are not written",
            target,
        )
    return written


def _write_word2vec(index: Index, words: list[str], target: Path, force: bool) -> list[Path]:
    import pyarrow as pa  # slow to import
    import pyarrow.compute as pc

    if unfit := next(filter(_NOT_A_CELL.search, words), None):
        raise BuildError(f"word2vec text cannot hold the word {quote(unfit)}; use --format npy")
    gap = " "
    if phrase := next(filter(_SPACE.search, words), None):
        gap = "\t"  # or nothing would tell the end of "Web 2.0" from a value
        logging.getLogger("nearword").warning(
            "words such as %s hold a space, which gensim cannot read; --format npy is safe",
            quote(phrase),
        )

    dimension = index.info().dimension
    with replacing(target, force) as path, path.open("wb") as file:
        file.write(f"{len(words)} {dimension}\n".encode())
        for part, vectors in _blocks(index, words):
            # Arrow prints the fewest digits that give the same float32 back.
            cells = pa.array(vectors.ravel()).cast(pa.string())
            rows = pa.ListArray.from_arrays(np.arange(len(part) + 1) * dimension, cells)
            values = pc.binary_join(rows, " ").to_pylist()
            file.write("".join(map(f"{{}}{gap}{{}}\n".format, part, values)).encode())
    return [target]


def _write_npy(index: Index, words: list[str], target: Path, force: bool) -> list[Path]:
    # As lines, a list could pass for a table or for JSON when it is read back.
    is_bracketed = words[0].startswith(("[", "{")) and words[-1].endswith(("]", "}"))
    as_json = word_lists.is_table(words) or is_bracketed or any(map(_NOT_A_CELL.search, words))
    listed = target.parent / f"{target.stem}.words.{'json' if as_json else 'txt'}"

    with (
        replacing(target, force) as path,
        replacing(listed, force) as words_path,
        path.open("wb") as file,
    ):
        shape = len(words), index.info().dimension
        header = {"descr": "<f4", "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_1_0(file, header)
        for _, vectors in _blocks(index, words):
            file.write(vectors.tobytes())
        text = json.dumps(words, ensure_ascii=False) if as_json else "\n".join(words)
        words_path.write_bytes(f"{text}\n".encode())
    return [target, listed]


def _blocks(index: Index, words: list[str]) -> Iterator[tuple[list[str], Floats]]:
    step = rows_per_chunk(index.info().dimension)
    with progress("Writing", len(words)) as bar:
        for start in range(0, len(words), step):
            part = words[start : start + step]
            yield part, index.vectors(part)
            bar.update(len(part))
