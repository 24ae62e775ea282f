"""The entry point for rankings by cosine."""

import numpy as np

from nearword.index.search.graph import SearchParameters
from nearword.index.search.kernels.compiling import entry_point, inlined
from nearword.index.search.kernels.distances import add_up, prepare
from nearword.index.search.kernels.heap import cost_of, replace_first, row_of
from nearword.index.search.kernels.memory import prefetch
from nearword.index.search.kernels.scans import scan
from nearword.index.search.kernels.signs import scan_signs
from nearword.index.search.kernels.tables import WORD_END, AllowedRows, Scratch, Tables
from nearword.index.search.kernels.walk import rescore, walk
from nearword.index.search.selection import GAVE_UP, NO_DIRECTION


@inlined
def _write_results(tables: Tables, scratch: Scratch, first: int, kept: int, written: int) -> int:
    """Empty the heap into the places from `first` on, and add the words to the text.

    Python splits one text several times faster than it slices and decodes each word.
    """
    best, offsets = scratch.best, tables.offsets
    for left in range(kept - 1, -1, -1):  # the heap gives up its worst first
        row = row_of(~best[0])
        prefetch(tables.text, np.int64(offsets[row]))
        scratch.rows[first + left] = row
        scratch.scores[first + left] = min(max(-cost_of(~best[0]), -1), 1)
        replace_first(best, left, best[left])
    for place in range(first, first + kept):
        row = scratch.rows[place]
        for at in range(offsets[row], offsets[row + 1]):
            scratch.text[np.uint64(written)] = tables.text[at]
            written += 1
        scratch.text[written] = WORD_END
        written += 1
    return written


@entry_point
def search(
    tables: Tables,
    scratch: Scratch,
    allowed: AllowedRows,
    parameters: SearchParameters,
    k: int,
    queries: int,
    terms: int,
    is_sum: bool,
) -> int:
    """Rank the allowed rows by cosine with each query: by a walk, or exactly if its limit is 0.

    Each query has `terms` inputs, which are left out. It is their weighted sum, or else its vector
    is given. Gives the length of the results' text.
    """
    written = 0
    for number in range(queries):
        part = slice(number * terms, (number + 1) * terms)
        inputs, vector = scratch.inputs[part], scratch.vectors[number]
        for row in inputs:
            prefetch(tables.links, row)
        if is_sum and not add_up(tables, inputs, scratch.weights[part], vector):
            scratch.counts[number], scratch.visits[number] = NO_DIRECTION, 0
            continue
        query = prepare(tables, vector, scratch.multipliers[0])
        if parameters.limit:
            walked, kept = (
                walk(tables, scratch, query, vector, inputs, allowed, parameters),
                GAVE_UP,
            )
            # A scan costs about as much as a walk of the full length.
            scratch.visits[number] = walked.visits + (0 if walked.is_done else parameters.limit)
            if walked.is_done or parameters.scan_z:
                kept = rescore(tables, scratch, vector, inputs, allowed, k, walked)
            if not walked.is_done and parameters.scan_z:
                z = parameters.scan_z
                kept = scan_signs(tables, scratch, query, vector, inputs, allowed, k, kept, z)
        else:
            kept = scan(tables, scratch, query, vector, inputs, allowed, k)
        scratch.counts[number] = kept
        written = _write_results(tables, scratch, number * k, kept, written)
    return written
