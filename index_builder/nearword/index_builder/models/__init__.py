"""Models that compose a vector for any string: what the builder asks of one, and their readers."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Protocol

from nearword.index.arrays import Floats

if TYPE_CHECKING:
    from nearword.index_builder.writer import Writer


class Model(Protocol):
    """A reader sets `Report.model` before its first chunk. It stays usable after the last."""

    def write(self, writer: "Writer") -> None:
        """Append the `subword-*` files, and set the manifest's `subwords`."""

    def vectors(self, strings: Sequence[str]) -> Floats:
        """The model's own float32 vector for each string, or a row of zeros where it has none."""
