"""Other people's clients against the HTTP port. HAProxy is in tests/project/test_deploy.py."""

import importlib
import json
import os
import shutil
import sys
from pathlib import Path

import pytest
from connectrpc.code import Code
from connectrpc.compression.gzip import GzipCompression
from connectrpc.errors import ConnectError

from nearword.v1 import nearword_pb2 as pb
from tests.helpers.oracle import assert_ranking
from tests.helpers.processes import Server, wait_for
from tests.helpers.programs import npm_install, output

ROOT = Path(__file__).parents[3]
PROGRAMS = Path(__file__).parent / "programs"
TOKEN = "secret"
AUTHORISED = {"authorization": f"Bearer {TOKEN}"}
WITH_TOKEN = "-H", f"authorization: Bearer {TOKEN}"
WORDS = ["w1", "café", "кошка"]
BATCH = json.dumps({"words": WORDS, "k": 3})


@pytest.fixture(scope="module")
def server(folder):
    options = "--http-address", "127.0.0.1:0", "--metrics-address", "127.0.0.1:0"
    with Server(folder, *options, env={"NEARWORD_TOKEN": TOKEN}) as running:
        yield running


@pytest.fixture(scope="module")
def url(server):
    return f"http://{server.started['http_address']}"


def protoc(plugins, *options):
    compiler = ROOT / ".venv-protoc/bin/python", "-m", "grpc_tools.protoc"
    env = os.environ | {"PATH": f"{plugins}:{os.environ['PATH']}"}
    output(*compiler, f"-I{ROOT}/proto/nearword/v1", *options, "nearword.proto", env=env)


def curl(*arguments):
    return output("curl", "--disable", "--silent", "--show-error", "--noproxy", "*", *arguments)


def assert_neighbours(found, word, oracle):
    ranking = list(zip(found["words"], found["scores"], strict=True))
    assert_ranking(ranking, oracle.neighbours(word, 3))


def assert_batch(printed, oracle):
    for found, word in zip(json.loads(printed)["rankings"], WORDS, strict=True):
        assert_neighbours(found, word, oracle)


def calls(server, status):
    return server.metric("nearword_calls_total", status=status)


@pytest.fixture(scope="module")
def generated(tmp_path_factory):
    """The messages and the client class that Connect's Python plugins write."""
    package = tmp_path_factory.mktemp("connect") / "connect_generated"
    package.mkdir()
    protoc(Path(sys.executable).parent, f"--py_out={package}", f"--connectrpc_out={package}")
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(package.parent)
        module = importlib.import_module("connect_generated.nearword_connect")
    return module.nearword_pb, module.NearwordClientSync


@pytest.mark.parametrize("compression", [None, GzipCompression()], ids=["plain", "gzip"])
def test_connects_python_client_gets_answers(generated, url, oracle, compression):
    messages, client_class = generated
    with client_class(url, send_compression=compression) as client:
        question = messages.FindNeighboursRequest(word="café", k=3)
        found = client.find_neighbours(question, headers=AUTHORISED)
        assert client.get_info(messages.GetInfoRequest(), headers=AUTHORISED).size == 3000
    assert_neighbours({"words": found.words, "scores": found.scores}, "café", oracle)


def test_connects_python_client_gets_errors(generated, server, url):
    messages, client_class = generated

    def error(method, request, **options):
        with client_class(url) as client, pytest.raises(ConnectError) as caught:
            getattr(client, method)(request, **options)
        return caught.value

    misspelt = messages.FindNeighboursRequest(word="itally")
    assert error("find_neighbours", misspelt).code == Code.UNAUTHENTICATED
    unknown = error("find_neighbours", misspelt, headers=AUTHORISED)
    assert unknown.code == Code.NOT_FOUND
    assert "itally" in unknown.message
    assert "italy" in unknown.details[0].value(messages.Error).unknown_words[0].suggestions
    elsewhere = messages.GetInfoRequest(index="nope")
    assert error("get_info", elsewhere, headers=AUTHORISED).code == Code.FAILED_PRECONDITION

    stopped = calls(server, "DEADLINE_EXCEEDED")
    analogies = [messages.Analogy(a="w1", b="w2", c="w3")] * 10_000
    slow = messages.BatchSolveAnalogyRequest(analogies=analogies, method=messages.AnalogyMethod.MUL)
    late = error("batch_solve_analogy", slow, headers=AUTHORISED, timeout_ms=100)
    assert late.code == Code.DEADLINE_EXCEEDED
    wait_for(lambda: calls(server, "DEADLINE_EXCEEDED") > stopped)


