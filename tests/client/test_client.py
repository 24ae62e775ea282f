import asyncio
import gc
import itertools
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from nearword import client as public
from nearword.client import AsyncClient, Client
from nearword.client.calls import Calls
from nearword.errors import (
    ConfigurationError,
    DeadlineExceededError,
    InvalidQueryError,
    UnavailableError,
)
from nearword.index_builder import build
from nearword.v1 import nearword_pb2 as pb
from tests.client.conftest import HTTP
from tests.helpers.oracle import sample
from tests.helpers.processes import Load, Server, free_port, run, wait_for

METRICS = *HTTP, "--metrics-address", "127.0.0.1:0"

FORK = """
import os, signal, sys
from nearword.client import Client

client = Client(sys.argv[1])
for _ in range(4):  # the first fork comes before any call
    if os.fork() == 0:
        signal.alarm(30)
        print(client.info().size, Client(sys.argv[1]).info().size)
        sys.exit()
    print(os.wait()[1], client.info().size, flush=True)
"""


def python(code, *arguments):
    command = [sys.executable, "-c", code, *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=60, check=True).stdout


def test_the_public_names():
    assert public.__all__ == ["AsyncClient", "Client"]


def test_a_client_needs_no_faiss(address):
    code = "import sys; from nearword.client import Client; Client(sys.argv[1]).neighbours('w1')"
    assert python(code + "; print('faiss' in sys.modules)", address) == "False\n"


def test_no_server_names_the_address(way):
    address = way.address(f"127.0.0.1:{free_port()}")
    with pytest.raises(UnavailableError, match=address):
        Client(address, timeout=0.3).info()
    with pytest.raises(UnavailableError, match=address):
        asyncio.run(AsyncClient(address, timeout=0.3).info())


@pytest.mark.parametrize(
    "address",
    [
        "",
        "localhost",
        "ftp://localhost:1",
        "a:99999",
        [],
        "http://",
        "http://a:1/v1",
        "http://me:secret@a",
        "a:1,http://a:2",
    ],
)
def test_a_bad_address(address):
    with pytest.raises(ConfigurationError) as caught:
        Client(address)
    assert "secret" not in str(caught.value)


def test_a_closed_client_says_so(address):
    with Client(address) as client:
        client.info()
    with pytest.raises(ConfigurationError, match="closed"):
        client.info()


def test_proxy_variables_are_ignored(address, monkeypatch):
    for name in "grpc_proxy", "http_proxy":
        monkeypatch.setenv(name, f"http://127.0.0.1:{free_port()}")
    monkeypatch.setenv("no_grpc_proxy", "none.example")
    assert Client(address).contains("w1")


def test_limits_are_typed_errors(address):
    with Client(address) as client:
        with pytest.raises(InvalidQueryError, match="10,000"):
            client.neighbours("w1", 10_001)
        with pytest.raises(InvalidQueryError, match="16,777,216"):
            client.neighbours("w1", among=["x" * 4000] * 5000)


def test_threads_get_their_own_answers(address, oracle):
    with Client(address) as client, ThreadPoolExecutor(32) as pool:
        found = list(pool.map(lambda word: client.similarity(word, "w0"), oracle.words * 2))
    assert found == pytest.approx([*oracle.cosines(oracle.u("w0"))] * 2, abs=1e-6)


def test_a_cancelled_call_leaves_the_client_sound(address):
    async def cancel():
        async with AsyncClient(address) as client:
            for call in (client.contains("nope"), client.neighbours_many(["w1"] * 5000)):
                task = asyncio.ensure_future(call)
                await asyncio.sleep(0)
                task.cancel()
                assert await client.contains("w1")

    asyncio.run(cancel())


def test_a_frozen_server_ends_each_call_at_its_deadline(serve, folder, way):
    server = serve(folder, *HTTP)
    address = way.address(server)
    with Client(address) as client, ThreadPoolExecutor() as pool:
        client.info()
        server.process.send_signal(signal.SIGSTOP)
        try:
            with pytest.raises(DeadlineExceededError, match=address):
                client.with_timeout(0.2).info()
            patient = pool.submit(client.with_timeout(60).contains, "w1")
            with pytest.raises((DeadlineExceededError, UnavailableError)):
                client.with_timeout(0.2).info()
        finally:
            server.process.send_signal(signal.SIGCONT)
        assert patient.result()


def test_a_dropped_client_leaves_no_threads(address):
    before = set(threading.enumerate())
    for _ in range(5):
        Client(address).neighbours_many(["w1"] * 2000)
    gc.collect()
    wait_for(lambda: set(threading.enumerate()) <= before)


