"""Static embedding models and `--vocabulary`, against model2vec and against numpy."""

import json
import os
import re
import signal
import sys
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from gensim.models.fasttext import load_facebook_vectors
from gensim.test.utils import datapath
from model2vec import StaticModel
from safetensors.numpy import save_file
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors, trainers

from nearword.cli.building import build as build_command
from nearword.client import Client
from nearword.errors import BuildError, InputFileError, InvalidIndexError, UnknownWordError
from nearword.index import Index, cancellation
from nearword.index_builder import add_set, build

WORDS = "kitchen kettle steel red running jumping walking shoes dog food the with".split()  # noqa: SIM905
CORPUS = [" ".join(WORDS[at:] + WORDS[:at]) for at in range(len(WORDS))] + ["a, é!", "厨房"]
TEXTS = [
    *("the red kettle", "Kitchn kettel!", "厨房", "dog ☃ food", "  steel\tshoes ", "é red"),
    *("[UNK] dog", "dog " * 600 + "red " * 600, "kitchen " * 300 + "steel " * 2000),
]
TITLES = ["Red kettle, steel", "dog food", "running shoes, red", "kettle"]
KINDS = ["WordPiece", "BPE", "Unigram"]


def trained(kind):
    common = {"special_tokens": ["[UNK]", "[CLS]"], "show_progress": False}
    if kind == "WordPiece":
        tokenizer = Tokenizer(models.WordPiece(unk_token="[UNK]"))
        tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
        trainer = trainers.WordPieceTrainer(**common)
    elif kind == "BPE":
        tokenizer = Tokenizer(models.BPE())
        tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
        alphabet = pre_tokenizers.ByteLevel.alphabet()
        trainer = trainers.BpeTrainer(initial_alphabet=alphabet, **common)
    else:
        pieces = [f"▁{word}" for word in WORDS] + ["ing", *sorted(set("▁".join(CORPUS)) - {" "})]
        tokenizer = Tokenizer(models.Unigram([(p, -1.0) for p in ("[UNK]", "[CLS]", *pieces)], 0))
        tokenizer.pre_tokenizer = pre_tokenizers.Metaspace()
        tokenizer.add_special_tokens(common["special_tokens"])
        trainer = None
    tokenizer.normalizer = normalizers.Lowercase()
    if trainer:
        tokenizer.train_from_iterator(CORPUS, trainer)
    tokenizer.post_processor = processors.TemplateProcessing("[CLS] $A", None, [("[CLS]", 1)])
    return tokenizer


def saved(kind="WordPiece", dtype="float32", weighted=False, mapped=False, **settings):
    """A model2vec folder called `model`, and model2vec's own reading of it."""
    tokenizer, rng = trained(kind), np.random.default_rng(0)
    size = tokenizer.get_vocab_size()
    table = (30 * rng.standard_normal((40 if mapped else size, 16))).clip(-127, 127).astype(dtype)
    if weighted:
        settings["weights"] = rng.uniform(0.1, 1, size)
    if mapped:
        settings["token_mapping"] = rng.integers(0, 40, size)
    StaticModel(table, tokenizer, **settings).save_pretrained("model")
    model = StaticModel.from_pretrained("model")
    model.embedding = model.embedding.astype(np.float32)  # or it would round its answers too
    return model


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def opened(source="model", **options):
    build(source, "index", force=True, **options)
    return Index.open("index")


def write(name, text):
    with open(name, "w", encoding="utf-8") as file:
        file.write(text)
    return name


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    "settings",
    [
        {"normalize": True},
        {"dtype": "float16", "weighted": True, "max_length": None},
        {"dtype": "int8", "weighted": True, "mapped": True, "max_length": 8},
    ],
    ids=str,
)
def test_a_folder_agrees_with_model2vec(kind, settings):
    model, index = saved(kind, **settings), opened()
    words = index.vocabulary()
    assert index.info().subwords == "tokenizer"
    assert set(WORDS) <= set(words)
    assert all(word.isalnum() for word in words)
    assert "ing" not in words
    assert "厨" in words or "厨房" in words
    np.testing.assert_allclose(index.vectors(words), model.encode(words), atol=1e-4)
    np.testing.assert_allclose(index.embed(TEXTS), unit(model.encode(TEXTS)), atol=1e-4)
    np.testing.assert_allclose(index.embed(TEXTS[:1]), unit(model.encode(TEXTS[:1])), atol=1e-4)


