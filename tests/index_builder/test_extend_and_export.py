import json

import numpy as np
import pytest
from gensim.models import KeyedVectors

from nearword.errors import BuildError
from nearword.index import Index
from nearword.index_builder import build, export, rollback
from tests.helpers.commands import run
from tests.helpers.oracle import sample


def test_extending_replaces_in_place_and_adds_at_the_end(tmp_path):
    words, vectors = sample(300, 4)
    index = tmp_path / "index"
    build((words, vectors), index, stored_lists=7)
    (tmp_path / "more.txt").write_text("new 1 2 3 4\nw5 4 3 2 1\n")
    done = run("build", tmp_path / "more.txt", index, "--extend")
    assert "replaced: 1; added: 1" in done.stderr
    opened, expected = Index.open(index), np.vstack([vectors, [1, 2, 3, 4]])
    expected[5] = 4, 3, 2, 1
    assert opened.vocabulary() == [*words, "new"]
    np.testing.assert_allclose(opened.vectors([*words, "new"]), expected, rtol=1e-6)
    assert (opened.info().version, opened.info().stored_lists) == (2, 7)
    assert rollback(index).size == 300


def test_extending_keeps_exact_unless_told_otherwise(tmp_path):
    build(sample(50, 2), tmp_path, exact=True)
    assert build((["a"], [[1, 2]]), tmp_path, extend=True).stored_lists == 0
    assert build((["b"], [[1, 3]]), tmp_path, extend=True, stored_lists=3).stored_lists == 3


def test_extending_needs_an_index_of_the_same_dimension(tmp_path):
    with pytest.raises(BuildError, match="no index to extend"):
        build((["a"], [[1, 2]]), tmp_path, extend=True)
    build(sample(50, 3), tmp_path)
    with pytest.raises(BuildError, match=r"have 2 values.*have 3"):
        build((["a"], [[1, 2]]), tmp_path, extend=True, force=True)


def test_gensim_and_numpy_read_an_export(tmp_path):
    words, vectors = sample(300, 5)
    words[:3] = "кошка", '"', "7"
    build((words, vectors), tmp_path / "index")
    stored = Index.open(tmp_path / "index").vectors(words)
    for name in ("out.vec", "out.npy"):
        (tmp_path / name).write_text("older")
        assert run("export", tmp_path / "index", tmp_path / name, "--force").returncode == 0
    model = KeyedVectors.load_word2vec_format(tmp_path / "out.vec")
    assert model.index_to_key == (tmp_path / "out.words.txt").read_text().splitlines() == words
    np.testing.assert_array_equal(model.vectors, stored)
    np.testing.assert_array_equal(np.load(tmp_path / "out.npy"), stored)


def test_a_word_with_a_line_break_is_exported_only_where_it_survives(tmp_path):
    build((["a\nb", "c"], [[1, 2], [3, 4]]), tmp_path / "index")
    with pytest.raises(BuildError, match="--format npy"):
        export(tmp_path / "index", tmp_path / "out.vec")
    _, listed = export(tmp_path / "index", tmp_path / "out.npy")
    assert json.loads(listed.read_text()) == ["a\nb", "c"]


@pytest.mark.parametrize(
    ("target", "precious", "content"),
    [
        ("a", "a", b"my thesis"),
        ("model.bin", "model.bin", b"1 1\ncat \0\0\x80?"),
        ("edges", "edges", b"1 2\n2 3\n"),
        ("a.npy", "a.npy", b"\x93NUMPY"),
        ("a.npy", "a.words.txt", b"cat\n"),
    ],
)
def test_an_export_replaces_a_file_only_when_forced(tmp_path, target, precious, content):
    build(sample(5, 2), tmp_path / "index")
    (tmp_path / target).touch()
    (tmp_path / precious).write_bytes(content)
    before = {path: path.read_bytes() for path in tmp_path.iterdir() if path.is_file()}
    with pytest.raises(BuildError, match=f"{precious} exists.*--force"):
        export(tmp_path / "index", tmp_path / target)
    assert {path: path.read_bytes() for path in tmp_path.iterdir() if path.is_file()} == before
    export(tmp_path / "index", tmp_path / target, force=True)
    assert (tmp_path / precious).read_bytes() != content


@pytest.mark.parametrize("format", ["npy", "word2vec", "neighbours"])
def test_a_folder_is_no_file_to_export_to(tmp_path, monkeypatch, format):
    monkeypatch.chdir(tmp_path)
    build((["a", "b"], [[1, 0], [1, 1]]), "index", exact=True)
    with pytest.raises(BuildError, match="not a regular file"):
        export("index", ".", format=format)
