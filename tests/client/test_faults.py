"""What a client rides out: silent connections, DNS outages, overload, gevent and odd paths."""

import asyncio
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import grpc
import numpy as np
import pytest

from nearword.client import AsyncClient, Client
from nearword.client.transports import grpc as grpc_transport
from nearword.client.transports import http
from nearword.client.transports.grpc import channels, stream
from nearword.errors import UnavailableError, UnknownWordError
from nearword.v1 import nearword_pb2 as pb
from nearword.v1 import wire
from tests.client.conftest import HTTP
from tests.client.test_client import python
from tests.helpers.processes import Load, free_port, wait_for
from tests.helpers.proxy import Proxy

GEVENT = """
import sys
if sys.argv[2] == "imported first":
    import nearword.client
from gevent import monkey
monkey.patch_all()
import gevent
from nearword.client import Client

clients = [Client(sys.argv[1]) for _ in range(12)]  # more than gevent has threads
print(sum(client.contains("w1") for client in clients))
jobs = [gevent.spawn(client.neighbours_many, ["w1"] * 600) for client in clients[:2] * 2]
jobs += [gevent.spawn(client.neighbours, "w1") for client in clients * 5]
print(sum(len(job.get()) for job in jobs))
"""


PING_SECONDS = 0.6  # a server allows one in 0.5 s
UNTIL_PINGS_PAUSE = 3.5 * PING_SECONDS


@pytest.fixture
def impatient(monkeypatch):
    """Clients notice a silence sooner."""
    monkeypatch.setitem(channels._OPTIONS, "grpc.keepalive_time_ms", int(1000 * PING_SECONDS))
    for name in "grpc.keepalive_timeout_ms", "grpc.http2.ping_timeout_ms":
        monkeypatch.setitem(channels._OPTIONS, name, 1000)
    monkeypatch.setattr(stream, "_HEARTBEAT_SECONDS", PING_SECONDS)
    monkeypatch.setattr(grpc_transport, "_SILENCE_SECONDS", 0.3)
    monkeypatch.setattr(http, "_SILENCE_SECONDS", 0.3)


def test_a_silent_connection_is_replaced(server, way, impatient):
    with Proxy(way.port(server)) as proxy, Client(way.address(proxy.address), timeout=30) as client:
        assert client.contains("w1")
        proxy.silence()
        assert client.contains("w1")


def test_many_silent_connections_are_replaced_together(server, way, impatient):
    async def ask(proxy):
        async with AsyncClient(way.address(proxy.address), timeout=30) as client:
            await asyncio.gather(*(client.contains("w1") for _ in range(10)))
            proxy.silence()
            assert all([await client.contains("w1") for _ in range(10)])
            assert len(proxy.ignored) <= 1

    with Proxy(way.port(server)) as proxy:
        asyncio.run(ask(proxy))


def test_idle_silent_connections_to_several_workers_are_replaced_together(
    three_workers, impatient, monkeypatch
):
    with Proxy(three_workers.address) as proxy, Client(proxy.address, timeout=30) as client:
        transport, attempts = client._calls.session.transport, []
        wait_for(lambda: client.contains("w1") and transport.width() == 5)
        time.sleep(UNTIL_PINGS_PAUSE)  # gRPC keeps its own clock
        proxy.silence()
        send = transport.send
        monkeypatch.setattr(transport, "send", lambda request: attempts.append(1) or send(request))
        assert client.contains("w1")
    assert len(attempts) == 2


@pytest.mark.parametrize("way", ["http"], indirect=True)
def test_a_call_whose_copy_meets_silence_too_is_sent_once_more(server, way, monkeypatch):
    monkeypatch.setattr(http, "_SILENCE_SECONDS", 0.1)
    with Proxy(way.port(server)) as proxy, Client(way.address(proxy.address), timeout=30) as client:
        assert client.contains("w1")
        proxy.silence(and_next=1)
        assert client.contains("w1")


@pytest.mark.parametrize("way", ["http"], indirect=True)
def test_the_parts_of_a_batch_do_not_each_wait_out_a_silence(server, way, monkeypatch):
    monkeypatch.setattr(http, "_SILENCE_SECONDS", 0.1)
    monkeypatch.setattr(http.connections, "_TICK_SECONDS", 60)  # one idle wait would be too long
    with Proxy(way.port(server)) as proxy, Client(way.address(proxy.address), timeout=30) as client:
        for _ in range(2):
            client.vectors(["w1"] * 2500)
        proxy.silence()
        assert len(client.vectors(["w1"] * 2500)) == 2500


def test_batches_outlive_one_silent_replica_of_three(server, way, impatient):
    with (
        Proxy(way.port(server)) as first,
        Proxy(way.port(server)) as second,
        Client(map(way.address, [first.address, second.address, server]), timeout=30) as client,
        Load(lambda: client.similarity_many([("w1", "w2")] * 3000)[-1], 1) as load,
    ):
        first.silence()
        load.goes_on()
    assert load.errors == []


