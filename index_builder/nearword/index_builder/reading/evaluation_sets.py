"""Reads the files that `nearword evaluate` takes: analogy questions, or rated word pairs."""

import math
import re
import statistics
from pathlib import Path
from typing import NamedTuple

from nearword.errors import quote
from nearword.index.evaluation import Question, RatedPair
from nearword.index_builder.reading import columns, containers, encodings, table
from nearword.index_builder.reading.columns import Kind
from nearword.index_builder.reading.report import Report

MAX_BYTES = 64 * 2**20

_SAMPLE_ROWS = 1000
_ITEM_NAME = re.compile(r"(word|w|term|sentence|text)[ _]?[1-4ab]|target", re.I)
_SECTION_NAME = re.compile(r"type|category|section|relation", re.I)
_MEAN_NAME = re.compile(r"(?<![a-z])(mean|average|avg)(?![a-z])", re.I)
_RATING_NAME = re.compile(r"sim|similarity|score|rating|relatedness|simlex999", re.I)


class _Row(NamedTuple):
    line: int
    section: str
    cells: list[str]


def read(
    path: Path, encoding: str | None = None, wanted: str | None = None
) -> dict[str, list[Question]] | list[RatedPair]:
    """Questions by section, or pairs. `wanted` is the value of --columns."""
    report = Report(str(path))
    rows, delimiter = _rows(_lines(path, encoding, report), report)
    width = statistics.mode([len(row.cells) for row in rows if len(row.cells) > 2] or [3])
    names, rows = _header(rows, width, report)
    kinds = table.kinds([row.cells for row in rows[:_SAMPLE_ROWS]], len(names), None)
    if wanted is not None:
        chosen = columns.named(wanted, names, "--columns", report)
    elif rows[-1].section and width == 4:
        chosen = [0, 1, 2, 3]
    else:
        chosen = _choose(names, kinds, rows)
    if not 3 <= len(chosen) <= 5:
        raise columns.refusal(
            "name the columns with --columns: two words and a rating, as in --columns 1,2,4, "
            f"or four words, or a section and four words. Line {rows[0].line} is "
            f"{quote(' '.join(rows[0].cells))}",
            names,
            report,
        )

    pairs: list[RatedPair] = []
    sections: dict[str, list[Question]] = {}
    for line, section, cells in rows:
        picked = [cells[at] for at in chosen if at < len(cells) and cells[at]]
        if not picked:
            continue
        # Without a delimiter, a phrase would shift the cells after it.
        fits = len(picked) == len(chosen) and bool(delimiter or len(cells) == width)
        if fits and len(chosen) > 3:
            *label, a, b, c, d = picked
            sections.setdefault(label[0] if label else section, []).append((a, b, c, d))
        elif fits and (rating := _rating(picked[2])) is not None:
            pairs.append((picked[0], picked[1], rating))
        else:
            shape = "four words" if len(chosen) > 3 else "two words and a rating"
            raise report.refusal(f"{quote(' '.join(cells))} is not {shape}", line)
    if len(names) > len(chosen) + (kinds[0] == Kind.ROW_NUMBER) and wanted is None:
        report.note(f"read columns {columns.listed(chosen, names)}; --columns picks others")
    report.log()
    return sections or pairs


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


def _rows(lines: list[str], report: Report) -> tuple[list[_Row], str | None]:
    data = [line for line in lines if line.strip() and not line.lstrip().startswith(("#", ":"))]
    fitting = (
        mark for mark in table.DELIMITERS if 2 * sum(x.count(mark) > 1 for x in data) > len(data)
    )
    delimiter = next(fitting, None)
    rows, section = [], ""
    for number, line in enumerate(lines, 1):
        cells = [cell.strip() for cell in table.split(line, delimiter)]
        if cells and cells[0].startswith(":") and (len(cells) < 4 or line.startswith(": ")):
            section = " ".join(cells)[1:].strip()
        elif any(cells) and not cells[0].startswith("#"):
            rows.append(_Row(number, section, cells))
    if not rows:
        raise report.refusal("it holds no questions or pairs")
    return rows, delimiter


def _header(rows: list[_Row], width: int, report: Report) -> tuple[list[str], list[_Row]]:
    """The column names, empty if there is no header, and the rows under them."""
    numeric = _numeric(rows[1:], width)
    for at, (line, _, cells) in enumerate(rows[:-1]):
        rated = any(map(table.is_number, cells))
        if numeric and not rated and len(cells) == width - 1 and numeric[0] == 0:
            cells = ["", *cells]  # R gives its row numbers no name
        if len(cells) == width and (
            any(not table.is_number(cells[column]) for column in numeric)
            or sum(bool(re.fullmatch(r"word[ _]?\d", cell, re.I)) for cell in cells) > 1
            or [cell.lower() for cell in cells[:3]] == ["a", "b", "c"]
            or table.counts_up(cells)
        ):
            return cells, rows[at + 1 :]
        if rated or not numeric:
            return [""] * width, rows[at:]
        report.note("title lines above the data, skipped", line)
    return [""] * width, rows[-1:]


def _numeric(rows: list[_Row], width: int) -> list[int]:
    """The columns in which most cells are numbers."""
    sample = [row.cells for row in rows[:_SAMPLE_ROWS]]
    filled = [[cells[at] for cells in sample if any(cells[at : at + 1])] for at in range(width)]
    return [at for at, c in enumerate(filled) if 2 * sum(map(table.is_number, c)) > len(c)]


def _choose(names: list[str], kinds: list[Kind], rows: list[_Row]) -> list[int]:
    """The columns as --columns would list them; none if the table leaves a doubt."""
    free = [at for at, kind in enumerate(kinds) if kind != Kind.OTHER]
    if len(free) > 3 and kinds[0] == Kind.ROW_NUMBER:
        free = free[1:]
    numeric = _numeric(rows, len(names))
    words = [at for at in free if _ITEM_NAME.fullmatch(names[at])]
    if len(words) == 1 and names[words[0]][-1].isdigit():
        return []  # its partner is missing or empty
    if len(words) not in (2, 4):
        words = [at for at in free if at not in numeric]
    numbers = [at for at in free if at in numeric and at not in words]
    if len(words) == 4 and (not numbers or all(_ITEM_NAME.fullmatch(names[at]) for at in words)):
        return [at for at in free if _SECTION_NAME.fullmatch(names[at])][:1] + words
    if len(free) == 3 and len(words) < 2:
        return free  # the words are whole-number ids
    if not numbers:
        return []
    if len(words) > 2:
        # One column of few values, such as a part of speech, may stand before the rating.
        words = [at for at in words if at < numbers[0]]
        variety = [len({tuple(row.cells[at : at + 1]) for row in rows}) for at in words]
        words = words[:2] if len(words) == 3 and variety[2] <= min(variety[:2]) else words
    for pattern in (_MEAN_NAME.search, _RATING_NAME.fullmatch):
        if named := [at for at in numbers if pattern(names[at])]:
            return words + named if len(words) == 2 and len(named) == 1 else []
    # Whole numbers or a numbered name mark one rater among several, or an id.
    first = numbers[0]
    is_one_of_many = kinds[first] != Kind.NUMBER or re.search(r"\d", names[first])
    return [] if len(words) != 2 or (len(numbers) > 1 and is_one_of_many) else [*words, first]


def _rating(cell: str) -> float | None:
    value = float(cell.strip(' "').replace(",", ".")) if table.is_number(cell) else math.nan
    return value if math.isfinite(value) else None
