"""Reads the list that `--words` names, and gives each row of a bare matrix its word."""

import json
import re
from collections.abc import Generator
from contextlib import closing
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

from nearword.errors import InputFileError
from nearword.index_builder.reading import columns, containers, encodings
from nearword.index_builder.reading.report import BLOCK_BYTES, Chunk, Report

_LABEL_NAMES = ("word", "token", "label")
_WORD_AND_COUNT = re.compile(rb"\S+ [0-9]+")


def paired(
    chunks: Generator[Chunk], path: Path, column: str | None, report: Report
) -> Generator[Chunk]:
    """The chunks, which must have no words, with those of the list at `path`."""
    words, count = _read(path, column, report), 0

    def mismatch(rows: int) -> InputFileError:
        return report.refusal(f"it has {rows:,} rows, but {path} lists {len(words):,} words")

    with closing(chunks):
        for chunk in chunks:
            if chunk.words:
                raise report.refusal("--words is for a bare matrix, and this has its own words")
            if report.rows not in (None, len(words)):
                raise mismatch(report.rows or 0)
            start, count = count, count + len(chunk.vectors)
            if count <= len(words):  # past that, rows are only counted, for the message
                yield chunk._replace(words=words[start:count])
    if count > len(words) or count not in (len(words), report.options.limit):
        raise mismatch(count)


def _read(path: Path, column: str | None, source: Report) -> list[bytes]:
    report = Report(str(path), options=source.options)
    with containers.opened(path, None, report) as read_bytes:
        head = read_bytes(BLOCK_BYTES)
        if head.startswith((b"\x80", b"\x93NUMPY")):
            raise report.refusal("this is a pickle or a numpy array; write one word a line")
        blocks = chain([head], iter(partial(read_bytes, BLOCK_BYTES), b""))
        text = b"".join(encodings.as_utf8(blocks, source.options.encoding, report))
    if text.lstrip().startswith((b"[", b"{")):
        try:
            return _from_json(json.loads(text), report)
        except (ValueError, RecursionError) as error:
            # Otherwise the bracket belongs to the first word, as in [PAD].
            if ".json" in path.suffixes:
                raise report.refusal(f"it is not valid JSON ({error})") from None
    lines = text.splitlines()
    if lines and b"\t" in lines[0] and (".tsv" in path.suffixes or all(b"\t" in x for x in lines)):
        return _from_table(lines, column, report)
    if lines and all(map(_WORD_AND_COUNT.fullmatch, lines)):
        source.note(f"every line of {path} ends in a number, which was kept as part of the word")
    return lines


def _from_table(lines: list[bytes], column: str | None, report: Report) -> list[bytes]:
    """The embedding projector's metadata, which has a header if it has several columns."""
    names = lines[0].decode(errors="replace").split("\t")
    if column is None:
        found = [at for at, name in enumerate(names) if name.lower() in _LABEL_NAMES]
    else:
        found = columns.named(str(column), names, "--word-column", report)
    if len(found) != 1:
        raise columns.refusal("name the one column of words with --word-column", names, report)
    words = []
    for number, line in enumerate(lines[1:], 2):
        cells = line.split(b"\t")
        if len(cells) != len(names):
            raise report.refusal(f"{len(cells)} cells under a header of {len(names)}", number)
        words.append(cells[found[0]])
    return words


def _from_json(content: Any, report: Report) -> list[bytes]:
    try:
        words = content if isinstance(content, list) else _by_row(content, report)
        if all(type(word) in (str, int) for word in words):
            return [str(word).encode(errors="backslashreplace") for word in words]
    except (KeyError, TypeError, ValueError, AttributeError):
        pass
    raise report.refusal("this JSON is no array of words, vocab.json or tokenizer.json")


def _by_row(content: dict[str, Any], report: Report) -> list[str]:
    """The words of a vocab.json, which maps each to its row, or of a tokenizer.json."""
    vocabulary, added = content, []
    if isinstance(content.get("model"), dict):
        vocabulary, added = content["model"]["vocab"], content.get("added_tokens", [])
    if isinstance(vocabulary, list):  # a unigram model lists [token, score] in order
        entries = {(row, token) for row, (token, _) in enumerate(vocabulary)}
    else:
        entries = {(row, token) for token, row in vocabulary.items()}
    ordered = sorted(entries | {(token["id"], token["content"]) for token in added})
    if [row for row, _ in ordered] != list(range(len(ordered))):
        raise report.refusal("its words must be numbered from 0, with no gap or repeat")
    return [token for _, token in ordered]