@contextmanager
def slow_strict_server(asked, heartbeats, answer):
    """Allows one ping in 5 s, as the first release does. Answers only once `answer` is set."""

    def stream_calls(messages, _):
        yield pb.StreamCallsResponse(worker=pb.Worker(name="only", count=1)).SerializeToString()
        waiting = []
        for data in messages:
            waiting += (calls := pb.StreamCallsRequest.FromString(data).calls)
            if not calls:
                heartbeats.append(data)
            asked.update(call.timeout for call in waiting)
            message = pb.StreamCallsResponse(acknowledged=True)
            while waiting and answer.is_set():
                known = pb.CheckWordResponse(known=True).SerializeToString()
                message.replies.add(id=waiting.pop().id, response=known)
            yield message.SerializeToString()

    methods = {"StreamCalls": grpc.stream_stream_rpc_method_handler(stream_calls)}
    with ThreadPoolExecutor(8) as threads:
        server = grpc.server(
            threads,
            [grpc.method_handlers_generic_handler(wire.SERVICE, methods)],
            options=[("grpc.http2.min_ping_interval_without_data_ms", 5000)],
        )
        port = server.add_insecure_port("127.0.0.1:0")
        server.start()
        try:
            yield f"127.0.0.1:{port}"
        finally:
            server.stop(0).wait()


def test_pings_watch_a_long_call_without_offending_a_strict_server(monkeypatch):
    monkeypatch.setitem(channels._OPTIONS, "grpc.keepalive_time_ms", 400)
    monkeypatch.setattr(stream, "_HEARTBEAT_SECONDS", 0.4)
    attempts, heartbeats, answer = set(), [], threading.Event()
    with (
        slow_strict_server(attempts, heartbeats, answer) as address,
        Proxy(address) as busy,
        Proxy(address) as idle,
        Client(busy.address, timeout=60) as client,
        Client(idle.address) as idle_client,
        ThreadPoolExecutor() as pool,
    ):
        answer.set()
        assert idle_client.contains("w1")
        answer.clear()
        call = pool.submit(client.contains, "w1")
        wait_for(lambda: len(heartbeats) >= 7)  # more pings than the server would bear in a row
        assert len(attempts) == 2
        answer.set()
        assert idle_client.contains("w1")
        assert (busy.connections, idle.connections) == (1, 1)
        assert call.result()


def test_a_name_is_followed_through_an_outage_and_to_new_replicas(
    serve, folder, way, resolver, quick_probes
):
    grpc_port, http_port = free_port(), free_port()
    options = "--http-host", "words.test", "--metrics-address", "127.0.0.1:0"
    old, new = (
        serve(folder, *options, f"--http-address={ip}:{http_port}", address=f"{ip}:{grpc_port}")
        for ip in ("127.0.0.1", "127.0.0.2")
    )
    with Client(way.address(old).replace("127.0.0.1", "words.test")) as client:
        with pytest.raises(UnavailableError, match="no name resolves"):
            client.with_timeout(0.2).info()
        resolver["words.test"] = ["127.0.0.1"]
        with Load(lambda: client.contains("w1"), 1) as load:
            resolver["words.test"] = ["127.0.0.1", "127.0.0.2"]
            wait_for(lambda: new.metric("nearword_calls_total") > 20)
            old.stop()
            load.goes_on()
    assert load.errors == []


def test_a_lookup_that_hangs_does_not_outlast_the_deadline(way, connect, resolver):
    over = threading.Event()
    resolver["words.test"] = lambda: over.wait() and []
    with pytest.raises(UnavailableError):
        connect([way.address("words.test:1")] * 2, timeout=0.1).info()
    over.set()


def test_ipv6(serve, folder, way):
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("this machine has no IPv6 loopback")
    with Client(way.address(serve(folder, "--http-address=[::1]:0", address="[::1]:0"))) as client:
        assert client.contains("w1")


@pytest.mark.parametrize("order", ["patched first", "imported first"])
def test_under_gevent(address, order):
    assert python(GEVENT, address, order) == "12\n3000\n"


def test_a_batch_makes_each_request_only_when_it_sends_it(address, monkeypatch):
    made, make = [], pb.BatchFindNeighboursRequest
    monkeypatch.setattr(
        pb, "BatchFindNeighboursRequest", lambda **fields: made.append(1) or make(**fields)
    )
    with Client(address) as client, pytest.raises(UnknownWordError):
        client.neighbours_many(["w1"] * 50_000, among=["no such word"])
    assert 0 < len(made) < 10  # of 500 parts


def test_calls_wait_their_turn_at_a_busy_server(serve, folder, oracle, way):
    server = serve(folder, *HTTP, "--max-pending", 8, "--metrics-address", "127.0.0.1:0")
    words = oracle.words[1000:1100]

    async def burst():
        async with AsyncClient(way.address(server), timeout=60) as client:
            return await asyncio.gather(*(client.vectors(words) for _ in range(300)))

    for found in asyncio.run(burst()):
        np.testing.assert_allclose(found, oracle.raw[1000:1100], rtol=1e-5, atol=1e-6)
    wait_for(lambda: server.metric("nearword_calls_total", status="RESOURCE_EXHAUSTED"))


def test_a_socket_path_is_taken_literally(serve, folder, tmp_path_factory):
    path = tmp_path_factory.mktemp("s") / "a%41#b?c é"
    server = serve(folder, address=f"unix:{path}")
    assert path.is_socket()
    with Client(server.address) as client:
        assert client.contains("w1")
