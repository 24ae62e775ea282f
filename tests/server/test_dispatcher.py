import asyncio
import math
import time

from nearword.index import Index
from nearword.server import Config, logs
from nearword.server.dispatcher import Call, Dispatcher
from nearword.server.metrics import Metrics


def test_a_crash_shows_the_caller_nothing_and_logs_no_word(folder, monkeypatch, caplog):
    def crash(*_):
        raise RuntimeError(f"{folder} " + "private".upper())

    async def ask():
        dispatcher = Dispatcher(Index.open(folder), Config(folder), Metrics())
        return dispatcher.answer(Call("GetSimilarity", b"", time.monotonic(), math.inf))

    monkeypatch.setattr(Index, "similarity", crash)
    error = asyncio.run(ask()).error
    assert (error.code, error.message) == (13, "the server failed; its log has the cause")
    line = logs._Json().format(caplog.records[0])
    assert "RuntimeError" in line
    assert "PRIVATE" not in line
