"""One data set with everything that is built from it. Each thing is made on first use."""

import json
import tempfile
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from gensim.models import KeyedVectors

from benchmarks import peers, processes, report, tuning, workloads
from benchmarks.workloads import Table, Workload
from dev import datasets
from nearword.index import Index

BUILDS = {"default": [], "no-lists": ["--stored-lists", "0"], "exact": ["--exact"]}
"""The options of `nearword build` for each kind of index."""


@dataclass(frozen=True)
class Options:
    scratch: Path
    """Deleted after the run."""
    kept: Path
    """May outlive the run."""
    seed: int
    limit: int | None
    workloads: Sequence[str]
    reuse_indexes: bool
    baseline: str | None
    """The Python of an earlier nearword to compare with."""


class DataSet:
    def __init__(self, name: str, whole_source: Path, options: Options) -> None:
        self.name, self.options, self._whole_source = name, options, whole_source
        self._kept = options.kept / f"{name}-{options.limit or 'all'}"
        self._kept.mkdir(parents=True, exist_ok=True)
        self._structures: dict[str, dict[int, peers.Peer]] = {}

    def kept(self, name: str, write: Callable[[Path], object]) -> Path:
        """A folder that `write` fills, unless an earlier run has. It appears only when whole."""
        folder = self._kept / name
        if not folder.exists():
            with report.progress(name), tempfile.TemporaryDirectory(dir=self._kept) as parent:
                unfinished = Path(parent) / name
                unfinished.mkdir()
                write(unfinished)
                unfinished.rename(folder)
        return folder

    def kept_for_seed(self, name: str, compute: Callable[[], Any]) -> Any:
        def write(folder: Path) -> None:
            (folder / "value.json").write_text(json.dumps(compute()))

        folder = self.kept(f"seed-{self.options.seed}-{name}", write)
        return json.loads((folder / "value.json").read_text())

    def rng(self, purpose: str) -> np.random.Generator:
        """Gives the same numbers for a seed, whichever other parts run."""
        return np.random.default_rng([self.options.seed, zlib.crc32(purpose.encode())])

    @cached_property
    def source(self) -> Path:
        if not self.options.limit:
            return self._whole_source
        path = self.options.scratch / "first-rows.txt"
        with self._whole_source.open("rb") as whole:
            path.write_bytes(b"".join(islice(whole, self.options.limit)))
        return path

    def build(self, kind: str) -> Path:
        folder = self.options.scratch / kind
        processes.run("build", self.source, folder, *BUILDS[kind])
        return folder

    def folder(self, kind: str) -> Path:
        """A nearword index of one of the kinds in BUILDS."""
        built = self.options.scratch / kind
        if built.exists():
            return built
        if self.options.reuse_indexes:
            return self.kept(
                f"nearword-{kind}",
                lambda to: processes.run("build", self.source, to, *BUILDS[kind]),
            )
        with report.progress(f"nearword-{kind}"):
            return self.build(kind)

    def baseline_folder(self, kind: str) -> Path:
        """The same as built by the baseline, which may not read today's format."""
        python = self.options.baseline
        return self.kept(
            f"baseline-{zlib.crc32(python.encode()):08x}-{kind}",
            lambda to: processes.run("build", self.source, to, *BUILDS[kind], python=python),
        )

    def index(self, kind: str) -> Index:
        """Opened and warmed on other queries, since the peers too are in memory before timing."""
        index = Index.open(self.folder(kind))
        for group in self.random_words(2000, "warming"):
            index.neighbours(group[0])
        return index

    def load_text(self) -> KeyedVectors:
        return KeyedVectors.load_word2vec_format(self.source, no_header=True)

    def gensim_file(self, loaded: KeyedVectors | None = None) -> str:
        """The vectors in gensim's own format, which it can map into memory."""

        def write(folder: Path) -> None:
            model = loaded or self.load_text()
            model.fill_norms()
            model.save(str(folder / "model"), separately=["vectors"])

        return str(self.kept("gensim", write) / "model")

    @cached_property
    def gensim(self) -> KeyedVectors:
        return KeyedVectors.load(self.gensim_file())

    @cached_property
    def table(self) -> Table:
        return Table(self.gensim.index_to_key, self.gensim.get_normed_vectors())

    def random_words(self, count: int, purpose: str) -> list[list[str]]:
        """Groups of eight different words."""
        words, rng = self.table.words, self.rng(purpose)
        return [[words[row] for row in rng.choice(len(words), 8, False)] for _ in range(count)]

    def draw(self, kind: str) -> list[workloads.Query]:
        counts = datasets.counts_of(self._whole_source)
        known = np.load(counts)[: len(self.table.words)] if counts.exists() else None
        return workloads.draw(kind, self.table, known, self.rng(kind))

    def workload(self, name: str) -> Workload:
        kind, k, count = workloads.NAMES[name]

        def with_answers() -> Any:
            queries = self.draw(kind)
            return queries, self.table.exact(queries, workloads.DEEPEST)

        queries, exact = self.kept_for_seed(kind, with_answers)
        return Workload(name, k, queries[:count], exact[:count])

    def structure(self, peer: type[peers.Peer], variant: int) -> Path:
        write = partial(peer.write, self.table.unit, variant)
        return self.kept(f"{peer.name}-{variant}", write)

    def tuned(self, peer: type[peers.Peer], workload: Workload) -> "partial[workloads.Answer]":
        """The peer's fastest variant and setting that reach the goal on this workload."""
        if peer.name not in self._structures:
            self._structures[peer.name] = {
                variant: peer(self.table, variant, self.structure(peer, variant))
                for variant in peer.variants
            }
        variants = self._structures[peer.name]
        variant, setting = self.kept_for_seed(
            f"{peer.name}-{workload.name}", lambda: tuning.fastest(variants, workload)
        )
        return partial(variants[variant].ask, k=workload.k, **setting)
