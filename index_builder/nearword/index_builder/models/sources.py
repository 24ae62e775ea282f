"""Chooses the reader for a build's source, and puts the user's vocabulary in place of its rows."""

import os
from collections import deque
from collections.abc import Generator
from dataclasses import replace
from pathlib import Path

from nearword.index_builder import reading
from nearword.index_builder.models import static, vocabulary
from nearword.index_builder.reading import Chunk, Options, Report


def read(
    source: reading.Source, options: Options, subwords: bool
) -> tuple[Report, Generator[Chunk]]:
    if isinstance(source, str | os.PathLike):
        if static.is_folder(Path(source)):
            return static.read_folder(Path(source), options)
        words = options.words if subwords else None
        if words and (tokenizer := static.tokenizer_in(Path(words), options.encoding)):
            return static.read_matrix(source, tokenizer, options)
    return reading.read(source, options)


def read_vocabulary(
    source: reading.Source, options: Options, path: Path
) -> tuple[Report, Generator[Chunk]]:
    """The limit and the encoding are the vocabulary's."""
    entries = vocabulary.read(path, options.encoding)[: options.limit]
    of_model, rows = read(source, replace(options, limit=1, encoding=None), True)
    deque(rows, 0)
    if of_model.model is None:
        raise of_model.refusal(
            "--vocabulary needs a model with subwords, such as a fastText .bin or a model2vec "
            "folder, and these are only vectors"
        )
    report = Report(str(path), original_name=of_model.name, model=of_model.model)
    return report, vocabulary.chunks(entries, of_model.model)
