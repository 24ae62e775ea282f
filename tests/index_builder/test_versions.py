"""The names and order of versions, across formats and machines, and an index as a source."""

import json
import re
import shutil
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest

from nearword.client import Client
from nearword.errors import BuildError, InputFileError, InvalidIndexError
from nearword.index import Index
from nearword.index_builder import add_set, build, diff, promote, remove_set, rollback, versions
from tests.helpers.commands import run
from tests.helpers.oracle import sample
from tests.helpers.processes import wait_for

FORMAT_1 = Path(__file__).parents[1] / "index" / "storage" / "format-1"
CONTENT = "words.utf8", "offsets.u64", "vectors.f32", "lengths.f64"


def put(folder, word, **options):
    return build(([word], [[1, 2]]), folder, exact=True, force=True, **options)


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
    assert len(list(further.glob("version-*"))) == 3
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


def states(folder):
    return {each.number: each.state for each in versions(folder)}


def ship(source, target):
    subprocess.run(["cp", "-r", f"{source}/.", target], check=True)


def forget(folder):
    """Leave the folder as a release that kept no history would have."""
    shutil.rmtree(folder / "history")


def numbered(words, **options):
    return {"source": ([f"w{at}" for at in words], [[1, at] for at in words]), **options}


@pytest.mark.parametrize("has_history", [True, False])
@pytest.mark.parametrize("is_fresh", [True, False])
def test_no_rollback_returns_to_a_rejected_version(tmp_path, has_history, is_fresh):
    served = tmp_path / "served"
    for word in ("a", "bad", "c"):
        put(built := tmp_path / (word if is_fresh else "built"), word)
        if not has_history:
            forget(built)
        ship(built, served)
        assert word_of(served) == word
        if word != "a":
            rollback(served)
            assert word_of(served) == "a"


def test_a_rollback_by_an_earlier_release_is_remembered(tmp_path):
    put(tmp_path, "a")
    pointer = (tmp_path / "CURRENT").read_text()
    put(tmp_path, "bad")
    forget(tmp_path)
    (tmp_path / "CURRENT").write_text(pointer)
    put(tmp_path, "c")
    assert states(tmp_path) == {1: "served", 2: "rejected", 3: "current"}
    assert rollback(tmp_path).version == 1


def test_a_rollback_undoes_the_promotion_of_an_older_or_rejected_version(tmp_path):
    for word in "abc":
        put(tmp_path, word)
    promote(tmp_path, version=1, force=True)
    assert rollback(tmp_path).version == 3
    promote(tmp_path, version=1, force=True)
    put(tmp_path, "d", keep=4)
    assert [rollback(tmp_path).version for _ in range(3)] == [1, 3, 2]


def test_two_bad_builds_and_any_staged_ones_leave_the_good_version(tmp_path):
    for word in ("good", "bad", "worse"):
        put(tmp_path, word)
    for _ in range(4):
        put(tmp_path, "staged", stage=True)
    assert states(tmp_path) == {1: "served", 2: "served", 3: "current"} | dict.fromkeys(
        (5, 6, 7), "staged"
    )
    assert [rollback(tmp_path).version for _ in range(2)] == [2, 1]
    assert promote(tmp_path, force=True).version == 7
    assert [states(tmp_path).get(number) for number in (1, 2, 3)] == ["served", "rejected", None]


@pytest.mark.parametrize("is_rolled_back", [False, True])
def test_a_staged_version_that_was_passed_over_is_promoted_only_by_number(tmp_path, is_rolled_back):
    put(tmp_path, "first")
    put(tmp_path, "bad", stage=True)
    put(tmp_path, "mended", stage=True)
    promote(tmp_path, force=True)
    compared = diff(tmp_path)
    assert (compared.old.version, compared.new.version) == (1, 3)
    if is_rolled_back:
        rollback(tmp_path)
    with pytest.raises(BuildError, match="--version 2"):
        promote(tmp_path, force=True)
    assert word_of(tmp_path) == ("first" if is_rolled_back else "mended")
    assert promote(tmp_path, version=2, force=True).version == 2


def test_a_second_staged_extension_does_not_drop_the_first(tmp_path):
    def extend(word, **options):
        build(([word], [[1, 2]]), tmp_path, extend=True, stage=True, **options)

    put(tmp_path, "a")
    extend("b")
    with pytest.raises(BuildError, match=r"staged version 2.*--force"):
        extend("c")
    assert states(tmp_path) == {1: "current", 2: "staged"}
    extend("c", force=True)
    promote(tmp_path)
    extend("d")
    promote(tmp_path)
    assert Index.open(tmp_path).vocabulary() == ["a", "c", "d"]


def test_shipping_a_version_again_brings_only_its_sets(tmp_path):
    built, served = tmp_path / "built", tmp_path / "served"
    put(served, "good")
    put(built, "bad")
    for name in "abc":
        add_set(built, name, ["bad"])
        info = promote(served, source=built, force=True)
    assert (info.version, list(info.sets)) == (2, ["a", "b", "c"])
    rollback(served)
    assert word_of(served) == "good"


