"""Reads how often each word occurs: from the file that `--counts` names, or from an index."""

import re
from collections import defaultdict
from functools import partial
from pathlib import Path

from nearword.errors import quote
from nearword.index import storage
from nearword.index.storage import folder
from nearword.index.storage.vocabulary import Vocabulary
from nearword.index_builder.reading import containers, encodings, table
from nearword.index_builder.reading.report import BLOCK_BYTES, Report

_SEPARATORS = " \t,;"
_NUMBER = re.compile(r"\d+(?:\.\d*)?(?:[eE][+-]?\d+)?", re.ASCII)


def from_file(path: Path, encoding: str | None) -> dict[str, float]:
    """A line is a word and its count, as in GloVe's vocab.txt. A repeated word's counts add up."""
    report = Report(str(path))
    with containers.opened(path, None, report) as read_bytes:
        blocks = encodings.as_utf8(iter(partial(read_bytes, BLOCK_BYTES), b""), encoding, report)
        lines = b"".join(blocks).splitlines()
    counts: dict[str, float] = defaultdict(float)
    separator, may_be_header = None, True
    for number, data in enumerate(lines, 1):
        # Broken bytes are escaped as they are in the index, so such words still match.
        line = data.decode(errors="backslashreplace").rstrip(_SEPARATORS)
        if not line:
            continue
        mark = separator or max(_SEPARATORS, key=line.rfind)
        word, _, count = line.rpartition(mark)
        count = count.strip('" ')
        if word and _NUMBER.fullmatch(count) and float(count) <= storage.MAX_COUNT:
            separator = separator or ("\t" if "\t" in line else mark)
            if mark in ",;" and word.startswith('"'):
                word = table.split(line, mark)[0]
            counts[word.strip(" \t")] += float(count)
        elif not (may_be_header and count[:1].isalpha()):
            raise report.refusal(f"{quote(line)} is not a word and then its count", number)
        may_be_header = False
    return {word: min(count, storage.MAX_COUNT) for word, count in counts.items()}


def from_index(root: Path) -> dict[str, float]:
    """The counts of the current version, if it has any."""
    path = root / folder.current_version(root).name
    if storage.COUNTS not in storage.Manifest.read(path).checksums:
        return {}
    version = storage.Version.open(path)
    words = Vocabulary(version).words(range(version.manifest.size))
    return dict(zip(words, version.array(storage.COUNTS).tolist(), strict=True))
