"""The arrays that the kernels read and write."""

from typing import NamedTuple

from nearword.index.arrays import Array

# How many bands of distance a walk sorts rows into. More cover a wider range of distances before
# rows share the last band, and take more scratch memory. It must be a power of two.
BUCKETS = 4096
WORD_END = 0xFF  # a byte that UTF-8 never uses


class Tables(NamedTuple):
    """What the kernels read of an index. N is its size, D its dimension and W a code's bytes."""

    unit: Array  # N × D unit vectors
    codes: Array  # N × W
    scales: Array  # 2 × D: the centre of each dimension's codes, and their step
    links: Array  # N × degree, padded with -1; no rows without a graph
    copies: Array  # N × 2, see `graph.py`; no rows if all vectors differ
    error: float  # the furthest that any vector lies from its code
    sign_lines: Array  # as float32, see `signs.py`; no rows without sign bits
    sign_blocks: Array
    rotation: Array
    text: Array  # the words' bytes
    offsets: Array  # where each word starts, and where the last ends


class Scratch(NamedTuple):
    """One caller's questions, working space and answers."""

    inputs: Array  # the rows that the queries are made of, one query after the other
    weights: Array  # the weight of each
    vectors: Array  # the queries, one to a row
    rows: Array  # the results, k places for each query
    scores: Array
    text: Array  # the words of all results, each followed by WORD_END
    counts: Array  # how many results each query has
    visits: Array  # how many rows each query's walk visited
    multipliers: Array  # 3 × W: up to three queries as 16-bit numbers
    rotated: Array  # 2 rows: the query as sign bits are made, and room to rotate it
    planes: Array  # for each 64 of those values, the four bits of their levels
    sums: Array  # for each four of them, the 16 ways to add them with signs
    seen: Array  # a bit for each row of the index
    visited: Array  # the rows whose bit is set
    admitted: Array  # for each row that entered the frontier: row, bucket, next in the bucket
    distances: Array  # their estimates
    buckets: Array  # 2 rows: each bucket's first waiting entry + 1, and its count of results
    best: Array  # a heap of the k best keys
    listed: Array  # a shortlist
    estimates: Array  # 3 rows, for a block of a scan


class AllowedRows(NamedTuple):
    """The rows that may be results."""

    stop: int  # only rows below this
    banned: Array  # sorted rows to leave out
    among: Array  # if not empty, only these sorted rows
    gathered: Array  # if not empty, the codes of `among`, side by side
