"""The HTTP port's framing and limits. The listener runs in this process, to be told the time."""

import asyncio
import base64
import gzip
import json
import socket
import threading
import time
from contextlib import ExitStack, suppress
from http.client import HTTPResponse
from select import select

import pytest
import uvloop
from hypothesis import given
from hypothesis import strategies as st

from nearword.index import Index
from nearword.server import Config, budget
from nearword.server.dispatcher import Dispatcher
from nearword.server.http import connection, listener
from nearword.server.metrics import Counters
from nearword.v1 import nearword_pb2 as pb
from tests.helpers.processes import wait_for

CONNECT = "/nearword.v1.Nearword/"
PROTO = "content-type: application/proto"
MANY_VECTORS = json.dumps({"words": ["w1"] * 10_000}).encode()


class Port:
    def __init__(self, folder, stack):
        self._stack, self._loop = stack, uvloop.new_event_loop()
        config = Config(folder, token="secret", grace=5)
        indexes = {"a": Index.open(folder)}
        self.dispatcher = Dispatcher(indexes, config, Counters(["a"], 1).workers[0])
        self.listener = listener.Listener(config, self.dispatcher, pb.Worker(name="w", count=1))
        threading.Thread(target=self._loop.run_forever, daemon=True).start()
        stack.callback(self._loop.call_soon_threadsafe, self._loop.stop)
        stack.callback(lambda: self.start(self.listener.drain()).result())
        self.start(self.listener.start("127.0.0.1:0")).result()
        self._address = self.listener._server.sockets[0].getsockname()

    def start(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop)

    def open(self, data=b"", window=None):
        opened = self._stack.enter_context(socket.socket())
        if window:
            opened.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, window)
        opened.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        opened.settimeout(30)
        opened.connect(self._address)
        opened.sendall(data)
        return opened

    def ask(self, *args, **kwargs):
        with self.open(request(*args, **kwargs)) as opened:
            return response(opened)

    def after(self, seconds):
        """Close what would be overdue by then. Says how many connections are left."""

        async def later():
            self.listener.close_overdue(time.monotonic() + seconds)
            await asyncio.sleep(0.01)
            return len(self.listener._connections)

        return self.start(later()).result()


@pytest.fixture
def port(folder):
    with ExitStack() as stack:
        yield Port(folder, stack)


@pytest.fixture(scope="module")
def shared_port(folder):
    with ExitStack() as stack:
        yield Port(folder, stack)


def request(path, body=None, *headers, length=None):
    lines = [f"{'GET' if body is None else 'POST'} {path} HTTP/1.1", "host: localhost"]
    lines += ["authorization: bearer secret", *headers]
    if body is not None and "transfer-encoding: chunked" not in headers:
        lines.append(f"content-length: {length or len(body)}")
    return "\r\n".join([*lines, "", ""]).encode() + (body or b"")


def response(opened):
    found = HTTPResponse(opened)
    found.begin()
    found.body = found.read()
    return found


def rest(opened):
    data = b""
    with suppress(ConnectionResetError):
        while more := opened.recv(2**16):
            data += more
    return data


@given(st.data(), st.lists(st.tuples(*[st.booleans()] * 3), min_size=1, max_size=4))
def test_requests_are_read_however_they_are_framed_and_cut(shared_port, data, forms):
    sent = b""
    for number, (upgrades, is_chunked, is_large) in enumerate(forms):
        body = json.dumps({"words": [f"w{number}"]}).encode() + b" " * 20_000 * is_large
        headers = ["connection: upgrade", "upgrade: h2c"] * upgrades
        if is_chunked:
            headers.append("transfer-encoding: chunked")
            body = b"%x\r\n%b\r\n0\r\nhost: trailer.example\r\n\r\n" % (len(body), body)
        sent += request("/v1/lookup", body, *headers)
    sent += request("/healthz", None, "connection: close")
    cuts = sorted(data.draw(st.lists(st.integers(0, len(sent)), max_size=4)))
    with shared_port.open() as opened:
        for start, stop in zip([0, *cuts], [*cuts, len(sent)], strict=True):
            opened.sendall(sent[start:stop])
            time.sleep(0.001)
        *answers, health = rest(opened).split(b"HTTP/1.1 200 OK")[1:]
    stored = [
        json.loads(each.partition(b"\r\n\r\n")[2])["lookups"][0]["stored"] for each in answers
    ]
    assert stored == [f"w{number}" for number in range(len(forms))]
    assert health.endswith(b"ok\n")


