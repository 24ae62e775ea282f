"""The files of one version, as docs/index-format.md describes them."""

import json
import mmap
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import xxhash
from numpy.typing import NDArray

from nearword.errors import InvalidIndexError
from nearword.results import Info

FORMAT = 1
LIST_LENGTH = 10

MANIFEST = "manifest.json"
WORDS = "words.utf8"
OFFSETS = "offsets.u64"
LOOKUP = "lookup.i32"
VECTORS = "vectors.f32"
LENGTHS = "lengths.f64"
COLUMNS = "columns.f32"
SEARCH = "search.faiss"
LIST_ROWS = "list-rows.i32"
LIST_SCORES = "list-scores.f32"

_TYPES = {".u64": "<u8", ".i32": "<i4", ".f32": "<f4", ".f64": "<f8"}


class Setting(NamedTuple):
    """How hard the approximate search works for rankings of up to `depth` words.

    With `best` the query's highest inner product with a centroid, it visits the clusters that
    reach `slope * best - offset`, at most `probes` of them, and rescores `candidates` words.
    """

    depth: int
    slope: float
    offset: float
    probes: int
    candidates: int
    floor: float
    """A query whose `best` is lower is unlike all that were tuned on, and is scanned."""


@dataclass
class Manifest:
    source: str
    size: int
    dimension: int
    factory: str = "Flat"
    faiss_version: str | None = None
    settings: list[Setting] = field(default_factory=list)
    recall: dict[str, float] = field(default_factory=dict)
    stored_lists: int = 0
    checksums: dict[str, str] = field(default_factory=dict)

    def write(self, path: Path) -> None:
        fields = asdict(self) | {"settings": [setting._asdict() for setting in self.settings]}
        content = {"format": FORMAT, **fields, "checksum": _checksum_of(fields)}
        (path / MANIFEST).write_text(json.dumps(content, indent=2) + "\n")

    @classmethod
    def read(cls, path: Path) -> "Manifest":
        try:
            fields = json.loads((path / MANIFEST).read_bytes())
            format_version, checksum = fields.pop("format"), fields.pop("checksum", None)
        except (ValueError, LookupError, AttributeError, TypeError):
            raise _damaged(path / MANIFEST) from None
        if format_version != FORMAT:
            raise InvalidIndexError(
                f"{path} has format {format_version!r} and this release reads format {FORMAT}; "
                "upgrade nearword or build the index again"
            )
        if checksum != _checksum_of(fields):
            raise _damaged(path / MANIFEST)
        return cls(**fields | {"settings": [Setting(**item) for item in fields["settings"]]})

    def info(self, version: int) -> Info:
        content = [self.checksums[name] for name in (WORDS, OFFSETS, VECTORS, LENGTHS)]
        return Info(
            size=self.size,
            dimension=self.dimension,
            version=version,
            kind="approximate" if self.settings else "exact",
            factory=self.factory,
            recall=dict(sorted(self.recall.items())),
            stored_lists=self.stored_lists,
            source=self.source,
            fingerprint=_checksum_of(content),
        )


class Version:
    """One version, verified and memory-mapped. It stays usable after its files are deleted."""

    def __init__(self, path: Path) -> None:
        try:
            self.manifest = Manifest.read(path)
            self.files = {name: mapped(path / name) for name in self.manifest.checksums}
        except OSError as error:
            raise InvalidIndexError(f"cannot read {error.filename}: {error.strerror}") from None
        # Hashing through the map also faults every page in, so no first query is slow.
        for name, content in self.files.items():
            digest = xxhash.xxh3_64()
            digest.update(content)  # unlike the one-call form, this lets other threads run
            if digest.hexdigest() != self.manifest.checksums[name]:
                raise _damaged(path / name)

    def array(self, name: str, *shape: int) -> NDArray[Any]:
        return np.frombuffer(self.files[name], element_type(name)).reshape(shape or -1)


def element_type(name: str) -> str:
    return _TYPES[Path(name).suffix]


def mapped(path: Path) -> mmap.mmap:
    with path.open("rb") as file:
        try:
            return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        except ValueError:
            raise _damaged(path) from None


def _checksum_of(value: object) -> str:
    return xxhash.xxh3_64_hexdigest(json.dumps(value, sort_keys=True).encode())


def _damaged(path: Path) -> InvalidIndexError:
    return InvalidIndexError(f"{path} is damaged or incomplete; build the index again")
