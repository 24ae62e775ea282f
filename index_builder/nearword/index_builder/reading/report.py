"""What the readers share: their output, their limits, and how they tell the user things."""

import logging
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from nearword.errors import InputFileError
from nearword.index.arrays import Floats, Rows
from nearword.index_builder.models import Model

MAX_DIMENSION = 16_384
MAX_LINE_BYTES = 2**20
BLOCK_BYTES = 2**21

_PLACES_SHOWN = 3

log = logging.getLogger("nearword")


class Chunk(NamedTuple):
    words: list[bytes]
    vectors: Floats
    lines: Rows
    """Where each row stands in the source, counted from 1."""
    lengths: Floats | None = None
    """If given, `vectors` are already unit vectors, and these were their lengths."""


def rows_per_chunk(dimension: int) -> int:
    """How many rows fill a block as float64."""
    return max(1, BLOCK_BYTES // 8 // dimension)


@dataclass(frozen=True)
class Options:
    """What the user said about how to read the source."""

    limit: int | None = None
    member: str | None = None
    encoding: str | None = None
    words: str | os.PathLike[str] | None = None
    """The file that lists a word for each row of a bare matrix."""
    word_column: str | None = None
    """A column's name, or its number from 1."""
    vector_columns: str | None = None
    """Columns, or ranges of them, between commas: `C,C-C`."""


@dataclass
class Report:
    """Words every refusal, and gathers what was skipped, changed or doubted."""

    source: str
    place: str = "line"
    original_name: str | None = None
    """If the source is an index, the name of what that was built from."""
    index_folder: Path | None = None
    """The source, if it is an index."""
    model: Model | None = None
    """What gives a vector to any string, if the source has subwords."""
    options: Options = Options()
    rows: int | None = None
    """How many rows the source holds, if that is known before they are read."""
    listed: int | None = None
    """How many rows the list of words accounts for, if the source is a bare matrix."""
    in_archive: bool = False
    _notes: dict[str, list[int]] = field(default_factory=dict)

    @property
    def name(self) -> str:
        """The source without its folder, which callers of a server have no need to see."""
        if self.original_name is not None:
            return self.original_name
        return os.fsencode(os.path.basename(self.source)).decode(errors="replace")

    def refusal(self, cause: str, line: int | None = None) -> InputFileError:
        where = f", {self.place} {line}" if line else ""
        return InputFileError(f"{self.source}{where}: {cause}")

    def note(self, what: str, *lines: int) -> None:
        self._notes.setdefault(what, []).extend(lines)

    def log(self) -> None:
        for what, lines in self._notes.items():
            places = ", ".join(f"{self.place} {line}" for line in sorted(lines)[:_PLACES_SHOWN])
            more = ", …" if len(lines) > _PLACES_SHOWN else ""
            found = f": {len(lines):,} ({places}{more})" if lines else ""
            log.warning("%s: %s%s", self.source, what, found)

    def check_dimension(self, dimension: int, line: int | None = None) -> None:
        if not 1 <= dimension <= MAX_DIMENSION:
            raise self.refusal(
                f"vectors of {dimension:,} values; the limits are 1 and {MAX_DIMENSION:,}", line
            )

    def check_count(self, promised: int, found: int) -> None:
        """Compare a header's row count with the rows that were there."""
        mismatch = f"the header promises {promised:,} rows and the file holds {found:,}"
        if abs(promised - found) == 1:
            self.note(f"{mismatch}; all were read")
        elif found < promised:
            raise self.refusal(f"{mismatch}; it was probably cut short, so fetch it again")
        elif found > promised:
            raise self.refusal(f"{mismatch}; if rows were added on purpose, mend the header")
