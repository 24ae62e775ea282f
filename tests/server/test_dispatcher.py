import asyncio
import math
import time
from types import SimpleNamespace

import pytest

from nearword.index import Index
from nearword.index.vocabulary import Vocabulary
from nearword.server import Config, dispatcher, logs
from nearword.server.dispatcher import Call, Dispatcher
from nearword.server.metrics import Counters
from nearword.v1 import wire


def test_a_crash_shows_the_caller_nothing_and_logs_no_word(folder, monkeypatch, caplog):
    def crash(*_):
        raise RuntimeError(f"{folder} " + "private".upper())

    async def ask():
        calls = Dispatcher(Index.open(folder), Config(folder), Counters(["default"], 1).workers[0])
        return calls.answer(Call("GetSimilarity", b"", time.monotonic(), math.inf))

    monkeypatch.setattr(Index, "similarity", crash)
    error = asyncio.run(ask()).error
    assert (error.code, error.message) == (13, "the server failed; its log has the cause")
    line = logs._Json().format(caplog.records[0])
    assert "RuntimeError" in line
    assert "PRIVATE" not in line


LONG = ["w1", "w2"] * 25_000


@pytest.mark.parametrize(
    ("method", "fields"),
    [
        ("FindMostSimilar", {"positive": [{"word": word} for word in LONG]}),
        ("FindMostSimilar", {"negative": [{"word": word} for word in LONG]}),
        ("GetSetSimilarity", {"words": LONG, "others": ["w3"]}),
        ("FindOddOneOut", {"words": LONG}),
        ("FindNeighbours", {"word": "w3", "options": {"exclude": LONG}}),
        ("BatchFindNeighbours", {"words": ["w3"], "options": {"among": {"words": LONG}}}),
    ],
)
def test_a_long_list_stops_at_its_deadline(folder, monkeypatch, method, fields):
    """The clock here counts lookups, so the deadline passes at the thousandth word."""
    lookups, find = [], Vocabulary.find
    monkeypatch.setattr(Vocabulary, "find", lambda *args: lookups.append(1) or find(*args))
    monkeypatch.setattr(dispatcher, "time", SimpleNamespace(monotonic=lambda: len(lookups)))
    request = wire.MESSAGES[method][0](**fields).SerializeToString()

    async def ask():
        calls = Dispatcher(Index.open(folder), Config(folder), Counters(["default"], 1).workers[0])
        return await calls.answer(Call(method, request, 0, 1000))

    assert wire.STATUS_CODES[asyncio.run(ask()).error.code].name == "DEADLINE_EXCEEDED"
    assert 1000 <= len(lookups) < 10_000
