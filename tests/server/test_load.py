"""Overload, slow calls, stalled clients, and what the metrics say of them."""

import asyncio
import queue
from collections import Counter

import grpc
import numpy as np
import psutil
import pytest

from nearword.client import AsyncClient, Client
from nearword.errors import UnknownWordError
from nearword.v1 import nearword_pb2 as pb
from nearword.v1 import wire
from nearword.v1.nearword_pb2_grpc import NearwordStub
from tests.helpers.oracle import sample
from tests.helpers.processes import Load, wait_for

METRICS = "--metrics-address", "127.0.0.1:0"
CALLS = "nearword_calls_total"


def test_overload_is_shed_and_the_server_recovers(serve, slow_folder):
    server = serve(slow_folder, "--max-pending", 20, *METRICS)

    async def flood():
        async with AsyncClient(server.address, timeout=60) as client:
            scans = (client.analogy("w1", "w2", "w3", method="mul") for _ in range(200))
            outcomes = Counter(map(type, await asyncio.gather(*scans, return_exceptions=True)))
            return outcomes, await client.neighbours("w1")

    outcomes, after = asyncio.run(flood())
    assert set(outcomes) == {list}  # the client waits its turn
    assert len(after) == 10
    assert server.metric(CALLS, status="RESOURCE_EXHAUSTED") > 0


def test_a_burst_of_cheap_calls_is_all_answered(server):
    async def burst():
        async with AsyncClient(server.address, timeout=60) as client:
            return await asyncio.gather(*(client.contains(f"w{n % 2000}") for n in range(5000)))

    assert asyncio.run(burst()) == [True] * 5000


def unary_burst(server, method, request, calls, connections):
    """Sends the calls all at once, and counts their statuses."""
    data = request.SerializeToString()

    async def burst():
        options = [("grpc.enable_http_proxy", 0), ("grpc.use_local_subchannel_pool", 1)]
        channels = [grpc.aio.insecure_channel(server.address, options) for _ in range(connections)]
        stubs = [channel.unary_unary(f"/{wire.SERVICE}/{method}") for channel in channels]
        sent = [stubs[n % connections](data, timeout=120) for n in range(calls)]
        statuses = Counter([(await call.code()).name for call in sent])
        await asyncio.gather(*(channel.close() for channel in channels))
        return statuses

    return asyncio.run(burst())


def test_a_burst_of_unary_calls_is_answered_or_refused_as_documented(serve, slow_folder):
    request = pb.SolveAnalogyRequest(a="w1", b="w2", c="w3")
    statuses = unary_burst(serve(slow_folder), "SolveAnalogy", request, 4000, connections=12)
    assert statuses.keys() - {"RESOURCE_EXHAUSTED"} == {"OK"}


def test_large_unary_requests_take_bounded_memory(serve, folder):
    server = serve(folder)
    process = psutil.Process(server.process.pid)
    request = pb.FindNeighboursRequest(word="w1", options={"exclude": ["é" * 500] * 3800})
    sizes = [process.memory_info().rss]
    with Load(lambda: sizes.append(process.memory_info().rss), threads=1):
        statuses = unary_burst(server, "FindNeighbours", request, 300, connections=6)
    assert statuses.keys() - {"RESOURCE_EXHAUSTED"} == {"OK"}
    assert max(sizes) - sizes[0] < 500e6


def test_unary_calls_that_never_send_a_request_give_way(server):
    outbox = queue.SimpleQueue()
    with server.channel() as first, server.channel() as second, server.channel() as third:
        stalled = []
        for channel in (first, second):
            NearwordStub(channel).GetInfo(pb.GetInfoRequest(), 60)
            method = channel.stream_unary(f"/{wire.SERVICE}/GetInfo")
            stalled += [method.future(iter(outbox.get, None), 60) for _ in range(4)]
        try:
            assert NearwordStub(third).GetInfo(pb.GetInfoRequest(), 60).size == 3000
            ended = wait_for(lambda: [call for call in stalled if call.done()])
            assert ended[0].code().name == "RESOURCE_EXHAUSTED"
        finally:
            for _ in stalled:
                outbox.put(None)


