"""A file appears whole or not at all, and scratch does not pile up."""

import os
import subprocess
import sys

import pytest

from nearword.errors import BuildError
from nearword.index_builder.output import replacing

WRITER = """
import sys, pathlib
from nearword.index_builder.output import replacing
with replacing(pathlib.Path(sys.argv[1]), False) as pending:
    pending.write_text("half")
    print(pending, flush=True)
    input()
"""


def write(target, force=False):
    with replacing(target, force) as pending:
        pending.write_text("whole")


def test_scratch_is_cleared_once_its_run_is_dead_and_no_sooner(tmp_path):
    command = [sys.executable, "-c", WRITER, tmp_path / "slow"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as writer:
        pending = writer.stdout.readline().strip()
        write(tmp_path / "a")
        assert os.path.getsize(pending) == len("half")
        writer.kill()
    write(tmp_path / "b")
    assert sorted(os.listdir(tmp_path)) == ["a", "b"]


def test_a_folder_that_only_looks_like_scratch_stays(tmp_path):
    (mine := tmp_path / ".nearword-mine").mkdir()
    (mine / "lock").touch()
    (mine / "output").write_text("precious")
    write(tmp_path / "a")
    assert sorted(os.listdir(mine)) == ["lock", "output"]


def test_a_file_that_appears_during_the_work_stays(tmp_path):
    with pytest.raises(BuildError, match="--force"), replacing(tmp_path / "a", False) as pending:  # noqa: PT012
        pending.write_text("late")
        write(tmp_path / "a")
    assert (tmp_path / "a").read_text() == "whole"
    assert os.listdir(tmp_path) == ["a"]


@pytest.mark.parametrize("make", [os.mkdir, os.mkfifo])
def test_force_replaces_only_a_regular_file(tmp_path, make):
    make(tmp_path / "a")
    with pytest.raises(BuildError, match="not a regular file"):
        write(tmp_path / "a", force=True)