@pytest.mark.parametrize("kind", KINDS)
def test_a_text_is_the_mean_of_its_weighted_tokens(kind):
    model, index = saved(kind, weighted=True, mapped=True), opened()
    for text in TEXTS[:7]:
        ids = model.tokenizer.encode(text, add_special_tokens=False).ids
        ids = [at for at in ids if at != 0 or kind == "BPE"]
        expected = model.weights[ids] @ model.embedding[model.token_mapping[ids]]
        np.testing.assert_allclose(index.embed([text])[0], unit(expected), atol=1e-4)


def test_text_queries_through_a_server(serve, tmp_path):
    model, index = saved(weighted=True), opened()
    add_set("index", "titles", [*TITLES, "☃"])
    words, text = index.vocabulary(), "The red kettel"
    query = unit(model.encode(text))
    with Client(serve(tmp_path / "index").address) as client:
        expected = unit(model.encode(TITLES)) @ query
        assert client.text_similarity(text, TITLES[1]) == pytest.approx(expected[1], abs=1e-4)
        matched = dict(client.match(text, "titles"))
        assert matched == pytest.approx(dict(zip(TITLES, expected, strict=True)), abs=1e-4)
        scores = dict(zip(words, unit(model.encode(words)) @ query, strict=True))
        del scores["the"], scores["red"]
        assert dict(client.search_text(text, k=len(words))) == pytest.approx(scores, abs=1e-4)
        tokens = client.tokens("The ☃ reding")
        assert [token[:2] for token in tokens[:3]] == [("The", "the"), ("☃", None), ("red", None)]
        for unreadable in ("☃", ""):
            with pytest.raises(UnknownWordError):
                client.embed(["dog", unreadable])
            with pytest.raises(UnknownWordError):
                client.search_text(unreadable)


def test_tokens_shows_whole_characters_and_stops_where_the_model_does():
    saved("BPE", max_length=8)
    assert [token.word for token in opened().tokens("dog ☃")] == ["dog", "☃"]
    model = saved(max_length=8)
    assert len(opened().tokens("a " * 50)) == len(model.tokenize(["a " * 50])[0]) == 8


@pytest.mark.parametrize("inside", [".", "0_StaticEmbedding"])
def test_a_sentence_transformers_folder(inside):
    model = saved()
    os.makedirs(f"other/{inside}")
    save_file({"embedding.weight": model.embedding.copy()}, f"other/{inside}/model.safetensors")
    model.tokenizer.save(f"other/{inside}/tokenizer.json")
    write("other/config_sentence_transformers.json", "{}")
    expected = unit(StaticModel.from_pretrained("other").encode(TEXTS))
    np.testing.assert_allclose(opened("other").embed(TEXTS), expected, atol=1e-4)


@pytest.mark.parametrize("limit", [None, 5])
def test_a_matrix_with_a_tokenizer(limit):
    model = saved("Unigram", weighted=True)
    index = opened("model/model.safetensors", words="model/tokenizer.json", limit=limit)
    assert index.vocabulary() == list(model.tokens[:limit])
    np.testing.assert_allclose(index.embed(TEXTS), unit(model.encode(TEXTS)), atol=1e-4)


def test_without_the_extra(monkeypatch):
    saved()
    opened()
    monkeypatch.setitem(sys.modules, "model2vec_rs", None)
    with pytest.raises(InvalidIndexError, match=r"nearword\[models\]"):
        Index.open("index")
    matrix = {"source": "model/model.safetensors", "words": "model/tokenizer.json"}
    for options in ({}, matrix):
        with pytest.raises(BuildError, match=r"nearword\[models\]"):
            opened(**options)
    assert opened(**matrix, subwords=False).info().subwords == ""


