"""A plain threaded gRPC server over a FAISS HNSW index, and its client."""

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
import numpy as np

from benchmarks import plain_pb2, plain_pb2_grpc
from benchmarks.peers import Hnsw
from benchmarks.workloads import Answer, K, Query, Table


class PlainClient:
    def __init__(self, channel: Any) -> None:
        self._stub = plain_pb2_grpc.PlainStub(channel)

    def ask(self, query: Query, effort: int) -> Answer:
        return _answer(self._stub.Rank(plain_pb2.Query(words=query, effort=effort), timeout=60))

    async def ask_async(self, query: Query, effort: int) -> Answer:
        request = plain_pb2.Query(words=query, effort=effort)
        return _answer(await self._stub.Rank(request, timeout=60))


def _answer(response: Any) -> Answer:
    return [(item.word, item.score) for item in response.neighbours]


@contextmanager
def running(table: Table, hnsw_folder: Path, scratch: Path, threads: int) -> Iterator[str]:
    np.save(scratch / "unit.npy", table.unit)
    (scratch / "words.json").write_text(json.dumps(table.words))
    command = [sys.executable, "-m", __name__, hnsw_folder, scratch, str(threads)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stdin=subprocess.PIPE) as server:
        yield f"127.0.0.1:{int(server.stdout.readline())}"


def _serve(hnsw_folder: Path, scratch: Path, threads: int) -> None:
    table = Table(json.loads((scratch / "words.json").read_text()), np.load(scratch / "unit.npy"))
    peer = Hnsw(table, *Hnsw.variants, hnsw_folder)

    class Plain(plain_pb2_grpc.PlainServicer):
        def Rank(self, request: Any, _: object) -> Any:
            found = peer.ask(request.words, K, request.effort)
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
    _serve(Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3]))
