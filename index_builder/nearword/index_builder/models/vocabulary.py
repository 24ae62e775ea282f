"""`build --vocabulary`: the user's own texts as rows, each with the vector that a model gives."""

from collections.abc import Generator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from nearword.arguments import MAX_TEXT_BYTES
from nearword.index_builder.models import Model
from nearword.index_builder.progress import progress
from nearword.index_builder.reading import Chunk, Options, Report, opening, table

_MAX_BYTES = 2**30
_HEADINGS = ("key", "id", "sku", "text", "title")
_TEXTS_PER_CHUNK = 1024


class Entry(NamedTuple):
    line: int
    key: str
    text: str


def read(path: Path, encoding: str | None) -> list[Entry]:
    """Titles often hold commas, so only tabs or the name `.csv` make a file a table."""
    report = Report(str(path), options=Options(encoding=encoding))
    lines = opening.lines(opening.content(path, report, _MAX_BYTES), report)
    if ".csv" in path.suffixes or table.delimiter_of(lines) == "\t":
        entries = _from_table(lines, report)
    else:
        entries = [
            Entry(at, text, text) for at, text in enumerate(map(str.strip, lines), 1) if text
        ]
    if not entries:
        raise report.refusal("it holds no texts")
    for entry in entries:
        if len(entry.text.encode()) > MAX_TEXT_BYTES:
            raise report.refusal(f"the text is longer than {MAX_TEXT_BYTES:,} bytes", entry.line)
    report.log()
    return entries


def chunks(entries: list[Entry], model: Model) -> Generator[Chunk]:
    with progress("Embedding", len(entries)) as bar:
        for start in range(0, len(entries), _TEXTS_PER_CHUNK):
            lines, keys, texts = zip(*entries[start : start + _TEXTS_PER_CHUNK], strict=True)
            yield Chunk([key.encode() for key in keys], model.vectors(texts), np.array(lines))
            bar.update(len(lines))


def _from_table(lines: list[str], report: Report) -> list[Entry]:
    """A table of one column has texts that are their own keys."""
    delimiter = table.delimiter_of(lines) or ","
    cells = enumerate((table.split(line, delimiter) for line in lines), 1)
    rows = [table.Row(at, row) for at, row in cells if row]
    if rows and any(cell.strip().lower() in _HEADINGS for cell in rows[0].cells):
        report.note("a header, skipped", rows.pop(0).line)
    width = 2 if rows and len(rows[0].cells) > 1 else 1
    for line, row in rows:
        if table.opens_a_quote(lines[line - 1]) and delimiter != "\t":
            raise report.refusal("a quote is not closed; a text must stand on one line", line)
        if len(row) != width:
            expected = "a key and a text" if width == 2 else "one text"
            raise report.refusal(f"a row must be {expected}, not {len(row)} cells", line)
    return [Entry(line, row[0].strip(), row[-1].strip()) for line, row in rows]
