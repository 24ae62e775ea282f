"""The builder's choice of search, and its recall on data in no order of frequency."""

import json

import numpy as np
import pytest

from nearword.errors import BuildError
from nearword.index import Index
from nearword.index.search import ways
from nearword.index_builder import build
from tests.helpers.oracle import Oracle, assert_ranking, recall, sample


@pytest.mark.parametrize(("dimension", "goal"), [(50, 0.99), (300, 0.99), (33, 0.9)])
def test_recall_reaches_the_goal(tmp_path, rng, dimension, goal):
    oracle = Oracle(*sample(21_000, dimension))
    # Stored lists miss nothing, and by default they would answer for nearly all of these words.
    info = build((oracle.words, oracle.raw), tmp_path, recall=goal, stored_lists=0)
    assert info.kind == "approximate"
    assert min(info.recall.values()) >= goal
    index, triples = Index.open(tmp_path), rng.choice(oracle.words, (500, 3)).tolist()
    assert (
        np.mean([recall(index.neighbours(a), oracle.neighbours(a)) for a, _, _ in triples]) >= goal
    )
    assert np.mean([recall(index.analogy(*t), oracle.analogy(*t)) for t in triples]) >= goal


@pytest.mark.parametrize(
    ("options", "stored"), [({"exact": True}, 0), ({"recall": 1, "stored_lists": 500}, 500)]
)
def test_an_exact_index(tmp_path, options, stored):
    oracle = Oracle(*sample(21_000, 16))
    info = build((oracle.words, oracle.raw), tmp_path, **options)
    assert (info.kind, info.factory, info.stored_lists) == ("exact", "Flat", stored)
    subjects = oracle.words[480:520]
    for subject, found in zip(
        subjects, Index.open(tmp_path).neighbours_many(subjects), strict=True
    ):
        assert_ranking(found, oracle.neighbours(subject))


@pytest.mark.parametrize(("stored", "of_first_words"), [(30, 0), ("all", 200)])
def test_lists_go_to_the_commonest_words(tmp_path, rng, stored, of_first_words):
    oracle, folder = Oracle(*sample(200, 16)), tmp_path / "index"
    by_frequency = rng.permutation(oracle.words).tolist()
    counts = tmp_path / "counts.txt"
    counts.write_text("".join(f"{word} {999 - at}\n" for at, word in enumerate(by_frequency)))
    info = build((oracle.words, oracle.raw), folder, counts=counts, stored_lists=stored)
    index, count = Index.open(folder), of_first_words or stored
    assert info.stored_lists == index.info().stored_lists == count
    with ways.recorded() as answered:
        for word in by_frequency:
            assert_ranking(index.neighbours(word), oracle.neighbours(word))
    assert answered == ["stored list"] * count + ["float scan"] * (200 - count)
    for word, found in zip(by_frequency, index.neighbours_many(by_frequency), strict=True):
        assert_ranking(found, oracle.neighbours(word))
    # Earlier releases take this key to count the first words.
    (manifest,) = folder.glob("version-*/manifest.json")
    assert json.loads(manifest.read_text())["stored_lists"] == of_first_words


def test_many_equal_vectors_still_give_k_results(tmp_path):
    words, vectors = sample(21_000, 8)
    vectors[::2] = vectors[0]
    build((words, vectors), tmp_path, stored_lists=40)
    index = Index.open(tmp_path)
    for subject in words[:80]:
        found = dict(index.neighbours(subject))
        assert len(found) == 10
        assert subject not in found


@pytest.mark.parametrize("size", [1, 2, 5])
def test_a_vocabulary_smaller_than_k(tmp_path, size):
    build(sample(size, 4), tmp_path)
    assert len(Index.open(tmp_path).neighbours("w0")) == size - 1


@pytest.mark.parametrize("options", [{"recall": 99}, {"limit": 0}, {"stored_lists": -1}])
def test_bad_settings(tmp_path, options):
    with pytest.raises(BuildError):
        build(sample(5, 4), tmp_path, **options)
