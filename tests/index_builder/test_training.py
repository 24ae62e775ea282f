import gzip
from collections import Counter

import numpy as np
import pytest

from nearword.errors import BuildError
from nearword.index_builder import train
from nearword.index_builder.training import corpus, matrix
from tests.helpers.oracle import unit

EIGHT = (
    "The dog run. A cat run. A dog sleep. The cat sleep. "
    "A dog bark. The cat meows. The bird fly. A bird sleep."
)


@pytest.fixture
def learn(tmp_path):
    def learn(text, **options):
        (tmp_path / "corpus").write_bytes(text if isinstance(text, bytes) else text.encode())
        options = {"window": 1, "weighting": "counts", "dim": 0} | options
        train(tmp_path / "corpus", tmp_path / "vectors", force=True, **options)
        rows = (line.split(" ") for line in (tmp_path / "vectors").read_text().splitlines())
        return {word: list(map(float, values)) for word, *values in rows}

    return learn


def test_the_eight_sentences(learn):
    rows = learn(EIGHT)
    assert rows["dog"] == [2, 1, 0, 0, 0, 0, 0, 1, 1, 1]
    dog, cat, bird = unit(np.array([rows["dog"], rows["cat"], rows["bird"]]))
    assert (dog @ cat, dog @ bird) == pytest.approx((0.75, 0.7071), abs=1e-4)


@pytest.mark.parametrize(
    "saved",
    [
        EIGHT.upper().encode("utf-8-sig"),
        gzip.compress(EIGHT.encode()),
        EIGHT.replace(". ", "\r\n\r\n"),
        EIGHT.replace(". ", "\n  \n"),
        EIGHT.replace(". ", '?!" ').replace(" dog ", ",\n(dog) — "),
        EIGHT.encode() + b" \x92 caf\xe9.",
    ],
)
def test_how_the_text_was_saved_makes_no_difference(learn, saved):
    assert learn(saved) == learn(EIGHT)


def test_words_keep_their_inner_marks(learn):
    assert set(learn("Don’t re-use 3.14 हिन्दी")) == {"don't", "re-use", "3.14", "हिन्दी"}


@pytest.mark.parametrize("window", [1, 3])
def test_counts_and_ppmi_match_a_plain_count_across_blocks(learn, rng, monkeypatch, window):
    monkeypatch.setattr(corpus, "BLOCK_BYTES", 61)
    monkeypatch.setattr(matrix, "_PAIRS_PER_STEP", 50)
    sentences = [[f"é{n}" for n in rng.zipf(1.5, rng.integers(1, 12)) % 40] for _ in range(300)]
    text = "".join(" ".join(words) + rng.choice([". ", "\n\n", "\r\n \r\n"]) for words in sentences)
    seen = Counter(word for words in sentences for word in words)
    kept = sorted(word for word in seen if seen[word] >= 12)
    counts = np.zeros((len(kept), len(kept)))
    for words in sentences:
        for i, j in np.ndindex(len(words), len(words)):
            if 0 < abs(i - j) <= window and words[i] in kept and words[j] in kept:
                counts[kept.index(words[i]), kept.index(words[j])] += 1
    with np.errstate(divide="ignore"):
        ppmi = np.log(counts * counts.sum() / np.outer(counts.sum(1), counts.sum(0))).clip(0)
    for weighting, expected in (("counts", counts), ("ppmi", ppmi)):
        rows = learn(text, window=window, weighting=weighting, min_count=12)
        np.testing.assert_allclose([rows[word] for word in kept], expected, atol=1e-5)


@pytest.mark.parametrize("small", [0, 1000])
def test_reduction_is_the_truncated_svd(learn, monkeypatch, small):
    monkeypatch.setattr(matrix, "_SMALL_MATRIX", small)
    left, sizes, _ = np.linalg.svd(list(learn(EIGHT).values()))
    expected, found = left[:, :2] * sizes[:2], np.array(list(learn(EIGHT, dim=2).values()))
    np.testing.assert_allclose(found @ found.T, expected @ expected.T, atol=0.01)


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        ("", {}, "no words"),
        ("One. Two.", {}, "occur together"),
        (EIGHT, {"min_count": 99}, "occur together"),
        (EIGHT, {"window": 0}, "window"),
        (EIGHT.encode("utf-16"), {}, "--encoding utf-16"),
        (("кот спит " * 20).encode("cp1251"), {}, "--encoding"),
    ],
)
def test_a_refusal_keeps_the_old_vectors(learn, tmp_path, text, options, cause):
    (tmp_path / "vectors").write_text("old 1 2\n")
    with pytest.raises(BuildError, match=cause):
        learn(text, **options)
    assert (tmp_path / "vectors").read_text() == "old 1 2\n"


def test_the_corpus_is_never_overwritten(tmp_path):
    (path := tmp_path / "corpus").write_text(EIGHT)
    with pytest.raises(BuildError, match="is the corpus"):
        train(path, path)