def test_a_post_with_no_body_is_not_an_empty_question(shared_port):
    found = shared_port.ask("/v1/neighbours_many", b"")
    assert (found.status, b"no body" in found.body) == (400, True)


def test_everyday_spellings(shared_port):
    found = shared_port.ask("/v1/contains?word=caf%C3%A9")
    assert json.loads(found.body)["known"]
    assert found.headers["date"].endswith(" GMT")
    assert shared_port.ask("http://localhost/v1/%69nfo").status == 200
    assert b"percent-encode" in shared_port.ask("/v1/contains?word=café").body


def test_health_needs_no_token_or_host_and_fails_in_a_drain(port):
    probe = b"GET /healthz HTTP/1.1\r\nhost: pod.example\r\n"
    assert response(port.open(probe + b"\r\n")).status == 200
    late = port.open(request("/healthz") + probe)
    assert response(late).status == 200
    port.start(port.listener.drain())
    wait_for(lambda: port.listener.router.is_draining)
    late.sendall(b"\r\n")
    assert response(late).status == 503


def test_connect_answers_name_the_index_and_errors_carry_details(shared_port, folder):
    asked = pb.FindNeighboursRequest(word="w1", k=2).SerializeToString()
    for found in (
        shared_port.ask(CONNECT + "FindNeighbours", asked, PROTO),
        shared_port.ask(
            CONNECT + "FindNeighbours", gzip.compress(asked), PROTO, "content-encoding: gzip"
        ),
    ):
        expected = [each.word for each in Index.open(folder).neighbours("w1", 2)]
        assert pb.FindNeighboursResponse.FromString(found.body).words == expected
        assert found.headers["nearword-index"].startswith("a 1 ")
    asked = pb.FindNeighboursRequest(word="itally").SerializeToString()
    found = shared_port.ask(CONNECT + "FindNeighbours", asked, PROTO)
    (detail,) = json.loads(found.body)["details"]
    error = pb.Error.FromString(base64.b64decode(detail["value"] + "=="))
    assert (found.status, detail["type"]) == (404, "nearword.v1.Error")
    assert "italy" in error.unknown_words[0].suggestions


BOMB = gzip.compress(bytes(2**25))


@pytest.mark.parametrize(
    ("method", "body", "headers", "status", "code"),
    [
        ("Nonsense", b"", [PROTO], 501, "unimplemented"),
        ("GetInfo", b"{}", ["content-type: application/json"], 415, "unimplemented"),
        ("GetInfo", b"x", [PROTO, "content-encoding: br"], 501, "unimplemented"),
        ("GetInfo", b"\xff", [PROTO], 400, "invalid_argument"),
        ("GetInfo", b"", [PROTO, "connect-timeout-ms: -1"], 400, "invalid_argument"),
        ("GetInfo", b"", [PROTO, "connect-timeout-ms: 0"], 504, "deadline_exceeded"),
        ("GetInfo", b"", [PROTO, "authorization: Bearer no"], 401, "unauthenticated"),
        ("GetInfo", b"", [PROTO, "host: site.example"], 403, "permission_denied"),
        ("GetInfo", BOMB, [PROTO, "content-encoding: gzip"], 400, "invalid_argument"),
        (
            "GetInfo",
            BOMB[:-4] + bytes(4),
            [PROTO, "content-encoding: gzip"],
            400,
            "invalid_argument",
        ),
    ],
    ids=lambda value: "body" if isinstance(value, bytes) else None,
)
def test_connect_refusals(shared_port, method, body, headers, status, code):
    found = shared_port.ask(CONNECT + method, body, *headers)
    assert (found.status, json.loads(found.body)["code"]) == (status, code)


def test_connections_are_limited(port, monkeypatch):
    monkeypatch.setattr(listener, "_MAX_CONNECTIONS", 3)
    assert [response(port.open(request("/healthz"))).status for _ in range(3)] == [200] * 3
    assert rest(port.open()) == b""


