"""Reads the list that `--words` names, and gives each row of a bare matrix its word."""

import json
import re
from collections.abc import Generator, Iterable
from contextlib import closing, suppress
from dataclasses import replace
from numbers import Integral
from pathlib import Path
from typing import Any

from nearword.index_builder.reading import columns, opening, table
from nearword.index_builder.reading.report import Chunk, Report

_LABEL_NAMES = ("word", "token", "label")
_NUMBERED = re.compile(r".+ -?[0-9.]+| *[0-9]+ \S+")


def paired(
    chunks: Generator[Chunk], path: Path, column: str | None, report: Report
) -> Generator[Chunk]:
    """The chunks, which must have no words, with those of the list at `path`."""
    words, first = _read(path, None if column is None else str(column), report)
    if not words:
        raise report.refusal(f"{path} lists no words")
    limit, end = report.options.limit, 0
    stop = limit and limit + first
    report.options, report.listed = replace(report.options, limit=stop), first + len(words)
    with closing(chunks):
        for chunk in chunks:
            if chunk.words:
                raise report.refusal("--words is for a bare matrix, and this has its own words")
            if report.rows is not None:
                check_rows(report.rows, first, len(words), limit, report)
            skip, end = max(first - end, 0), end + len(chunk.vectors)
            vectors, last = chunk.vectors[skip:], end - first
            if len(vectors) and last <= len(words):  # past that, rows are only counted
                yield Chunk(words[last - len(vectors) : last], vectors, chunk.lines[skip:])
    if end != stop or end > first + len(words):
        check_rows(end, first, len(words), limit, report)


def check_rows(rows: int, first: int, words: int, limit: int | None, report: Report) -> None:
    """Only the user can tell padding from a list that lacks a word, by a limit at its end."""
    spare = rows - first - words
    if spare < 0 or (spare and limit != words):
        start = ", numbered from 1, so row 0 has none" if first else ""
        advice = f"; if the last rows are padding, pass --limit {words}" if spare > 0 else ""
        if spare == -1 and not first and report.options.words:
            advice = "; if the list has a header, give the words' heading with --word-column"
        raise report.refusal(f"it has {rows:,} rows for {words:,} words{start}{advice}")


def by_row(entries: Iterable[tuple[Any, Any]], report: Report) -> tuple[list[Any], int]:
    """The words of (word, row) pairs, and the first row. Keras keeps row 0 for padding."""
    pairs = list(entries)
    words: dict[Any, Any] = {row: word for word, row in pairs if isinstance(row, Integral)}
    first = int(bool(words) and 0 not in words)
    rows = range(first, first + len(pairs))
    if words.keys() != set(rows):
        raise report.refusal("each word must map to its row, from 0 or 1, with no gap or repeat")
    return [words[row] for row in rows], first


def _read(path: Path, column: str | None, source: Report) -> tuple[list[bytes], int]:
    report = Report(str(path), options=source.options)
    text = opening.content(path, report)
    if text.startswith((b"\x80", b"\x93NUMPY")):
        raise report.refusal("this is a pickle or a numpy array; write one word a line")
    if text.lstrip().startswith((b"[", b"{")):
        try:
            return _from_json(json.loads(text), report)
        except (ValueError, RecursionError) as error:
            # Otherwise the bracket belongs to the first word, as in [PAD].
            if ".json" in path.suffixes:
                raise report.refusal(f"it is not valid JSON ({error})") from None
    words = [line.rstrip(" ") or line for line in opening.lines(text.rstrip(b"\r\n "), report)]
    is_headed = words[:1] in ([column], [f'"{column}"'])  # by a single name, so there is one column
    if not is_headed and (is_table(words) or column not in (None, "1")):
        words = _from_table(words, column, report)
    else:
        words = words[is_headed:]
        if ".csv" in path.suffixes:
            words = [_unquoted(line) for line in words]
    report.log()
    return [word.encode() for word in words], 0


def is_table(lines: list[str]) -> bool:
    """Whether a list's lines would be read as a table, and not each as a word."""
    numbered = sum(bool(_NUMBERED.fullmatch(line)) for line in lines if " " in line)
    return bool(table.delimiter_of(lines)) or 2 * numbered > len(lines)


def _unquoted(line: str) -> str:
    cell = re.fullmatch(r'"((?:[^"]|"")+)"', line)
    return cell[1].replace('""', '"') if cell else line


def _from_table(lines: list[str], column: str | None, report: Report) -> list[str]:
    known = _LABEL_NAMES if column is None or column.isdigit() else (column.lower(),)
    delimiter = table.delimiter_of(lines)
    tabs, quoted = delimiter == "\t", table.is_quoted(lines, delimiter)
    split = (table.Row(at, table.split(x, delimiter, quoted)) for at, x in enumerate(lines, 1))
    rows = [row for row in split if row.cells]
    _, names, _, rows = table.of(rows, delimiter, report, known.__contains__)
    if column is None:
        found = [at for at, name in enumerate(names) if name.lower() in known]
    else:
        found = columns.named(column, names, "--word-column", report)
    if len(found) != 1:
        cause = "name the column of words with --word-column, or give whole lines as a JSON array"
        raise columns.refusal(cause, names, report)
    for line, cells in rows:
        if not found[0] < len(cells) <= len(names):
            raise report.refusal(f"{len(cells)} cells in a table of {len(names)} columns", line)
    return [cells[found[0]] if tabs else cells[found[0]].strip(" ") for _, cells in rows]


def _from_json(content: Any, report: Report) -> tuple[list[bytes], int]:
    """An array of words, an object from word to row, or a tokenizer.json, which holds either."""
    with suppress(KeyError, TypeError, ValueError, AttributeError):
        words, first, added = content, 0, []
        if isinstance(content, dict):
            if isinstance(content.get("model"), dict):
                words, added = content["model"]["vocab"], content.get("added_tokens", [])
            if isinstance(words, list):  # a unigram model lists [token, score] in order
                entries = {(token, row) for row, (token, _) in enumerate(words)}
            else:
                entries = set(words.items())
            words, first = by_row(entries | {(x["content"], x["id"]) for x in added}, report)
        if all(type(word) in (str, int) for word in words):
            return [str(word).encode(errors="backslashreplace") for word in words], first
    raise report.refusal("this JSON is no array of words, vocab.json or tokenizer.json")
