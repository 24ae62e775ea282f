import gzip
import json

import pytest

from nearword.arguments import MAX_SETS
from nearword.errors import BuildError, InputFileError, InvalidIndexError, InvalidQueryError
from nearword.index import Index
from nearword.index.storage import word_sets
from nearword.index_builder import add_set, build, remove_set, rollback
from tests.helpers.commands import run

PETS = (["cat", "dog", "café"], [[1.0, 0.0], [1.0, 1.0], [0.0, 1.0]])
TEXT = "cat\n\n  café \ncat\nguinea pig"


@pytest.fixture
def index(tmp_path):
    build(PETS, tmp_path / "index")
    return tmp_path / "index"


def stored(index, name):
    return json.loads((index / "sets" / f"{name}.json").read_bytes())["lines"]


@pytest.mark.parametrize(
    ("content", "encoding"),
    [
        (TEXT.encode(), None),
        (TEXT.replace("\n", "\r\n").encode("utf-8-sig"), None),
        (TEXT.replace("\n", "\r").encode(), None),
        (gzip.compress(TEXT.encode(), mtime=0), None),
        (TEXT.encode("utf-16"), "utf-16"),
        (TEXT.encode("cp1252"), "cp1252"),
    ],
)
def test_files_as_people_save_them(index, tmp_path, content, encoding):
    file = tmp_path / "lines"
    file.write_bytes(content)
    if encoding:
        with pytest.raises(InputFileError, match=f"--encoding {encoding}"):
            add_set(index, "pets", file)
    assert add_set(index, "pets", file, encoding=encoding) == 3
    assert stored(index, "pets") == ["cat", "café", "guinea pig"]


def test_sets_outlive_builds_and_rollbacks(index):
    add_set(index, "pets", ["dog"])
    add_set(index, "pets", ["cat"])
    build(PETS, index)
    build(PETS, index)
    rollback(index)
    assert stored(index, "pets") == ["cat"]
    remove_set(index, "pets")
    assert Index.open(index).info().sets == {}
    with pytest.raises(BuildError, match="no set called pets"):
        remove_set(index, "pets")


def test_a_foreign_file_is_neither_replaced_nor_deleted(index):
    (index / "sets").mkdir()
    mine = index / "sets/mine.json"
    mine.write_text('["cat"]')
    with pytest.raises(BuildError, match="not a word set"):
        add_set(index, "mine", ["dog"])
    with pytest.raises(BuildError, match="not a word set"):
        remove_set(index, "mine")
    assert mine.read_text() == '["cat"]'


@pytest.mark.parametrize("lines", [[], [" "], ["x" * 4097], [3.5], ["\ud800"]])
def test_bad_lines_leave_the_old_set(index, lines):
    add_set(index, "pets", ["cat"])
    with pytest.raises(InputFileError):
        add_set(index, "pets", lines)
    assert stored(index, "pets") == ["cat"]


def test_names_folders_and_the_number_of_sets_are_checked(index, tmp_path):
    with pytest.raises(InvalidQueryError):
        add_set(index, "../pets", ["cat"])
    with pytest.raises(InvalidIndexError):
        add_set(tmp_path, "pets", ["cat"])
    for number in range(MAX_SETS):
        add_set(index, f"s{number}", ["cat"])
    with pytest.raises(BuildError, match="limit"):
        add_set(index, "more", ["cat"])
    assert add_set(index, "s0", ["cat", "dog"]) == 2
    remove_set(index, "s1")
    assert add_set(index, "more", ["cat"]) == 1
    with pytest.raises(BuildError, match="limit"):
        add_set(index, "s1", ["cat"])


def test_adding_a_set_that_match_will_refuse_says_so(index, monkeypatch, caplog):
    monkeypatch.setattr(word_sets, "MAX_MATCH_VALUES", 4)
    add_set(index, "two", ["cat", "dog"])
    assert Index.open(index).match("cat", "two")
    assert not caplog.text
    add_set(index, "three", ["cat", "dog", "café"])
    assert "match will refuse it: it has 3 lines" in caplog.text
    with pytest.raises(InvalidQueryError, match="up to 2 lines"):
        Index.open(index).match("cat", "three")


def test_the_list_tells_words_from_lines_that_match_reads(index):
    add_set(index, "titles", ["cat", "My dog and I", "A café for a cat", "zebra"])
    assert run("sets", "list", index).stdout.splitlines() == [
        "titles: 4 lines",
        "  read by match: 3",
        "  known as words, for --among-set and --exclude-set: 1"
        " (not 'My dog and I', 'A café for a cat', 'zebra')",
    ]
