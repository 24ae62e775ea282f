"""`train`: word vectors from a corpus, by counting which words occur near which."""

import os
from pathlib import Path
from typing import Literal

import numpy as np

from nearword.errors import BuildError
from nearword.index.arrays import Floats
from nearword.index.parallel import limited_threads
from nearword.index_builder import output
from nearword.index_builder.reading.report import MAX_DIMENSION, Options, Report
from nearword.index_builder.training import corpus as corpora
from nearword.index_builder.training import matrix

MAX_WINDOW = 100
# In a corpus of fewer words, even those seen once are kept by default.
_SMALL_CORPUS = 100_000


def train(
    corpus: str | os.PathLike[str],
    vectors: str | os.PathLike[str],
    *,
    window: int = 5,
    dim: int = 100,
    weighting: Literal["ppmi", "counts"] = "ppmi",
    min_count: int | None = None,
    member: str | None = None,
    encoding: str | None = None,
    force: bool = False,
) -> tuple[int, int]:
    """Write GloVe text, commonest word first, and give the number of words and their dimension.

    Two words are near if at most `window` places apart in one sentence. `dim` 0 keeps the full
    rows, with a column for each word in sorted order. Words seen fewer than `min_count` times are
    left out; by default that is 5, or 1 in a corpus of under 100,000 words.

    A file at `vectors` that is not empty is replaced only with `force`.

    Raises `InputFileError` if the corpus is refused, and `BuildError` for a bad option or a file
    that cannot be written.

    >>> _ = Path("corpus.txt").write_text("The cat sat. The dog sat. A dog ran.")
    >>> train("corpus.txt", "vectors.txt", window=1, dim=2)
    (6, 2)
    """
    if not (1 <= window <= MAX_WINDOW and 0 <= dim <= MAX_DIMENSION):
        raise BuildError(f"window must be 1 to {MAX_WINDOW}, and dim 0 to {MAX_DIMENSION:,}")
    if weighting not in ("ppmi", "counts") or (min_count is not None and min_count < 1):
        raise BuildError("weighting must be ppmi or counts, and the minimum count at least 1")
    source, target = Path(corpus), Path(vectors)
    if os.path.exists(target) and os.path.exists(source) and target.samefile(source):
        raise BuildError(f"{target} is the corpus; name another file for the vectors")
    report = Report(str(source), options=Options(member=member, encoding=encoding))
    with limited_threads(), output.replacing(target, force) as pending:
        text = corpora.read(source, pending.parent, report)
        min_count = min_count or (1 if text.counts.sum() < _SMALL_CORPUS else 5)
        kept = np.flatnonzero(text.counts >= min_count).tolist()
        kept.sort(key=text.words.__getitem__)
        if dim == 0 and len(kept) > MAX_DIMENSION:
            raise report.refusal(
                f"full rows of {len(kept):,} words are past the limit of {MAX_DIMENSION:,} "
                "values; reduce them with --dim, or raise --min-count"
            )
        cells = matrix.count_pairs(text, kept, window)
        cells = matrix.ppmi(cells) if weighting == "ppmi" else cells
        if not len(cells.values):
            raise report.refusal(f"no two words seen at least {min_count} times occur together")
        rows = matrix.reduced(cells, dim) if dim else matrix.dense(cells)
        used = np.unique(cells.rows)
        if len(used) < len(kept):
            report.note(f"words that occur near no other, left out: {len(kept) - len(used):,}")
        order = used[np.argsort(-text.counts[kept][used], kind="stable")]
        _write(pending, [(text.words[kept[at]], rows[at]) for at in order])
    report.log()
    return len(order), rows.shape[1]


def _write(path: Path, rows: list[tuple[str, Floats]]) -> None:
    with path.open("w", encoding="utf-8", newline="\n") as file:
        for word, vector in rows:
            file.write(word + " %.6g" * len(vector) % tuple(vector.tolist()) + "\n")
