"""The names and order of versions, across formats and machines, and an index as a source."""

import re
import shutil
import time
from pathlib import Path

import numpy as np
import pytest

from nearword.client import Client
from nearword.errors import BuildError, InputFileError, InvalidIndexError
from nearword.index import Index
from nearword.index_builder import build, rollback
from tests.oracle import sample
from tests.processes import run, wait_for

FORMAT_1 = Path(__file__).parents[1] / "index" / "format-1"
CONTENT = "words.utf8", "offsets.u64", "vectors.f32", "lengths.f64"


def put(folder, word):
    return build(([word], [[1, 2]]), folder, exact=True, force=True)


def word_of(folder, version=None):
    return Index.open(folder, version).vocabulary()[0]


def current(folder):
    return folder / (folder / "CURRENT").read_text().strip()


def content(folder):
    return [(current(folder) / name).read_bytes() for name in CONTENT]


@pytest.fixture
def old(tmp_path):
    return shutil.copytree(FORMAT_1, tmp_path / "old")


def test_a_name_holds_the_number_and_the_time(tmp_path):
    before = time.time_ns()
    put(tmp_path, "a")
    name = re.fullmatch(r"version-000001-([0-9a-f]{16})", current(tmp_path).name)
    assert before <= int(name[1], 16) <= time.time_ns()


def test_a_clock_that_goes_back_keeps_the_order(tmp_path, monkeypatch):
    put(tmp_path, "a")
    monkeypatch.setattr(time, "time_ns", lambda: 5)
    assert [put(tmp_path, word).version for word in "bc"] == [2, 3]
    rollback(tmp_path)
    assert word_of(tmp_path) == "b"


@pytest.mark.parametrize("name", ["version-999999999", "version-000002-ffffffffffffffff"])
def test_no_build_takes_a_name_that_cannot_be_opened(tmp_path, name):
    put(tmp_path, "a")
    shutil.copytree(current(tmp_path), tmp_path / name)
    with pytest.raises(BuildError, match="run out of version names"):
        put(tmp_path, "b")
    assert word_of(tmp_path) == "a"


def test_a_folder_copied_in_from_elsewhere(tmp_path):
    here, there = tmp_path / "here", tmp_path / "there"
    put(here, "a")
    put(here, "b")
    put(there, "shipped")
    shutil.copytree(there, here, dirs_exist_ok=True)
    assert [word_of(here, version) for version in (None, 1, 2)] == ["shipped", "shipped", "b"]
    with pytest.raises(InvalidIndexError, match="no version 3"):
        Index.open(here, 3)

    further = shutil.copytree(here, tmp_path / "further")
    assert put(further, "c").version == 3
    assert len(list(further.glob("version-*"))) == 2
    rollback(further)
    assert word_of(further) == "shipped"

    assert rollback(here).version == 2
    assert word_of(here, 1) == "shipped"
    assert rollback(here).fingerprint == put(tmp_path / "a", "a").fingerprint
    assert word_of(here) == word_of(here, 1) == "a"


def test_a_server_follows_a_copy_that_has_the_same_number(serve, tmp_path):
    put(tmp_path / "served", "a")
    put(tmp_path / "built", "b")
    with Client(serve(tmp_path / "served").address) as client:
        shutil.copytree(tmp_path / "built", tmp_path / "served", dirs_exist_ok=True)
        wait_for(lambda: client.vocabulary() == ["b"])
        rollback(tmp_path / "served")
        wait_for(lambda: client.vocabulary() == ["a"])


def test_format_1_is_rebuilt_in_place_and_rolled_back(old):
    before = Index.open(old).info()
    done = run("build", old, old)
    assert done.returncode == 0, done.stderr
    after = Index.open(old).info()
    assert (after.version, after.fingerprint) == (2, before.fingerprint)
    assert content(old) == content(FORMAT_1)
    assert Index.open(old, 1).info() == before
    assert rollback(old) == before
    assert (old / "CURRENT").read_text() == "version-000001\n"
    for path in current(FORMAT_1).iterdir():
        assert (current(old) / path.name).read_bytes() == path.read_bytes()


def test_format_1_comes_first_whatever_its_number(old, tmp_path):
    (old / "version-000001").rename(old / "version-000009")
    put(tmp_path / "new", "new")
    shutil.copytree(tmp_path / "new", old, dirs_exist_ok=True)
    assert rollback(old).version == 9
    assert put(old, "newer").version == 10


@pytest.mark.parametrize("dimension", [2, 700])  # the larger takes several chunks
def test_an_index_as_a_source_is_copied_bit_for_bit(tmp_path, dimension):
    words, vectors = sample(1500, dimension)
    words[:3] = "кошка", "new york", "\ud800"
    vectors = vectors * np.logspace(-200, 30, 1500)[:, None]
    first = build((words, vectors), tmp_path / "a")
    assert build(tmp_path / "a", tmp_path / "b") == first
    assert content(tmp_path / "b") == content(tmp_path / "a")
    for limit in (1, 800, 9000):
        cut = build(tmp_path / "a", tmp_path / f"cut{limit}", limit=limit)
        assert cut == build((words, vectors), tmp_path / f"direct{limit}", limit=limit)


def test_the_name_of_the_first_source_is_kept(tmp_path):
    (tmp_path / "pets.txt").write_text("cat 1 0\ndog 1 1\n")
    build(tmp_path / "pets.txt", tmp_path / "index")
    assert build(tmp_path / "index", tmp_path / "index").source == "pets.txt"


def test_folders_that_are_no_source(old, tmp_path):
    with pytest.raises(InputFileError, match="no index"):
        build(tmp_path, tmp_path / "new")
    with pytest.raises(InputFileError, match="applies to a file"):
        build(old, tmp_path / "new", member="a.txt")
    (current(old) / "vectors.f32").write_bytes(b"1234")
    with pytest.raises(InputFileError, match=r"vectors\.f32 is damaged"):
        build(old, old)
    assert [path.name for path in old.glob("version-*")] == ["version-000001"]
    assert not (tmp_path / "new").exists()