@pytest.mark.parametrize("ending", ["", "\r\n\r\n"])
@pytest.mark.parametrize("start", ["GET /{} HTTP/1.1", "GET / HTTP/1.1\r\nx: {}"])
def test_heads_are_limited(shared_port, start, ending):
    assert shared_port.ask("/healthz?" + "x" * 60_000).status == 200
    assert b"too long" in rest(shared_port.open((start.format("x" * 70_000) + ending).encode()))


def test_pipelining_is_limited(shared_port):
    last = request("/healthz", None, "connection: close")
    assert rest(shared_port.open(request("/healthz") * 127 + last)).count(b"200 OK") == 128
    assert rest(shared_port.open(request("/healthz") * 200 + last)).count(b"200 OK") == 0


def test_eight_large_bodies_are_received_at_a_time(port):
    head = request("/v1/info", b"", "expect: 100-continue", length=10_000)
    opened = [port.open(head) for _ in range(8)]
    assert [each.recv(100) for each in opened] == [b"HTTP/1.1 100 Continue\r\n\r\n"] * 8
    ninth = port.open(head)
    assert port.ask("/v1/info", b"{}").status == 200
    assert not select([ninth], [], [], 0)[0]
    opened[0].sendall(b"{}".ljust(10_000))
    assert response(opened[0]).status == 200
    assert b"100 Continue" in ninth.recv(100)


def test_a_slow_body_gives_way_when_others_arrive(port, monkeypatch):
    monkeypatch.setattr(budget, "SLOW_RECEIVE_SECONDS", 0.05)
    opened = [port.open(request("/v1/info", b"{", length=10**6)) for _ in range(5)]
    assert response(select(opened, [], [], 30)[0][0]).status == 429


@pytest.mark.parametrize(
    "start",
    [
        b"",
        b"GET /v1/in",
        request("/v1/info", b"{", length=2),
        request("/v1/info", b"{", length=10**6),
    ],
    ids=["nothing", "head", "small body", "large body"],
)
def test_a_stalled_sender_is_closed(port, start):
    opened = port.open(start)
    wait_for(lambda: port.after(5) == 1)
    wait_for(lambda: port.after(11) == 0)
    assert rest(opened) == b""


def test_a_head_gains_no_time_by_trickling(port):
    opened = port.open(b"GET /v1/in")
    wait_for(lambda: port.after(0))
    (ours,) = port.listener._connections
    deadline = ours.deadline
    opened.sendall(b"fo")
    wait_for(lambda: ours._reader._request.target == b"/v1/info" and port.after(0))
    assert ours.deadline == deadline


def test_an_idle_connection_is_closed_and_an_old_one_renewed(port, monkeypatch):
    assert response(port.open(request("/healthz"))).headers["connection"] is None
    assert (port.after(60), port.after(76)) == (1, 0)
    monkeypatch.setattr(connection, "_AGE_SECONDS", 0)
    assert port.ask("/healthz").headers["connection"] == "close"


def test_unread_replies_are_bounded_and_their_memory_returns(port, monkeypatch):
    monkeypatch.setattr(budget, "_MAX_BYTES", 20 * 2**20)
    statuses = []
    while b"HTTP/1.1 429" not in statuses:
        # The kernel takes the first few megabytes.
        opened = port.open(request("/v1/vectors", MANY_VECTORS) * 3, window=4096)
        wait_for(lambda: time.sleep(0.1) or not port.dispatcher.pending)
        statuses.append(opened.recv(12, socket.MSG_PEEK))
        assert len(statuses) < 20
    assert 0 < port.dispatcher.budget.used < 20 * 2**20
    assert port.ask("/v1/vectors", json.dumps({"words": ["w1"] * 1000}).encode()).status == 200
    port.after(11)
    wait_for(lambda: port.dispatcher.budget.used == 0)
    assert port.ask("/v1/vectors", MANY_VECTORS).status == 200


def test_a_body_of_countless_items_is_refused_unparsed(shared_port):
    body = b'{"analogies":[' + b"{}," * 1_100_000 + b"{}]}"
    assert b"2,000,000 items" in shared_port.ask("/v1/analogy_many", body).body
