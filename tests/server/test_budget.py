"""What gRPC callers can make a worker hold. `benchmarks/memory.py` measures it in megabytes."""

import asyncio
import queue
import threading
import time
from collections import Counter
from types import SimpleNamespace

import grpc
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nearword.client import Client
from nearword.errors import InvalidQueryError, OverloadedError
from nearword.index import Index
from nearword.server import parsing
from nearword.server.budget import Budget
from nearword.server.dispatcher import Call
from nearword.server.grpc import streams, unary
from nearword.v1 import nearword_pb2 as pb
from nearword.v1 import wire
from nearword.v1.nearword_pb2_grpc import NearwordStub
from tests.helpers.processes import patched, wait_for
from tests.server.test_dispatcher import dispatcher_of

MIB = 2**20


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(1, 40 * MIB)), max_size=60))
def test_holds_stay_within_the_budget_and_all_return(holds):
    budget, releases, by_peer = Budget(), [], Counter()
    for peer, size in holds:
        try:
            releases.append(budget.hold(peer, size))
            by_peer[peer] += size
        except OverloadedError:
            assert releases
    assert budget.used == by_peer.total() <= 224 * MIB
    assert max(by_peer.values(), default=0) <= 112 * MIB
    for release in releases * 2:
        release()
    assert budget.used == 0


@given(st.lists(st.text(max_size=200), max_size=9), st.lists(st.text(max_size=3), max_size=9))
def test_fields_are_counted_at_every_depth(terms, among):
    request = pb.FindMostSimilarRequest(
        positive=[{"word": f"w{word}", "weight": 1} for word in terms],
        options={"among": {"words": among}},
        k=300,
        index="x" * 200,
    )
    data, fields = request.SerializeToString(), 3 * len(terms) + len(among) + 4
    assert parsing.parse(type(request), data, fields) == request
    with pytest.raises(InvalidQueryError, match="items and fields"):
        parsing.parse(type(request), data, fields - 1)


@given(st.binary(min_size=12))
def test_no_bytes_crash_the_count(data):
    try:
        parsed = parsing.parse(pb.FindMostSimilarRequest, data, 5)
    except InvalidQueryError:
        return
    assert parsed == pb.FindMostSimilarRequest.FromString(data)


def test_countless_empty_items_are_refused_unparsed(server):
    data = b"\x0a\x00" * 2_000_001
    with server.channel() as channel:
        with pytest.raises(grpc.RpcError, match="2,000,000 items"):
            channel.unary_unary(f"/{wire.SERVICE}/BatchSolveAnalogy")(data, 60)
        with pytest.raises(grpc.RpcError, match="8,000 items"):
            list(channel.stream_stream(f"/{wire.SERVICE}/StreamCalls")(iter([data]), 60))


def test_a_stream_that_never_reads_holds_only_its_share(serve, slow_folder, tmp_path):
    # Between turns the server writes, which on this stream would stop it before the last calls.
    one_turn = "from nearword.server.grpc import streams; streams._TURN_SECONDS = 600"
    server = serve(
        slow_folder, "--metrics-address", "127.0.0.1:0", program=patched(tmp_path, one_turn)
    )
    request = pb.GetVectorsRequest(words=["w1"] * 7800)  # 4 MB of vectors
    call = pb.Call(method="GetVectors", request=request.SerializeToString())
    outbox = queue.SimpleQueue()
    outbox.put(pb.StreamCallsRequest(calls=[call] * 60))
    with server.channel(("grpc.http2.bdp_probe", 0)) as channel, server.channel() as other:
        stalled = NearwordStub(channel).StreamCalls(iter(outbox.get, None), 60)
        wait_for(lambda: server.metric("nearword_calls_total") == 60)
        assert 10 < server.metric("nearword_calls_total", status="OK") < 20
        with Client(server.address) as client:
            assert client.vectors(["w1"] * 7800).shape == (7800, 128)
        stalled.cancel()
        outbox.put(None)
        # Were any of these still counted once read, the later ones would be refused.
        for stub in (NearwordStub(other), NearwordStub(channel)):
            assert {len(stub.GetVectors(request, 60).values) for _ in range(20)} == {7800 * 512}


def test_the_scheme_of_a_token_is_in_any_case(serve, folder):
    with serve(folder, env={"NEARWORD_TOKEN": "Secret"}).channel() as channel:
        ask = NearwordStub(channel).GetInfo
        assert ask(pb.GetInfoRequest(), 60, [("authorization", "bearer Secret")]).size == 3000
        with pytest.raises(grpc.RpcError, match="token"):
            ask(pb.GetInfoRequest(), 60, [("authorization", "Bearer secret")])


class WaitingContext:
    """A stream whose client sends these messages, and then one that never ends."""

    def __init__(self, *messages):
        self.messages, self.status = list(messages), None

    def peer(self):
        return "peer"

    async def write(self, _):
        pass

    async def read(self):
        return self.messages.pop() if self.messages else await asyncio.Future()

    async def abort(self, status, _):
        self.status = status.name


def test_growth_that_no_call_explains_ends_the_streams_that_may_be_receiving(folder, monkeypatch):
    memory = SimpleNamespace(rss=100 * MIB, shared=0)
    looks = []
    monkeypatch.setattr(streams.psutil.Process, "memory_info", lambda _: looks.append(1) or memory)
    new, usual = [WaitingContext() for _ in range(10)], [WaitingContext(b"") for _ in range(3)]

    async def ended_at(size):
        memory.rss = size * MIB
        looks.clear()
        while len(looks) < 5:
            await asyncio.sleep(0.01)
        return [sum(each.status == "RESOURCE_EXHAUSTED" for each in kind) for kind in (new, usual)]

    async def watch():
        served = streams.Streams(dispatcher_of(folder), pb.Worker())
        tasks = [asyncio.create_task(served._serve(None, each)) for each in new + usual]
        counts = [await ended_at(size) for size in (100, 200, 300, 600)]
        return counts, sum(not task.done() for task in tasks)

    assert asyncio.run(watch()) == ([[0, 0], [0, 0], [6, 0], [6, 3]], 4)


def test_a_queue_of_long_requests_delays_no_short_one(folder, monkeypatch):
    go_on = threading.Event()
    monkeypatch.setattr(Index, "lookup", lambda *_: go_on.wait(30) and [])
    long = pb.LookUpWordsRequest(words=["w1"] * 9000).SerializeToString()

    async def ask():
        dispatcher = dispatcher_of(folder)

        def call(method, data):
            return dispatcher.answer(Call(unary.codec(method), data, None, time.monotonic(), 10))

        waiting = [call("LookUpWords", long) for _ in range(5)]
        short = await call("GetInfo", b"")
        go_on.set()
        return [reply.code for reply in (short, *await asyncio.gather(*waiting))]

    assert asyncio.run(ask()) == [0] * 6
