"""The files of one version, as docs/index-format.md describes them."""

import json
import math
import mmap
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any

import numpy as np
import xxhash
from numpy.typing import NDArray

from nearword.errors import InvalidIndexError
from nearword.index.storage import word_order
from nearword.results import Info

FORMAT = 3
"""The newest. Only a version with subwords is written in it, so that 0.2.0 reads all others."""
_FORMAT_WITHOUT_SUBWORDS = 2
SUBWORD_KINDS = ("fasttext", "tokenizer")
SUBWORD_FILES = "subword-"
"""How the name of every file of a version's subwords starts."""
# Neighbours in a stored list: the default k.
LIST_LENGTH = 10
# Far above any corpus, and low enough that sums of counts stay finite.
MAX_COUNT = 1e30
# Hex digits. Twelve fit a float64, which is how a server's workers share their metrics.
BUILD_ID_DIGITS = 12

MANIFEST = "manifest.json"
WORDS = "words.utf8"
OFFSETS = "offsets.u64"
LOOKUP = "lookup.i32"
VECTORS = "vectors.f32"
LENGTHS = "lengths.f64"
COUNTS = "counts.f64"
CODES = "codes.i8"
CODE_SCALES = "code-scales.f32"
LIST_ROWS = "list-rows.i32"
LIST_SCORES = "list-scores.f32"

_TYPES = {
    ".utf8": "u1",
    ".u8": "u1",
    ".i8": "i1",
    ".u64": "<u8",
    ".i32": "<i4",
    ".f32": "<f4",
    ".f64": "<f8",
}


@dataclass
class Manifest:
    source: str
    size: int
    dimension: int
    factory: str = "Flat"
    recall: dict[str, float] = field(default_factory=dict)
    stored_lists: int = 0
    common_lists: int = 0
    """In place of `stored_lists`, where the words that have lists are not the first."""
    code_error: float | None = None
    graph: dict[str, Any] | None = None
    """`graph.py` reads and writes this part."""
    subwords: dict[str, Any] | None = None
    """The `kind` of subwords, and that kind's settings."""
    options: dict[str, Any] = field(default_factory=dict)
    """The arguments of the build."""
    checksums: dict[str, str] = field(default_factory=dict)
    format: int = _FORMAT_WITHOUT_SUBWORDS
    frequencies: str = field(default="none", init=False, compare=False)
    """Not stored: `Version.frequencies` tells it from the files, whichever release built them."""

    def write(self, path: Path) -> None:
        values = asdict(self)
        del values["format"], values["frequencies"]
        number = FORMAT if self.subwords else self.format
        content = {"format": number, **values, "checksum": _checksum_of(values)}
        (path / MANIFEST).write_text(json.dumps(content, indent=2) + "\n")

    @classmethod
    def read(cls, path: Path) -> "Manifest":
        """Keys that this release does not know are passed over, so later ones can add some."""
        try:
            values = json.loads((path / MANIFEST).read_bytes())
            format_version, checksum = values.pop("format"), values.pop("checksum", None)
            if format_version not in range(1, FORMAT + 1):
                raise InvalidIndexError(
                    f"{path} has format {format_version!r} and this release reads up to format "
                    f"{FORMAT}; upgrade nearword or build the index again"
                )
            names = [each.name for each in fields(cls) if each.init]
            known = {name: values[name] for name in names if name in values}
            manifest = cls(**known, format=format_version)
            is_sound = checksum == _checksum_of(values) and manifest._is_plausible()
        except (ValueError, LookupError, AttributeError, TypeError):
            is_sound = False
        if not is_sound:
            raise damaged(path / MANIFEST)
        return manifest

    def _is_plausible(self) -> bool:
        return (
            all(type(count) is int for count in (self.size, self.dimension, self.stored_lists))
            and min(self.size, self.dimension) > 0
            and 0 <= self.stored_lists <= self.size < 2**31
            and type(self.common_lists) is int
            and 0 <= self.common_lists <= self.size
            and 0 <= (self.code_error or 0) < math.inf
            and (self.subwords is None or self.subwords["kind"] in SUBWORD_KINDS)
            and {WORDS, OFFSETS, VECTORS, LENGTHS} <= self.checksums.keys()
            and all(Path(name).name == name for name in self.checksums)
        )

    def subword_checksums(self) -> dict[str, str]:
        names = (name for name in self.checksums if name.startswith(SUBWORD_FILES))
        return {name: self.checksums[name] for name in names}

    def info(self, version: int) -> Info:
        content = [self.checksums[name] for name in (WORDS, OFFSETS, VECTORS, LENGTHS)]
        return Info(
            size=self.size,
            dimension=self.dimension,
            version=version,
            kind="approximate" if self.recall else "exact",
            factory=self.factory,
            recall=dict(sorted(self.recall.items())),
            stored_lists=self.common_lists or self.stored_lists,
            source=self.source,
            fingerprint=_checksum_of(content),
            frequencies=self.frequencies,
            build_id=_checksum_of([self.checksums, self.graph, self.subwords])[:BUILD_ID_DIGITS],
            subwords=self.subwords["kind"] if self.subwords else "",
        )


