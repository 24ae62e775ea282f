"""Whatever happens to a build, the last index opens."""

import itertools
import os
import re
import resource
import subprocess

import pytest

from nearword.errors import BuildError
from nearword.index import Index
from nearword.index_builder import build, promote, rollback, versions
from tests.helpers.killing import killer
from tests.helpers.processes import NEARWORD, wait_for


def put(folder, word, **options):
    return build(([word], [[1, 2]]), folder, exact=True, force=True, **options)


def names(folder):
    """The folder's entries, with versions' build times left off."""
    found = set(os.listdir(folder)) - {".lock", "history"}
    return sorted(re.sub(r"-[0-9a-f]{16}$", "", name) for name in found)


def test_only_as_many_versions_stay_as_asked(tmp_path):
    first = put(tmp_path, "a"), Index.open(tmp_path)
    assert [put(tmp_path, word, keep=2).version for word in "bc"] == [2, 3]
    assert names(tmp_path) == ["CURRENT", "version-000002", "version-000003"]
    assert first[1].vocabulary() == ["a"]


def test_rollback(tmp_path):
    put(tmp_path, "a")
    put(tmp_path, "b")
    assert rollback(tmp_path).version == 1
    assert Index.open(tmp_path).vocabulary() == ["a"]
    with pytest.raises(BuildError, match="no earlier version"):
        rollback(tmp_path)
    assert put(tmp_path, "c").version == 3
    assert rollback(tmp_path).version == 1


def test_a_build_over_a_damaged_version_keeps_the_last_good_one(tmp_path):
    put(tmp_path, "a")
    put(tmp_path, "b")
    next(tmp_path.glob("version-000002-*/words.utf8")).write_bytes(b"x")
    put(tmp_path, "c", keep=2)
    rollback(tmp_path)
    assert Index.open(tmp_path).vocabulary() == ["a"]


@pytest.mark.parametrize("name", ["thesis.tex", "CURRENT", "version-000001"])
def test_a_folder_of_other_things_is_refused(tmp_path, name):
    (tmp_path / name).write_text("precious")
    for target in (tmp_path, tmp_path / name):
        with pytest.raises(BuildError, match="INDEX must be"):
            put(target, "a")
    assert os.listdir(tmp_path) == [name]
    assert (tmp_path / name).read_text() == "precious"


@pytest.mark.parametrize("change", ["build", "promote", "promote from", "rollback"])
def test_a_kill_at_any_step(tmp_path, change):
    index, other, seen = tmp_path / "index", tmp_path / "other", set()
    put(other, "new")
    options = {"force": True, "keep": 2}
    function, arguments, options = {
        "build": (build, [(["new"], [[1, 2]]), index], options),
        "promote": (promote, [index], options),
        "promote from": (promote, [index], options | {"source": other}),
        "rollback": (rollback, [index], {}),
    }[change]
    with killer() as run_killed:
        for step in itertools.count():
            put(index, "new" if change == "rollback" else "older", keep=1)
            put(index, "old")
            put(index, "new", stage=True, keep=1)
            assert len(names(index)) == 4  # leftovers are cleared
            if not run_killed(step, function, *arguments, **options):
                break
            seen.update(now := Index.open(index).vocabulary())
            assert all(Index.open(index, each.number) for each in versions(index))
            if change != "rollback":
                rollback(index)
                assert Index.open(index).vocabulary() == ["old" if now == ["new"] else "older"]
    assert seen == {"old", "new"}


def test_a_full_disk(tmp_path):
    put(tmp_path / "index", "old")
    (tmp_path / "big.txt").write_text("".join(f"w{at} 1 2 3 4\n" for at in range(9000)))
    done = subprocess.run(
        [*NEARWORD, "build", tmp_path / "big.txt", tmp_path / "index"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000)),
        capture_output=True,
        text=True,
    )
    assert done.stderr.startswith("error: cannot write")
    assert names(tmp_path / "index") == ["CURRENT", "version-000001"]
    assert Index.open(tmp_path / "index").vocabulary() == ["old"]


def test_two_builds_cannot_mix(tmp_path):
    command = [*NEARWORD, "build", "/dev/stdin", tmp_path]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as first:
        wait_for((tmp_path / ".nearword-tmp-staging").exists)
        with pytest.raises(BuildError, match="another build"):
            put(tmp_path, "second")
        first.communicate(b"first 1 2\n")
    assert Index.open(tmp_path).vocabulary() == ["first"]
