"""How texts are read, weighted and whitened, and where frequencies come from."""

import json
import string
from pathlib import Path

import numpy as np
import pytest
from gensim.models.fasttext import load_facebook_vectors
from gensim.test.utils import datapath
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import spearmanr

from nearword.errors import UnknownWordError
from nearword.index import Index, cancellation, storage
from nearword.index.storage import folder as folder_layout
from nearword.index.storage.vocabulary import Vocabulary
from nearword.index.text import hashed
from nearword.index.text.model import TextModel
from nearword.index.text.tokeniser import identity
from nearword.index_builder import build
from tests.helpers.commands import run
from tests.helpers.oracle import assert_ranking, sample
from tests.helpers.text_oracle import TextOracle

VOCABULARY = [
    *("the", "new", "york", "New_York", "new-york-city", "do", "n't", "n’t", "'s", "it's", "ca"),
    *("cat", "mother-in-law", "c", "c++", "u.s.", "at&t", "no", "no.", "ice cream", "l'", "eau"),
    *("café", "3.14", "based", "#tag", "हिन्दी"),
    *("fine", "ぐぽ", "く", "🥝", "👍", "❤", "☀\ufe0f", "🇫🇷", "👩\u200d🔬", "tm", "o’clock"),
]


def names(count, seed=0):
    """Distinct words in no alphabetical order, the first ones shorter."""
    letters = np.random.default_rng(seed).choice(list(string.ascii_lowercase), count)
    return [f"{letter}{row}" for row, letter in enumerate(letters)]


def random_vectors(size, dimension):
    return np.random.default_rng(1).normal(0.5, np.arange(1, dimension + 1), (size, dimension))


def built(path, words, vectors=None, **options):
    vectors = random_vectors(len(words), 6) if vectors is None else vectors
    info = build((words, vectors), path, exact=True, **options)
    assert info == Index.open(path).info()
    return Index.open(path)


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    return built(tmp_path_factory.mktemp("text"), VOCABULARY)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("the  new\nyork", [("the", "the"), ("new\nyork", "New_York")]),
        ("(New York City)", [("New York City", "new-york-city")]),
        ("New York-based", [("New York", "New_York"), ("based", "based")]),
        ("New York's", [("New York", "New_York"), ("'s", "'s")]),
        ("new, york", [("new", "new"), ("york", "york")]),
        ("new - york", [("new", "new"), ("york", "york")]),
        ("Ice-cream!", [("Ice-cream", "ice cream")]),
        ("Don’t, it's", [("Do", "do"), ("n’t", "n't"), ("it's", "it's")]),
        ("mother-in-law's", [("mother-in-law", "mother-in-law"), ("'s", "'s")]),
        ("C++, U.S. AT&T no.", [("C++", "c++"), ("U.S.", "u.s."), ("AT&T", "at&t"), ("no", "no")]),
        ("l'eau/#tag", [("l'", "l'"), ("eau", "eau"), ("tag", None)]),
        ("#tag 3.14 हिन्दी", [("#tag", "#tag"), ("3.14", "3.14"), ("हिन्दी", "हिन्दी")]),
        ("Cafe\u0301 c\xadat", [("Cafe\u0301", "café"), ("c\xadat", "cat")]),
        ("_cat_ dog " + "x" * 2000, [("cat", "cat"), ("dog", None), ("x" * 2000, None)]),
        (" ... ", []),
        ("(AT&T's)", [("AT&T", "at&t"), ("'s", "'s")]),
        ("U.S.’s C++'s", [("U.S.", "u.s."), ("’s", "'s"), ("C++", "c++"), ("'s", "'s")]),
        ("U.S.-based AT&T-cat", [("U.S.", "u.s."), ("based",) * 2, ("AT&T", "at&t"), ("cat",) * 2]),
        ("cat!'s cat/it's", [("cat", "cat"), ("'s", "'s"), ("cat", "cat"), ("it's", "it's")]),
        ("cat'll AT&T'd", [("cat", "cat"), ("AT&T", "at&t")]),
        ("mother\u2011in\u2010law", [("mother\u2011in\u2010law", "mother-in-law")]),
        ("it´s don´t", [("it´s", "it's"), ("do", "do"), ("n´t", "n't")]),
        ("o'clock O’clock", [("o'clock", "o’clock"), ("O’clock", "o’clock")]),
        ("ﬁne ＣＡＴ ３．１４", [("ﬁne", "fine"), ("ＣＡＴ", "cat"), ("３．１４", "3.14")]),
        ("Ｎｅｗ\u3000Ｙｏｒｋ", [("Ｎｅｗ\u3000Ｙｏｒｋ", "New_York")]),
        ("く\u3099ほ\u309a", [("く\u3099ほ\u309a", "ぐぽ")]),
        ("cat🥝🥝🍐no", [("cat", "cat"), ("🥝", "🥝"), ("🥝", "🥝"), ("no", "no")]),
        ("👍🏽 ❤\ufe0f ☀", [("👍", "👍"), ("❤\ufe0f", "❤"), ("☀", "☀\ufe0f")]),
        ("🇩🇪🇫🇷👩\u200d🔬 cat™", [("🇫🇷", "🇫🇷"), ("👩\u200d🔬",) * 2, ("cat", "cat")]),
        ("new🍐 york", [("new", "new"), ("york", "york")]),
    ],
)
def test_a_text_is_fitted_to_the_vocabulary(small, text, expected):
    assert [token[:2] for token in small.tokens(text)] == expected


