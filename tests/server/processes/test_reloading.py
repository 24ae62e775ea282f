"""Rebuilding into a folder that is being served."""

import itertools
import os
import shutil
import subprocess

import psutil
import pytest

from nearword.client import Client
from nearword.index_builder import build
from nearword.server.metrics import Counters
from nearword.server.processes.reloader import Reloader
from tests.helpers.oracle import sample
from tests.helpers.processes import Load, Server, patched, run, wait_for
from tests.helpers.programs import program

METRICS = "--metrics-address", "127.0.0.1:0"
QUICK_POLLS = "from nearword.server.processes import reloader; reloader._POLL_SECONDS = 0.01"


def publish(folder, tag, size=1500):
    """Every word but the first carries the tag, so an answer shows where it came from."""
    words, vectors = sample(size, 32)
    tagged = ["w0", *(f"{tag}:{word}" for word in words[1:])]
    return build((tagged, vectors), folder, exact=True, force=True)


def copy_version(folder):
    """The folder's only version, and a copy of it as the next one."""
    (first,) = folder.glob("version-*")
    return first, shutil.copytree(first, folder / first.name.replace("-000001-", "-000002-"))


def tags(words):
    return {word.partition(":")[0] for word in words} - {"w0"}


def test_swaps_and_a_rollback_under_load(serve, tmp_path):
    publish(tmp_path, "v1")
    server = serve(tmp_path, "--workers", 2, *METRICS)
    with Client(server.address) as client:

        def ask():
            rankings = client.neighbours_many(["w0"] * 600, k=2)  # split into parts
            return tags(word for ranking in rankings for word, _ in ranking)

        with Load(ask, 2) as batches, Load(lambda: tags(dict(client.neighbours("w0")))) as singles:
            for version in range(2, 6):
                publish(tmp_path, f"v{version}")
                wait_for(lambda v=version: server.metric("nearword_index_version") == v)
                assert client.info().version == version
            assert run("rollback", tmp_path).returncode == 0
            wait_for(lambda: server.metric("nearword_reloads_total", outcome="ok") == 5)
            wait_for(lambda: server.metric("nearword_index_version") == 4)
            wait_for(lambda: len(server.events("reloaded")) == 10)
            assert tags(client.vocabulary()) == {"v4"}
    assert batches.errors == singles.errors == []
    assert {len(seen) for seen in batches.results + singles.results} == {1}
    assert len(set().union(*singles.results)) == 5


def test_a_bad_version_is_counted_and_the_old_one_stays(serve, tmp_path):
    folder = tmp_path / "served"
    publish(folder, "good")
    server = serve(folder, "--workers", 2, *METRICS)
    (good,) = folder.glob("version-*")
    with Client(server.address, timeout=60) as client:
        for count, fault in enumerate(["damaged", "half-written", "missing", "pointer"], 1):
            bad = folder / good.name.replace("-000001-", f"-{count + 1:06}-")
            if fault != "missing":
                shutil.copytree(good, bad)
            if fault == "damaged":
                (bad / "vectors.f32").write_bytes(b"1234")
            elif fault == "half-written":
                (bad / "manifest.json").unlink()
            (tmp_path / "next").write_text("?" if fault == "pointer" else f"{bad.name}\n")
            (tmp_path / "next").replace(folder / "CURRENT")
            wait_for(lambda n=count: server.metric("nearword_reloads_total", outcome="failed") == n)
            wait_for(lambda n=count: len(server.events("reload_failed")) == n)
            assert client.info().version == 1, fault

        for worker in server.workers():
            worker.kill()
        assert tags(dict(client.neighbours("w0"))) == {"good"}
        publish(folder, "mended")
        wait_for(lambda: tags(dict(client.neighbours("w0"))) == {"mended"})


def test_a_folder_that_is_deleted_and_made_again(serve, tmp_path):
    publish(tmp_path / "served", "old")
    server = serve(tmp_path / "served")
    with Client(server.address) as client:
        shutil.rmtree(tmp_path / "served")
        wait_for(lambda: server.events("reload_failed"))
        assert tags(client.vocabulary()) == {"old"}
        assert publish(tmp_path / "served", "new").version == 1
        wait_for(lambda: tags(client.vocabulary()) == {"new"})


COPIES = {
    "cp": 'cp -r "$0"/. "$1"',
    "rsync": 'rsync -a "$0"/ "$1"',
    "rsync in place": 'rsync -a --inplace --ignore-times "$0"/ "$1"',
    "rsync and delete": 'rsync -a --delete "$0"/ "$1"',
    "pointer first": 'cp "$0"/CURRENT "$1" && sleep 0.6 && cp -r "$0"/version-* "$1"',
}


