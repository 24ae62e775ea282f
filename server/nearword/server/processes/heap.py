"""Keeps a worker's garbage collections short, and returns its freed memory to the system."""

import ctypes
import gc
import threading
import time

# A collection stops every call, and by default the results of one batch would set off dozens.
_ALLOCATIONS_PER_COLLECTION = 50_000
_TRIM_SECONDS = 2


def manage() -> None:
    """Call this once all that lasts has been loaded."""
    gc.freeze()
    gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)
    threading.Thread(target=_trim, name="trim", daemon=True).start()


def _trim() -> None:
    trim = getattr(ctypes.CDLL(None), "malloc_trim", None)  # glibc by itself keeps what is freed
    while True:
        time.sleep(_TRIM_SECONDS)
        gc.collect(1)  # only the young objects
        if trim:
            trim(0)
