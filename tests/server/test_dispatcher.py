import asyncio
import time
from types import SimpleNamespace

import pytest

from nearword.arguments import OPTIONS
from nearword.errors import InvalidQueryError
from nearword.index import Index
from nearword.index.storage.vocabulary import Vocabulary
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