NAMES = ["unique", "repeated, as in format 1"]


@pytest.fixture(scope="module")
def copies(tmp_path_factory):
    """One server, with an index for each case. Beside each lies the build to copy over it."""
    cases = {case: tmp_path_factory.mktemp("copy") for case in itertools.product(COPIES, NAMES)}
    for (_, names), root in cases.items():
        for age, (name, tag, size) in enumerate([("served", "old", 4000), ("built", "new", 3000)]):
            publish(folder := root / name, tag, size)
            if names != "unique":
                next(folder.glob("version-*")).rename(folder / "version-000001")
                (folder / "CURRENT").write_text("version-000001\n")
            for path in folder.rglob("*"):  # rsync takes files of one size and second to be equal
                os.utime(path, (1e9 + age, 1e9 + age))
    indexes = [f"{root.name}={root / 'served'}" for root in cases.values()]
    with Server(*indexes) as server:
        yield server, cases


@pytest.mark.parametrize("names", NAMES)
@pytest.mark.parametrize("how", COPIES)
def test_copying_a_built_folder_over_a_served_one(copies, how, names):
    if how.startswith("rsync"):
        program("rsync")
    server, cases = copies
    served, built = cases[how, names] / "served", cases[how, names] / "built"
    with Client(server.address, index=served.parent.name) as client:
        with Load(lambda: tuple(client.neighbours("w0")), 2) as load:
            for _ in range(2):
                subprocess.run(["sh", "-c", COPIES[how], built, served], check=True)
                wait_for(lambda: tags(dict(client.neighbours("w0"))) == {"new"})
                load.goes_on()
        assert load.errors == []
        assert [tags(dict(ranking)) for ranking in dict.fromkeys(load.results)] == [
            {"old"},
            {"new"},
        ]


def test_served_files_may_be_cut_short(serve, tmp_path):
    """As deleting them does on a network volume."""
    publish(tmp_path, "good")
    server = serve(tmp_path, "--workers", 2)
    with Client(server.address) as client:
        before = client.neighbours("w0")
        for path in tmp_path.glob("version-*/*"):
            path.write_bytes(b"")
        server.workers()[0].kill()
        wait_for(lambda: server.events("worker_replaced"))
        assert all(client.neighbours("w0") == before for _ in range(100))
    assert len(server.events("worker_died")) == 1


def test_a_replaced_worker_does_not_return_to_a_version_that_was_rolled_back(serve, tmp_path):
    publish(tmp_path, "good"), publish(tmp_path, "bad")
    assert run("rollback", tmp_path).returncode == 0
    server = serve(tmp_path, "--workers", 2)
    (tmp_path / "CURRENT").write_text("?")
    for worker in server.workers():
        worker.kill()
    with Client(server.address, timeout=60) as client:
        assert tags(dict(client.neighbours("w0"))) == {"good"}


def test_memory_is_flat_over_40_swaps(serve, tmp_path):
    build(sample(21_000, 64), folder := tmp_path / "index", stored_lists=0)
    paths = copy_version(folder)
    server, sizes = serve(folder, program=patched(tmp_path, QUICK_POLLS)), []
    process = psutil.Process(server.process.pid)
    with Client(server.address) as client:
        assert client.info().kind == "approximate"
        for swap in range(40):
            version = 2 - swap % 2
            (tmp_path / ".next").write_text(f"{paths[version - 1].name}\n")
            (tmp_path / ".next").replace(folder / "CURRENT")
            wait_for(lambda v=version: client.info().version == v)
            client.neighbours_many(["w1"] * 200)
            with pytest.raises(KeyError):
                client.neighbours("nope")
            sizes.append((process.memory_info().rss, process.num_fds()))
    (early, early_files), (late, late_files) = max(sizes[5:15]), min(sizes[-10:])
    assert late - early < 12e6  # a version is 15 MB
    assert late_files <= early_files + 10


def test_an_unchanged_folder_is_not_loaded_again(tmp_path):
    """Loading works out where word frequencies come from, which the manifest does not say."""
    (tmp_path / "counts").write_text("cat 9\ndog 2\n")
    build({"cat": [1, 0], "dog": [1, 1]}, tmp_path / "index", counts=tmp_path / "counts")
    reloader = Reloader("default", tmp_path / "index", Counters(["default"], 1))
    assert reloader._current() == reloader._loaded
