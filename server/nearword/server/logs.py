"""Structured logs: one JSON object to a line, on standard error."""

import json
import logging
import os
import queue
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime

_WAITING_LINES = 500
_LAST_LINES_SECONDS = 1

_log = logging.getLogger("nearword.server")


def event(name: str, level: int = logging.INFO, /, **fields: object) -> None:
    _log.log(level, name, extra={"fields": fields})


def failure(name: str, error: BaseException) -> None:
    _log.error(name, exc_info=error)


@contextmanager
def configured(level: int = logging.INFO) -> Iterator[None]:
    """Send the process's logs to standard error for the length of the block."""
    handler = _Writer()
    handler.setFormatter(_Json())
    logging.basicConfig(handlers=[handler], force=True)
    logging.captureWarnings(True)
    _log.setLevel(level)
    try:
        yield
    finally:
        handler.finish()


class _Writer(logging.Handler):
    """Writes on a thread of its own. If nobody reads, it drops lines rather than wait."""

    def __init__(self) -> None:
        super().__init__()
        self._lines = queue.Queue[str | None](_WAITING_LINES)
        self._dropped = 0
        self._thread = threading.Thread(target=self._write, name="logs", daemon=True)
        self._thread.start()

    def emit(self, record: logging.LogRecord) -> None:
        record.dropped_before = self._dropped
        try:
            self._lines.put_nowait(self.format(record))
            self._dropped = 0
        except queue.Full:
            self._dropped += 1

    def finish(self) -> None:
        with suppress(queue.Full):
            self._lines.put(None, timeout=_LAST_LINES_SECONDS)
            self._thread.join(_LAST_LINES_SECONDS)

    def _write(self) -> None:
        while line := self._lines.get():
            data = f"{line}\n".encode()
            # Not sys.stderr, whose lock a blocked thread would still hold as the process exits.
            with suppress(OSError):
                while data:
                    data = data[os.write(2, data) :]


class _Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "event": record.getMessage(),
            "pid": record.process,
            **getattr(record, "fields", {}),
        }
        if dropped := getattr(record, "dropped_before", 0):
            entry["lines_dropped_before"] = dropped
        if record.exc_info and record.exc_info[0]:
            # Not the exception's text, which may quote a query.
            entry["exception"] = record.exc_info[0].__name__
            entry["traceback"] = traceback.format_tb(record.exc_info[2])
        return json.dumps(entry, default=str)