class Version:
    """One version, verified and memory-mapped. It stays usable after its files are deleted."""

    def __init__(self, path: Path, manifest: Manifest, files: Mapping[str, mmap.mmap]) -> None:
        self.path, self.manifest, self.files = path, manifest, files

    @classmethod
    def open(cls, path: Path) -> "Version":
        try:
            manifest = Manifest.read(path)
            files = {name: mapped(path / name) for name in manifest.checksums}
        except OSError as error:
            raise InvalidIndexError(f"cannot read {error.filename}: {error.strerror}") from None
        return cls.verified(path, manifest, files)

    @classmethod
    def verified(cls, path: Path, manifest: Manifest, files: Mapping[str, mmap.mmap]) -> "Version":
        # Hashing through the map also faults every page in, so no first query is slow.
        for name, content in files.items():
            digest = xxhash.xxh3_64()
            digest.update(content)  # unlike the one-call form, this lets other threads run
            if digest.hexdigest() != manifest.checksums[name]:
                raise damaged(path / name)
        version = cls(path, manifest, files)
        version.array(VECTORS, manifest.size, manifest.dimension)
        version.array(LENGTHS, manifest.size)
        if COUNTS in files:
            counts = version.array(COUNTS, manifest.size)
            version.require(counts.min() >= 0 and 0 < counts.max() <= MAX_COUNT, COUNTS)
        manifest.frequencies = version.frequencies()
        return version

    def frequencies(self) -> str:
        """What tells how common each word is: `counts`, the words' `order`, or `none`."""
        if COUNTS in self.files:
            return "counts"
        text, offsets = self.files[WORDS], self.array(OFFSETS, self.manifest.size + 1)

        def word_at(row: int) -> str:
            return text[offsets[row] : offsets[row + 1]].decode(errors="replace")

        return "order" if word_order.may_be_by_frequency(self.manifest.size, word_at) else "none"

    def array(self, name: str, *shape: int) -> NDArray[Any]:
        """A file as an array, which must have this shape. -1 stands for any length."""
        try:
            return np.frombuffer(self.files[name], element_type(name)).reshape(shape or -1)
        except (KeyError, ValueError):
            raise damaged(self.path / name) from None

    def require(self, condition: object, name: str) -> None:
        """Checksums catch accidents. This catches files that agree with them, but not in sense."""
        if not condition:
            raise damaged(self.path / name)


def element_type(name: str) -> str:
    return _TYPES[Path(name).suffix]


def mapped(path: Path) -> mmap.mmap:
    with path.open("rb") as file:
        try:
            content = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        except ValueError:
            raise damaged(path) from None
    # A walk reads rows all over a file, and with small pages most reads would also miss the TLB.
    with suppress(AttributeError, OSError):  # only Linux, and only some file systems, take the hint
        content.madvise(mmap.MADV_HUGEPAGE)
    return content


def _checksum_of(value: object) -> str:
    return xxhash.xxh3_64_hexdigest(json.dumps(value, sort_keys=True).encode())


def damaged(path: Path) -> InvalidIndexError:
    return InvalidIndexError(f"{path} is damaged or incomplete; build the index again")
