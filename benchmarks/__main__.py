"""`make bench`. Run nothing else meanwhile. docs/performance.md describes the method."""

import argparse
import tempfile
from pathlib import Path

import numpy as np

from benchmarks import datasets, in_process, report, served, starting, toolkit
from benchmarks.field import Field

_DATA = {"GloVe": datasets.glove, "Navec": datasets.navec}
_PARTS = {
    "starting": starting.measure,
    "in-process": in_process.measure,
    "served": served.measure,
    "gensim": toolkit.against_gensim,
    "sweep": toolkit.sweep,
    "large": starting.large,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="make bench ARGS=", description=__doc__)
    parser.add_argument("--data", nargs="+", choices=_DATA, default=list(_DATA))
    parser.add_argument("--parts", nargs="+", choices=_PARTS, default=list(_PARTS)[:-1])
    parser.add_argument("--plot", type=Path, help="where to draw recall against speed")
    parser.add_argument("--seed", type=int, help="by default, new queries each run")
    options = parser.parse_args()
    curves = {}
    for name in options.data:
        with tempfile.TemporaryDirectory() as scratch:
            field = Field(name, _DATA[name](), Path(scratch), np.random.default_rng(options.seed))
            for part in options.parts:
                if drawn := _PARTS[part](field):
                    curves[name] = drawn
        report.targets(f"{name}: targets")
    if options.plot and curves:
        in_process.plot(curves, options.plot)


if __name__ == "__main__":
    main()
