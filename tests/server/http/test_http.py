"""What HTTP adds to the shared query tests: its spelling, its errors and its guards."""

import json
import socket
import ssl
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from select import select

import httpx
import numpy as np
import pytest
import trustme
from hypothesis import given
from hypothesis import strategies as st

from nearword.errors import ConfigurationError
from nearword.index_builder import build
from nearword.server import Config
from nearword.server.methods import METHODS
from nearword.v1 import limits
from tests.helpers.http_client import connect
from tests.helpers.oracle import assert_ranking, sample
from tests.helpers.processes import run, wait_for

HTTP = "--http-address", "127.0.0.1:0"
METRICS = "--metrics-address", "127.0.0.1:0"
MANY = {"words": ["w1"] * 10_000}
SLOW = {"analogies": [{"a": "w1", "b": "w2", "c": "w3"}] * 10_000, "method": "mul"}


@pytest.fixture(scope="module")
def http(server):
    with connect(server) as client:
        yield client


def raw(server, data=b""):
    host, port = server.started["http_address"].split(":")
    connection = socket.create_connection((host, int(port)), 30)
    with suppress(ConnectionError):
        connection.sendall(data)
    return connection


def head(path, length):
    return f"POST {path} HTTP/1.1\r\nhost: localhost\r\ncontent-length: {length}\r\n\r\n".encode()


def received(connection):
    """Everything up to the end of the connection."""
    data = b""
    with suppress(ConnectionResetError):
        while more := connection.recv(2**16):
            data += more
    return data


def test_a_get_takes_ranking_options(http, oracle):
    among = ["w2", "w3", "кошка", "c++", "new york"]
    asked = {"word": "w1", "k": 3, "among": among, "exclude": "w2", "exact": True, "min_score": -1}
    found = http.get("/v1/neighbours", params=asked).json()
    expected = oracle.neighbours("w1", 3, among=among, exclude=["w2"])
    assert_ranking(list(zip(found["words"], found["scores"], strict=True)), expected)


@pytest.mark.parametrize(
    ("name", "query", "body"),
    [
        ("most_similar", "positive=w1&positive=w2", {"positive": ["w1", {"word": "w2"}]}),
        ("analogy", "a=w1&b=w2&c=w3&method=mul", dict(a="w1", b="w2", c="w3", method="mul")),  # noqa: C408
        ("similarity_many", 'pairs=[{"a":"w1","b":"w2"}]', {"pairs": [{"a": "w1", "b": "w2"}]}),
        ("search", "vector=0.5&" * 24, {"vector": [0.5] * 24, "k": None}),
        ("search_many", f"vectors={[[1] * 24]}", {"vectors": [[1] * 24]}),
        ("contains", "word=7", {"word": "7"}),
        ("rank", "a=w1&b=w2&among=w2", {"a": "w1", "b": "w2", "options": {"among": ["w2"]}}),
    ],
)
def test_get_and_post_agree(http, name, query, body):
    expected = http.post(f"/v1/{name}", json=body).raise_for_status()
    assert http.get(f"/v1/{name}?{query}").json() == expected.json()


def test_numbers_have_the_digits_of_float32(http):
    def texts(path):
        return json.loads(http.get(path).text, parse_float=str)

    numbers = [
        *texts("/v1/neighbours?word=w1")["scores"],
        texts("/v1/similarity?a=w1&b=w2")["score"],
    ]
    numbers += texts("/v1/vectors?words=w1")["values"][0] + texts("/v1/embed?texts=w1")["values"][0]
    assert len(numbers) == 59
    assert [float(text) for text in numbers] == [float(str(np.float32(text))) for text in numbers]


def test_an_unknown_word_has_suggestions(http):
    response = http.get("/v1/neighbours?word=itally")
    assert response.status_code == 404
    assert "italy" in response.json()["error"]["unknown_words"][0]["suggestions"]