def test_most_similar_takes_most_of_the_vocabulary_as_input(serve, slow_folder):
    """Work that grew with the square of the inputs would take minutes, and miss the deadline."""
    words, vectors = sample(100_000, 128)
    units = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    best = 90_000 + np.argsort(-units[90_000:] @ units[:90_000].sum(axis=0, dtype=float))[:3]
    with Client(serve(slow_folder).address, timeout=60) as client:
        found = client.most_similar(words[:90_000], k=3)
    assert [each.word for each in found] == [words[row] for row in best]


def test_expired_calls_are_not_computed(serve, slow_folder):
    server = serve(slow_folder, *METRICS)
    request = pb.BatchSolveAnalogyRequest(analogies=[{"a": "w1", "b": "w2", "c": "w3"}] * 10_000)
    request.method = pb.ANALOGY_METHOD_DIRECTION
    with server.channel() as channel:
        NearwordStub(channel).GetInfo(pb.GetInfoRequest(), 60)  # so that every call is sent at once
        calls = [NearwordStub(channel).BatchSolveAnalogy.future(request, 1) for _ in range(8)]
        assert {call.code().name for call in calls} == {"DEADLINE_EXCEEDED"}
    # Those under way stopped half way, and the rest never started.
    wait_for(lambda: server.metric(CALLS, status="DEADLINE_EXCEEDED") == 8)
    assert server.metric(CALLS, method="BatchSolveAnalogy", status="OK") == 0


def test_slow_calls_hold_up_no_other(serve, slow_folder):
    server = serve(slow_folder, "--threads", 1)

    async def race():
        async with AsyncClient(server.address, timeout=60) as client:
            slow = [client.rank("w1", "w2") for _ in range(200)]
            calls = map(asyncio.ensure_future, [*slow, client.similarity("w1", "w2")])
            return [await call for call in asyncio.as_completed(list(calls))]

    *_, last = answers = asyncio.run(race())
    assert Counter(map(type, answers)) == {int: 200, float: 1}
    assert type(last) is int  # the similarity was sent last, and overtook


def test_a_client_that_stops_reading_stalls_only_itself(serve, folder):
    server = serve(folder, *METRICS)
    process = psutil.Process(server.process.pid)
    request = pb.GetVectorsRequest(words=["w1"] * 120).SerializeToString()
    message = pb.StreamCallsRequest(calls=[pb.Call(method="GetVectors", request=request)] * 20)
    outbox = queue.SimpleQueue()
    with server.channel() as channel, Client(server.address) as client:
        before = process.memory_info().rss
        stalled = NearwordStub(channel).StreamCalls(iter(outbox.get, None), 60)
        for _ in range(2000):  # 460 MB of replies
            outbox.put(message)
        counts = []

        def has_stopped():
            assert len(client.neighbours("w1")) == 10
            counts.append(server.metric(CALLS, method="GetVectors"))
            return counts[-1] and counts[-20:] == counts[-1:] * 20

        wait_for(has_stopped)
        assert counts[-1] < 10_000
        assert process.memory_info().rss - before < 100e6
        stalled.cancel()
        outbox.put(None)


@pytest.mark.parametrize("logged", [False, True])
def test_metrics_sum_over_workers_and_logs_hold_no_words(serve, folder, logged):
    server = serve(folder, "--workers", 2, *METRICS, *["--log-unknown-words"] * logged)
    for _ in range(12):  # new connections, to reach both workers
        with Client(server.address) as client, server.channel() as channel:
            NearwordStub(channel).GetSimilarity(pb.GetSimilarityRequest(a="italy", b="w1"))
            client.similarity("italy", "w2")
            client.neighbours_many(["confidential", "w1"])
            with pytest.raises(UnknownWordError):
                client.similarity("confidential", "private")
    assert server.metric(CALLS, method="GetSimilarity", status="OK") == 24
    assert server.metric(CALLS, method="GetSimilarity", status="NOT_FOUND") == 12
    assert server.metric("nearword_call_seconds_count", method="GetSimilarity") == 36
    assert server.metric("nearword_unknown_words_total") == 36
    assert server.metric("nearword_workers") == 2
    server.stop()
    assert all(line.startswith("{") for line in server.log)
    assert ("confidential" in "".join(server.log)) == logged
    assert "italy" not in "".join(server.log)