@given(st.lists(st.sampled_from([*VOCABULARY, "city", "dog", *"   ,.-_'’#+\n"]) | st.text()))
def test_embed_uses_just_the_words_that_tokens_shows(small, pieces):
    text = "cat " + "".join(pieces)
    tokens, rest = small.tokens(text), text
    for token in tokens:
        assert token.word
        assert token.word in rest
        rest = rest.partition(token.word)[2]
    oracle = TextOracle(VOCABULARY, random_vectors(len(VOCABULARY), 6))
    expected = oracle.embed([token.stored or identity(token.word) for token in tokens])
    np.testing.assert_allclose(small.embed([text])[0], expected, atol=1e-5)


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    """A text model that reads long lists of texts with the kernels."""
    path = tmp_path_factory.mktemp("compiled")
    built(path, [*VOCABULARY, "The", "E\u0301te\u0301", "été", "ёж", "οδος", "οδοσ", "漢字"])
    version = storage.Version.open(path / folder_layout.current_version(path).name)
    model = TextModel(version, Vocabulary(version, compiled=True))
    model.embed(["cat"] * 100)
    return model


PIECES = [*VOCABULARY, "The", "THE", "Été", "Ёж", "ΟΔΟΣ", "漢字", "New", "city", "ice", "cream"]
GAPS = [" ", " ", " ", ", ", ".\n", "\xa0", " - ", "-", "'s ", "", "\0"]


@given(
    st.lists(
        st.lists(st.tuples(st.sampled_from(PIECES) | st.text(max_size=3), st.sampled_from(GAPS))),
        max_size=5,
    )
)
def test_many_texts_are_read_as_each_is_alone(compiled, lists):
    texts = ["".join(map("".join, pairs)) for pairs in lists]
    texts += ["new", "York city", "", "the New York city's ice cream, new, york", *PIECES]
    vectors, found = compiled.embed(texts)
    alone = [compiled.embed([text]) for text in texts]
    assert found.tolist() == [each[1][0] for each in alone]
    np.testing.assert_allclose(vectors, [each[0][0] for each in alone], atol=1e-4)


def test_the_directions_of_unknown_words_never_change():
    expected = [[0.114137, 0.247732, 0.714782, -0.643963], [0.049041, 0.81094, 0.575721, 0.092285]]
    for words in (["xj900", "заказ"], ["ＸＪ９００", "Заказ"]):
        np.testing.assert_allclose(hashed.directions(words, 4), expected, atol=1e-6)


def test_unknown_words_tell_texts_apart(tmp_path):
    index = built(tmp_path, ["5", "drill", *names(1500)], random_vectors(1502, 100))
    assert abs(index.text_similarity("Где мой заказ 5", "Верните деньги 5")) < 0.3
    assert index.text_similarity("drill XJ900", "drill XJ950") < 0.5
    assert index.text_similarity("drill XJ900", "xj900, Drill") == pytest.approx(1)


def test_subwords_give_unknown_words_their_vectors(tmp_path):
    path = datapath("lee_fasttext_new.bin")
    model = load_facebook_vectors(path)
    build(path, tmp_path, exact=True)
    index, misspelt = Index.open(tmp_path), ["goverment", "ministr"]
    frequencies = index.info().frequencies
    counts = model.expandos["count"] if frequencies == "counts" else frequencies
    oracle = TextOracle(model.index_to_key, model.vectors, counts)
    oracle.compose(misspelt, model[misspelt])
    for words in (misspelt, ["the", "police", "ministr"]):
        text = " ".join(words)
        np.testing.assert_allclose(index.embed([text])[0], oracle.embed(words), atol=2e-3)
        assert_ranking(index.search_text(text), oracle.search(words))


def test_a_repeated_phrase_is_looked_up_once(tmp_path, monkeypatch):
    index, find, asked = built(tmp_path, ["a", "b", "a-a-b", "a_a"]), Vocabulary.find, []
    monkeypatch.setattr(Vocabulary, "find", lambda *given: asked.append(1) or find(*given))
    index.embed(["a " * 5000])
    assert len(asked) < 20


