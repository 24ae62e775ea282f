"""The compiled search is safe across threads, forks, CPUs and bad files."""

import faulthandler
import json
import multiprocessing
import os
import resource
import shutil
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import xxhash
from numpy._core._multiarray_umath import __cpu_features__

from nearword.errors import InvalidIndexError, NearwordError
from nearword.index import Index
from nearword.index_builder import build
from tests.helpers.oracle import assert_ranking, sample

FORMAT_1 = Path(__file__).parents[1] / "storage" / "format-1"
HANG_SECONDS = 120
TRIPLES = [(f"w{row}", f"w{row + 700}", f"w{row + 1400}") for row in range(0, 1000, 5)]

# Runs a function of this file, and prints its result.
CHILD = """
import json, sys
from tests.index.search import test_safety

print(json.dumps(getattr(test_safety, sys.argv[1])(*sys.argv[2:])))
"""


@pytest.fixture(scope="module")
def searched(tmp_path_factory):
    """An approximate index with sign bits, in which some words have stored lists."""
    path = tmp_path_factory.mktemp("searched")
    assert build(sample(22_000, 64), path, stored_lists=100).kind == "approximate"
    return path


def in_new_process(function, *arguments, **environment):
    variables = {name: str(v) for name, v in (os.environ | environment).items()}
    done = subprocess.run(
        [sys.executable, "-c", CHILD, function.__name__, *map(str, arguments)],
        cwd=Path(__file__).parents[3],
        env=variables,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr[-3000:]
    return json.loads(done.stdout)


def calls(index):
    """One call down each path of the search. Each gives a list of rankings."""
    a, b, c = TRIPLES[1]
    words = [f"w{row}" for row in range(0, 2400, 12)]
    return [
        lambda: [index.neighbours(word) for word in words[:20]],
        lambda: [index.neighbours(a, k) for k in (1, 11, 1000)],
        lambda: [index.neighbours(a, exact=True)],
        lambda: [index.neighbours(b, exclude=words), index.neighbours(b, among=words)],
        lambda: [index.neighbours(b, within_first=count) for count in (500, 15_000)],
        lambda: [index.analogy(a, b, c, method=m) for m in ("add", "mul", "direction")],
        lambda: [index.most_similar([a, b, c]), index.most_similar([], [a])],
        lambda: [index.search(np.cos(np.arange(index.info().dimension)))],
        lambda: [[(b, index.rank(a, b))]],
        lambda: index.neighbours_many(words),
        lambda: index.neighbours_many(words[:20], exact=True),
        lambda: index.analogy_many(TRIPLES),
        lambda: index.analogy_many(TRIPLES[:8], method="mul"),
        lambda: index.analogy_many(TRIPLES[:8], method="direction"),
    ]


def rankings(folder):
    return [ranking for call in calls(Index.open(folder)) for ranking in call()]


def assert_same(found, expected):
    for ranking, other in zip(found, expected, strict=True):
        assert_ranking(ranking, other)


def test_many_threads_agree_with_one(searched):
    expected = [call() for call in calls(Index.open(searched))]
    shared = calls(Index.open(searched))  # a fresh index, so that first uses race too

    def ask(seed):
        order = np.random.default_rng(seed).permutation(len(shared) * 4) % len(shared)
        return [(at, shared[at]()) for at in order]

    with ThreadPoolExecutor(8) as threads:
        for answers in threads.map(ask, range(8)):
            for at, found in answers:
                assert found == expected[at]


def rankings_after_a_fork(folder):
    inherited = calls(Index.open(folder))
    for call in inherited:
        call()
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    child = context.Process(target=lambda: sender.send([r for call in inherited for r in call()]))
    child.start()
    sender.close()
    try:
        assert receiver.poll(HANG_SECONDS), "the child hangs"
        return receiver.recv()
    finally:
        child.kill()


def test_a_forked_child_answers_after_its_parent_did(searched):
    assert_same(in_new_process(rankings_after_a_fork, searched), rankings(searched))


def longest_pause(call):
    """The longest that another thread went without running, as a share of the call's work.

    Work is read from this thread's CPU clock, which stands still while other processes run.
    """
    work = partial(time.clock_gettime, time.pthread_getcpuclockid(threading.get_ident()))
    ticks, done = [], threading.Event()

    def tick():
        while not done.wait(1e-5):
            ticks.append(work())

    other = threading.Thread(target=tick)
    other.start()
    try:
        start = work()
        call()
        end = work()
    finally:
        done.set()
        other.join()
    return np.diff([start, *(at for at in ticks if start < at < end), end]).max() / (end - start)


def lets_others_run(call, attempts):
    call()
    # A busy machine can only make a pause longer, so one short one is proof.
    return any(longest_pause(call) < 0.5 for _ in range(attempts))


def test_other_threads_run_during_a_scan_or_a_batch(searched, slow_folder):
    large, index = Index.open(slow_folder), Index.open(searched)
    assert not lets_others_run(partial(pow, 7, 100_000), 8)  # this one holds the GIL
    assert lets_others_run(partial(large.neighbours, "w1", exact=True), 2000)
    assert lets_others_run(partial(large.analogy, *TRIPLES[0], method="mul"), 2000)
    assert lets_others_run(partial(large.analogy_many, TRIPLES, exact=True), 100)
    assert lets_others_run(partial(index.analogy_many, TRIPLES * 10), 100)


@pytest.mark.parametrize(("cpu", "features"), [("generic", ""), ("haswell", "+avx2,+fma")])
def test_older_cpus_give_the_same_answers(searched, cpu, features):
    if features and not __cpu_features__.get("AVX2"):
        pytest.skip("this CPU cannot run Haswell's instructions")
    settings = {"NUMBA_CPU_NAME": cpu, "NUMBA_CPU_FEATURES": features}
    assert_same(in_new_process(rankings, searched, **settings), rankings(searched))


def scattered(content, rng, start=0, stop=None):
    """One byte in fifty between `start` and `stop` is random."""
    changed = np.frombuffer(content, np.uint8).copy()
    part = changed[start:stop]
    places = rng.integers(len(part), size=len(part) // 50 + 1)
    part[places] = rng.integers(256, size=len(places))
    return changed.tobytes()


FILE_CHANGES = {
    "random": lambda content, rng: rng.bytes(len(content)),
    "scattered": scattered,
    "scattered at the start": partial(scattered, stop=128),
    "scattered after the start": lambda content, rng: scattered(content, rng, len(content) // 8),
    "zeros": lambda content, _: bytes(len(content)),
    "ones": lambda content, _: b"\xff" * len(content),
    "a byte short": lambda content, _: content[:-1],
    "half": lambda content, _: content[: len(content) // 16 * 8],
    "twice": lambda content, _: content * 2,
}


def manifest_changes(manifest):
    size, dimension = manifest["size"], manifest["dimension"]
    for key in ("size", "dimension", "stored_lists"):
        for value in (-1, 0, manifest[key] - 1, manifest[key] + 1, 2**40):
            yield {key: value}
    yield {"size": size // 2, "dimension": dimension * 2}
    yield {"size": size * 2, "dimension": dimension // 2}


def changed_copy(version, target, files, fields):
    """An index folder with these files and manifest fields replaced, and checksums to match."""
    copy = shutil.copytree(version, target / version.name, copy_function=os.symlink)
    (target / "CURRENT").write_text(f"{version.name}\n")
    manifest = json.loads((version / "manifest.json").read_text()) | fields
    manifest["checksums"] |= {name: xxhash.xxh3_64_hexdigest(data) for name, data in files.items()}
    covered = {key: value for key, value in manifest.items() if key not in ("format", "checksum")}
    manifest["checksum"] = xxhash.xxh3_64_hexdigest(json.dumps(covered, sort_keys=True).encode())
    for name, content in (files | {"manifest.json": json.dumps(manifest).encode()}).items():
        (copy / name).unlink()
        (copy / name).write_bytes(content)


def changes(version):
    """The name, files and manifest fields of each change."""
    rng, manifest = np.random.default_rng(3), json.loads((version / "manifest.json").read_text())
    yield "unchanged", {}, {}
    for name in manifest["checksums"]:
        for how, change in FILE_CHANGES.items():
            yield f"{name}: {how}", {name: change((version / name).read_bytes(), rng)}, {}
    for fields in manifest_changes(manifest):
        yield f"manifest: {fields}", {}, fields


def outcome(folder):
    with suppress(NearwordError):
        build(folder, folder / "rebuilt", exact=True, limit=500)
    try:
        index = Index.open(folder)
    except InvalidIndexError:
        return "refused"
    for call in (*calls(index), index.vocabulary, partial(index.vectors, ["w1", "unknown"])):
        with suppress(NearwordError):
            call()
    return "answered"


def outcomes_of_changes(folder, scratch):
    # A wrong length in a file's header must not take all of the machine's memory.
    resource.setrlimit(resource.RLIMIT_DATA, (2**32, 2**32))
    faulthandler.enable()
    (version,), target = Path(folder).glob("version-*"), Path(scratch) / "changed"
    outcomes = {}
    for name, files, fields in changes(version):
        print(name, file=sys.stderr)  # the last one is what crashed or hung
        faulthandler.dump_traceback_later(HANG_SECONDS, exit=True)
        changed_copy(version, target, files, fields)
        try:
            outcomes[name] = outcome(target)
        except Exception as error:
            outcomes[name] = repr(error)[:200]
        shutil.rmtree(target)
    return outcomes


def test_changed_files_with_matching_checksums(searched, tmp_path):
    for folder in (searched, FORMAT_1):
        outcomes = in_new_process(outcomes_of_changes, folder, tmp_path, NUMBA_BOUNDSCHECK=1)
        assert outcomes["unchanged"] == "answered"  # so the checksums are made correctly
        faults = [
            f"{n}: {how}" for n, how in outcomes.items() if how not in ("refused", "answered")
        ]
        assert not faults, "\n".join([str(folder), *faults])
