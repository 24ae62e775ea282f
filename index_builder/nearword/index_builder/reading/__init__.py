"""Turns whatever the user has into chunks of words and vectors."""

import os
from collections.abc import Generator, Iterable
from pathlib import Path

from numpy.typing import ArrayLike

from nearword.index_builder.reading import arrays, download, formats, indexes
from nearword.index_builder.reading.report import Chunk, Options, Report

__all__ = ["Chunk", "Options", "Report", "Source", "read"]

Source = str | os.PathLike[str] | tuple[Iterable[str], ArrayLike]


def read(source: Source, options: Options) -> tuple[Report, Generator[Chunk]]:
    """The source's first `limit` rows, and the report that fills as they are read."""
    limit, member, encoding = options.limit, options.member, options.encoding
    if not isinstance(source, str | os.PathLike):
        report = Report("words and array", place="row")
        return report, arrays.read(*source, limit, report)
    path = Path(source)
    is_download = str(source) in download.SETS and not path.is_file()
    if is_download:
        path, member = download.fetch(str(source))
    if path.is_dir():
        report = Report(str(path), place="row")
        if member is not None or encoding is not None:
            raise report.refusal("a member or an encoding applies to a file, and this is a folder")
        return report, indexes.read(path, limit, report)
    report = Report(str(path), encoding_named=encoding is not None, options=options)
    chunks = formats.read(path, limit, member, encoding, report)
    return report, download.evicting(path, chunks) if is_download else chunks
