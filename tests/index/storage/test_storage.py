import json
import shutil
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest

from nearword.errors import InvalidIndexError
from nearword.index import Index
from tests.helpers.oracle import Oracle, recall, sample


@pytest.fixture
def version(folder, tmp_path):
    (path,) = shutil.copytree(folder, tmp_path / "copy").glob("version-*")
    return path


def flip_a_bit(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)


@pytest.mark.parametrize(
    "damage",
    [
        flip_a_bit,
        lambda path: path.write_bytes(path.read_bytes()[:-4]),
        lambda path: path.write_bytes(b""),
        lambda path: path.unlink(),
    ],
)
def test_damage_to_any_file_is_noticed(version, damage):
    for path in [*version.iterdir(), version.parent / "CURRENT"]:
        whole = path.read_bytes()
        damage(path)
        with pytest.raises(InvalidIndexError):
            Index.open(version.parent)
        path.write_bytes(whole)
    assert Index.open(version.parent).info().size == 3000


def test_a_later_format_is_refused(version):
    manifest = version / "manifest.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format": 4}))
    with pytest.raises(InvalidIndexError, match=r"format 4.*upgrade"):
        Index.open(version.parent)


def test_an_index_of_format_1_opens_whole():
    """The folder was built once from `sample(2500, 8)`. Never build it again."""
    index = Index.open(Path(__file__).with_name("format-1"))
    words = index.vocabulary()
    oracle = Oracle(words, index.vectors(words))
    assert words == [f"w{row}" for row in range(2500)]
    assert index.info().kind == "approximate"
    assert index.similarity("w1", "w2") == pytest.approx(0.1437232, abs=1e-6)
    assert np.mean([recall(index.neighbours(w), oracle.neighbours(w)) for w in words[:400]]) >= 0.99


def test_format_1_says_once_how_to_get_its_speed_back(tmp_path, caplog):
    old = shutil.copytree(Path(__file__).with_name("format-1"), tmp_path / "old")
    Index.open(old), Index.open(old)
    assert caplog.text.count(f"nearword build {old} {old}") == 1


def test_an_index_of_format_2_opens_whole():
    """The folder was built once from `sample(1200, 8)`, with a graph. Never build it again."""
    index = Index.open(Path(__file__).with_name("format-2"))
    words = index.vocabulary()
    oracle = Oracle(*sample(1200, 8))
    assert words == oracle.words
    assert (index.info().kind, index.info().stored_lists) == ("approximate", 100)
    np.testing.assert_allclose(index.vectors(words), oracle.raw, rtol=1e-6)
    assert np.mean([recall(index.neighbours(w), oracle.neighbours(w)) for w in words]) >= 0.99


def test_what_is_no_index_is_named(tmp_path):
    (tmp_path / "glove.txt").write_text("a 1 2\n")
    for path in (tmp_path, tmp_path / "absent", tmp_path / "glove.txt"):
        with pytest.raises(InvalidIndexError, match="nearword build"):
            Index.open(path)


def test_words_and_vectors_can_be_read_as_the_format_page_says(version, oracle):
    text, offsets = (
        (version / "words.utf8").read_bytes(),
        np.fromfile(version / "offsets.u64", "<u8"),
    )
    assert [text[a:b].decode() for a, b in pairwise(offsets)] == oracle.words
    units = np.fromfile(version / "vectors.f32", "<f4").reshape(3000, -1)
    lengths = np.fromfile(version / "lengths.f64", "<f8")
    np.testing.assert_allclose(units * lengths[:, None], oracle.raw, rtol=1e-6)