@pytest.mark.parametrize("gap", ["'", "-", "_", ",", ".", "🥝"])
def test_a_word_that_is_repeated_without_spaces_is_looked_up_once(small, monkeypatch, gap):
    find, asked = Vocabulary.find, []
    monkeypatch.setattr(Vocabulary, "find", lambda *given: asked.append(1) or find(*given))
    tokens = small.tokens(f"cat{gap}" * 5000)
    assert [token.stored for token in tokens].count("cat") == 5000
    assert len(asked) < 50


@pytest.mark.parametrize("gap", ["'", "-", ",", "🥝", " "])
def test_a_long_text_can_be_cancelled_throughout(small, gap):
    checks = []
    with cancellation.supervised(lambda: checks.append(1)):
        small.tokens("cat " + gap.join(names(2000)))
    assert len(checks) >= 2000


def test_scraps_do_not_stand_in_for_the_commonest_words(tmp_path):
    words = ["on", "the", *names(10_000), "red", "fox", "on-the", "The_Fox", "red-fox"]
    tokens = built(tmp_path, words).tokens("on the fox red fox on-the")
    assert [token.stored for token in tokens] == ["on", "the", "fox", "red-fox", "on-the"]


def test_every_interface_agrees_with_numpy(words, oracle, rng):
    expected = TextOracle(oracle.words, oracle.raw, words.info().frequencies)
    lists = [rng.choice(oracle.words[:2000], n).tolist() for n in (1, 2, 2, 9, 40, 30_000)]
    texts = [", nope ".join(each).upper() for each in lists]
    whole = [each + ["nope"] * (len(each) - 1) for each in lists]
    np.testing.assert_allclose(words.embed(texts), list(map(expected.embed, whole)), atol=2e-4)
    score = words.text_similarity(texts[3], texts[4])
    assert score == pytest.approx(expected.similarity(whole[3], whole[4]), abs=1e-5)
    assert_ranking(words.search_text(texts[3], exact=True), expected.search(lists[3]))
    nearest = [found.word for found in words.search_text(texts[1])]
    assert len(nearest) == 10
    assert not set(nearest) & set(lists[1])
    assert [token.stored for token in words.tokens(texts[1])] == [lists[1][0], None, lists[1][1]]
    with pytest.raises(UnknownWordError):
        words.text_similarity("nope, nope", texts[0])


@pytest.mark.parametrize("frequencies", ["order", "none", "counts"])
@pytest.mark.parametrize("size", [30, 1500, 70_000])
def test_weights_and_whitening_agree_with_numpy(tmp_path, rng, frequencies, size):
    words = sorted(names(size)) if frequencies != "order" else names(size)
    vectors, counts, options = random_vectors(size, 6), rng.integers(1, 40, size) ** 4, {}
    if frequencies == "counts":
        options["counts"] = tmp_path / "vocab.txt"
        options["counts"].write_text("".join(map("{} {}\n".format, words, counts)))
    index = built(tmp_path / "index", words, vectors, **options)
    assert index.info().frequencies == frequencies
    oracle = TextOracle(words, vectors, counts if options else frequencies)
    lists = [rng.choice(words[:200], 1 + n % 5).tolist() for n in range(1100)]
    tolerance = 0.05 if size > 2**16 else 1e-4  # a large index is sampled
    found = index.embed([" ".join(each) for each in lists])
    np.testing.assert_allclose(found, list(map(oracle.embed, lists)), atol=tolerance)


def test_two_words_keep_their_cosine(tmp_path):
    index = built(tmp_path, ["cat", "dog"], [[1, 0], [1, 1]])
    assert index.text_similarity("Cat.", "dog!") == pytest.approx(0.5**0.5)


@pytest.mark.parametrize(
    ("kinds", "score"),
    [
        ([[1.0], [-2.0]], -1),
        ([[1.0], [2.0]], 1),
        ([[1.0, 2, 3], [1, 2, 3]], 1),
        ([[1.0, 0, 0, 0], [0, 1, 0, 0]], -1),
    ],
)
def test_degenerate_vectors_give_sound_scores(tmp_path, kinds, score):
    words = names(1200)
    index = built(tmp_path, words, kinds * 600)
    assert index.text_similarity(words[0], words[2]) == pytest.approx(1, abs=1e-4)
    assert index.text_similarity(words[0], words[1]) == pytest.approx(score, abs=1e-4)


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (names(6000), "order"),
        (names(200) + sorted(names(6000)[200:]), "order"),
        (["a", "b", "c"], "order"),
        (["<pad>", *sorted(names(500)), "<unk>"], "none"),
        (sorted(names(500), reverse=True), "none"),
        ([w.upper() if at % 2 else w for at, w in enumerate(sorted(names(500)))], "none"),
        (np.random.default_rng(0).permutation(names(6000)).tolist(), "none"),
        (["[PAD]", "[UNK]", *map(chr, range(0x4E00, 0x5200)), *names(6000)], "none"),
        ([chr(0x4E00 + at * 389 % 1000) for at in range(1000)] + names(6000), "order"),
    ],
)
def test_the_build_says_when_the_order_is_not_by_frequency(tmp_path, caplog, words, expected):
    assert built(tmp_path, words).info().frequencies == expected
    assert ("--counts" in caplog.text) == (expected == "none")


