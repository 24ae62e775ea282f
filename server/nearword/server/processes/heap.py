"""Returns freed memory to the system, which glibc by itself seldom does."""

import ctypes
import threading
import time

_TRIM_SECONDS = 2


def keep_trimmed() -> None:
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):

        def run() -> None:
            while True:
                time.sleep(_TRIM_SECONDS)
                trim(0)

        threading.Thread(target=run, name="trim", daemon=True).start()
