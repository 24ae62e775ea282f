"""Structured logs: one JSON object to a line, on standard error."""

import json
import logging
import traceback
from datetime import UTC, datetime

_log = logging.getLogger("nearword.server")


def event(name: str, level: int = logging.INFO, **fields: object) -> None:
    _log.log(level, name, extra={"fields": fields})


def failure(name: str, error: BaseException) -> None:
    _log.error(name, exc_info=error)


def configure() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Json())
    logging.basicConfig(handlers=[handler], force=True)
    _log.setLevel(logging.INFO)


class _Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "event": record.getMessage(),
            "pid": record.process,
            **getattr(record, "fields", {}),
        }
        if record.exc_info and record.exc_info[0]:
            # Not the exception's text, which may quote a query.
            entry["exception"] = record.exc_info[0].__name__
            entry["traceback"] = traceback.format_tb(record.exc_info[2])
        return json.dumps(entry, default=str)
