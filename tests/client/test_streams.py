"""gRPC streams and their renewal, against a fake channel."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from nearword import errors
from nearword.client.transports.grpc import balancer, stream
from nearword.v1 import nearword_pb2 as pb
from nearword.v1 import wire
from tests.client.fakes import PATIENCE, FakeChannel
from tests.helpers.processes import wait_for


@pytest.fixture
def channel():
    return FakeChannel()


@pytest.fixture
def start():
    with ThreadPoolExecutor(8) as threads:
        yield threads.submit


@pytest.fixture
def client(channel, start):
    """Has made one call, so that its stream is open and idle."""
    with channel.client() as client:
        first = start(client.contains, "first")
        rpc, call = channel.next_call()
        rpc.answer(call)
        assert first.result()
        yield client


def wait_until_a_caller_reads(rpc):
    while rpc.readers.get(timeout=PATIENCE).name == "nearword-reader":
        pass


def test_replies_find_their_callers_in_any_order(channel, client, start):
    channel.acknowledges = True
    results = {word: start(client.odd_one_out, [word] * 3) for word in "abcdef"}
    for rpc, call in reversed([channel.next_call() for _ in results]):
        word = pb.FindOddOneOutRequest.FromString(call.request).words[0]
        response = pb.FindOddOneOutResponse(word=word).SerializeToString()
        rpc.say(replies=[pb.Reply(id=call.id, response=response)])
    assert [result.result() for result in results.values()] == list(results)


@pytest.mark.parametrize("acknowledged_after_the_deadline", [False, True])
def test_a_timeout_leaves_other_calls_on_their_stream(
    channel, client, start, monkeypatch, acknowledged_after_the_deadline
):
    monkeypatch.setattr(stream, "_GRACE_SECONDS", PATIENCE)
    hasty = start(client.with_timeout(0.4).contains, "hasty")
    rpc, _ = channel.next_call()
    wait_until_a_caller_reads(rpc)
    patient = start(client.contains, "patient")
    same, call = channel.next_call()
    if acknowledged_after_the_deadline:
        assert not rpc.ended.wait(0.5)
    rpc.say(acknowledged=True)
    assert isinstance(hasty.exception(), errors.DeadlineExceededError)
    assert same is rpc
    assert not rpc.ended.is_set()
    rpc.answer(call)
    assert patient.result()


def test_calls_leave_a_silent_worker(channel, client, start):
    hasty = start(client.with_timeout(0.3).contains, "hasty")
    silent, _ = channel.next_call()
    wait_until_a_caller_reads(silent)
    patient = start(client.contains, "patient")
    channel.next_call()
    assert isinstance(hasty.exception(), errors.DeadlineExceededError)
    rpc, call = channel.next_call()
    rpc.answer(call)
    assert patient.result()
    assert rpc is not silent


def test_a_stopping_server_answers_the_calls_it_has(channel, client, start):
    result = start(client.contains, "a")
    rpc, call = channel.next_call()
    rpc.say(closing=True)
    rpc.answer(call)
    assert result.result()
    assert rpc.ended.wait(PATIENCE)
    assert channel.calls.empty()


def test_a_stream_is_renewed_without_losing_its_call(channel, client, start, monkeypatch):
    channel.acknowledges = True
    slow = start(client.contains, "slow")
    old, slow_call = channel.next_call()
    monkeypatch.setattr(balancer, "_STREAM_SECONDS", 0)

    def a_call_takes_a_new_stream():
        result = start(client.contains, "quick")
        rpc, call = channel.next_call()
        rpc.answer(call)
        return result.result() and rpc is not old

    wait_for(a_call_takes_a_new_stream)
    assert not old.ended.is_set()
    old.answer(slow_call)
    assert slow.result()
    assert old.ended.wait(PATIENCE)
    client.close()
    wait_for(lambda: channel.ended == channel.opened)


def test_closing_ends_a_waiting_call(channel, client, start):
    result = start(client.contains, "a")
    channel.next_call()
    client.close()
    assert isinstance(result.exception(), errors.ConfigurationError)


def test_a_lone_caller_reads_its_own_reply(channel, client, start):
    result = start(lambda: client.contains("a") and threading.current_thread())
    rpc, call = channel.next_call()
    rpc.answer(call)
    caller = result.result()
    assert caller in [rpc.readers.get() for _ in range(rpc.readers.qsize())]


def test_every_request_has_its_index_in_the_same_field():
    requests = [pair[0] for name, pair in wire.MESSAGES.items() if name != "StreamCalls"]
    field = pb.GetInfoRequest(index="ru").SerializeToString()
    for request in set(requests) - {pb.ListIndexesRequest}:
        assert request.FromString(field).index == "ru"
