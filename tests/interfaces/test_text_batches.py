"""`embed_many`, `match_many`, sets with labels and `lookup(among_set)`, on every interface."""

import csv
import json

import numpy as np
import pytest
from gensim.models import FastText

from nearword.client import Client, calls
from nearword.errors import InputFileError, InvalidQueryError, UnknownWordError
from nearword.index import Index, text_queries
from nearword.index.storage import word_sets
from nearword.index.storage.set_files import Content
from nearword.index_builder import add_set, build
from nearword.results import SetInfo
from nearword.v1 import limits
from tests.conftest import interface
from tests.helpers.commands import run
from tests.helpers.http_client import connect
from tests.helpers.oracle import sample
from tests.helpers.processes import Server, wait_for

TEAMS = {
    "Nobody": ["unheard"],
    "Billing": ["w1 w2", "nothing known", "w3"],
    "Lost": ["never seen"],
    "Login": ["w4 w5 w6"],
    "Счёт": ["w7", "w8 w1", "w9 w9 w10"],
    "Gone": ["absent"],
}
LINES = [f"w{row} w{row + 50}" for row in range(30)]
TEXTS = [f"w{row % 97} w{row % 13}" for row in range(1100)]


def small_index(folder):
    names, vectors = sample(200, 8)
    build(([*names[:-3], "cart", "card", "care"], vectors), folder)
    return folder


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    folder = small_index(tmp_path_factory.mktemp("texts"))
    add_set(folder, "teams", TEAMS)
    add_set(folder, "lines", LINES)
    add_set(folder, "sold", ["card", "w1"])
    add_set(folder, "void", {"Nobody": "unheard"})
    with Server(folder, "--http-address", "127.0.0.1:0", "--workers", "2") as server:
        yield folder, server


@pytest.fixture(
    scope="module", params=["Index", "Client", "AsyncClient", "HTTP", "Connect", "AsyncConnect"]
)
def words(request, served):
    with interface(request.param, *served) as opened:
        yield opened


@pytest.fixture
def index(served):
    return Index.open(served[0])


def assert_scores(found, scores, k):
    best = sorted(scores.values(), reverse=True)[:k]
    assert len(dict(found)) == len(found)
    assert [score for _, score in found] == pytest.approx(best, abs=1e-5)
    assert [scores[name] for name, _ in found] == pytest.approx(best, abs=1e-5)


def test_a_bad_text_fails_alone(words, index):
    too_long = "w" * (2**20 + 1)
    asked = ["", *TEXTS[:600], "unheard", None, too_long, *TEXTS[600:]]
    for found in (words.embed_many(asked), words.match_many(asked, "teams")):
        errors = [found[0], *found[601:604]]
        assert [*map(type, errors)] == [UnknownWordError] * 2 + [InvalidQueryError] * 2
        assert found[601].words == ["unheard"]
        assert sum(isinstance(each, Exception) for each in found) == 4
    found = words.embed_many(asked)
    np.testing.assert_allclose(found[1:601] + found[604:], index.embed(TEXTS), atol=1e-6)
    assert found[1].dtype == np.float32
    assert words.embed_many([]) == words.match_many([], "teams") == []


def test_a_label_is_scored_by_its_best_line(words, index):
    found = words.match_many(TEXTS, "teams", 2)
    for at in range(0, len(TEXTS), 157):
        scores = {
            label: max(index.text_similarity(TEXTS[at], line) for line in known)
            for label, lines in TEAMS.items()
            if (known := [line for line in lines if line.startswith("w")])
        }
        assert_scores(found[at], scores, 2)
        assert_scores(words.match(TEXTS[at], "teams"), scores, 10)
    assert words.match("w1", "void") == []
    assert words.info().sets["teams"] == SetInfo(lines=10, known=2, labels=6)
    assert {word for word, _ in words.neighbours("w1", among_set="teams")} == {"w3", "w7"}


def test_min_score_keeps_a_score_that_equals_it(words):
    every = words.match("w3 w9", "lines", 30)
    assert words.match("w3 w9", "lines", 30, min_score=every[4].score) == every[:5]
    between = (every[4].score + every[5].score) / 2
    assert [*map(len, words.match_many(["w3 w9"] * 2, "lines", min_score=between))] == [5, 5]
    assert words.match("w3 w9", "lines", min_score=1.5) == []


