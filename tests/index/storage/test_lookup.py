"""Long lists of words, which a compiled kernel looks up, against a dict."""

import numpy as np
import pytest

from nearword.errors import InvalidQueryError, UnknownWordError
from nearword.index import Index
from nearword.index_builder import build


@pytest.fixture(scope="module")
def words():
    """Many are the start of another, and each vector tells its row."""
    rng = np.random.default_rng(0)
    drawn = ("".join(rng.choice(list("abé猫😀"), rng.integers(1, 9))) for _ in range(12_000))
    return list(dict.fromkeys(["x" * 4096, *drawn]))


@pytest.fixture(scope="module")
def index(words, tmp_path_factory):
    assert len(words) > 5000  # a smaller index loads no kernels
    folder = tmp_path_factory.mktemp("lookup")
    build((words, [[1.0, row] for row in range(len(words))]), folder, exact=True)
    return Index.open(folder)


def rows_of(index, words):
    return index.vectors(words)[:, 1].round().tolist()


@pytest.mark.parametrize("count", [0, 15, 16, 49, 4096, 4097, 20_000])
def test_each_word_finds_its_row(index, words, rng, count):
    rows = rng.integers(len(words), size=count).tolist()
    assert rows_of(index, [words[row] for row in rows]) == rows


def test_other_spellings_are_found_too(index, words):
    assert rows_of(index, [word.upper() for word in words[:200]]) == list(range(200))


@pytest.mark.parametrize("unknown", [["", "q"], ["a\0b"], ["\0"]])
def test_every_unknown_word_is_listed(index, words, unknown):
    with pytest.raises(UnknownWordError) as caught:
        index.neighbours(words[1], among=[*words[:5000], *unknown, *words[:20], "zz"])
    assert list(caught.value.words) == [*unknown, "zz"]


@pytest.mark.parametrize("count", [1, 100])
@pytest.mark.parametrize(
    ("unfit", "message"),
    [
        (0.5, "must be a str"),
        (b"a", "must be a str"),
        ("\ud800", "surrogate"),
        ("x" * 4097, "long"),
    ],
)
def test_unfit_words_are_refused(index, words, count, unfit, message):
    for option in ("among", "exclude"):
        with pytest.raises(InvalidQueryError, match=message):
            index.neighbours(words[1], **{option: [*words[:count], unfit]})
