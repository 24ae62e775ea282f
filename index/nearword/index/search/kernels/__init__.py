"""The compiled loops: the graph walk, and scans of the sign bits and of the 8-bit codes.

All of them measure a row by its *distance* from the query, 1 - cosine. They estimate it from the
row's code (see `codes.py`), and read the float32 vector only where the estimate leaves doubt.

They release the GIL and allocate nothing. numba checks no array bounds, so `workspace.py` checks
every array's shape, and each row number that comes from a file is checked here before it is used.
"""

from nearword.index.search.kernels.analogies import DIRECTION, MUL, shortlist
from nearword.index.search.kernels.cosines import search
from nearword.index.search.kernels.scans import count_closer
from nearword.index.search.kernels.signs import rotate
from nearword.index.search.kernels.simd import PLANES
from nearword.index.search.kernels.tables import BUCKETS, WORD_END, AllowedRows, Scratch, Tables

__all__ = [
    "BUCKETS",
    "DIRECTION",
    "MUL",
    "PLANES",
    "WORD_END",
    "AllowedRows",
    "Scratch",
    "Tables",
    "count_closer",
    "rotate",
    "search",
    "shortlist",
]
