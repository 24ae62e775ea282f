"""A plain threaded gRPC server over a FAISS index, and its client."""

import json
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import faiss
import grpc

from benchmarks import plain_pb2, plain_pb2_grpc
from benchmarks.peers import Faiss
from benchmarks.workloads import Answer, Query, Table


class PlainClient:
    def __init__(self, channel: Any) -> None:
        self._stub = plain_pb2_grpc.PlainStub(channel)

    def ask(self, query: Query, effort: int = 0) -> Answer:
        return _answer(self._stub.Rank(plain_pb2.Query(words=query, effort=effort), timeout=60))

    async def ask_async(self, query: Query, effort: int) -> Answer:
        request = plain_pb2.Query(words=query, effort=effort)
        return _answer(await self._stub.Rank(request, timeout=60))


def _answer(response: Any) -> Answer:
    return [(item.word, item.score) for item in response.neighbours]


@contextmanager
def running(index: Any, words: list[str], folder: Path, threads: int) -> Iterator[str]:
    faiss.write_index(index, str(folder / "plain.faiss"))
    (folder / "plain.json").write_text(json.dumps(words))
    command = [sys.executable, "-m", __name__, str(folder), str(threads)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stdin=subprocess.PIPE) as server:
        yield f"127.0.0.1:{int(server.stdout.readline())}"


def _serve(folder: Path, threads: int) -> None:
    index = faiss.read_index(str(folder / "plain.faiss"))
    table = Table(json.loads((folder / "plain.json").read_text()), index.reconstruct_n())
    peer = Faiss(table, index)

    class Plain(plain_pb2_grpc.PlainServicer):
        def Rank(self, request: Any, _: object) -> Any:
            found = peer.ask(request.words, request.effort)
            return plain_pb2.Neighbours(
                neighbours=[plain_pb2.Neighbour(word=word, score=score) for word, score in found]
            )

    # One query gains nothing from OpenMP, whose idle threads would spin against gRPC's.
    server = grpc.server(ThreadPoolExecutor(threads, "", faiss.omp_set_num_threads, (1,)))
    plain_pb2_grpc.add_PlainServicer_to_server(Plain(), server)
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    print(port, flush=True)
    sys.stdin.read()  # until the benchmark lets go
    server.stop(None)


if __name__ == "__main__":
    _serve(Path(sys.argv[1]), int(sys.argv[2]))
