"""A heap of the k best. A key is a cost and a row in one integer, and sorts in that order."""

from typing import Any

import numpy as np

from nearword.index.arrays import Array
from nearword.index.search.kernels.compiling import inlined


@inlined
def key_of(cost: Any, row: int) -> int:
    bits: Any = np.int64(np.float32(cost).view(np.int32))
    key: int = (bits ^ (bits >> 31 & 0x7FFFFFFF)) << 32 | row
    return key


@inlined
def cost_of(key: int) -> Any:
    bits = key >> 32
    return np.int32(bits ^ (bits >> 31 & 0x7FFFFFFF)).view(np.float32)


@inlined
def row_of(key: int) -> int:
    return key & 0xFFFFFFFF


@inlined
def _push(heap: Array, size: int, key: int) -> None:
    """Add a key to a heap of `size` keys whose least is first."""
    while size > 0 and heap[(size - 1) >> 1] > key:
        heap[size] = heap[(size - 1) >> 1]
        size = (size - 1) >> 1
    heap[size] = key


@inlined
def replace_first(heap: Array, size: int, key: int) -> None:
    at = 0
    while 2 * at + 1 < size:
        child = 2 * at + 1
        child += heap[min(child + 1, size - 1)] < heap[child]
        if heap[child] >= key:
            break
        heap[at] = heap[child]
        at = child
    heap[at] = key


@inlined
def keep(best: Array, size: int, k: int, key: int) -> int:
    """Keep the k least keys, and give their number. They are inverted, so the worst is first."""
    if size < k:
        _push(best, size, ~key)
        return size + 1
    if ~key > best[0]:
        replace_first(best, size, ~key)
    return size
