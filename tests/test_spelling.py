"""Words as people type them, in process and through a server."""

import unicodedata

import pytest

from nearword.errors import UnknownWordError
from nearword.index_builder import build, train
from tests.conftest import interface
from tests.oracle import sample
from tests.processes import Server

DECOMPOSED = unicodedata.normalize("NFD", "blésté")
STORED = [DECOMPOSED, "didn't", "l’eau", "l'eau", "straße", "New_York", "los-angeles", "italy"]


@pytest.fixture(scope="module", params=["Index", "Client"])
def words(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("spelling")
    build((STORED, sample(len(STORED), 8)[1]), folder)
    with Server(folder) as server, interface(request.param, folder, server) as opened:
        yield opened


@pytest.mark.parametrize(
    ("typed", "stored"),
    [("blésté", DECOMPOSED), ("BLÉSTÉ", DECOMPOSED), ("Didn’t", "didn't"), ("l’eau", "l’eau")],
)
def test_the_same_word_in_another_form_is_found(words, typed, stored):
    assert {*STORED} - dict(words.neighbours(typed)).keys() == {stored}


@pytest.mark.parametrize(
    ("typed", "stored"),
    [
        ("STRASSE", "straße"),
        ("new york", "New_York"),
        ("NEW-YORK", "New_York"),
        ("Los Angeles", "los-angeles"),
        ("blést", DECOMPOSED),
        ("itlay", "italy"),
    ],
)
def test_suggestions_in_single_calls_and_batches(words, typed, stored):
    with pytest.raises(UnknownWordError) as caught:
        words.neighbours(typed)
    batches = words.neighbours_many([typed]), words.similarity_many([(typed, "italy")])
    for error in (caught.value, *(batch[0] for batch in batches)):
        assert (error.suggestions, error.examples) == ({typed: [stored]}, [])


@pytest.mark.parametrize("pattern", ["/c/xx/{}", "{}_NOUN", "{}|NN", "en:{}"])
def test_decorated_words_are_shown(serve, tmp_path, pattern):
    stored = [pattern.format(word) for word in ("blen", "korv", "plim", "zaru")]
    build((stored, sample(4, 4)[1]), tmp_path)
    with interface("Client", tmp_path, serve(tmp_path)) as client:
        known, unknown = client.neighbours_many(["korv", "other"])
    assert known.suggestions == {"korv": [stored[1]]}
    assert f"look like '{stored[0]}'" in str(unknown)


def test_train_keeps_phrases_whole_and_drops_emphasis(tmp_path):
    (tmp_path / "corpus").write_text("They didn’t see Port_Zaru. _Really_ they __did__ not.\n" * 2)
    train(tmp_path / "corpus", tmp_path / "vectors", dim=2)
    build(tmp_path / "vectors", tmp_path / "index")
    with interface("Index", tmp_path / "index", None) as index:
        assert {*index.vocabulary()} == {
            "they",
            "didn't",
            "see",
            "port_zaru",
            "really",
            "did",
            "not",
        }
        assert index.contains("didn’t")
