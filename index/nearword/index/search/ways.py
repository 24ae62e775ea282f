"""The interface of every way to rank: stored lists, the walk, the code scan and the float scan."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Literal, NamedTuple, Protocol

from nearword.index.arrays import Floats
from nearword.index.search.graph import Shape
from nearword.index.search.selection import Queries, Selection
from nearword.results import Neighbour

Name = Literal["stored list", "walk", "code scan", "float scan"]
Ranking = list[Neighbour]
Answer = Ranking | int
"""A ranking, or NO_DIRECTION, or GAVE_UP to leave the query to the next way."""

BYTES_PER_RESULT = 2**14  # naming one result takes as long as scanning this much


class Plan(NamedTuple):
    """How one way would rank by cosine, for one shape of query and one selection."""

    way: Name
    cost: int
    """The work of one query, in bytes scanned."""
    one: Callable[[Sequence[int], tuple[float, ...], Floats | None], Answer]
    """From the fields of `Queries` for a single query, without the cost of making arrays."""
    many: Callable[[Queries], list[Answer]]


class Way(Protocol):
    def plan(self, shape: Shape, selection: Selection) -> Plan | None:
        """None if it cannot answer such queries. `min_score` is left to the caller."""


_record: ContextVar[list[Name] | None] = ContextVar("record", default=None)
record = _record.get


@contextmanager
def recorded() -> Iterator[list[Name]]:
    """Lists the way that answered each ranking by cosine that this thread asks for in the block."""
    names: list[Name] = []
    token = _record.set(names)
    try:
        yield names
    finally:
        _record.reset(token)
