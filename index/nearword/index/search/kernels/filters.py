"""Which rows may be results."""

import numpy as np

from nearword.index.arrays import Array
from nearword.index.search.kernels.compiling import inlined
from nearword.index.search.kernels.tables import AllowedRows


@inlined
def holds(rows: Array, row: int) -> bool:
    """Whether sorted rows hold this one."""
    low, count = 0, len(rows)
    while count > 1:
        half = count >> 1
        low += half * (rows[np.uint32(low + half)] <= row)  # no branch to mispredict
        count -= half
    return count > 0 and rows[np.uint32(low)] == row


@inlined
def is_left_out(allowed: AllowedRows, inputs: Array, row: int) -> bool:
    is_input = False
    for given in inputs:
        is_input |= given == row
    return is_input or row >= allowed.stop or holds(allowed.banned, row)


@inlined
def qualifies(allowed: AllowedRows, inputs: Array, row: int) -> bool:
    return not is_left_out(allowed, inputs, row) and (
        len(allowed.among) == 0 or holds(allowed.among, row)
    )


@inlined
def allowed_count(allowed: AllowedRows) -> int:
    return len(allowed.among) if len(allowed.among) else allowed.stop


@inlined
def allowed_row(allowed: AllowedRows, at: int) -> int:
    return np.int64(allowed.among[at]) if len(allowed.among) else at  # type: ignore[return-value]
