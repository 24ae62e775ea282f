"""Makes the arrays that the kernels work on, and checks their shapes, which numba does not."""

import numpy as np

from nearword.index import storage
from nearword.index.arrays import Array
from nearword.index.search import codes, graph, kernels, signs
from nearword.index.search.graph import Graph
from nearword.index.search.selection import MAX_K, MAX_TERMS

QUERIES_PER_CALL = 64
"""Queries of a batch that share one call from Python into a kernel."""
_SCAN_BLOCK = 256  # rows; their codes stay in cache while each of an analogy's words is compared
_SPARE_VISITS = 2048  # a walk checks its limit between rounds, and so may overshoot it a little


def tables(version: storage.Version, structure: Graph | None) -> kernels.Tables:
    size, dimension = version.manifest.size, version.manifest.dimension
    links, copies = np.empty((0, graph.DEGREE), np.int32), np.empty((0, 2), np.int32)
    if structure:
        links, copies = structure.links, structure.copies
    rows = size if structure and structure.sign_scan else 0
    shapes = {
        signs.LINES: (rows, signs.line_bytes(dimension)),
        signs.BLOCKS: (-(-rows // signs.BLOCK), signs.BLOCK * signs.row_bytes(dimension)),
        signs.ROTATION: (1 + signs.stages(dimension), signs.bits(dimension)),
    }
    lines, blocks, rotation = (
        version.array(name, *shape) if rows else np.empty((0, 4), storage.element_type(name))
        for name, shape in shapes.items()
    )
    return kernels.Tables(
        version.array(storage.VECTORS, size, dimension),
        version.array(storage.CODES, size, codes.width(dimension)),
        version.array(storage.CODE_SCALES, 2, dimension),
        read_only(links),
        read_only(copies),
        float(version.manifest.code_error or 0),
        read_only(lines.view(np.float32)),
        read_only(blocks),
        read_only(rotation),
        version.array(storage.WORDS),
        version.array(storage.OFFSETS, size + 1),
    )


def scratch(tables: kernels.Tables, longest_word: int, visit_limit: int) -> kernels.Scratch:
    """Pages that are never touched take no memory, so these sizes are cheap."""
    (size, dimension), width = tables.unit.shape, tables.codes.shape[1]
    visits, bits = max(visit_limit, MAX_K) + _SPARE_VISITS, signs.bits(dimension)
    return kernels.Scratch(
        inputs=np.zeros(QUERIES_PER_CALL * MAX_TERMS, np.int32),
        weights=np.zeros(QUERIES_PER_CALL * MAX_TERMS, np.float32),
        vectors=np.zeros((QUERIES_PER_CALL, dimension), np.float32),
        rows=np.zeros(MAX_K, np.int32),
        scores=np.zeros(MAX_K, np.float32),
        text=np.zeros(MAX_K * (longest_word + 1), np.uint8),
        counts=np.zeros(QUERIES_PER_CALL, np.int32),
        visits=np.zeros(QUERIES_PER_CALL, np.int32),
        multipliers=np.zeros((3, width), np.int16),
        rotated=np.zeros((2, bits), np.float32),
        planes=np.zeros((bits // 64, kernels.PLANES), np.int64),
        sums=np.zeros((bits // 4, 16), np.uint8),
        seen=np.zeros(size // 8 + 1, np.uint8),
        visited=np.zeros(visits, np.int32),
        admitted=np.zeros((visits, 3), np.int32),
        distances=np.zeros(visits, np.float32),
        buckets=np.zeros((2, kernels.BUCKETS), np.int32),
        best=np.zeros(MAX_K, np.int64),
        listed=np.zeros(visits, np.int64),
        estimates=np.zeros((3, _SCAN_BLOCK), np.float32),
    )


def read_only(array: Array) -> Array:
    """So that one compiled form fits mapped and private arrays alike."""
    view = array.view()
    view.flags.writeable = False
    return view
