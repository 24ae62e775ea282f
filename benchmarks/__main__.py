"""`make bench`. Run nothing else meanwhile. docs/performance.md describes the method."""

import argparse
import os
import secrets
import shutil
import tempfile
from pathlib import Path

from benchmarks import (
    against_baseline,
    against_gensim,
    cache,
    calls,
    in_process,
    large,
    machine,
    over_http,
    report,
    served,
    spelling,
    starting,
    sweep,
    text,
    workloads,
)
from benchmarks.data_set import DataSet, Options
from dev import datasets

_DATA = {"GloVe": datasets.glove, "Navec": datasets.navec}
_DEFAULT_PARTS = {
    "starting": starting.measure,
    "in-process": in_process.searches,
    "stored-lists": in_process.stored_lists,
    "calls": calls.measure,
    "served": served.measure,
    "http": over_http.measure,
    "cache": cache.measure,
    "text": text.measure,
    "spelling": spelling.measure,
    "gensim": against_gensim.queries,
    "sweep": sweep.measure,
}
_BASELINE_PARTS = {
    "against-baseline": against_baseline.searches,
    "baseline-builds": against_baseline.builds,
}
_LONG_PARTS = {"evaluate": against_gensim.evaluate, "large": large.measure}
_PARTS = _DEFAULT_PARTS | _BASELINE_PARTS | _LONG_PARTS
_ONLY_ON = {"spelling": "GloVe", "evaluate": "GloVe", "large": "Navec"}


def main() -> None:
    arguments = _parse()
    seed = secrets.randbelow(10**6) if arguments.seed is None else arguments.seed
    print(machine.description())
    print(f"Seed {seed}")
    for name in arguments.data:
        parts = [p for p in _PARTS if p in arguments.parts and _ONLY_ON.get(p, name) == name]
        with tempfile.TemporaryDirectory() as scratch:
            kept = (arguments.keep or Path(scratch)).resolve()
            options = Options(
                Path(scratch),
                kept,
                seed,
                arguments.limit,
                arguments.workloads,
                arguments.reuse,
                arguments.baseline,
            )
            data = DataSet(name, _DATA[name](), options)
            for part in parts:
                with report.progress(f"{name}, the part {part}"):
                    _PARTS[part](data)


def _parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="make bench ARGS=", description=__doc__)
    add = parser.add_argument
    add("--data", nargs="+", choices=_DATA, default=list(_DATA))
    add(
        "--parts",
        nargs="+",
        choices=_PARTS,
        help="by default, all but evaluate (which needs GloVe), large (which needs Navec) and, "
        "without --baseline, the two that need it",
    )
    add(
        "--workloads",
        nargs="+",
        choices=workloads.NAMES,
        default=list(workloads.NAMES),
        help="which rows in-process measures; by default, all",
    )
    add("--seed", type=int, help="by default, new queries each run")
    add("--limit", type=int, metavar="N", help="use only N words, to try the benchmark out")
    add(
        "--keep",
        type=Path,
        metavar="DIR",
        help="keep the peers' structures here between runs and, for each seed, their settings",
    )
    add(
        "--reuse",
        action="store_true",
        help="keep nearword's indexes in --keep too; build times are still measured anew",
    )
    add(
        "--baseline",
        type=_python,
        metavar="PYTHON",
        help="compare with the nearword that is installed for this Python, such as a release",
    )
    arguments = parser.parse_args()
    if arguments.parts is None:
        arguments.parts = [*_DEFAULT_PARTS, *(_BASELINE_PARTS if arguments.baseline else ())]
    if not arguments.baseline and (needing := _BASELINE_PARTS.keys() & arguments.parts):
        parser.error(f"the part {min(needing)} needs --baseline")
    return arguments


def _python(path: str) -> str:
    if not (found := shutil.which(path)):
        raise argparse.ArgumentTypeError(f"{path} is not a program")
    # Following the link would lead out of a virtual environment.
    return os.path.abspath(found)


if __name__ == "__main__":
    main()
