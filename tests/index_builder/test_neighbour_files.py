import csv
import json

import pytest

from nearword.errors import BuildError, NearwordError, quote
from nearword.index_builder import add_set, build, export
from tests.helpers.commands import run

WORDS = ["cat", "1,000", "a=>b", "#tag", "back\\", "=1+1", "'=2", '"quoted', "new york", "..."]


@pytest.fixture
def vectors(rng):
    return rng.normal(size=(len(WORDS), 5))


@pytest.fixture
def index(tmp_path, vectors):
    build((WORDS, vectors), tmp_path / "index")
    return tmp_path / "index"


def nearest(vectors, word):
    unit = vectors / (vectors**2).sum(axis=1, keepdims=True) ** 0.5
    scores = unit @ unit[WORDS.index(word)]
    return [(WORDS[row], scores[row]) for row in (-scores).argsort()[1:]]


def table(path):
    with path.open(encoding="utf-8", newline="") as file:
        header, *rows = csv.reader(file, csv.excel_tab)
    assert header == ["word", "neighbour", "score"]
    assert not any(cell.startswith("=") for row in rows for cell in row)
    return [(a.removeprefix("'"), b.removeprefix("'"), float(score)) for a, b, score in rows]


def test_the_table_agrees_with_numpy(index, vectors, tmp_path):
    export(index, tmp_path / "out", format="neighbours", k=3, min_score=0.1)
    assert table(tmp_path / "out") == [
        (word, near, pytest.approx(score, abs=1e-5))
        for word in WORDS
        for near, score in nearest(vectors, word)[:3]
        if score >= 0.1
    ]


@pytest.mark.parametrize("format", ["neighbours", "synonyms"])
def test_an_earlier_export_is_replaced_only_when_forced(index, tmp_path, format):
    out = tmp_path / "out"
    export(index, out, format=format, first=1)
    short = out.stat().st_size
    export(index, out, format=format, force=True)
    assert out.stat().st_size > short
    out.write_text("tv, television\n")
    with pytest.raises(BuildError, match="exists"):
        export(index, out, format=format)
    assert out.read_text() == "tv, television\n"


@pytest.mark.parametrize(
    "settings",
    [
        {"first": 3},
        {"format": "npy", "min_score": 0.5},
        {"format": "synonyms", "k": 0},
        {"format": "neighbours", "weight": 0.5},
        *({"format": "synonyms", "weight": weight} for weight in (0, 1.5, float("nan"), "1")),
        {"format": "synonyms", "min_score": 0.9999},
        {"format": "neighbours", "min_score": 0.9999},
        {"format": "synonyms", "set_name": "missing"},
        {"format": "synonyms", "among": ["missing"]},
    ],
)
def test_bad_settings_write_nothing(index, tmp_path, settings):
    with pytest.raises(NearwordError):
        export(index, tmp_path / "out", **settings)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("format", ["neighbours", "synonyms"])
def test_skipped_lines_and_words_are_named(index, tmp_path, caplog, format):
    add_set(index, "mine", ["cat", "running shoes", "New York"])
    export(index, tmp_path / "out", format=format, set_name="mine", among=["cat"])
    unknown, alone = caplog.messages
    assert unknown.endswith(f"no word or phrase of the index: {quote('running shoes')}")
    assert alone.endswith(f"no neighbour to write: {quote('cat')}")


def test_a_set_that_gives_no_rule_fails_and_keeps_the_old_file(index, tmp_path):
    add_set(index, "mine", ["running shoes"])
    (out := tmp_path / "out").write_text("tv, television\n")
    done = run("export", index, out, "--format=synonyms", "--set=mine", "--weight=1", "--force")
    assert done.returncode != 0
    assert "running shoes" in done.stderr
    assert "knows no line of the set" in done.stderr
    assert out.read_text() == "tv, television\n"


def test_sets_from_the_command_line(index, tmp_path):
    (tmp_path / "lines").write_text("New York\nCAT\ncat\nzebra\n")
    added = run("sets", "add", index, "mine", tmp_path / "lines")
    assert "--exclude-set: 3 " in added.stdout
    assert "zebra" in added.stdout
    add_set(index, "tags", ["#tag"])
    options = "--format", "neighbours", "--set", "mine", "--among-set", "tags"
    assert run("export", index, tmp_path / "out", *options).returncode == 0
    assert {row[:2] for row in table(tmp_path / "out")} == {("cat", "#tag"), ("new york", "#tag")}
    assert run("sets", "remove", index, "mine").returncode == 0
    assert json.loads(run("sets", "list", index, "--json").stdout) == {
        "tags": {"lines": 1, "known": 1, "labels": 0, "matchable": 1, "unknown_examples": []}
    }
