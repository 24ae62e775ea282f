"""Whatever happens to a build, the last index opens."""

import itertools
import os
import re
import resource
import signal
import subprocess
import sys

import pytest

from nearword.errors import BuildError
from nearword.index import Index
from nearword.index_builder import build, rollback
from tests.processes import NEARWORD, wait_for

KILLED_AT_STEP = """
import os, signal, sys
from nearword.index_builder import build

steps, folder = int(sys.argv[1]), sys.argv[2]

def count(event, arguments):
    global steps
    if event.startswith(("os.", "shutil.")) or (event == "open" and folder in str(arguments[0])):
        if (steps := steps - 1) == -1:
            os.kill(os.getpid(), signal.SIGKILL)

sys.addaudithook(count)
build((["new"], [[1, 2]]), folder, exact=True)
"""


def put(folder, word):
    return build(([word], [[1, 2]]), folder, exact=True)


def names(folder):
    """The folder's entries, with versions' build times left off."""
    return sorted(re.sub(r"-[0-9a-f]{16}$", "", n) for n in os.listdir(folder) if n != ".lock")


def test_only_the_current_and_previous_versions_stay(tmp_path):
    first = put(tmp_path, "a"), Index.open(tmp_path)
    assert [put(tmp_path, word).version for word in "bc"] == [2, 3]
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
    put(tmp_path, "c")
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


def test_a_build_killed_at_any_step(tmp_path):
    put(tmp_path, "old")
    seen = set()
    for step in itertools.count():
        put(tmp_path, "old")
        assert len(names(tmp_path)) == 3  # leftovers are cleared
        done = subprocess.run([sys.executable, "-c", KILLED_AT_STEP, str(step), tmp_path])
        if done.returncode == 0:
            break
        assert done.returncode == -signal.SIGKILL
        seen.update(Index.open(tmp_path).vocabulary())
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
