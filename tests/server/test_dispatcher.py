import asyncio
import threading
import time
from types import SimpleNamespace

import pytest

from nearword.arguments import OPTIONS
from nearword.errors import InvalidQueryError
from nearword.index import Index
from nearword.index.storage.vocabulary import Vocabulary
from nearword.index.text import slips
from nearword.server import Config, dispatcher, logs
from nearword.server.dispatcher import Call, Dispatcher
from nearword.server.grpc.streams import _CODECS
from nearword.server.methods import METHODS
from nearword.server.metrics import Counters
from nearword.v1 import nearword_pb2 as pb
from nearword.v1 import wire


def dispatcher_of(folder):
    return Dispatcher({"a": Index.open(folder)}, Config(folder), Counters(["a"], 1).workers[0])


def test_the_table_has_a_row_for_each_method_of_the_proto():
    assert METHODS.keys() == wire.MESSAGES.keys() - {"StreamCalls"}


def test_the_proto_has_a_field_for_each_ranking_option():
    assert OPTIONS.keys() == set(pb.RankingOptions.DESCRIPTOR.fields_by_name)


def test_an_option_of_a_later_release_is_refused():
    with pytest.raises(InvalidQueryError, match="upgrade"):
        wire.unpack_options(pb.RankingOptions.FromString(b"\xf8\x07\x01"))


def test_a_crash_shows_the_caller_nothing_and_logs_no_word(folder, monkeypatch, caplog):
    def crash(*_):
        raise RuntimeError(f"{folder} " + "private".upper())

    async def ask():
        calls = dispatcher_of(folder)
        return calls.answer(Call(_CODECS["GetSimilarity"], b"", None, time.monotonic(), None))

    monkeypatch.setattr(Index, "similarity", crash)
    error = pb.Error.FromString(asyncio.run(ask()).body)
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
        calls = dispatcher_of(folder)
        return await calls.answer(Call(_CODECS[method], request, None, 0, 1000))

    assert wire.STATUS_CODES[asyncio.run(ask()).code].name == "DEADLINE_EXCEEDED"
    assert 1000 <= len(lookups) < 10_000


def call_of(method, timeout=None, **fields):
    request = wire.MESSAGES[method][0](**fields).SerializeToString()
    return Call(_CODECS[method], request, None, dispatcher.time.monotonic(), timeout)


def status(reply):
    return wire.STATUS_CODES[reply.code].name


async def settled(calls, call):
    """The reply, once no thread works on the call any more."""
    reply = await calls.answer(call)
    for pool in calls._threads, calls._long, calls._speller:
        pool.shutdown()
    return reply


MISSPELT = [
    ("GetSimilarity", {"a": "itlay", "b": "w1"}),
    ("BatchGetSimilarity", {"pairs": [{"a": "itlay", "b": "w1"}]}),
    ("FindOddOneOut", {"words": ["itlay", *LONG[:400]]}),
    ("BatchGetSimilarity", {"pairs": [{"a": "itlay", "b": "w1"}, *[{"a": "w1", "b": "w2"}] * 99]}),
    ("LookUpWords", {"words": ["itlay"]}),
    ("GetTokens", {"text": "itlay"}),
    ("EmbedTexts", {"texts": ["itlay"]}),
]


@pytest.fixture
def steps(monkeypatch):
    """The thread of each step of the search for close spellings. It is also the clock."""
    threads, sieve = [], slips.Slips._sieve

    def counted(*args):
        for rows in sieve(*args):
            threads.append(threading.current_thread())
            yield rows

    monkeypatch.setattr(slips, "_BYTES_PER_STEP", 500)
    monkeypatch.setattr(slips.Slips, "_sieve", counted)
    monkeypatch.setattr(dispatcher, "time", SimpleNamespace(monotonic=lambda: 100 * len(threads)))
    return threads


@pytest.mark.parametrize(("method", "fields"), MISSPELT)
def test_suggestions_are_made_off_the_loop_and_give_way(folder, steps, monkeypatch, method, fields):
    yields, calls = [], dispatcher_of(folder)
    monkeypatch.setattr(calls, "_has_cheap_traffic", lambda: True)
    monkeypatch.setattr(dispatcher.os, "sched_yield", lambda: yields.append(1))
    assert b"italy" in asyncio.run(settled(calls, call_of(method, **fields))).body
    assert threading.current_thread() not in steps
    assert len(yields) >= len(steps) > 20


@pytest.mark.parametrize(("method", "fields"), MISSPELT)
def test_suggestions_stop_at_the_deadline(folder, steps, method, fields):
    reply = asyncio.run(settled(dispatcher_of(folder), call_of(method, 300, **fields)))
    assert (status(reply), len(steps)) == ("DEADLINE_EXCEEDED", 3)


def test_a_queue_for_suggestions_is_short_and_the_rest_do_without(folder, steps):
    async def ask():
        calls = dispatcher_of(folder)
        answers = [calls.answer(call_of("GetSimilarity", a="itlay", b="w1")) for _ in range(10)]
        return await asyncio.gather(*answers[:4]) + answers[4:]

    replies = asyncio.run(ask())
    assert set(map(status, replies)) == {"NOT_FOUND"}
    assert [b"italy" in reply.body for reply in replies] == [True] * 4 + [False] * 6
    assert threading.current_thread() not in steps


def test_a_call_that_waits_for_a_thread_keeps_its_own_deadline(folder, monkeypatch):
    go_on = threading.Event()
    monkeypatch.setattr(Index, "tokens", lambda *_: go_on.wait(60) and [])

    async def ask():
        calls = dispatcher_of(folder)
        slow = [calls.answer(call_of("GetTokens", text="w1")) for _ in range(Config.threads)]
        hurried = call_of("GetTokens", 0.05, text="w1")
        monkeypatch.setattr(dispatcher, "time", SimpleNamespace(monotonic=lambda: hurried.arrived))
        assert status(await calls.answer(hurried)) == "DEADLINE_EXCEEDED"
        assert status(calls.answer(call_of("GetSimilarity", a="w1", b="w2"))) == "OK"
        assert not any(each.done() for each in slow)
        go_on.set()
        assert set(map(status, await asyncio.gather(*slow))) == {"OK"}

    asyncio.run(ask())
