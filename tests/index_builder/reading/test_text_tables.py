"""A table gives the right rows, or a refusal that names an option, and never wrong rows."""

import csv
import io
import random
import re

import numpy as np
import pandas
import pyarrow as pa
import pyarrow.csv
import pytest

from nearword.errors import InputFileError
from nearword.index_builder import build, export, reading
from nearword.index_builder.reading import layout, text
from nearword.index_builder.reading.report import Options, Report


def read(content, **options):
    report = Report("table", options=Options(**options))
    chunks = list(text.read([content], layout.detect(content, report), None, report))
    report.log()
    words = [word.decode() for chunk in chunks for word in chunk.words]
    return words, np.concatenate([chunk.vectors for chunk in chunks]).tolist()


def write(columns, writer, header, index, delimiter):
    if writer == "pandas":
        return pandas.DataFrame(columns).to_csv(header=header, index=index, sep=delimiter).encode()
    if writer == "pyarrow":
        options = pyarrow.csv.WriteOptions(include_header=header, delimiter=delimiter)
        pyarrow.csv.write_csv(pa.table(columns), content := io.BytesIO(), options)
        return content.getvalue()
    rows = [list(columns)] * header + list(zip(*columns.values(), strict=True))
    csv.writer(lines := io.StringIO(), delimiter=delimiter).writerows(rows)
    return lines.getvalue().encode()


@pytest.mark.parametrize("seed", range(400))
def test_right_rows_or_an_option_that_gives_them(seed):
    rng = random.Random(seed)
    count, dimension = rng.randint(3, 9), rng.randint(2, 5)
    vectors = [[rng.gauss() for _ in range(dimension)] for _ in range(count)]
    texts = ["owl", "new york", "a,b", "naïve", "x;y", "1999", "elm", "null", "yew"]
    ids = rng.sample(rng.choice([texts, range(10, 9999)]), count)
    writer, header = rng.choice(["pandas", "pyarrow", "csv"]), rng.random() < 0.7
    index, prefix = writer == "pandas" and rng.random() < 0.5, rng.choice(["", "d", "dim_", None])
    word = rng.choice(["word", "item_id", "name"])
    values = {f"{prefix}{at}": [row[at] for row in vectors] for at in range(dimension)}
    if prefix is None and writer != "pyarrow":
        values = {"embedding": vectors}
    extras = [
        {"count": [rng.randint(10, 999) for _ in ids]},
        {"tag": rng.choices(["noun", "verb"], k=count)},
        # Without a header, nothing tells another column of fractions from a value.
        *[{"weight": [rng.random() for _ in ids]}] * header,
    ]
    parts = [{word: ids}, values, *rng.sample(extras, rng.randint(0, 2))]
    rng.shuffle(parts)
    columns = {name: cells for part in parts for name, cells in part.items()}
    content = write(columns, writer, header, index, rng.choice(",;\t"))
    try:
        found = read(content)
    except InputFileError as error:
        found = str(error)
    if isinstance(found, str):
        assert "-column" in found
        assert not (header and word == "word")
        places = {name: name if header else str(at + 1 + index) for at, name in enumerate(columns)}
        chosen = ",".join(places[name] for name in values)
        found = read(content, word_column=places[word], vector_columns=chosen)
    assert found == (list(map(str, ids)), vectors)


def test_columns_left_out_are_named(caplog):
    content = b"word,count,d1,d2\nowl,91,0.5,1.5\nfox,43,2.5,0.25\n"
    assert read(content) == (["owl", "fox"], [[0.5, 1.5], [2.5, 0.25]])
    assert "left out: 'count'" in caplog.text


def test_a_tab_ends_the_word():
    content = b"Plim 3.1\t0.5 1.5\nTollo infinity\t2.5 0.25\n"
    assert read(content) == (["Plim 3.1", "Tollo infinity"], [[0.5, 1.5], [2.5, 0.25]])


@pytest.mark.parametrize("gap", [" ", "\t", ","])
@pytest.mark.parametrize("header", ["", "0 1 2\n", "2 3\n"])
def test_a_bare_matrix_has_no_words(gap, header):
    content = (header + "0.5 1.5 2.5\n-1.5 0.25 3.5\n").replace(" ", gap).encode()
    assert read(content, words="list") == ([], [[0.5, 1.5, 2.5], [-1.5, 0.25, 3.5]])


@pytest.mark.parametrize(
    "content",
    [b"id,word,x,y\n5,a,0.5,1.5\n9,b,2.5,3.5\n", b"word,vector\na,0.5,1.5\nb,2.5,3.5\n"],
)
def test_headers_without_numbered_names(content):
    assert read(content) == (["a", "b"], [[0.5, 1.5], [2.5, 3.5]])


def test_values_that_count_up_are_not_dropped_as_row_numbers():
    content = b"a,1,0.5\nb,2,1.5\n"
    with pytest.raises(InputFileError, match="--vector-columns"):
        read(content)
    assert read(content, vector_columns="2-3") == (["a", "b"], [[1, 0.5], [2, 1.5]])


VECTORS = [[0.5, -1.25, 3.0], [0.0, 2.5e-05, 1.5], [-0.75, 0.125, 1.0], [2.25, 4.5, -0.5]]


def written(words, after, between, number=str):
    rows = zip(words, VECTORS, strict=True)
    return "".join(f"{w}{after}{between.join(map(number, row))}\n" for w, row in rows).encode()


