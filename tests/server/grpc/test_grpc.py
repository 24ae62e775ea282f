"""The plain methods, as a client in any language sees them."""

import grpc
import numpy as np
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import (
    ProtoReflectionDescriptorDatabase,
)
from grpc_status import rpc_status

from nearword.server import methods
from nearword.v1 import nearword_pb2 as pb
from nearword.v1 import wire
from nearword.v1.nearword_pb2_grpc import NearwordStub
from tests.helpers.oracle import assert_ranking


@pytest.fixture
def channel(server):
    with server.channel() as opened:
        yield opened


@pytest.fixture
def ask(channel):
    stub = NearwordStub(channel)
    return lambda method, /, **fields: getattr(stub, method)(wire.MESSAGES[method][0](**fields), 20)


def failure(call, *args, **kwargs):
    with pytest.raises(grpc.RpcError) as caught:
        call(*args, **kwargs)
    return caught.value


def details(error):
    found = pb.Error()
    assert rpc_status.from_call(error).details[0].Unpack(found)
    return found


def test_every_method_of_the_proto_is_served():
    assert {*methods.METHODS, "StreamCalls"} == set(wire.MESSAGES)


def test_unset_fields_have_their_documented_defaults(ask, oracle):
    def ranked(response):
        assert response.version == 1
        return list(zip(response.words, response.scores, strict=True))

    assert_ranking(ranked(ask("FindNeighbours", word="w1")), oracle.neighbours("w1"))
    expected = oracle.analogy("w1", "w2", "w3")
    assert_ranking(ranked(ask("SolveAnalogy", a="w1", b="w2", c="w3")), expected)
    terms = {"positive": [{"word": "w2"}, {"word": "w3"}], "negative": [{"word": "w1"}]}
    assert_ranking(ranked(ask("FindMostSimilar", **terms)), expected)
    assert ranked(ask("FindNeighbours", word="w1", options={"among": {}})) == []
    assert ask("CheckWord", word="nope").HasField("known")


def test_vectors_are_packed_float32(ask, oracle):
    response = ask("GetVectors", words=["w4", "nope", "w5"], partial=True)
    values = np.frombuffer(response.values, "<f4").reshape(-1, response.dimension)
    np.testing.assert_allclose(values, oracle.raw[4:6], rtol=1e-6)
    assert list(response.errors) == [1]


def test_words_come_in_pages(ask, oracle):
    first = ask("ListWords", page_size=2000)
    last = ask("ListWords", start=first.next_start)
    assert [*first.words, *last.words] == oracle.words
    assert not last.HasField("next_start")


def test_unknown_words_are_in_the_status_details(ask):
    error = failure(ask, "GetSimilarity", a="itlay", b="nope")
    assert error.code() == grpc.StatusCode.NOT_FOUND
    assert [item.word for item in details(error).unknown_words] == ["itlay", "nope"]
    assert details(error).unknown_words[0].suggestions == ["italy"]


@pytest.mark.parametrize("word", ["é" * 2000, "😀" * 60, "x"])
def test_details_are_cut_to_fit_and_say_so(ask, word):
    for _ in range(10):  # gRPC refuses large metadata at random
        error = failure(ask, "GetVectors", words=[f"{word}{at}" for at in range(900)])
        assert error.code() == grpc.StatusCode.NOT_FOUND
        assert len(details(error).unknown_words) + details(error).unknown_words_omitted == 900


@pytest.mark.parametrize(
    ("method", "fields", "cause"),
    [
        ("FindNeighbours", {"word": "w1", "k": 0}, "at least 1"),
        ("FindNeighbours", {"word": "w1", "k": -3}, "at least 1"),
        ("FindNeighbours", {"word": "w1", "k": 10_001}, "10,000"),
        ("FindNeighbours", {"word": "x" * 4097}, "4,096"),
        ("FindNeighbours", {"word": "w1", "options": {"exclude": [""] * 1_000_001}}, "1,000,000"),
        ("SolveAnalogy", {"a": "w1", "b": "w2", "c": "w3", "method": 9}, "method"),
        ("SearchVector", {"vector": [float("inf")] * 24}, "no direction"),
        ("BatchFindNeighbours", {"words": ["w1"] * 10_001, "k": 1}, "10,000"),
        ("BatchFindNeighbours", {"words": ["w1"] * 200, "k": 1000}, "100,000"),
        ("BatchGetSimilarity", {"pairs": [{}] * 10_001}, "10,000"),
        ("GetVectors", {"words": ["w1"] * 10_001}, "10,000"),
        ("ListWords", {"start": -1}, "start"),
    ],
)
def test_bad_arguments_and_limits(ask, method, fields, cause):
    error = failure(ask, method, **fields)
    assert error.code() == grpc.StatusCode.INVALID_ARGUMENT
    assert cause in error.details()


def test_a_message_past_the_limit(ask):
    error = failure(ask, "FindNeighbours", word="x" * 17 * 2**20)
    assert error.code() == grpc.StatusCode.RESOURCE_EXHAUSTED


def test_a_lone_surrogate_on_the_wire(channel):
    error = failure(channel.unary_unary(f"/{wire.SERVICE}/FindNeighbours"), b"\n\3\xed\xa0\x80")
    assert error.code() == grpc.StatusCode.INVALID_ARGUMENT


def test_a_stream_answers_what_it_was_sent_before_it_ends(channel):
    slow = pb.ListWordsRequest().SerializeToString()
    calls = [pb.Call(id=1, method="ListWords", request=slow), pb.Call(id=2, method="Nonsense")]
    stub = NearwordStub(channel)
    greeting, *rest = stub.StreamCalls(iter([pb.StreamCallsRequest(calls=calls)]), 20)
    assert greeting.worker.count == 1
    assert {r.id: r.error.code for message in rest for r in message.replies} == {1: 0, 2: 3}
    error = failure(list, stub.StreamCalls(iter([pb.StreamCallsRequest(calls=calls * 501)]), 20))
    assert error.code() == grpc.StatusCode.INVALID_ARGUMENT


def test_health_and_reflection(channel):
    for service in ("", wire.SERVICE):
        request = health_pb2.HealthCheckRequest(service=service)
        assert health_pb2_grpc.HealthStub(channel).Check(request, 20).status == 1
    database = ProtoReflectionDescriptorDatabase(channel)
    assert wire.SERVICE in database.get_services()
    assert database.FindFileContainingSymbol(wire.SERVICE).package == "nearword.v1"