def test_a_client_works_on_both_sides_of_a_fork(address):
    assert python(FORK, address) == "3000 3000\n0 3000\n" * 4


def test_one_client_uses_every_worker(three_workers, way, quick_probes):
    address, workers = way.address(three_workers), three_workers.workers()
    before = [worker.cpu_times().user for worker in workers]
    with Client(address) as client, Load(lambda: client.rank("w1", "w2"), 1):
        wait_for(
            lambda: all(w.cpu_times().user > t + 0.2 for w, t in zip(workers, before, strict=True))
        )


def test_calls_spread_over_the_healthy_replicas(serve, folder, way, quick_probes):
    servers = [serve(folder, *METRICS) for _ in range(3)]
    addresses = list(map(way.address, [*servers, f"localhost:{free_port()}"]))
    with Client(addresses, timeout=60) as client, Load(lambda: client.contains("w1")) as load:
        wait_for(lambda: all(server.metric("nearword_calls_total") > 100 for server in servers))
        servers[0].process.kill()
        servers[1].stop()
        load.goes_on()
        same_port = "--http-address", servers[0].started["http_address"]
        back = serve(folder, *METRICS, *same_port, address=servers[0].address)
        wait_for(lambda: back.metric("nearword_calls_total") > 100)
    assert load.errors == []


def test_a_dns_name(address):
    with Client(address.replace("127.0.0.1", "localhost")) as client:
        assert client.contains("w1")


@pytest.fixture(scope="module")
def differing(tmp_path_factory):
    first, second = folders = [tmp_path_factory.mktemp("replica") for _ in range(2)]
    for seed, folder in enumerate(folders):
        build(sample(100, 8, seed), folder)
    with Server(first, *HTTP) as one, Server(second, *HTTP) as other:
        yield one, other


def test_a_batch_never_mixes_replicas_that_differ(differing, way):
    with Client(map(way.address, differing)) as client:
        seen = set()
        wait_for(lambda: seen.add(client.info().fingerprint) or len(seen) == 2)
        for _ in range(10):
            assert len(set(client.similarity_many([("w1", "w2")] * 6000))) == 1


@pytest.mark.parametrize("replicas", ["ab", "ba", "abb", "aab", "abc", "abab"])
@pytest.mark.parametrize("parts", range(2, 12))
def test_a_batch_settles_on_replicas_that_take_strict_turns(replicas, parts):
    turns = itertools.cycle(replicas)

    async def send(request):
        name = next(turns)

        async def reply():
            response = pb.ListWordsResponse(words=[name]).SerializeToString()
            return pb.Reply(fingerprint=name, response=response)

        return SimpleNamespace(reply=reply, close=lambda: None)

    transport = SimpleNamespace(send=send, width=lambda: 2 + len(replicas))
    session = SimpleNamespace(transport=transport, servers=SimpleNamespace(name=replicas))
    gathering = Calls(session, None, 1).gather(
        "ListWords", range(parts), lambda _: pb.ListWordsRequest(), lambda page: page.words[0]
    )
    answers, fingerprint = asyncio.run(gathering)
    assert answers == [fingerprint] * parts


def test_one_client_serves_several_event_loops_at_once(address, oracle):
    client, words = AsyncClient(address), oracle.words[:200]

    async def ask():
        return await asyncio.gather(*(client.similarity(word, "w0") for word in words))

    with ThreadPoolExecutor(4) as pool:
        for found in pool.map(lambda _: asyncio.run(ask()), range(8)):
            assert found == pytest.approx(oracle.cosines(oracle.u("w0"))[:200], abs=1e-6)
    asyncio.run(client.close())


def test_more_batches_at_once_than_there_are_connections(address):
    async def ask():
        async with AsyncClient(address, timeout=30) as client:
            return await asyncio.gather(*(client.lookup(["w1"] * 2001) for _ in range(80)))

    assert list(map(len, asyncio.run(ask()))) == [2001] * 80


def test_the_command_line_takes_either_address(address):
    done = run("similarity", "w1", "w1", "--server", address)
    assert (done.returncode, float(done.stdout)) == (0, 1)


def test_closing_leaves_the_loop_running(monkeypatch):
    client, ran, seen = AsyncClient(), threading.Event(), []
    monkeypatch.setattr(client._calls.session.transport, "close", lambda: seen.append(ran.wait(60)))

    async def close():
        asyncio.get_running_loop().call_soon(ran.set)
        await client.close()

    asyncio.run(close())
    assert seen == [True]
