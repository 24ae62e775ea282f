"""A file of glove.840B's shape: the default build's time and peak memory, and its searches."""

import subprocess
import sys
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

from benchmarks import in_process, processes, report, timing, workloads
from benchmarks.data_set import DataSet
from benchmarks.peers import Scann
from benchmarks.workloads import Table

_ROWS, _BLOCK = 2_200_000, 20_000

# A child's peak starts at its parent's size, so the build needs a small parent.
_PEAK_MEMORY = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024)
"""


class _NoisyCopies(DataSet):
    """Rows of a real data set, drawn at random, with noise added."""

    def __init__(self, real: DataSet) -> None:
        scratch = real.options.scratch / "large"
        scratch.mkdir()
        super().__init__(f"Large-{real.name}", real.source, replace(real.options, scratch=scratch))
        self._real, self._words = real, [f"w{row}" for row in range(real.options.limit or _ROWS)]

    @cached_property
    def source(self) -> Path:
        return self.kept("text", self._generate) / "vectors.txt"

    @cached_property
    def table(self) -> Table:
        return Table(self._words, np.load(self.source.with_name("unit.npy")))

    def draw(self, kind: str) -> list[workloads.Query]:
        """Single words from the second half, since lists are stored for the first words."""
        rows = self.rng(kind).integers(len(self._words) // 2, len(self._words), workloads.QUERIES)
        return [[self._words[row]] for row in rows]

    def _generate(self, folder: Path) -> None:
        real, rng = self._real.table.unit, np.random.default_rng(0)
        dimension = real.shape[1]
        unit = np.empty((len(self._words), dimension), np.float32)
        layout = pyarrow.csv.WriteOptions(include_header=False, delimiter=" ", quoting_style="none")
        with (folder / "vectors.txt").open("wb") as file:
            for start in range(0, len(unit), _BLOCK):
                words = self._words[start : start + _BLOCK]
                block = real[rng.integers(len(real), size=len(words))]
                block += rng.standard_normal(block.shape, np.float32) * (0.6 / dimension**0.5)
                block = block.round(5)
                columns = [pa.array(words), *map(pa.array, np.ascontiguousarray(block.T))]
                pyarrow.csv.write_csv(pa.table(columns, [""] * len(columns)), file, layout)
                unit[start : start + _BLOCK] = block / np.linalg.norm(block, axis=1, keepdims=True)
        np.save(folder / "unit.npy", unit)


def measure(real: DataSet) -> None:
    data = _NoisyCopies(real)
    build = processes.nearword("build", data.source, data.options.scratch / "default")
    command = [sys.executable, "-c", _PEAK_MEMORY, *build]
    taken, peak = timing.seconds(lambda: int(subprocess.check_output(command)))
    index, unit = data.index("default"), data.table.unit
    stored, shape = index.info().stored_lists, "{:,} × {}".format(*unit.shape)
    header = "Shape", "Time", "Peak memory", "Over the float32 matrix", "Words with stored lists"
    row = shape, report.duration(taken), f"{peak / 1e9:.2f} GB", f"{peak / unit.nbytes:.2f}×"
    report.table(f"Noisy copies of {real.name}: default build", header, [(*row, f"{stored:,}")])

    found = in_process.compare(data, index, data.workload("any"), [Scann])
    how = "searches" if stored <= len(unit) // 2 else "stored lists and searches"
    in_process.details(f"{shape}: {how} in process", [found])
