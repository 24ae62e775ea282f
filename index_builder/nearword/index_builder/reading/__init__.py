"""Turns whatever the user has into chunks of words and vectors."""

import os
from collections.abc import Generator
from dataclasses import replace
from pathlib import Path

from nearword.index.storage.folder import POINTER
from nearword.index_builder.reading import addresses, arrays, download, formats, indexes, word_lists
from nearword.index_builder.reading.report import Chunk, Options, Report

__all__ = ["Chunk", "Options", "Report", "Source", "check_no_file_options", "read"]

Source = str | os.PathLike[str] | arrays.InMemory


def read(source: Source, options: Options) -> tuple[Report, Generator[Chunk]]:
    """The source's rows, and the report that fills as they are read."""
    report = Report("words and array", options=options)
    if not isinstance(source, str | os.PathLike):
        check_no_file_options(report, "vectors in memory")
        report.place = "row"
        return report, arrays.read(source, report)
    if options.words is None:
        return report, _read_named(source, report)
    report.options = replace(options, word_column=None)  # that column is the word list's
    chunks = _read_named(source, report)
    return report, word_lists.paired(chunks, Path(options.words), options.word_column, report)


def _read_named(source: str | os.PathLike[str], report: Report) -> Generator[Chunk]:
    if source == "-":
        report.source = "standard input"
        return formats.read(None, report)
    if isinstance(source, str) and addresses.is_address(source):
        report.source = addresses.public(source)
        return addresses.read(source, report)
    path = Path(source)
    if str(source) in download.SETS and not path.is_file():
        path, member = download.fetch(str(source))
        report.source, report.options = str(path), replace(report.options, member=member)
        return download.evicting(path, formats.read(path, report))
    report.source = str(path)
    if path.is_dir() and any(path.glob("*.parquet")) and not (path / POINTER).exists():
        from nearword.index_builder.reading import records  # Arrow is slow to import

        return records.read_parts(path, report)
    if path.is_dir():
        check_no_file_options(report, "a folder")
        report.place = "row"
        return indexes.read(path, report.options.limit, report)
    return formats.read(path, report)


def check_no_file_options(report: Report, what: str) -> None:
    if report.options != Options(limit=report.options.limit):
        raise report.refusal(
            f"a member, an encoding, a word list or a column applies to a file, and this is {what}"
        )
