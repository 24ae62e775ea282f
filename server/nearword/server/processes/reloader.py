"""The swap policy: follow the folder's pointer, and load the new version before dropping the old.

For a moment that takes the memory of both. In return no call waits, and a version that does not
load changes nothing. Word sets are prepared here too, for each version before it is swapped in, so
that no call pays for that or can cancel it.
"""

import logging
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from nearword.errors import InvalidIndexError
from nearword.index import Index, storage
from nearword.index.storage import folder
from nearword.index.storage.set_files import Content, SetFiles
from nearword.server import logs
from nearword.server.metrics import Counters
from nearword.server.processes.shared_sets import SharedSets
from nearword.server.processes.snapshot import Snapshot

_POLL_SECONDS = 0.25
_RETRY_SECONDS = 1  # files that are copied in may arrive after their pointer


class Served(NamedTuple):
    """A version and its word sets: as memory to hand to workers, and opened in this process."""

    snapshot: Snapshot
    sets: SharedSets
    opened: Index


OnChange = Callable[[str, Served], None]


class Reloader:
    """One for each index of a server, however many workers it has. Making it loads the index."""

    def __init__(self, name: str, root: Path, counters: Counters) -> None:
        self._name, self._root, self._counters = name, root, counters
        self._files = SetFiles(root)
        self._changes: dict[str, Content | None] = {}  # read, but not yet served
        self._load_version({})

    def follow(self, use: OnChange) -> None:
        """From now on, pass each change to `use`, on a thread that ends with the process."""
        threading.Thread(target=self._follow, args=[use], name="reloader", daemon=True).start()

    def _follow(self, use: OnChange) -> None:
        failed, retry_at = None, 0.0
        while True:
            time.sleep(_POLL_SECONDS)
            current = self._current()
            if current == self._loaded:
                failed = None
            elif current != failed or time.monotonic() > retry_at:
                try:
                    self._load_version(self._served_contents())
                    use(self._name, self.served)
                    self._counters.reloaded(self._name, "ok")
                except Exception as error:
                    if current != failed:
                        self._report(error)
                    failed, retry_at = current, time.monotonic() + _RETRY_SECONDS
            # Sets change even while the folder offers no version that loads.
            try:
                if self._read_sets():
                    self._serve(self.served.snapshot, self.served.opened, {})
                    use(self._name, self.served)
            except Exception as error:
                self._report(error)
                time.sleep(_RETRY_SECONDS)

    def _load_version(self, contents: dict[str, Content]) -> None:
        version = folder.current_version(self._root)
        snapshot = Snapshot.take(self._root, version)
        index = snapshot.open()
        self._read_sets()
        self._serve(snapshot, index, contents)
        self._loaded: object = version, snapshot.manifest

    def _served_contents(self) -> dict[str, Content]:
        """A new version takes these over, since their files may be gone or half-written."""
        return {name: each.content for name, each in self.served.opened.sets.held.items()}

    def _read_sets(self) -> bool:
        """Whether there are changes to serve."""
        reported = self._files.damaged.copy()
        self._changes |= self._files.changes()
        for name in sorted(self._files.damaged - reported):
            logs.event("set_unreadable", logging.WARNING, name=self._name, set=name)
        return bool(self._changes)

    def _serve(self, snapshot: Snapshot, index: Index, contents: dict[str, Content]) -> None:
        sets = SharedSets.of(index.sets.prepared({**contents, **self._changes}))
        index.sets.hold(sets.open())
        self.served: Served = Served(snapshot, sets, index)
        self._changes = {}

    def _report(self, error: Exception) -> None:
        logs.event("reload_failed", logging.ERROR, name=self._name, cause=str(error))
        self._counters.reloaded(self._name, "failed")

    def _current(self) -> object:
        """What the folder offers now. The manifest counts, since names repeat in format 1."""
        version = folder.pointed_to(self._root)
        try:
            return version, version and storage.Manifest.read(self._root / version.name)
        except (OSError, InvalidIndexError):
            return version, None
