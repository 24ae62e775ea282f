"""Reads the files that `nearword evaluate` takes: analogy questions, or rated word pairs."""

import csv
import math
import statistics
from pathlib import Path

from nearword.errors import quote
from nearword.index.evaluation import Question, RatedPair
from nearword.index_builder.reading import containers, encodings
from nearword.index_builder.reading.report import Report

MAX_BYTES = 64 * 2**20

_Row = tuple[int, str, list[str]]
"""A line's number, its section, and its cells."""


def read(path: Path, encoding: str | None = None) -> dict[str, list[Question]] | list[RatedPair]:
    """Questions by section, or pairs."""
    report = Report(str(path))
    rows = _without_row_numbers(_rows(_lines(path, encoding, report), report))
    rated = sum(any(_number(cell) is not None for cell in cells[2:]) for _, _, cells in rows)
    if any(section for _, section, _ in rows) or 2 * rated < len(rows):
        return _questions(rows, report)
    return _pairs(rows, report)


def _lines(path: Path, encoding: str | None, report: Report) -> list[str]:
    with containers.opened(path, None, report) as read_bytes:
        data = read_bytes(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise report.refusal("it is over 64 MiB, the limit for questions or pairs")
    lines = b"".join(encodings.as_utf8(iter([data]), encoding, report)).splitlines()
    try:
        return [line.decode() for line in lines]
    except UnicodeDecodeError as error:
        cause = "the text is not UTF-8; name its encoding, as in --encoding cp1252"
        raise report.refusal(cause, lines.index(error.object) + 1) from None


def _rows(lines: list[str], report: Report) -> list[_Row]:
    data = [line for line in lines if line.strip() and not line.lstrip().startswith(("#", ":"))]
    fitting = (
        mark for mark in "\t;," if 2 * sum(line.count(mark) > 1 for line in data) > len(data)
    )
    delimiter = next(fitting, None)
    rows, section = [], ""
    for number, line in enumerate(lines, 1):
        try:
            cells = next(csv.reader([line], delimiter=delimiter)) if delimiter else line.split()
        except csv.Error as error:
            raise report.refusal(str(error), number) from None
        cells = [cell.strip() for cell in cells if cell.strip()]
        if cells and cells[0].startswith(":") and len(cells) < 4:
            section = " ".join(cells)[1:].strip()
        elif cells and not cells[0].startswith("#"):
            rows.append((number, section, cells))
    if not rows:
        raise report.refusal("it holds no questions or pairs")
    return rows


def _without_row_numbers(rows: list[_Row]) -> list[_Row]:
    """Drop the column that pandas and R put first, and the header above it."""
    for data in (rows, rows[1:]):
        firsts = [cells[0] for _, _, cells in data]
        for start in (0, 1):
            if len(data) > 1 and firsts == list(map(str, range(start, start + len(data)))):
                return [(number, section, cells[1:]) for number, section, cells in data]
    return rows


def _questions(rows: list[_Row], report: Report) -> dict[str, list[Question]]:
    sections: dict[str, list[Question]] = {}
    for number, section, cells in rows:
        if len(cells) != 4:
            raise report.refusal(
                f"{quote(' '.join(cells))} is neither four words nor two words and a rating", number
            )
        a, b, c, d = cells
        if number != rows[0][0] or (a + b + c).lower() not in ("abc", "word1word2word3"):
            sections.setdefault(section, []).append((a, b, c, d))
    return sections


def _pairs(rows: list[_Row], report: Report) -> list[RatedPair]:
    """The rating is the first number after the words: SimLex-999 has a part of speech between."""
    pairs: list[RatedPair] = []
    has_header = False
    width = statistics.mode([len(cells) for _, _, cells in rows if len(cells) > 2] or [3])
    for number, _, cells in rows:
        ratings = [value for value in map(_number, cells[2:]) if value is not None]
        if ratings and len(cells) == width:
            pairs.append((cells[0], cells[1], ratings[0]))
        elif pairs or ratings or has_header:
            raise report.refusal(
                f"{quote(' '.join(cells))} is not two words and a rating, like the others", number
            )
        else:
            report.note("title lines above the data, skipped", number)
            has_header = len(cells) == width
    report.log()
    return pairs


def _number(cell: str) -> float | None:
    try:
        value = float(cell.replace(",", "."))
    except ValueError:
        return None
    return value if math.isfinite(value) else None
