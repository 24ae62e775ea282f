"""`build`: from a source of vectors to a published index."""

import os
from contextlib import closing
from pathlib import Path
from typing import Literal

from nearword.errors import BuildError
from nearword.index import parallel
from nearword.index.search import codes
from nearword.index.text import composed
from nearword.index_builder import (
    extending,
    frequencies,
    guard,
    publishing,
    reading,
    retention,
    search,
)
from nearword.index_builder.models import sources
from nearword.index_builder.writer import Writer
from nearword.results import Info

DEFAULT_RECALL = 0.99


def build(
    source: reading.Source,
    index: str | os.PathLike[str],
    *,
    exact: bool = False,
    recall: float | None = None,
    limit: int | None = None,
    member: str | None = None,
    encoding: str | None = None,
    words: str | os.PathLike[str] | None = None,
    word_column: str | None = None,
    vector_columns: str | None = None,
    counts: str | os.PathLike[str] | None = None,
    subwords: bool = True,
    vocabulary: str | os.PathLike[str] | None = None,
    stored_lists: int | Literal["all"] | None = None,
    force: bool = False,
    extend: bool = False,
    stage: bool = False,
    keep: int = retention.DEFAULT_KEEP,
) -> Info:
    """Build a new version of an index folder, make it current, and describe it.

    `source` is a vector file, a static embedding model's folder, an index folder (even `index`
    itself), the name of a GloVe set to download, or (words, array). Rows that were skipped or
    changed are reported as warnings of the `nearword` logger.

    `words` is the file that lists the words of a bare matrix. `word_column` and `vector_columns`
    choose a table's columns, by name or by number from 1, as in "id" and "x,3-52".

    `counts` is a file of words and how often each occurs, such as GloVe's vocab.txt. It weights the
    words of a text and says which are commonest; without it, their order in the source does. An
    index that is extended, or is the source, passes its counts on.

    A model's subwords are stored too, and give a vector to words that the index does not hold.
    `subwords=False` leaves them out. `vocabulary` is a file of texts, or a table of a key and a
    text, to rank in place of the model's words; `limit` and `encoding` then apply to it.

    `exact` builds no search structure, so every ranking scans. Otherwise the search is tuned
    until recall@10 reaches `recall` (by default 0.99), and the neighbours of the
    `stored_lists` commonest words (by default 20,000) are worked out now.

    `extend` adds the source's words to those of the current version, or replaces their vectors. It
    keeps that version's `exact`, `recall` and `stored_lists`, but for any that are given. With
    `stage`, it needs `force` while another staged version waits, whose changes it would lack.

    `stage` leaves the current version as it is, and the new one waits for `promote`. `keep` is how
    many versions stay on disk, the current one included. Staged ones are counted apart.

    Unless `force` is set, no version becomes current that changes the index's dimension, lacks
    over a tenth of its words, or lacks its kind of subwords.

    Raises `InputFileError` if the source is refused, and `BuildError` for any other failure.

    >>> info = build((["cat", "dog"], [[1.0, 0.0], [1.0, 1.0]]), "pets")
    >>> info.size, info.dimension, info.version
    (2, 2, 1)
    """
    root = Path(index)
    if extend and not exact:
        before = extending.options_of(extending.current_manifest(root))
        exact = bool(before.get("exact")) and recall is None and not stored_lists
        recall = before.get("recall") if recall is None else recall
        stored_lists = before.get("stored_lists") if stored_lists is None else stored_lists
    recall = DEFAULT_RECALL if recall is None else recall
    if not 0.5 <= recall <= 1:
        raise BuildError(f"recall must be between 0.5 and 1, not {recall}")
    if limit is not None and limit < 1:
        raise BuildError(f"limit must be at least 1, not {limit}")
    if stored_lists not in (None, "all") and not (type(stored_lists) is int and stored_lists >= 0):
        raise BuildError(f"stored lists must be a number of words or 'all', not {stored_lists!r}")
    if exact and stored_lists:
        raise BuildError("an exact build stores no lists; for exact lists, ask for a recall of 1")
    retention.check(keep)
    word_counts = frequencies.Counts(None if counts is None else Path(counts), encoding)
    is_file = isinstance(source, str | os.PathLike) and not Path(source).is_dir()
    if counts is not None and vocabulary is None and not is_file:
        encoding = None  # it was meant for the counts, since the source is no file
    options = reading.Options(limit, member, encoding, words, word_column, vector_columns)
    with parallel.limited_threads(), publishing.adding(root) as staging:
        if extend and stage and not force:
            extending.check_none_waits(root)
        if vocabulary is None:
            report, chunks = sources.read(source, options, subwords)
        else:
            report, chunks = sources.read_vocabulary(source, options, Path(vocabulary))
        with closing(chunks):
            rows = extending.extended(root, report, chunks) if extend else chunks
            writer = Writer(staging, report, rows)
        report.log()
        if subwords and report.model:
            report.model.write(writer)
        if extend:
            extending.match_subwords(root, writer.so_far().manifest, vocabulary is not None)
        elif vocabulary is not None and writer.manifest.subwords:
            writer.manifest.subwords[composed.OWN_VOCABULARY] = True
        if not force and not stage:
            guard.check(root, writer.so_far())
        word_counts.store(writer, root if extend else report.index_folder)
        if writer.manifest.size > codes.SMALL_VOCABULARY:
            writer.add_codes()
        if not exact:
            search.add_search(writer, recall, stored_lists)
        writer.manifest.options = {
            "exact": bool(exact),
            "recall": float(recall),
            "stored_lists": stored_lists,
        }
        manifest = writer.finish()
        del writer  # unmaps the vectors before older versions are mapped
        version = publishing.stage(root)
        if not stage:
            publishing.make_current(root, version)
            retention.trim_served(root, keep)
        retention.trim_staged(root, keep)
    if not composed.is_composed(manifest):
        frequencies.warn_if_unknown(manifest, report.source)
    return manifest.info(version.number)