def test_no_subwords_closes_the_vocabulary():
    saved()
    index = opened(subwords=False)
    assert "kettle" in index
    with pytest.raises(UnknownWordError):
        index.neighbours("kettel")


def tensors(**arrays):
    return lambda: save_file(arrays, "model/model.safetensors")


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (tensors(layer=np.ones((9, 4))), "no static"),
        (tensors(embeddings=np.ones((9, 4))), "cannot be loaded"),
        (tensors(embeddings=np.ones(9)), "matrix"),
        (tensors(embeddings=np.full((9, 4), np.nan)), "NaN"),
        (tensors(embeddings=np.ones((9, 4)), mapping=np.full(500, 9)), "cannot be loaded"),
        (tensors(embeddings=np.ones((9, 4)), mapping=np.full(5, 0)), "cannot be loaded"),
        (lambda: write("model/model.safetensors", "version https://git-lfs"), "LFS"),
        (lambda: write("model/tokenizer.json", "{}"), "cannot be loaded"),
        (lambda: os.remove("model/tokenizer.json"), "cannot open"),
        (lambda: write("model/config.json", "["), "JSON"),
        (lambda: write("model/config.json", '{"max_length": -1}'), "cannot be loaded"),
        (lambda: write("model/modules.json", json.dumps([{"type": "x.Dense"}])), "no static"),
    ],
)
def test_refusals(damage, cause):
    saved()
    damage()
    with pytest.raises(InputFileError, match=cause):
        opened()


def test_an_ideograph_is_a_word_without_spaces_around_it():
    saved()
    index = opened()
    assert index.tokens("厨房dog")[0].stored == "厨房"
    ranked = {found.word for found in index.search_text("厨dog", k=index.info().size)}
    assert set(index.vocabulary()) - ranked == {"厨", "dog"}


def test_a_piece_of_a_word_gets_no_suggestions():
    saved()
    index = opened()
    assert index.lookup(["kettl"])[0].suggestions[0] == "kettle"
    tokens = index.tokens("kettles reding")
    assert tokens[0].stored is None
    assert not any(token.suggestions for token in tokens)


@pytest.mark.parametrize(
    ("kind", "texts"),
    [
        ("static", ["dog " * 100_000] * 4),
        ("static", ["☃"] * 100),  # each is read again, for its error
        ("fasttext", ["dog " * 100_000] * 4),
    ],
)
def test_a_long_batch_can_be_cancelled_part_of_the_way(kind, texts):
    saved()
    if kind == "static":
        index = opened()
    else:
        index = opened(datapath("lee_fasttext_new.bin"), vocabulary=write("titles.txt", "dog"))
    checks = []

    def check():
        checks.append(None)
        if len(checks) == 3:
            raise TimeoutError

    with cancellation.supervised(check), pytest.raises(TimeoutError):
        index.embed(texts)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("kind", KINDS)
def test_a_forked_child_can_embed(kind):
    saved(kind)
    index, texts = opened(), TEXTS[:6] * 500
    expected = index.embed(texts), index.tokens("dog")
    if not (child := os.fork()):
        try:
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.alarm(20)
            is_right = (index.embed(texts) == expected[0]).all()
            os._exit(0 if is_right and index.tokens("dog") == expected[1] else 1)
        finally:
            os._exit(2)
    assert os.waitpid(child, 0)[1] == 0


@pytest.mark.parametrize(
    ("name", "content", "keys"),
    [
        ("titles.txt", "\n\n".join(TITLES), TITLES),
        ("titles.csv", "title\n" + "".join(f'"{title}"\n' for title in TITLES), TITLES),
        ("titles.txt", "".join(f"{at}\t{t}\n" for at, t in enumerate(TITLES)), list("0123")),
        (
            "titles.csv",
            "sku,name\n" + "".join(f'{k},"{t}"\n' for k, t in zip(WORDS, TITLES, strict=False)),
            WORDS[:4],
        ),
    ],
)
def test_a_vocabulary(name, content, keys):
    model = saved(weighted=True)
    result = CliRunner().invoke(
        build_command, ["model", "index", "--vocabulary", write(name, content)]
    )
    assert result.exit_code == 0, result.output
    index = Index.open("index")
    assert index.vocabulary() == keys
    # A query's words may be titles or keys too, and must not hide them.
    query = "red kettle"
    scores = dict(zip(keys, unit(model.encode(TITLES)) @ unit(model.encode(query)), strict=True))
    assert dict(index.search_text(query)) == pytest.approx(scores, abs=1e-4)
    assert dict(index.neighbours(query)) == pytest.approx(scores, abs=1e-4)


