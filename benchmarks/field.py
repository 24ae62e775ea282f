"""One data set with everything that is built from it. Each part is made on first use."""

from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from gensim.models import KeyedVectors

from benchmarks import peers, timing, workloads
from tests.processes import run

QUERIES = 2000


class Field:
    def __init__(self, name: str, source: Path, scratch: Path, rng: np.random.Generator) -> None:
        self.name, self.source, self.scratch, self.rng = name, source, scratch, rng
        self.seconds: dict[str, float] = {}
        """How long each part took to make."""

    def build(self, name: str, *options: str) -> Path:
        folder = self.scratch / name
        self.seconds[name], done = timing.seconds(
            lambda: run("build", self.source, folder, *options)
        )
        done.check_returncode()
        return folder

    @cached_property
    def folder(self) -> Path:
        return self.build("default")

    @cached_property
    def gensim(self) -> KeyedVectors:
        self.seconds["gensim"], model = timing.seconds(
            lambda: KeyedVectors.load_word2vec_format(self.source, no_header=True)
        )
        model.fill_norms()
        return model

    @cached_property
    def table(self) -> workloads.Table:
        return workloads.Table(self.gensim.index_to_key, self.gensim.get_normed_vectors())

    @cached_property
    def hnsw_index(self) -> Any:
        unit = self.table.unit
        self.seconds["hnsw"], index = timing.seconds(lambda: peers.faiss_index(unit, "HNSW32"))
        return index

    @cached_property
    def hnsw(self) -> peers.Faiss:
        return peers.Faiss(self.table, self.hnsw_index)

    @cached_property
    def efforts(self) -> dict[str, int]:
        """The lowest efSearch that reaches the goal on each workload."""
        return {name: self.hnsw.lowest_effort(load) for name, load in self.workloads.items()}

    @cached_property
    def workloads(self) -> dict[str, workloads.Workload]:
        return workloads.draw(self.table, self.source, QUERIES, self.rng)
