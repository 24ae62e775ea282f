"""Words as people type them, in process and through a server."""

import random
import unicodedata

import numpy as np
import pytest

from nearword.errors import UnknownWordError
from nearword.index import Index, cancellation
from nearword.index.text import slips
from nearword.index_builder import build, train
from tests.conftest import interface
from tests.helpers.oracle import sample
from tests.helpers.processes import Server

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
        ("tialyy", "italy"),
        ("new_yrok", "New_York"),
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


def close_to(folder, stored, **options):
    build((stored, sample(len(stored), 4)[1]), folder, **options)
    return Index.open(folder)._vocabulary.close_to


def edits(first, second):
    """The Damerau-Levenshtein distance, by Lowrance and Wagner's recurrence."""
    table = {(i, 0): i for i in range(len(first) + 1)} | {(0, j): j for j in range(len(second) + 1)}
    for i, a in enumerate(first, 1):
        for j, b in enumerate(second, 1):
            ways = [table[i - 1, j] + 1, table[i, j - 1] + 1, table[i - 1, j - 1] + (a != b)]
            k, m = first.rfind(b, 0, i - 1), second.rfind(a, 0, j - 1)
            if k >= 0 and m >= 0:
                ways.append(table[k, m] + (i - k - 2) + 1 + (j - m - 2))
            table[i, j] = min(ways)
    return table[len(first), len(second)]


@pytest.mark.parametrize("letters", ["abcde", "абвгд", "東京大学生", "aб東😀1", "бⰱ丱𐐱z"])
def test_suggestions_are_the_words_fewest_edits_away(tmp_path, monkeypatch, letters):
    """The last alphabet has characters that end in the same byte."""
    monkeypatch.setattr(slips, "_BYTES_PER_STEP", 200)
    monkeypatch.setattr("nearword.index.storage.vocabulary._SUGGESTIONS", 1000)
    rng = random.Random(0)
    texts = ["".join(rng.choices(letters, k=rng.randint(1, 8))) for _ in range(260)]
    stored = list(dict.fromkeys(texts[:220]))
    suggest, seen = close_to(tmp_path, stored), set()
    for typed in texts[200:]:
        reach = 0 if len(typed) < 3 else 1 if len(typed) < 5 else 2
        away = {word: edits(typed, word) for word in stored}
        found = suggest(typed)
        assert sorted(found) == sorted(word for word in stored if 0 < away[word] <= reach)
        assert found == sorted(found, key=away.get)
        among = np.array(sorted(rng.sample(range(len(stored)), 100)))
        assert suggest(typed, among) == [word for word in found if stored.index(word) in among]
        seen |= {away[word] for word in found}
    assert seen == {1, 2}


def test_the_best_three_are_kept_across_steps(tmp_path, monkeypatch):
    monkeypatch.setattr(slips, "_BYTES_PER_STEP", 4)
    suggest = close_to(tmp_path, ["planted", "planets", "plan", "x" * 300, "plane", "planet"])
    assert suggest("planet") == ["planets", "plane", "planted"]
    assert suggest("planet", np.array([2, 5])) == ["plan"]
    assert suggest("PLANET", np.array([], int)) == []


def test_counts_rank_ahead_of_order(tmp_path):
    stored = ["cast", "cart", "chat"]
    assert close_to(tmp_path / "order", stored)("cat") == stored
    counts = tmp_path / "counts.txt"
    counts.write_text("cast 1\ncart 5\nchat 9\n")
    assert close_to(tmp_path / "counts", stored, counts=counts)("cat") == stored[::-1]


def test_a_new_letter_or_first_letter_is_the_less_likely_slip(tmp_path):
    suggest = close_to(tmp_path, ["what", "wish", "which", "sport", "ports"])
    assert suggest("wich") == ["which", "wish"]
    assert suggest("port") == ["ports", "sport"]


@pytest.mark.parametrize("typed", ["", " ", "b", "ax", "x" * 299])
def test_nothing_is_suggested_for_very_short_or_long_words(tmp_path, typed):
    assert close_to(tmp_path, ["a", "at", "axe", "x" * 300])(typed) == []


def test_a_short_word_is_suggested_in_another_case(tmp_path):
    assert close_to(tmp_path, ["us", "UK"])("uk") == ["UK"]


def test_a_scan_can_be_cancelled(tmp_path):
    def cancel():
        raise TimeoutError

    suggest = close_to(tmp_path, STORED)
    with cancellation.supervised(cancel), pytest.raises(TimeoutError):
        suggest("itlay")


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