def test_the_recipe_for_titles(serve, tmp_path, capsys):
    page = (Path(__file__).parents[3] / "docs/recipes.md").read_text("utf-8")
    code = re.search(r"your own titles.*?```python\n(.*?)```", page, re.DOTALL)[1]
    saved()
    rows = "".join(f"{key}\t{title}\n" for key, title in enumerate(TITLES, 1001))
    opened(vocabulary=write("products.tsv", rows))
    exec(code.replace("127.0.0.1:50052", serve(tmp_path / "index").address), {})
    *found, alike = capsys.readouterr().out.splitlines()
    assert len(found) == 3
    assert "1004" in alike
    assert "'1001'" not in alike


def test_a_vocabulary_with_fasttext():
    path = datapath("lee_fasttext_new.bin")
    model = load_facebook_vectors(path)
    titles = ["red kettle", "police chief", "厨房"]
    index = opened(path, vocabulary=write("titles.txt", "\n".join(titles)))
    scores = {title: model.similarity("red kettel", title) for title in titles}
    assert dict(index.search_text("red kettel")) == pytest.approx(scores, abs=1e-3)
    assert dict(index.neighbours("red kettel")) == pytest.approx(scores, abs=1e-3)
    assert dict(index.search_text(" red kettel\n")) == pytest.approx(scores, abs=1e-3)
    assert index.embed([]).shape == (0, model.vector_size)
    with pytest.raises(UnknownWordError):
        index.search_text("  ")


def test_titles_are_not_extended_with_another_model():
    saved()
    opened(vocabulary=write("old.txt", "kettle"))
    assert build("model", "index", vocabulary=write("new.txt", "dog"), extend=True).size == 2
    saved(weighted=True)
    with pytest.raises(BuildError, match="another model"):
        build("model", "index", vocabulary=write("new.txt", "food"), extend=True)
    assert Index.open("index").vocabulary() == ["kettle", "dog"]


def test_extending_does_not_change_how_texts_are_read():
    path, text = datapath("lee_fasttext_new.bin"), ["the police chief"]
    before = opened(path, exact=True).embed(text)
    after = opened(path, vocabulary=write("new.txt", "red kettle"), extend=True).embed(text)
    assert (before @ after.T).item() > 0.99
    before = opened(path, vocabulary="new.txt").embed(text)
    np.testing.assert_array_equal(opened(path, limit=5, extend=True).embed(text), before)


def test_a_vocabulary_is_extended_and_rebuilt():
    model = saved()
    opened(vocabulary=write("old.txt", "\n".join(TITLES[:2])))
    opened("index", vocabulary=write("new.txt", "\n".join(TITLES[2:])), extend=True)
    index = opened("index")
    assert index.vocabulary() == TITLES
    assert index.search_text("kettle", k=1)[0].word == "kettle"
    np.testing.assert_allclose(index.embed(TEXTS), unit(model.encode(TEXTS)), atol=1e-4)


@pytest.mark.parametrize(
    ("content", "cause"),
    [("", "no texts"), ("1,dog\n2,red,steel\n", "line 2"), ('1,"dog\nfood"\n', "quote")],
)
def test_a_bad_vocabulary(content, cause):
    saved()
    with pytest.raises(InputFileError, match=cause):
        opened(vocabulary=write("titles.csv", content))


def test_a_vocabulary_needs_subwords():
    with pytest.raises(InputFileError, match="needs a model"):
        opened((["dog"], [[1.0, 0.0]]), vocabulary=write("titles.txt", "dog"))