def test_what_a_batch_shares_fails_it_whole(words):
    for texts in ([], ["w1"], [""]):
        with pytest.raises(InvalidQueryError, match="no word set is named 'absent'"):
            words.match_many(texts, "absent")
    with pytest.raises(InvalidQueryError, match="min_score must be a finite"):
        words.match_many(["w1"], "lines", min_score=float("nan"))
    with pytest.raises(InvalidQueryError, match="must be a list"):
        words.embed_many("w1")


def test_the_server_itself_applies_min_score_and_its_limits(served):
    with connect(served[1]) as http:
        asked = {"text": "w7", "set_name": "teams", "min_score": 0.9999}
        assert http.get("/v1/match", params=asked).json()["words"] == ["Счёт"]
        for path, body in [
            ("embed_many", {"texts": ["w1"] * (limits.MAX_BATCH + 1)}),
            ("match_many", {"texts": ["w1"] * 11, "set_name": "teams", "k": limits.MAX_K}),
        ]:
            assert "the limit is" in http.post(f"/v1/{path}", json=body).json()["error"]["message"]


def test_a_word_made_from_subwords_still_gets_suggestions(tmp_path):
    model = FastText([["cart", "card", "care"]], vector_size=8, min_count=1, bucket=50, workers=1)
    build(model.wv, tmp_path)
    add_set(tmp_path, "sold", ["card"])
    index = Index.open(tmp_path)
    assert index.contains("carx")
    assert index.lookup(["carx"], "sold") == [("carx", None, ["card"])]


def test_steps_do_not_change_the_answers(index, monkeypatch):
    monkeypatch.setattr(word_sets, "_SCORES_PER_STEP", 3 * len(LINES))
    monkeypatch.setattr(text_queries, "_TEXTS_PER_STEP", 7)
    expected = index.embed(TEXTS[:20]) @ index.embed(LINES).T
    for found, scores in zip(index.match_many(TEXTS[:20], "lines", 4), expected, strict=True):
        assert_scores(found, dict(zip(LINES, scores, strict=True)), 4)


def test_lookup_suggests_only_from_the_set(words):
    assert set(words.lookup(["carx"])[0].suggestions) == {"cart", "card", "care"}
    assert words.lookup(["carx", "cart"], "sold") == [
        ("carx", None, ["card"]),
        ("cart", "cart", []),
    ]
    assert words.lookup(["carx"], among_set="void")[0].suggestions == []
    assert words.lookup([1001]) == words.lookup(["1001"])
    for name in ("absent", ""):
        with pytest.raises(InvalidQueryError, match="set"):
            words.lookup(["cart"], name)


@pytest.fixture
def sent(monkeypatch):
    sizes, request = [], calls.Calls._request

    def measured(self, method, message, *rest):
        sizes.append(message.ByteSize())
        return request(self, method, message, *rest)

    monkeypatch.setattr(calls.Calls, "_request", measured)
    return sizes


def test_long_texts_are_split_by_their_own_lengths(served, sent):
    texts = ["w1" + " " * (2**20 - 2)] * 17 + ["w2"] * 30
    with Client(served[1].address, timeout=60) as client:
        assert {len(each) for each in client.embed_many(texts)} == {8}
    assert sum(sent) > limits.MAX_MESSAGE_BYTES > max(sent)
    assert len(sent) == 9


def test_an_answer_that_depends_on_a_set_is_never_cached(served, sent):
    with Client(served[1].address, cache=100) as client:
        for ask in (
            lambda: client.lookup(["carx"], "sold"),
            lambda: client.lookup(["carx"], among_set="sold"),
            lambda: client.match("w1", "teams"),
            lambda: client.match_many(["w1"], "teams"),
            lambda: client.match_many(["w1"], set_name="teams"),
        ):
            sent.clear()
            assert ask() == ask()
            assert len(sent) == 2