@pytest.mark.parametrize(
    ("query", "body", "cause"),
    [
        ("word=w1&kk=3", None, "no field 'kk'"),
        ("word=w1&word=w2", None, "one value"),
        ("word=w1&k=three", None, "whole number"),
        ("word=w1&k=99999999999", None, "whole number"),
        ("word=w1&exact=yes", None, "true or false"),
        ("word=w1&index=nope", None, "nope"),
        ("word=%ff", None, "UTF-8"),
        ("k=3", b'{"word": "w1"}', "body alone"),
        ("", b'{"word": "w1", "options": {"exactly": true}}', "no field 'exactly'"),
        ("", b'{"word": "w1", "options": {"exclude": "w2"}}', "array"),
        ("", b'{"word": "w1", "k": true}', "whole number"),
        ("", b'{"word": "\\ud800"}', "not JSON"),
        ("", b"word=w1", "not JSON"),
        pytest.param("", b"[" * 100_000, "not JSON", id="deep"),
        ("", b"[]", "object"),
    ],
)
def test_a_wrong_request_is_a_400_that_names_the_cause(http, query, body, cause):
    response = http.request("POST" if body else "GET", f"/v1/neighbours?{query}", content=body)
    assert response.status_code == 400
    assert cause in response.json()["error"]["message"]


NAMES = st.sampled_from(["word", "words", "a", "k", "options", "among", "vectors", "positive"])
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.sampled_from(["w1", ""]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(NAMES, inner, max_size=2),
)


@given(st.dictionaries(NAMES, VALUES, max_size=2))
def test_no_json_makes_the_server_fail(http, body):
    for method in METHODS.values():
        response = http.post(f"/v1/{method.python_name}", content=json.dumps(body))
        assert response.status_code in (200, 400, 404)


def test_the_page_is_served_under_a_strict_policy(http):
    response = http.get("/")
    assert response.headers["content-type"].startswith("text/html")
    assert "default-src 'none'" in response.headers["content-security-policy"]
    assert "unsafe" not in response.headers["content-security-policy"]


def test_head_and_pipelined_requests_are_answered_in_order(server, http):
    assert http.head("/v1/info").status_code == 200
    request = "{} /v1/contains?word={} HTTP/1.1\r\nhost: localhost\r\nconnection: {}\r\n\r\n".format
    kept = request("GET", "w1", "keep-alive") + request("GET", "nope", "keep-alive")
    with raw(server, (kept + request("HEAD", "w1", "close")).encode()) as connection:
        _, first, second, third = received(connection).split(b"HTTP/1.1 200")
    assert b'"known":true' in first
    assert b'"known":false' in second
    assert third.endswith(b"\r\n\r\n")


def test_wrong_paths_and_verbs(http):
    assert http.get("/v1/nope").json()["error"]["status"] == "UNIMPLEMENTED"
    assert http.get("/explorer/%2e%2e/config.py").status_code == 404
    assert "POST" in http.delete("/v1/info").headers["allow"]


def test_other_sites_are_refused(http):
    def status(**headers):
        response = http.get("/v1/info", headers=headers)
        assert "access-control-allow-origin" not in response.headers
        return response.status_code

    assert status(host="localhost:80") == status(host="[::1]:80") == 200
    assert status(host="localhost:80", origin="http://localhost:80") == 200
    assert status(host="site.example") == status(host="127.0.0.1.site.example") == 403
    assert status(origin="https://site.example") == status(origin="null") == 403


def test_named_hosts_and_origins_with_a_token(serve, folder):
    named = "--http-host", "words.example", "--http-origin", "https://site.example"
    server = serve(folder, *HTTP, *METRICS, *named, env={"NEARWORD_TOKEN": "secret"})
    with connect(server, headers={"host": "words.example", "origin": named[3]}) as http:
        assert "authorization" in http.options("/v1/info").headers["access-control-allow-headers"]
        assert http.get("/openapi.json").status_code == 401
        for token, status in (("wrong", 401), ("secret", 200)):
            response = http.get("/v1/info", headers={"authorization": f"Bearer {token}"})
            assert response.status_code == status
            assert response.headers["access-control-allow-origin"] == named[3]
        assert http.get("/v1/info", headers={"origin": "https://other.example"}).status_code == 403
    for status in ("OK", "UNAUTHENTICATED"):
        assert server.metric("nearword_calls_total", method="GetInfo", status=status) == 1


