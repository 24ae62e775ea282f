"""No command loses a file that it did not write, or swaps an index for the wrong one."""

import os
import re
import resource
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from nearword.errors import BuildError
from nearword.index import Index
from nearword.index_builder import build, rollback, train
from tests.helpers.processes import NEARWORD

CORPUS = "chapter 1\nthe cat sat on the mat\nthe dog sat on the rug\n"


def put(folder, size=3, dimension=2, **options):
    vectors = np.random.default_rng(size).normal(size=(size, dimension))
    return build(([f"w{at}" for at in range(size)], vectors), folder, exact=True, **options)


def refusal(*arguments, **options):
    done = subprocess.run([*NEARWORD, *arguments], capture_output=True, text=True, **options)
    assert done.returncode == 1
    assert re.fullmatch("error: .*\n", done.stderr)
    return done.stderr


@pytest.mark.parametrize(
    "name", ["version-000001/thesis.tex", "version-000001/manifest.json", ".staging/a", ".next"]
)
def test_other_files_under_familiar_names_stay(tmp_path, name):
    (path := tmp_path / name).parent.mkdir(exist_ok=True)
    path.write_text("precious")
    for _ in range(3):
        put(tmp_path)
    rollback(tmp_path)
    assert path.read_text() == "precious"


@pytest.mark.parametrize("name", [".lock", "CURRENT"])
def test_another_programs_lock_or_pointer_is_refused(tmp_path, name):
    (tmp_path / "version-000001").mkdir()
    (tmp_path / name).write_text("precious")
    with pytest.raises(BuildError, match=name):
        put(tmp_path)
    assert (tmp_path / name).read_text() == "precious"


def test_a_note_in_an_old_version_stays(tmp_path):
    put(tmp_path)
    (note := next(tmp_path.glob("version-*")) / "notes.txt").write_text("precious")
    put(tmp_path)
    put(tmp_path)
    assert note.read_text() == "precious"


def test_a_half_copied_version_stays_and_blocks_nothing(tmp_path):
    put(index := tmp_path / "index", 3)
    for _ in range(2):
        put(tmp_path / "other", 50, 4)
    source = max((tmp_path / "other").glob("version-*"))
    copy = shutil.copytree(source, index / source.name)
    os.truncate(copy / "vectors.f32", 8)
    put(index, 4)
    assert sorted(os.listdir(copy)) == sorted(os.listdir(source))
    assert rollback(index).size == 3


@pytest.mark.parametrize(("size", "dimension"), [(89, 4), (100, 5)])
def test_another_shape_needs_force(tmp_path, size, dimension):
    put(index := tmp_path / "index", 100, 4)
    (tmp_path / "new").write_text("".join(f"w{n}{' 1.5' * dimension}\n" for n in range(size)))
    message = refusal("build", tmp_path / "new", index)
    assert re.search(f"100 words of 4 .* {size} words of {dimension} .*--force", message)
    assert Index.open(index).info().version == 1
    subprocess.run([*NEARWORD, "build", tmp_path / "new", index, "--force"], check=True)
    assert Index.open(index).info().version == 2


def test_a_tenth_may_go_but_a_damaged_pointer_lifts_no_check(tmp_path):
    put(tmp_path, 100)
    assert put(tmp_path, 90).size == 90
    (tmp_path / "CURRENT").write_text("?")
    with pytest.raises(BuildError, match="90 words"):
        put(tmp_path, 3)


@pytest.mark.parametrize("text", [CORPUS, "1 2 3\n3 2 1\n"])
def test_train_with_its_arguments_swapped(tmp_path, text):
    (corpus := tmp_path / "corpus").write_text(text)
    train(corpus, tmp_path / "vectors")
    with pytest.raises(BuildError, match="--force"):
        train(corpus, tmp_path / "vectors")
    subprocess.run([*NEARWORD, "train", corpus, tmp_path / "vectors", "--force"], check=True)
    assert "--force" in refusal("train", tmp_path / "vectors", corpus)
    with pytest.raises(BuildError, match="is the corpus"):
        train(corpus, corpus, force=True)
    assert corpus.read_text() == text


def test_plot_replaces_a_file_only_when_forced(tmp_path):
    put(tmp_path / "index")
    (picture := tmp_path / "a.svg").write_text(text := "<?xml drawn with matplotlib.org")
    command = ["plot", "w0", "w1", "w2", "--index", tmp_path / "index", "-o", picture]
    assert "--force" in refusal(*command)
    assert picture.read_text() == text
    subprocess.run([*NEARWORD, *command, "--force"], check=True)
    assert "<svg" in picture.read_text()


def test_rollback_on_a_full_disk(tmp_path):
    put(tmp_path)
    put(tmp_path)
    before = sorted(os.listdir(tmp_path))
    message = refusal(
        "rollback", tmp_path, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))
    )
    assert "cannot write" in message
    assert sorted(os.listdir(tmp_path)) == before
    assert Index.open(tmp_path).info().version == 2


def test_the_dockerfile_builds_the_image_that_the_manifests_run():
    deploy = Path(__file__).parents[2] / "deploy"
    manifests = "".join(path.read_text() for path in deploy.glob("*.yaml"))
    used = set(re.findall(r"image: (\S+)", manifests))
    assert used == set(re.findall(r" -t (\S+)", (deploy / "Dockerfile").read_text()))