def test_labels_alone_change_the_checksum():
    contents = [{"a": "x", "b": "yz"}, {"a": "xy", "b": "z"}, {"a": "xy", "c": "z"}]
    labelled = [Content.labelled(each) for each in contents]
    every = [*labelled, Content(labelled[0].lines)]
    assert len({tuple(each.checksum()) for each in every}) == 4
    assert [Content.decode(each.encode()).checksum() for each in every] == [
        each.checksum() for each in every
    ]


def test_a_server_follows_a_change_of_labels(served):
    folder, server = served
    with Client(server.address) as client:
        for label in ("Old", "New"):
            add_set(folder, "changing", {label: "w1"})
            wait_for(lambda label=label: client.match("w1", "changing")[0].word == label)


@pytest.mark.parametrize("labels", [[], {"a": []}, {"a": "w1"}, {"a": [None]}])
def test_damaged_labels_are_no_set(labels):
    with pytest.raises(ValueError, match="not a word set"):
        Content.decode(json.dumps({"nearword_set": 2, "labels": labels}).encode())


@pytest.mark.parametrize("delimiter", "\t;,")
@pytest.mark.parametrize("header", [None, ["Label", "Text"], ["id", "text", "label"]])
def test_a_table_of_labels_as_a_spreadsheet_writes_it(tmp_path, delimiter, header):
    rows = [("text", 'say "w1", twice'), ("7", "w2; w3"), ("text", " w4 "), ("7", "w2; w3")]
    if header and len(header) == 3:
        rows = [(at, text, label) for at, (label, text) in enumerate(rows)]
    with (tmp_path / "in.csv").open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file, delimiter=delimiter).writerows([header or [], *rows])
    folder = small_index(tmp_path / "index")
    assert add_set(folder, "s", tmp_path / "in.csv", labelled=True) == 3
    assert json.loads((folder / "sets" / "s.json").read_text()) == {
        "nearword_set": 2,
        "labels": {"text": ['say "w1", twice', "w4"], "7": ["w2; w3"]},
    }


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ("a w1\nb w2\n", "put a tab, semicolon or comma"),
        ("a\tw1\nb\tw2\nc\n", "line 3: a row needs both"),
        ("a,w1\nb,w2, w3\n", "line 2: 3 cells in a table of 2"),
        ('a,"w1\nw2, w3"\n', "line 1: a quote is not closed"),
        ("a\tw1\n\tw2\n", "line 2: a label is blank"),
        ("label,text\n", "holds no lines"),
        ({"a": "w1", "b": []}, "the label 'b' has no text"),
        ({"a": "w1", "b": " "}, "the label 'b' has no text"),
        ({"a": 3}, "the label 'a' needs a text"),
        ({"a": {"b": "w1"}}, "the label 'a' needs a text"),
        ({None: "w1"}, "a label must be a str"),
        ({"a": [None]}, "a line must be a str"),
        (["a\tw1"], "give a mapping"),
    ],
)
def test_labels_that_cannot_be_read_are_refused(served, tmp_path, given, cause):
    if isinstance(given, str):
        (tmp_path / "in.csv").write_text(given)
        given = tmp_path / "in.csv"
    with pytest.raises(InputFileError, match=cause):
        add_set(served[0], "refused", given, labelled=True)


def test_the_command_line(served, tmp_path):
    folder, server = served
    (tmp_path / "teams.tsv").write_text("One\tw1\nOne\tw2\nTwo\tw3\n")
    added = run("sets", "add", folder, "typed", tmp_path / "teams.tsv", "--labelled")
    assert added.stdout.startswith("typed: 3 lines under 2 labels\n  read by match: 3\n")
    (tmp_path / "asked").write_text("w2\ttyped\nw1\tabsent\nw1\tsold\n?\ttyped\nw3\ttyped\n")
    remote = "--server", server.address
    matched = run("match", "--from", tmp_path / "asked", "--min-score", "0.9999", *remote)
    rows = [line.split("\t")[:3] for line in matched.stdout.splitlines()]
    assert rows == [["w2", "typed", "One"], ["w1", "sold", "w1"], ["w3", "typed", "Two"]]
    assert [line.split(":")[1] for line in matched.stderr.splitlines()] == [" line 2", " line 4"]
    looked_up = run("lookup", "carx", "--among-set", "sold", *remote)
    assert looked_up.stdout == "carx  (unknown; did you mean card?)\n"
