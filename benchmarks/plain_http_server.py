"""A plain FastAPI server over a FAISS HNSW index, on uvicorn with httptools and uvloop."""

import json
import socket
import sys
from pathlib import Path
from typing import Annotated

import faiss
import numpy as np
import uvicorn
from fastapi import FastAPI, Query

from benchmarks.peers import Hnsw
from benchmarks.workloads import K, Table


def _serve(hnsw_folder: Path, scratch: Path, descriptor: int) -> None:
    table = Table(json.loads((scratch / "words.json").read_text()), np.load(scratch / "unit.npy"))
    peer, app = Hnsw(table, *Hnsw.variants, hnsw_folder), FastAPI()
    faiss.omp_set_num_threads(1)

    # `async`, because a plain function would also pay for a hop to FastAPI's threads.
    @app.get("/rank")
    async def rank(words: Annotated[list[str], Query()], effort: int) -> dict[str, list]:
        found = peer.ask(words, K, effort)
        return {"words": [word for word, _ in found], "scores": [score for _, score in found]}

    config = uvicorn.Config(app, log_level="warning", access_log=False)
    uvicorn.Server(config).run([socket.socket(fileno=descriptor)])


if __name__ == "__main__":
    _serve(Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3]))
