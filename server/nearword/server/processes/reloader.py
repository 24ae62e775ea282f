"""The swap policy: follow the folder's pointer, and load the new version before dropping the old.

For a moment that takes the memory of both. In return no call waits, and a version that does not
load changes nothing.
"""

import logging
import threading
import time
from collections.abc import Callable
from pathlib import Path

from nearword.errors import InvalidIndexError
from nearword.index import Index, storage
from nearword.index.storage import folder
from nearword.server import logs
from nearword.server.metrics import Counters
from nearword.server.processes.snapshot import Snapshot

_POLL_SECONDS = 0.25
_RETRY_SECONDS = 1  # files that are copied in may arrive after their pointer

Use = Callable[[Snapshot, Index], None]


class Reloader:
    """One for each index of a server, however many workers it has."""

    def __init__(self, name: str, root: Path, counters: Counters) -> None:
        self._name, self._root, self._counters = name, root, counters
        self._loaded: object = None

    def load(self) -> tuple[Snapshot, Index]:
        version = folder.current_version(self._root)
        snapshot = Snapshot.take(self._root, version)
        index = snapshot.open()
        self._loaded = version, snapshot.manifest
        return snapshot, index

    def follow(self, use: Use) -> None:
        """From now on, pass each new version to `use`, on a thread that ends with the process."""
        threading.Thread(target=self._follow, args=[use], name="reloader", daemon=True).start()

    def _follow(self, use: Use) -> None:
        failed, retry_at = None, 0.0
        while True:
            time.sleep(_POLL_SECONDS)
            current = self._current()
            if current == self._loaded:
                failed = None
            elif current != failed or time.monotonic() > retry_at:
                try:
                    use(*self.load())
                    self._counters.reloaded(self._name, "ok")
                except Exception as error:
                    if current != failed:
                        logs.event(
                            "reload_failed", logging.ERROR, name=self._name, cause=str(error)
                        )
                        self._counters.reloaded(self._name, "failed")
                    failed, retry_at = current, time.monotonic() + _RETRY_SECONDS

    def _current(self) -> object:
        """What the folder offers now. The manifest counts, since names repeat in format 1."""
        version = folder.pointed_to(self._root)
        try:
            return version, version and storage.Manifest.read(self._root / version.name)
        except (OSError, InvalidIndexError):
            return version, None
