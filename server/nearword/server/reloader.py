"""The swap policy: follow the folder's pointer, and load the new version before dropping the old.

For a moment that takes the memory of both. In return no call waits, and a version that does not
load changes nothing.
"""

import asyncio
import logging
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from nearword.errors import InvalidIndexError, NearwordError
from nearword.index import Index, folder, storage
from nearword.server import logs
from nearword.server.metrics import Metrics

_POLL_SECONDS = 0.25
_RETRY_SECONDS = 2  # files that are copied in may arrive after their pointer

_Stamp = tuple[int, int, int] | None


class Reloader:
    def __init__(self, root: Path) -> None:
        self._root = root
        self._loaded: _Stamp = None

    def first(self, or_previous: bool) -> Index:
        """The index to start with. `or_previous` lets a new worker join the ones still on it."""
        try:
            return self._load()
        except InvalidIndexError:
            if not or_previous:
                raise
            current, versions = folder.pointed_to(self._root), folder.versions(self._root)
            # Try those before the current one, newest first, and only then those after it.
            versions.sort(key=lambda each: (current is None or each < current, each), reverse=True)
            for version in versions:
                with suppress(InvalidIndexError):
                    files = storage.Version.open(self._root / version.name)
                    return _warmed(Index(files, version.number))
            raise

    async def follow(self, use: Callable[[Index], None], metrics: Metrics) -> None:
        run = asyncio.get_running_loop().run_in_executor
        failed: tuple[_Stamp, float] | None = None
        with ThreadPoolExecutor(1, "reload") as thread:
            while True:
                await asyncio.sleep(_POLL_SECONDS)
                stamp = self._stamp()
                is_new = failed is None or failed[0] != stamp
                if stamp is not None and stamp == self._loaded:
                    failed = None
                elif is_new or (failed and time.monotonic() > failed[1]):
                    try:
                        use(await run(thread, self._load))
                        metrics.reload("ok")
                    except Exception as error:
                        failed = stamp, time.monotonic() + _RETRY_SECONDS
                        if is_new:
                            logs.event("reload_failed", logging.ERROR, cause=str(error))
                            metrics.reload("failed")

    def _load(self) -> Index:
        stamp = self._stamp()
        index = _warmed(Index.open(self._root))
        self._loaded = stamp
        return index

    def _stamp(self) -> _Stamp:
        """Changes with each new pointer, even if the folder was remade and the version is not."""
        try:
            status = (self._root / folder.POINTER).stat()
        except OSError:
            return None
        return status.st_ino, status.st_mtime_ns, status.st_ctime_ns


def _warmed(index: Index) -> Index:
    """Run the query paths once, so that no caller pays for their first use."""
    (word,) = index.vocabulary(0, 1)
    with suppress(NearwordError):
        index.neighbours(word)
        index.analogy(word, word, word)
    return index
