"""Each row of a bare matrix gets its own word, or the build is refused."""

import json
from pathlib import Path

import numpy as np
import pandas
import pytest
import safetensors.numpy

from nearword.errors import InputFileError
from nearword.index import Index
from nearword.index_builder import build, export

WORDS = ["pear", "fig", "new york", "été"]
MATRIX = np.random.default_rng(0).normal(size=(4, 3)).astype("f4")
PADDING = np.ones((1, 3), "f4")


@pytest.fixture(autouse=True)
def in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def check(source, expected=WORDS, **options):
    build(source, "index", exact=True, force=True, **options)
    index = Index.open("index")
    assert index.vocabulary() == expected
    np.testing.assert_allclose(index.vectors(expected), MATRIX[: len(expected)], atol=1e-6)


def rows(first):
    return dict(sorted((word, row) for row, word in enumerate(WORDS, first)))


@pytest.fixture(params=["memory", "npy", "text"])
def given(request):
    """Turns a dict from word to row and a matrix into a source and its options."""

    def arguments(mapping, matrix):
        if request.param == "memory":
            return {"source": (mapping, matrix)}
        Path("vocab.json").write_text(json.dumps(mapping))
        with open("matrix", "wb") as file:
            (np.save if request.param == "npy" else np.savetxt)(file, matrix)
        return {"source": "matrix", "words": "vocab.json"}

    return arguments


@pytest.mark.parametrize("first", [0, 1])
def test_a_mapping_gives_each_word_its_row(given, first):
    arguments = given(rows(first), np.vstack([*[PADDING] * first, MATRIX]))
    check(**arguments)
    check(**arguments, expected=WORDS[:2], limit=2)
    check(**arguments, limit=50)


@pytest.mark.parametrize("first", [0, 1])
def test_padding_is_left_out_when_the_user_says_so(given, first):
    arguments = given(rows(first), np.vstack([*[PADDING] * first, MATRIX, PADDING, PADDING]))
    for limit in (None, 5):
        with pytest.raises(InputFileError, match="--limit 4"):
            check(**arguments, limit=limit)
    check(**arguments, limit=4)


@pytest.mark.parametrize(
    ("mapping", "cause"),
    [
        (rows(1), "numbered from 1"),
        (rows(2), "gap"),
        (rows(0) | {"fig": 0}, "repeat"),
        (dict(enumerate(WORDS)), "map to its row"),
    ],
)
def test_unclear_rows_are_refused(given, mapping, cause):
    with pytest.raises(InputFileError, match=cause):
        check(**given(mapping, MATRIX))


def test_a_set_is_refused_but_a_dicts_keys_are_in_order():
    with pytest.raises(InputFileError, match="no order"):
        check((set(WORDS), MATRIX))
    check((dict.fromkeys(WORDS).keys(), MATRIX))


def test_a_tensor_that_reorders_the_rows_is_not_ignored():
    safetensors.numpy.save_file({"embeddings": MATRIX, "mapping": np.array([1, 0, 3, 2])}, "model")
    Path("words").write_text("\n".join(WORDS))
    with pytest.raises(InputFileError, match="'mapping'"):
        check("model", words="words")


def listed(header, row, name="list.csv", words=WORDS):
    np.save("matrix.npy", MATRIX)
    rows = (row.format(row=at, word=word) + "\n" for at, word in enumerate(words))
    Path(name).write_text(header + "".join(rows))
    return {"source": "matrix.npy", "words": name}


@pytest.mark.parametrize(
    ("header", "row", "column"),
    [
        ("", "{row},{word}", "2"),
        ("", "{row}, {word}", "2"),
        ("", '"{word}";{row}', "1"),
        ("", "{word},noun", "1"),
        ("", "{word}\t-{row}.5", "1"),
        (",0\n", "{row},{word}", "2"),
        ("id,name\n", "{row},{word}", "2"),
        ("tag,name\n", "noun,{word}", "name"),
        ("name\n", '"{word}"', "name"),
    ],
)
def test_a_table_needs_its_column_named(header, row, column):
    with pytest.raises(InputFileError, match="--word-column"):
        check(**listed(header, row))
    check(**listed(header, row), word_column=column)


def test_a_header_names_the_column():
    check(**listed("id,Token\n", '{row},"{word}"'))


def test_punctuation_is_kept():
    words = ['""', ",", '"a"', ";"]
    check(**listed("", "{word}", "vocab.txt", words), expected=words)
    check(**listed("", "{word}\t-{row}", "m.vocab", words), expected=words, word_column="1")


def test_a_count_does_not_join_its_word():
    words = ["a", "b", "c", "d"]
    arguments = listed("", "{word} 5{row}", "vocab.txt", words)
    with pytest.raises(InputFileError, match="--word-column"):
        check(**arguments)
    check(**arguments, expected=words, word_column="1")
    with pytest.raises(InputFileError, match="line 2"):
        check(**listed("", "{word} 5{row}", "vocab.txt", ["a", "b b", "c", "d"]), word_column="1")


def test_stray_spaces_and_last_blank_lines_are_no_part_of_the_list():
    arguments = listed("", "{word} ", "vocab.txt")
    with open("vocab.txt", "a") as file:
        file.write("\n  \n")
    check(**arguments)


@pytest.mark.parametrize(
    "words", [['12" pan', '"', "fig", "##,"], ["Fly, The", "Omen, The", "Mask, The", "Up"]]
)
@pytest.mark.parametrize(("name", "others"), [("list.csv", {}), ("list.tsv", {"count": 7})])
def test_a_list_from_pandas(words, name, others):
    np.save("matrix.npy", MATRIX)
    frame = pandas.DataFrame({"word": words, **others})
    frame.to_csv(name, sep="\t" if others else ",", index=False)
    check("matrix.npy", words, words=name, word_column="word")


def test_a_comma_that_ends_a_word_is_kept():
    words = ["##,", "a", "b", "c"]
    check(**listed("", "{word}", words=words), expected=words)


@pytest.mark.parametrize("header", ["", "4 2\n"])
@pytest.mark.parametrize("first", [[3, 2], [1, 0], [7, 3]])
def test_two_whole_numbers_may_be_a_row(header, first):
    matrix = [first, [0.5, 1.5], [2, 1], [3, 5]]
    Path("matrix").write_text(header + "".join(f"{x} {y}\n" for x, y in matrix))
    Path("words").write_text("\n".join(WORDS))
    for limit in (2, 4):
        build("matrix", "index", words="words", limit=limit, exact=True)
        np.testing.assert_allclose(Index.open("index").vectors(WORDS[:limit]), matrix[:limit], 1e-6)


def test_an_empty_list_is_not_taken_for_padding():
    with pytest.raises(InputFileError, match="lists no words"):
        check(**listed("", "", words=[]))


def test_phrases_with_counts_are_not_taken_for_words(tmp_path):
    np.save(tmp_path / "matrix.npy", np.eye(3))
    (tmp_path / "list").write_text("new york 120\nice cream 45\nhong kong 7\n")
    with pytest.raises(InputFileError, match="JSON array"):
        build(tmp_path / "matrix.npy", tmp_path / "index", words=tmp_path / "list")


def test_an_export_of_words_that_end_in_numbers_is_read_back(tmp_path):
    words = ["room 1", "room 2", "cat"]
    build((words, np.eye(3)), tmp_path / "index")
    matrix, listed = export(tmp_path / "index", tmp_path / "out.npy")
    build(matrix, tmp_path / "again", words=listed)
    assert Index.open(tmp_path / "again").vocabulary() == words
