"""From free text to words, vectors and spelling suggestions."""

from collections.abc import Sequence
from typing import Protocol

from nearword.index.arrays import Array, Floats


class TextReader(Protocol):
    """What queries ask of the model that reads an index's texts. Safe across threads."""

    @property
    def is_ready(self) -> bool:
        """False until a first call has done its slow work."""

    def read(self, text: str) -> list[tuple[str, int]]:
        """Each word or phrase as it stands in the text, and its row or -1."""

    def embed(self, texts: Sequence[str]) -> tuple[Floats, Array]:
        """A unit vector for each text, and whether it has one. If not, its row is zero."""

    def query(self, text: str) -> tuple[list[int], Floats | None]:
        """The rows of a text's words, and a unit vector to compare with those of words.

        The vector is None where `embed` would give none.
        """