def test_connects_node_client(url, oracle, tmp_path):
    connect = "@connectrpc/connect@2.1.2", "@connectrpc/connect-node@2.1.2"
    (tmp_path / "package.json").write_text('{"type": "module"}')
    npm_install(tmp_path, *connect, "@bufbuild/protobuf@2.9.0", "@bufbuild/protoc-gen-es@2.9.0")
    protoc(tmp_path / "node_modules/.bin", f"--es_out=target=js:{tmp_path}")
    found = json.loads(output("node", shutil.copy(PROGRAMS / "connect.mjs", tmp_path), url, TOKEN))
    assert_neighbours(found["plain"], "café", oracle)
    assert_neighbours(found["gzip"], "café", oracle)
    assert found["empty"]["size"] == 3000
    assert found["unknown"]["code"] == "NotFound"
    assert "italy" in found["unknown"]["details"][0]["unknownWords"][0]["suggestions"]
    assert found["anonymous"]["code"] == "Unauthenticated"
    assert found["late"]["code"] == "DeadlineExceeded"


@pytest.mark.parametrize(
    "options",
    [
        [],
        ["--http1.0"],
        ["--http2"],
        ["--http2", "-H", "transfer-encoding: chunked"],
        ["--http2", "-H", "expect: 100-continue"],
        ["--compressed"],
    ],
    ids=" ".join,
)
def test_curl_posts(url, oracle, options):
    assert_batch(curl(*WITH_TOKEN, *options, f"{url}/v1/neighbours_many", "-d", BATCH), oracle)


def test_curl_is_told_to_encode_a_word_in_the_address(url, oracle):
    asking = *WITH_TOKEN, "--get", f"{url}/v1/neighbours?k=3"
    assert "percent-encode" in curl(*asking, "-d", "word=café").lower()
    assert_neighbours(json.loads(curl(*asking, "--data-urlencode", "word=café")), "café", oracle)


def test_the_server_itself_ends_a_connect_call_at_its_timeout(url, tmp_path):
    """Connect's own clients stop waiting by themselves, so they cannot show this."""
    analogies = [pb.Analogy(a="w1", b="w2", c="w3")] * 10_000
    slow = pb.BatchSolveAnalogyRequest(analogies=analogies, method=pb.ANALOGY_METHOD_MUL)
    (tmp_path / "body").write_bytes(slow.SerializeToString())
    printed = curl(
        *WITH_TOKEN,
        *("-H", "content-type: application/proto", "-H", "connect-timeout-ms: 20"),
        *("--data-binary", f"@{tmp_path}/body", "--write-out", "\n%{http_code}"),
        f"{url}/nearword.v1.Nearword/BatchSolveAnalogy",
    )
    body, status = printed.splitlines()
    assert (json.loads(body)["code"], status) == ("deadline_exceeded", "504")


@pytest.mark.parametrize(("runner", "source"), [("java", "Post.java"), ("node", "fetch.mjs")])
def test_a_languages_own_client_posts(url, oracle, runner, source):
    printed = output(runner, PROGRAMS / source, f"{url}/v1/neighbours_many", TOKEN, BATCH)
    whole, chunked = printed.splitlines()
    assert_batch(whole, oracle)
    assert_batch(chunked, oracle)


def test_h2load_has_every_pipelined_request_answered(server, url, tmp_path):
    (tmp_path / "body").write_text(BATCH)
    before = calls(server, "OK")
    load = "--h1", "--requests=400", "--clients=4", "--max-concurrent-streams=8"
    body = f"--data={tmp_path}/body"
    assert "400 2xx" in output("h2load", *load, *WITH_TOKEN, body, f"{url}/v1/neighbours_many")
    wait_for(lambda: calls(server, "OK") == before + 400)
