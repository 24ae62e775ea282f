"""What only the HTTP transport has to get right, mostly against a scripted server."""

import asyncio
import http.server
import itertools
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import psutil
import pytest

from nearword.client import AsyncClient, Client
from nearword.client.transports import http as transport
from nearword.client.transports.http import pool
from nearword.errors import (
    AuthenticationError,
    ConfigurationError,
    DeadlineExceededError,
    InvalidQueryError,
    ServerError,
    UnavailableError,
)
from nearword.v1 import nearword_pb2 as pb
from tests.helpers.processes import wait_for


def answer(word, headers=b""):
    body = pb.FindOddOneOutResponse(word=word).SerializeToString()
    head = b"HTTP/1.1 200 OK\r\nContent-Type: application/proto\r\nContent-Length: %d\r\n%b\r\n"
    return head % (len(body), headers) + body


def refusal(status):
    return b"HTTP/1.1 %d No\r\nContent-Length: 6\r\n\r\n<html>" % status


@contextmanager
def scripted(script):
    """A server that writes `script(word)` for the first word of each `odd_one_out`."""

    class Handler(http.server.BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_POST(self):
            body = self.rfile.read(int(self.headers["content-length"]))
            server.peers.append(self.client_address)
            with suppress(OSError):
                self.wfile.write(script(pb.FindOddOneOutRequest.FromString(body).words[0]))

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.peers, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield server
        finally:
            server.shutdown()


def sockets_to(server):
    port = int(server.url.rpartition(":")[2])
    return [each for each in psutil.Process().net_connections() if each.raddr[1:] == (port,)]


def test_a_late_reply_goes_to_nobody(connect):
    asked_again = threading.Event()

    def script(word):
        if word == "next":
            asked_again.set()
        return asked_again.wait(60) and answer(word)

    with scripted(script) as server:
        client = connect(server.url, timeout=1)
        with pytest.raises(DeadlineExceededError):
            client.odd_one_out(["late"])
        assert client.odd_one_out(["next"]) == "next"


def test_an_answer_that_nobody_asked_for_goes_to_nobody():
    with scripted(lambda word: answer(word) + answer("extra")) as server, Client(server.url) as c:
        assert [c.odd_one_out([word]) for word in "abc"] == list("abc")


def test_a_connection_is_kept_until_the_server_ends_it():
    last = {"b": b"Connection: close\r\n"}
    with scripted(lambda word: answer(word, last.get(word, b""))) as server:
        with Client(server.url) as client:
            assert [client.odd_one_out([word]) for word in "abcd"] == list("abcd")
        a, b, c, d = server.peers
        assert a == b != c == d
        assert not sockets_to(server)


def test_a_slow_call_outlasts_its_copies(connect, monkeypatch):
    monkeypatch.setattr(transport, "_SILENCE_SECONDS", 0.1)
    arrivals, over = itertools.count(), threading.Event()

    def script(word):
        """Only the first request is answered, and only once three copies have come."""
        if next(arrivals):
            return over.wait(60) and b""
        return wait_for(lambda: len(set(server.peers)) > 3) and answer(word)

    with scripted(script) as server:
        assert connect(server.url, timeout=30).odd_one_out(["slow"]) == "slow"
        over.set()


def test_a_proxys_errors_are_retried(connect):
    answers = iter([refusal(502), refusal(503), refusal(504), answer("a")])
    with scripted(lambda _: next(answers, refusal(503))) as server:
        assert connect(server.url, timeout=60).odd_one_out(["a"]) == "a"
        with pytest.raises(UnavailableError, match="503"):
            connect(server.url, timeout=0.5).odd_one_out(["a"])


@pytest.mark.parametrize(
    ("status", "error"), [(401, AuthenticationError), (413, InvalidQueryError), (500, ServerError)]
)
def test_a_proxys_refusals_are_typed(status, error):
    with scripted(lambda _: refusal(status)) as server, pytest.raises(error, match=str(status)):
        Client(server.url).odd_one_out(["a"])


def test_an_interim_answer_is_passed_over(connect):
    with scripted(lambda word: b"HTTP/1.1 103 Early Hints\r\n\r\n" + answer(word)) as server:
        assert connect(server.url).odd_one_out(["a"]) == "a"


def test_large_calls_leave_connections_for_small_ones(monkeypatch):
    monkeypatch.setattr(pool, "MAX_CALLS", 2)
    over = threading.Event()
    with (
        scripted(lambda word: (word == "small" or over.wait(60)) and answer(word)) as server,
        Client(server.url, timeout=60) as client,
        ThreadPoolExecutor(4) as threads,
    ):
        large = threads.map(client.odd_one_out, [["large"] * 10_000] * 4)
        wait_for(lambda: len(server.peers) == 2)
        assert client.with_timeout(30).odd_one_out(["small"]) == "small"
        over.set()
        assert list(large) == ["large"] * 4


@pytest.mark.filterwarnings("ignore::ResourceWarning")
def test_a_loop_can_be_used_again_after_its_generators_were_closed():
    with scripted(answer) as server, asyncio.Runner() as runner:
        client = AsyncClient(server.url)
        for word in "ab":
            assert runner.run(client.odd_one_out([word])) == word
            runner.run(runner.get_loop().shutdown_asyncgens())


@pytest.mark.parametrize("status", [200, 404])
def test_another_web_server_is_named_as_such(connect, status):
    with (
        scripted(lambda _: refusal(status)) as server,
        pytest.raises(ConfigurationError, match="not the HTTP port of a nearword server"),
    ):
        connect(server.url).odd_one_out(["a"])


def test_calls_beyond_the_pool_wait_their_turn(monkeypatch):
    monkeypatch.setattr(pool, "MAX_CALLS", 3)
    words = list(map(str, range(60)))

    async def burst(url):
        async with AsyncClient(url) as client:
            calls = [asyncio.ensure_future(client.odd_one_out([word])) for word in words * 2]
            await asyncio.sleep(0)
            for call in calls[10:70]:
                call.cancel()
            return await asyncio.gather(*calls[:10], *calls[70:])

    with scripted(answer) as server:
        assert asyncio.run(burst(server.url)) == words
        assert len(set(server.peers)) == 3
    with scripted(answer) as server, Client(server.url) as client, ThreadPoolExecutor(9) as threads:
        assert list(threads.map(client.odd_one_out, zip(words))) == words
        assert len(set(server.peers)) <= 3


def test_connections_end_with_their_loop_or_their_client():
    with scripted(answer) as server, warnings.catch_warnings(record=True) as warned:
        warnings.simplefilter("always")
        client = AsyncClient(server.url)
        assert asyncio.run(client.odd_one_out(["a"])) == "a"
        assert Client(server.url).odd_one_out(["b"]) == "b"
        assert not sockets_to(server)
    assert not warned


def test_closing_ends_a_waiting_call():
    with scripted(lambda _: b"") as server, ThreadPoolExecutor() as threads:
        with Client(server.url) as client:
            call = threads.submit(client.odd_one_out, ["a"])
            wait_for(lambda: server.peers)
        assert isinstance(call.exception(), ConfigurationError)


def test_a_refused_host_names_the_option(server, connect, resolver):
    resolver["words.test"] = ["127.0.0.1"]
    url = "http://" + server.started["http_address"].replace("127.0.0.1", "words.test")
    with pytest.raises(ConfigurationError, match="--http-host"):
        connect(url).info()


def test_the_wrong_kind_of_port_says_so(server, connect):
    with pytest.raises(ConfigurationError, match="gRPC port"):
        connect(f"http://{server.address}").info()
    with pytest.raises(ConfigurationError, match="http://"):
        connect(server.started["http_address"]).info()


def test_tls_options_need_https():
    with pytest.raises(ConfigurationError, match="https://"):
        Client("http://localhost:1", tls=True)
    with pytest.raises(ConfigurationError, match="in clear"):
        Client("http://words.example", token="secret")
    Client("https://words.example", token="secret")