@pytest.mark.parametrize("name", ["format-1", "format-2"])
def test_older_indexes_answer(name):
    index = Index.open(Path(__file__).parents[1] / "storage" / name)
    words = index.vocabulary()
    oracle = TextOracle(words, index.vectors(words), index.info().frequencies)
    found = index.embed([", ".join(words[:3])])[0]
    np.testing.assert_allclose(found, oracle.embed(words[:3]), atol=1e-4)


def assert_counts(path, counts):
    index = Index.open(path)
    words = index.vocabulary()
    expected = TextOracle(words, index.vectors(words), counts).embed(words)
    np.testing.assert_allclose(index.embed([", ".join(words)])[0], expected, atol=1e-5)


def test_counts_in_another_encoding_can_be_added_to_an_index(tmp_path):
    index, counts = tmp_path / "index", tmp_path / "counts"
    built(index, ["cat", "été"])
    counts.write_text("cat 70\nété 2\n", "utf-16")
    build(index, index, counts=counts, encoding="utf-16")
    assert_counts(index, [70, 2])


def test_counts_survive_rebuilding_and_extending(tmp_path):
    index, copy, counts = tmp_path / "index", tmp_path / "copy", tmp_path / "counts"
    built(index, ["cat", "dog", "owl"])
    counts.write_text("cat 2\ndog 70\n")
    assert "'owl'" in run("build", index, index, "--counts", counts).stderr
    assert build(index, copy).frequencies == "counts"
    assert_counts(copy, [2, 70, 2])
    build((["fox", "dog"], np.eye(2, 6)), copy, extend=True)
    assert_counts(copy, [2, 70, 2, 2])
    counts.write_text("elk 9\ncat 4\n")
    build((["elk"], np.ones((1, 6))), copy, extend=True, counts=counts)
    assert_counts(copy, [4, 70, 4, 4, 9])
    assert built(index, ["cat", "dog", "owl"]).info().frequencies == "order"


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("", "{a}\t{b}\t{rating}"),
        ("", "{rating}\t{a}\t{b}"),
        ("sentence1,sentence2,score\n", '"{a}","{b}",{rating}'),
        ("pair_ID\tsentence_A\tsentence_B\trelatedness_score\n", "{n}\t{a}\t{b}\t{rating}"),
    ],
)
def test_evaluate_scores_sentence_pairs(folder, oracle, rng, tmp_path, header, row):
    expected = TextOracle(oracle.words, oracle.raw, Index.open(folder).info().frequencies)
    pairs, ratings = rng.choice(oracle.words[:2000], (30, 2, 4)), rng.random(30).round(3)
    texts = [["Nope, " + " ".join(side) + "." for side in pair] for pair in pairs]
    rated = enumerate(zip([*texts, ["no such", "w1 w2"]], [*ratings, 0.5], strict=True), 1)
    lines = [row.format(a=a, b=b, rating=rating, n=n) for n, ((a, b), rating) in rated]
    (tmp_path / "pairs").write_text(header + "\n".join(lines))
    result = json.loads(run("evaluate", tmp_path / "pairs", "--index", folder, "--json").stdout)
    scores = [expected.similarity(["nope", *a], ["nope", *b]) for a, b in pairs]
    spearman = spearmanr(scores, ratings).statistic
    assert result == {
        "spearman": pytest.approx(spearman),
        "asked": 30,
        "skipped": 1,
        "unknown_examples": ["no such"],
    }


def test_no_batch_of_texts_waits_for_the_compiler(tmp_path):
    from nearword.index.search.kernels import texts

    build(sample(5001, 4), tmp_path, exact=True)
    index, kernels = Index.open(tmp_path), (texts.cut_texts, texts.add_rows)
    assert [len(kernel.signatures) for kernel in kernels] == [1, 1]
    index.embed(["w1 W2, x-y"] * 100)
    assert [len(kernel.signatures) for kernel in kernels] == [1, 1]
