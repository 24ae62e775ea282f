"""What one greedy caller can do to a worker's memory: `python -m benchmarks.memory INDEX`.

Each case gets a new server with default options, on loopback. Meanwhile another client asks for
neighbours and for 1,000 vectors. The index should be GloVe's, or of its size and dimension.
"""

import json
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import grpc
import psutil

from nearword.client import Client
from nearword.errors import NearwordError
from nearword.index import Index
from nearword.v1 import nearword_pb2 as pb
from nearword.v1 import wire

_SECONDS = 8
_EMPTY_ITEMS = b"\x0a\x00" * (2**23 - 8)


class Caller:
    """Holds its connections, unread, until `stack` closes."""

    def __init__(self, addresses: dict[str, str], stack: ExitStack) -> None:
        self._addresses, self._stack = addresses, stack
        self._pool = ThreadPoolExecutor(32)

    def _channel(self) -> grpc.Channel:
        options = [("grpc.enable_http_proxy", 0), ("grpc.use_local_subchannel_pool", 1)]
        return self._stack.enter_context(grpc.insecure_channel(self._addresses["address"], options))

    def streams(self, count: int, message: bytes) -> None:
        over = threading.Event()

        def messages() -> Iterator[bytes]:
            yield message
            over.wait(2 * _SECONDS)

        for _ in range(count):
            call = self._channel().stream_stream(f"/{wire.SERVICE}/StreamCalls")(messages())
            self._stack.callback(call.cancel)
        self._stack.callback(over.set)

    def unary(self, count: int, method: str, request: bytes) -> None:
        for _ in range(count):
            call = self._channel().unary_unary(f"/{wire.SERVICE}/{method}").future(request, 60)
            self._stack.callback(call.cancel)

    def posts(self, count: int, path: str, body: bytes) -> None:
        host, port = self._addresses["http_address"].split(":")
        head = f"POST {path} HTTP/1.1\r\nhost: {host}\r\ncontent-length: {len(body)}\r\n\r\n"
        request = head.encode() + body
        for _ in range(count):
            connection = self._stack.enter_context(socket.socket())
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
            connection.settimeout(2 * _SECONDS)
            connection.connect((host, int(port)))
            self._pool.submit(connection.sendall, request)


def _cases(words: list[str]) -> dict[str, Callable[[Caller], None]]:
    def calls(count: int, method: str, request: bytes) -> bytes:
        call = pb.Call(method=method, request=request)
        return pb.StreamCallsRequest(calls=[call] * count).SerializeToString()

    vectors = pb.GetVectorsRequest(words=["the"] * 10_000).SerializeToString()
    long = pb.FindNeighboursRequest(word="the", options={"exclude": ["é" * 500] * 15_600})
    filtered = json.dumps({"word": "the", "options": {"exclude": words[:10_000] * 100}}).encode()
    return {
        "Four unread streams, each with 250 `GetVectors` of 10,000 words": lambda caller: (
            caller.streams(4, calls(250, "GetVectors", vectors))
        ),
        "300 unread posts of 10,000 words to `/v1/vectors`": lambda caller: caller.posts(
            300, "/v1/vectors", json.dumps({"words": words[:10_000]}).encode()
        ),
        "60 unread streams, each with a message of 15 MiB": lambda caller: caller.streams(
            60, calls(1, "FindNeighbours", long.SerializeToString())
        ),
        "Eight streams, each with 16 MiB of empty calls": lambda caller: caller.streams(
            8, _EMPTY_ITEMS
        ),
        "Eight unary requests of 16 MiB of empty items": lambda caller: caller.unary(
            8, "BatchSolveAnalogy", _EMPTY_ITEMS
        ),
        "Twelve JSON bodies of 16 MiB of empty items": lambda caller: caller.posts(
            12, "/v1/analogy_many", b'{"analogies":[' + b"{}," * 5_590_000 + b"{}]}"
        ),
        "Twelve JSON bodies of 16 MiB that exclude a million words": lambda caller: caller.posts(
            12, "/v1/neighbours", filtered.ljust(2**24)
        ),
    }


def _measure(folder: str, words: list[str], case: Callable[[Caller], None]) -> list[str]:
    addresses = ["--address", "127.0.0.1:0", "--http-address", "127.0.0.1:0"]
    command = [sys.executable, "-m", "nearword.cli", "serve", folder, *addresses]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as server:
        try:
            started = next(json.loads(line) for line in server.stderr if b'"serving"' in line)
            process, sizes, waits, failures = psutil.Process(server.pid), [], [], 0

            def sample(seconds: float) -> None:
                end = time.monotonic() + seconds
                while time.monotonic() < end:
                    memory = process.memory_info()
                    sizes.append((memory.rss - memory.shared) / 1e6)
                    time.sleep(0.005)

            sampler = threading.Thread(target=sample, args=[_SECONDS])
            with Client(started["address"]) as client, ExitStack() as stack:
                sampler.start()
                case(Caller(started, stack))
                while sampler.is_alive():
                    failures += 1
                    with suppress(NearwordError):
                        asked = time.monotonic()
                        client.neighbours("frog")
                        waits.append(time.monotonic() - asked)
                        client.vectors(words[:1000])
                        failures -= 1
            sample(4)
        finally:
            server.kill()
    figures = sizes[0], max(sizes), sizes[-1], 1000 * max(waits), failures
    return [f"{figure:,.0f}" for figure in figures]


def main(folder: str) -> None:
    words = Index.open(folder).vocabulary(0, 10_000)
    print(
        "| Caller | Before, MB | Peak, MB | After, MB | Slowest `neighbours`, ms | Failed calls |"
    )
    print("| --- " * 6 + "|")
    for name, case in _cases(words).items():
        print("|", " | ".join([name, *_measure(folder, words, case)]), "|", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