def test_tls_and_client_certificates(serve, folder, tmp_path):
    authority, pem, ca = trustme.CA(), tmp_path / "server", tmp_path / "ca"
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(pem)
    authority.cert_pem.write_to_path(ca)
    server = serve(folder, *HTTP, "--tls-cert", pem, "--tls-key", pem, "--tls-client-ca", ca)

    def size(issuer):
        context = ssl.create_default_context(cafile=ca)
        if issuer:
            issuer.issue_cert("client.example").configure_cert(context)
        with connect(server, "https", verify=context) as http:
            # A reply of megabytes, which is sent in pieces.
            assert len(http.post("/v1/vectors", json=MANY).json()["values"]) == 10_000
            return http.get("/v1/info").json()["size"]

    assert size(authority) == 3000
    for issuer in (None, trustme.CA()):
        with pytest.raises(httpx.TransportError):
            size(issuer)


def test_bad_settings_are_refused(folder, server):
    with pytest.raises(ConfigurationError, match="reachable from other machines"):
        Config(folder, http_address="0.0.0.0:8080")
    with pytest.raises(ConfigurationError, match="not an origin"):
        Config(folder, http_address=HTTP[1], http_origins=("https://site.example/",))
    taken = server.started["http_address"]
    assert "cannot listen" in run("serve", folder, "--address", HTTP[1], HTTP[0], taken).stderr


def test_large_requests_are_refused(server, http):
    with raw(server, head("/v1/lookup", limits.MAX_MESSAGE_BYTES + 1)) as connection:
        assert connection.recv(12) == b"HTTP/1.1 413"
    assert http.post("/v1/lookup", content=iter([b" " * 2**20] * 17)).status_code == 413


def test_slow_calls_stop_at_a_deadline_or_hang_up_and_finish_in_a_drain(serve, slow_folder):
    server = serve(slow_folder, *HTTP, *METRICS, "--max-pending", "1")

    def stopped():
        return server.metric("nearword_calls_total", status="DEADLINE_EXCEEDED")

    with connect(server) as http, ThreadPoolExecutor() as pool:

        def is_busy():
            return http.get("/v1/info").status_code == 429

        late = http.post("/v1/analogy_many", json=SLOW, headers={"nearword-timeout": "0.3"})
        assert late.status_code == 504
        wait_for(lambda: stopped() == 1)
        body = json.dumps(SLOW).encode()

        def hang_up_once_it_runs():
            with raw(server, head("/v1/analogy_many", len(body)) + body) as connection:
                # The batch is itself refused if it arrives while `is_busy` has the one place.
                wait_for(lambda: select([connection], [], [], 0.05)[0] or is_busy())
                return not select([connection], [], [], 0)[0]

        wait_for(hang_up_once_it_runs)
        wait_for(lambda: stopped() == 2)
        assert not server.metric("nearword_calls_total", method="BatchSolveAnalogy", status="OK")

        small = json.dumps({"word": "w1"}).encode()
        expecting = head("/v1/neighbours", len(small))[:-2] + b"expect: 100-continue\r\n\r\n"
        with raw(server, expecting) as connection:
            assert b"100 Continue" in connection.recv(100)
            status = pool.submit(server.stop)
            wait_for(lambda: server.events("draining"))
            connection.sendall(small)
            assert b'"scores"' in received(connection)
        assert status.result() == 0


def test_workers_share_the_port_and_follow_a_rebuild(serve, tmp_path):
    build(sample(50, 4), tmp_path)
    with connect(serve(tmp_path, *HTTP, "--workers", "2"), headers={"connection": "close"}) as http:
        sizes = {}

        def latest_sizes():
            """Asks on a new connection, whose first response names the worker."""
            response = http.get("/v1/info")
            sizes[response.headers["nearword-worker"]] = response.json()["size"]
            return list(sizes.values())

        wait_for(lambda: latest_sizes() == [50, 50])
        build(sample(60, 4), tmp_path)
        wait_for(lambda: latest_sizes() == [60, 60])
