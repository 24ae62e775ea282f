"""Reads the files that `nearword evaluate` takes: analogy questions, or rated word pairs."""

import math
import re
from pathlib import Path

from nearword.errors import quote
from nearword.index.evaluation import Question, RatedPair
from nearword.index_builder.reading import columns, opening, table
from nearword.index_builder.reading.columns import Kind
from nearword.index_builder.reading.report import Options, Report

MAX_BYTES = 64 * 2**20

_ITEM_NAME = re.compile(r"(word|w|term|sentence|text)[ _]?[1-4ab]|target", re.I)
_SECTION_NAME = re.compile(r"type|category|section|relation", re.I)
_MEAN_NAME = re.compile(r"(?<![a-z])(mean|average|avg)(?![a-z])", re.I)
_RATING_NAME = re.compile(r"sim|similarity|score|rating|relatedness|simlex999", re.I)


def read(
    path: Path, encoding: str | None = None, wanted: str | None = None
) -> dict[str, list[Question]] | list[RatedPair]:
    """Questions by section, or pairs. `wanted` is the value of --columns."""
    report = Report(str(path), options=Options(encoding=encoding))
    (delimiter, names, kinds, rows), headings = _table(path, report)
    if len(names) < 3:
        raise report.refusal(
            f"{quote(' '.join(rows[0].cells))} is neither two words and a rating nor four words; "
            "put tabs, commas, semicolons or spaces between them",
            rows[0].line,
        )
    if wanted is not None:
        chosen = columns.named(wanted, names, "--columns", report)
    elif headings[rows[-1].line] and len(names) == 4:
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
    for line, cells in rows:
        picked = [cells[at] for at in chosen if at < len(cells) and cells[at]]
        if not picked:
            continue
        # Without a delimiter, a phrase would shift the cells after it.
        fits = len(picked) == len(chosen) and bool(delimiter or len(cells) == len(names))
        if fits and len(chosen) > 3:
            *label, a, b, c, d = picked
            sections.setdefault(label[0] if label else headings[line], []).append((a, b, c, d))
        elif fits and (rating := _rating(picked[2])) is not None:
            pairs.append((picked[0], picked[1], rating))
        else:
            shape = "four words" if len(chosen) > 3 else "two words and a rating"
            raise report.refusal(f"{quote(' '.join(cells))} is not {shape}", line)
    if len(names) > len(chosen) + (kinds[0] == Kind.ROW_NUMBER) and wanted is None:
        report.note(f"read columns {columns.listed(chosen, names)}; --columns picks others")
    report.log()
    return sections or pairs


def _table(path: Path, report: Report) -> tuple[table.Table, dict[int, str]]:
    """The items, and by line the section that each stands under."""
    lines = opening.lines(opening.content(path, report, MAX_BYTES), report)
    delimiter = table.delimiter_of([x for x in lines if not x.lstrip().startswith(("#", ":"))], 3)
    rows, headings, section = [], {}, ""
    for number, line in enumerate(lines, 1):
        cells = [cell.strip() for cell in table.split(line, delimiter)]
        if cells and cells[0].startswith(":") and (len(cells) < 4 or line.startswith(": ")):
            section = " ".join(cells)[1:].strip()
        elif any(cells) and not cells[0].startswith("#"):
            rows.append(table.Row(number, cells))
            headings[number] = section
    if not rows:
        raise report.refusal("it holds no questions or pairs")
    is_lettered = [cell.lower() for cell in rows[0].cells[:3]] == ["a", "b", "c"]
    known = re.compile("a" if is_lettered and not section else r"word[ _]?\d")
    return table.of(rows, delimiter, report, known.fullmatch), headings


def _choose(names: list[str], kinds: list[Kind], rows: list[table.Row]) -> list[int]:
    """The columns as --columns would list them; none if the table leaves a doubt."""
    free = [at for at, kind in enumerate(kinds) if kind != Kind.OTHER]
    if len(free) > 3 and kinds[0] == Kind.ROW_NUMBER:
        free = free[1:]
    # One rating in words, such as n/a, is a fault of its row, and makes no column of words.
    sample = [row.cells for row in rows[: table.SAMPLE_ROWS]]
    filled = {at: [cells[at] for cells in sample if any(cells[at : at + 1])] for at in free}
    numeric = [at for at, c in filled.items() if 2 * sum(map(table.is_number, c)) > len(c)]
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
