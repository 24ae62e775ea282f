"""Spans, in a process of their own, since a tracer provider cannot be unset."""

import json
import subprocess
import sys

from nearword.client import Client

PROGRAM = """
import asyncio, contextlib, json, sys
from opentelemetry import trace
from opentelemetry.instrumentation.grpc import GrpcInstrumentorClient
from opentelemetry.sdk.trace import SpanProcessor, TracerProvider
from nearword.client import AsyncClient, Client
from nearword.errors import UnknownWordError
from tests.helpers.processes import wait_for

spans = []

class Collect(SpanProcessor):
    def on_start(self, span, parent_context=None):
        spans.append(span)

provider = TracerProvider()
provider.add_span_processor(Collect())
trace.set_tracer_provider(provider)
GrpcInstrumentorClient().instrument()

with Client(sys.argv[1], cache=10) as client:
    client.neighbours("italy")
    client.neighbours("italy")
    client.vocabulary()
    with contextlib.suppress(UnknownWordError):
        client.similarity("italy", "zzsecret")

async def main():
    async with AsyncClient(sys.argv[1]) as client:
        await client.contains("italy")

asyncio.run(main())
wait_for(lambda: all(span.end_time for span in spans))
print(json.dumps([json.loads(span.to_json()) for span in spans]))
"""


def test_each_query_is_one_span_without_words_and_streams_end_cleanly(server, way, address):
    done = subprocess.run(
        [sys.executable, "-c", PROGRAM, address], capture_output=True, text=True, timeout=60
    )
    assert (done.returncode, done.stderr) == (0, "")
    assert "italy" not in done.stdout
    assert "zzsecret" not in done.stdout
    spans = json.loads(done.stdout)
    streams = [span for span in spans if span["name"].endswith("/StreamCalls")]
    endings = {
        (s["attributes"]["rpc.grpc.status_code"], s["status"]["status_code"]) for s in streams
    }
    assert endings == (set() if way.is_http else {(0, "UNSET")})
    queries = [span for span in spans if span not in streams]
    assert {span["kind"] for span in queries} == {"SpanKind.CLIENT"}
    found = [span["attributes"] for span in queries]
    assert [(a["rpc.method"].removeprefix("nearword/"), a.get("error.type")) for a in found] == [
        ("neighbours", None),
        ("neighbours", None),
        ("vocabulary", None),
        ("similarity", "UnknownWordError"),
        ("contains", None),
    ]
    assert {(a["rpc.system.name"], f"{a['server.address']}:{a['server.port']}") for a in found} == {
        ("connectrpc" if way.is_http else "grpc", way.port(server))
    }
    with Client(address) as client:
        [(name, info)] = client.indexes().items()
    assert {(a["nearword.index"], a["nearword.version"]) for a in found} == {(name, info.version)}