def test_shipping_a_version_again_mends_it(tmp_path):
    built, served = tmp_path / "built", tmp_path / "served"
    put(built, "a")
    promote(served, source=built)
    (current(served) / "vectors.f32").write_bytes(b"12345678")
    assert promote(served, source=built).version == 2
    assert word_of(served) == "a"


def test_a_refused_version_brings_no_set(tmp_path):
    built, served = tmp_path / "built", tmp_path / "served"
    for root, word in ((served, "a"), (built, "b")):
        put(root, word)
        add_set(root, "team", [word])
    add_set(built, "other", ["b"])
    with pytest.raises(BuildError, match="lacks 1"):
        promote(served, source=built)
    assert [json.loads(path.read_text())["lines"] for path in served.glob("sets/*")] == [["a"]]


def test_a_folder_may_start_with_a_staged_version(tmp_path):
    put(built := tmp_path / "built", "a", stage=True)
    assert states(built) == {1: "staged"}
    with pytest.raises(InvalidIndexError, match="promote"):
        Index.open(built)
    assert promote(tmp_path / "served", source=built) == promote(built)


def test_the_guard_counts_words(tmp_path):
    build(index=(index := tmp_path / "index"), **numbered(range(100)))
    others = numbered(range(11, 200))
    refused = "lacks 11 of the current words, such as .w0., .w1.*--force"
    with pytest.raises(BuildError, match=refused):
        build(index=index, **others)
    build(index=tmp_path / "other", **others)
    with pytest.raises(BuildError, match=refused):
        promote(index, source=tmp_path / "other")
    build(index=index, stage=True, **others)
    with pytest.raises(BuildError, match=refused):
        promote(index)
    assert states(index) == {1: "current", 2: "staged"}
    assert build(index=index, **numbered(range(10, 110))).version == 3


def test_promote_from_rewrites_no_file(tmp_path):
    built, served = tmp_path / "built", tmp_path / "served"
    put(built, "a")
    add_set(built, "team", ["a"])
    add_set(built, "gone", ["a"])
    promote(served, source=built)
    add_set(served, "local", ["a"])
    remove_set(built, "gone")
    add_set(built, "team", ["a", "b"])
    build((["a"], [[2, 1]]), built, exact=True)
    opened, kept = Index.open(served), tmp_path / "links"
    subprocess.run(["cp", "-rl", served, kept], check=True)  # links see any write in place
    before = {path: path.stat().st_mtime_ns for path in kept.glob("[Cvs]*/*")}
    info = promote(served, source=built)
    assert info.version == 2
    assert {name: each.lines for name, each in info.sets.items()} == {"local": 1, "team": 2}
    assert {path: path.stat().st_mtime_ns for path in before} == before
    assert content(served) == content(built)
    assert opened.vocabulary() == ["a"]


@pytest.mark.parametrize("damaged", ["version-*/vectors.f32", "sets/team.json", "CURRENT"])
def test_nothing_is_installed_from_a_damaged_folder(tmp_path, damaged):
    built, served = tmp_path / "built", tmp_path / "served"
    put(served, "a")
    put(built, "a")
    add_set(built, "first", ["a"])
    add_set(built, "team", ["a"])
    next(built.glob(damaged)).write_bytes(b"12345678")
    before = sorted(served.rglob("*"))
    for target in (served, tmp_path / "new"):
        with pytest.raises(InvalidIndexError, match="damaged"):
            promote(target, source=built)
    assert sorted(served.rglob("*")) == before
    assert not (tmp_path / "new").exists()


@pytest.mark.parametrize("name", ["sets/team.json", "history/diary.txt"])
def test_promote_from_spares_other_files(tmp_path, name):
    put(tmp_path / "built", "a")
    add_set(tmp_path / "built", "team", ["a"])
    (path := tmp_path / "served" / name).parent.mkdir(parents=True)
    path.write_text("precious")
    with pytest.raises(BuildError, match=path.parent.name):
        promote(tmp_path / "served", source=tmp_path / "built")
    assert path.read_text() == "precious"


def test_a_damaged_version_is_not_promoted(tmp_path):
    put(tmp_path, "a")
    put(tmp_path, "a", stage=True)
    next(tmp_path.glob("version-000002-*/manifest.json")).write_text("{")
    with pytest.raises(InvalidIndexError, match="damaged"):
        promote(tmp_path, force=True)
    assert [(each.state, each.size) for each in versions(tmp_path)] == [
        ("current", 1),
        ("staged", None),
    ]


def test_the_commands_on_a_folder_of_format_1(old, tmp_path):
    assert "staged" in run("build", old, old, "--stage", "--keep", 1).stderr
    listed = json.loads(run("versions", old, "--json").stdout)
    assert [(each["number"], each["state"]) for each in listed] == [(1, "current"), (2, "staged")]
    assert [each["time"] is None for each in listed] == [True, False]
    assert listed[0]["size"] == Index.open(old).info().size
    assert json.loads(run("promote", old, "--json").stdout)["version"] == 2
    assert rollback(old).version == 1
    assert re.search(r"1  current .*\n +2  rejected  20", run("versions", old).stdout)
    assert run("promote", tmp_path / "new", "--from", old).returncode == 0
    assert content(tmp_path / "new") == content(FORMAT_1)