@pytest.mark.parametrize("between", [" ", "\t", ",", ";", ", "])
@pytest.mark.parametrize("after", [" ", "\t", ",", ";", ", ", "|", ":"])
def test_one_separator_after_the_word_and_another_between_values(after, between):
    for words in (["owl", "new york", "1999", "naïve"], ["17", "4", "230", "9"]):
        assert read(written(words, after, between)) == (words, VECTORS)


@pytest.mark.parametrize(("after", "between"), [(" ", " "), ("\t", " "), (";", " "), (" ", ";")])
def test_decimal_commas_part_no_values(after, between):
    content = written("abcd", after, between, lambda value: f"{value:f}".replace(".", ","))
    assert read(content) == (list("abcd"), VECTORS)


@pytest.mark.parametrize(("word", "gap"), [("item {}", ","), ("item {}", "\t"), ("user:{}", " ")])
def test_a_whole_number_may_end_every_word(word, gap):
    words = list(map(word.format, (7, 31, 2, 90)))
    assert read(written(words, gap, gap)) == (words, VECTORS)


@pytest.mark.parametrize(("after", "between"), [(" ", ","), (" ", ";"), (":", ","), (",", " ")])
def test_whole_numbers_after_two_separators_are_read_or_refused(after, between):
    rows = {"owl": [12, 200, 34], "fox": [7, 0, 255], "elm": [90, 3, 18]}
    content = "".join(f"{w}{after}{between.join(map(str, v))}\n" for w, v in rows.items()).encode()
    try:
        found = read(content)
    except InputFileError as error:
        assert "put a tab after each word" in str(error)  # noqa: PT017
        found = read(content.replace(after.encode(), b"\t"))
    assert found == (list(rows), list(rows.values()))


def test_a_whole_number_may_end_every_word_of_whole_numbers_if_the_user_says_so():
    found = read(b"item 7,20,31\nitem 4,0,9\n", word_column="1")
    assert found == (["item 7", "item 4"], [[20, 31], [0, 9]])


def test_a_fraction_may_end_every_word_if_the_user_says_so(caplog):
    words = ["v 1.5", "v 2.0", "v 2.1", "v 3.0"]
    read(content := written(words, "\t", "\t"))
    assert "--word-column 1" in caplog.text
    assert read(content, word_column="1") == (words, VECTORS)


@pytest.mark.parametrize("at", range(1, 4))
def test_the_tab_that_a_refusal_asks_for_is_enough(at):
    words = ["owl", "fox", "elm", "yew"]
    words[at] = "Web 2.0"
    content = written(words, " ", " ")
    with pytest.raises(InputFileError, match="put a tab after it"):
        read(content)
    assert read(content.replace(b"Web 2.0 ", b"Web 2.0\t")) == (words, VECTORS)


@pytest.mark.parametrize("gap", [",", " "])
@pytest.mark.parametrize("spelling", ["{:.1f}", "{:.18e}", "{:.11g}", "{:.10e}"])
def test_ids_written_as_floats_are_spelled_in_full(gap, spelling):
    ids = [12345678901, 40123456790, 12, 99999999999]
    content = written(map(spelling.format, ids), gap, gap)
    assert read(content, word_column="1") == (list(map(str, ids)), VECTORS)


@pytest.mark.parametrize("lossy", ["1.23457E+11", "9007199254740992.0"])
def test_an_id_that_lost_digits_is_refused(lossy):
    with pytest.raises(InputFileError, match=r"line 3.*lost digits"):
        read(b"key,d1,d2,d3\n" + written(["52", lossy, "7", "31"], ",", ","))


@pytest.mark.parametrize("seed", range(150))
def test_what_export_writes_is_read_back(tmp_path, seed):
    rng = random.Random(seed)
    pieces = [*'  ,;:|"[]{}#\v\x01é', "Web", "2.0", "-1", "0", "7", "word", "nan", "1e+5"]
    drawn = ("".join(rng.choices(pieces, k=rng.randint(1, 4))) for _ in range(rng.randint(1, 4)))
    words = list(dict.fromkeys(re.sub(" +", " ", word).strip() or "Web 2.0" for word in drawn))
    dimension = rng.randint(1, 3)
    vectors = [[rng.choice([1, 2, -0.5, 0.25]) for _ in range(dimension)] for _ in words]
    build((words, vectors), tmp_path / "index", exact=True)
    for name in ("out.vec", "out.npy"):
        path, *listed = export(tmp_path / "index", tmp_path / name)
        _, chunks = reading.read(path, Options(words=listed[0] if listed else None))
        (chunk,) = chunks
        assert [word.decode() for word in chunk.words] == words
        np.testing.assert_allclose(chunk.vectors, vectors, rtol=1e-6)


def test_a_numbered_column_that_cannot_be_read_is_not_left_out():
    content = "word,d1,d2,d3\ncat,0.5,−1.5,0.1\ndog,0.2,−0.5,0.3\n".encode()
    with pytest.raises(InputFileError, match="'d2' may be the vector or a part"):
        read(content)


@pytest.mark.parametrize(("delimiter", "header"), [("\t", True), ("\t", False), (" ", False)])
def test_quotes_and_two_values_from_pandas(delimiter, header):
    words, vectors = ["the", '"', "of", '12"', "and"], [[at + 0.5, -1.5] for at in range(5)]
    content = pandas.DataFrame(vectors, words).to_csv(sep=delimiter, header=header)
    assert read(content.encode()) == (words, vectors)
