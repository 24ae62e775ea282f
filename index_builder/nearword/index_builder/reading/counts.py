"""Reads how often each word occurs: from the file that `--counts` names, or from an index."""

import re
from collections.abc import Iterator
from functools import partial
from itertools import chain, islice
from pathlib import Path

from nearword.errors import quote
from nearword.index import storage
from nearword.index.storage import folder
from nearword.index.storage.vocabulary import Vocabulary
from nearword.index_builder.reading import columns, opening, table
from nearword.index_builder.reading.columns import NUMBER_KINDS, WORD_NAMES, Kind
from nearword.index_builder.reading.report import Options, Report

_COUNT_NAMES = ("count", "counts", "freq", "frequency", "freqcount")
_NUMBER = re.compile(r"\d+(?:\.\d*)?(?:[eE][+-]?\d+)?", re.A)
_THOUSANDS = re.compile(r"[1-9]\d{0,2}([,.'’ \xa0\u202f])\d{3}(?:\1\d{3})*", re.A)


def from_file(path: Path, encoding: str | None) -> dict[str, float]:
    """The counts in a table such as GloVe's vocab.txt. A repeated word's counts add up."""
    report = Report(str(path), options=Options(encoding=encoding))
    lines = opening.lines(opening.content(path, report), report)
    entries = list(_entries(lines, report))
    # A point parts thousands unless some count, such as 0.125 or 2.5, shows it to be decimal.
    decimal = any("." in count and not _THOUSANDS.fullmatch(count) for _, _, count in entries)
    counts: dict[str, float] = {}
    for line, word, count in entries:
        is_number = count.isascii() and count.isdigit()  # most are, and patterns are slow
        if not is_number:
            if (parted := _THOUSANDS.fullmatch(count)) and not (decimal and parted[1] == "."):
                count = count.replace(parted[1], "")
            is_number = bool(_NUMBER.fullmatch(count))
        if not is_number or (value := float(count)) > storage.MAX_COUNT:
            raise report.refusal(f"{quote(lines[line - 1])} is not a word and its count", line)
        counts[word] = min(counts[word] + value, storage.MAX_COUNT) if word in counts else value
    report.log()
    return counts


def _entries(lines: list[str], report: Report) -> Iterator[tuple[int, str, str]]:
    """Each row's line, word and count. The count is empty if the row does not fit the table."""
    # Unless 1,052,000 is seen to be a number, its row passes for a header.
    plain = partial(_THOUSANDS.sub, "1000")
    mark = _delimiter(lines[: table.SAMPLE_ROWS])
    quoted = table.is_quoted(lines, mark)
    split = (table.split(line, mark, quoted) for line in lines)
    rows = ((at, cells) for at, cells in enumerate(split, 1) if cells)
    head = list(islice(rows, table.SAMPLE_ROWS))
    top = [table.Row(line, list(map(plain, cells))) for line, cells in head]
    _, names, kinds, body = table.of(top, mark, report, (WORD_NAMES + _COUNT_NAMES).__contains__)
    free = list(range(len(names) > 2 and kinds[0] == Kind.ROW_NUMBER, len(names)))
    numbers = [at for at in free if kinds[at] in NUMBER_KINDS]
    counts = [at for at in free if names[at].lower() in _COUNT_NAMES]
    words = [at for at in free if names[at].lower() in WORD_NAMES]
    counts = counts or [at for at in numbers if at not in words]
    if len(free) <= 2 and len(counts) != 1:
        # Of two numbers the count is the second, unless it is indented as `uniq -c` does it.
        is_indented = not mark and any(line.startswith(" ") for line in lines[: table.SAMPLE_ROWS])
        counts = free[:1] if is_indented else free[-1:]
    words = words or [at for at in free if at not in counts + numbers] or free[:-1]
    # A word may hold the delimiter if the count, at one end, is the only other thing on its line.
    is_pair = len(names) <= 2 or not (mark or sum(map(bool, names)) > 2 or len(numbers) > 1)
    if not is_pair and (len(counts) != 1 or len(words) != 1 or words == counts):
        raise columns.refusal("head two of its columns 'word' and 'count'", names, report)
    start = len(top) - len(body)
    while start and any(names) and top[start - 1].cells[-1].strip(' "') != names[-1]:
        start -= 1  # under the header, a line with no count is a fault and not a title
    # In the,52,000 the 52 may belong to either, unless the file writes its thousands unparted.
    may_part = not any(len(cells[-1]) > 3 and cells[-1].isdigit() for _, cells in head)
    for line, cells in chain(head[start:], rows):
        if not is_pair:
            fits = max(words + counts) < len(cells) <= len(names)
            word, count = (cells[words[0]], cells[counts[0]]) if fits else ("", "")
        elif counts == [0] and len(names) > 1:  # as `uniq -c` writes it
            word, count = (mark or " ").join(cells[1:]), cells[0]
        else:
            word, count = (mark or " ").join(cells[:-1]), cells[-1]
            is_parted = may_part and cells[2:] and _THOUSANDS.fullmatch(",".join(cells[-2:]))
            if len(cells) < 2 or is_parted:
                count = ""
        yield line, word.strip(" \t"), count.strip('" ')


def _delimiter(lines: list[str]) -> str | None:
    """A mark that sets no number apart belongs to the words, as in "Fly, The 90"."""
    mark = table.delimiter_of(lines)
    cells = (cell.strip('" ') for line in lines for cell in table.split(line, mark))
    return mark if any(table.is_number(x) or _THOUSANDS.fullmatch(x) for x in cells) else None


def from_index(root: Path) -> dict[str, float]:
    """The counts of the current version, if it has any."""
    path = root / folder.current_version(root).name
    if storage.COUNTS not in storage.Manifest.read(path).checksums:
        return {}
    version = storage.Version.open(path)
    words = Vocabulary(version).words(range(version.manifest.size))
    return dict(zip(words, version.array(storage.COUNTS).tolist(), strict=True))
