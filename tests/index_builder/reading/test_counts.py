"""Files of counts, as people and programs write them."""

import gzip

import numpy as np
import pytest

from nearword.errors import InputFileError
from nearword.index_builder import build
from nearword.index_builder.reading import counts

COUNTS = {"cat": 1_052_000, "new york": 14_100, "été": 900}


def read(tmp_path, content):
    (tmp_path / "counts").write_bytes(content if isinstance(content, bytes) else content.encode())
    return counts.from_file(tmp_path / "counts", None)


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("", "{word} {count}\n"),
        ("", "{word}, {count}\n"),
        ("", "{count:7} {word}\n"),
        ("", "{count}\t{word}\n"),
        ("", "{rank}\t{word}\t{count}\n"),
        ("", "{word}\t{count:.6e}\n\n"),
        ("\ufeffword,count\r\n", '"{word}",{count}\r\n,\r\n'),
        ("Our corpus\n\nLemma;Hits\n", "{word};{count}.0\n"),
        (",word,n\n", "{rank},{word},{count}\n"),
        ("Word\tFREQcount\tCDcount\tLg10WF\n", "{word}\t{count}\t7\t1.25\n"),
        ("documents,tag,Count,term\n", "7,noun,{count},{word}\n"),
    ],
)
def test_layouts(tmp_path, header, row):
    rows = (row.format(rank=at, word=w, count=n) for at, (w, n) in enumerate(COUNTS.items(), 1))
    text = header + "".join(rows)
    assert read(tmp_path, text) == read(tmp_path, gzip.compress(text.encode())) == COUNTS


@pytest.mark.parametrize("row", ["{0} {1}\n", "{1:7} {0}\n", "{1:4} {0}\n"])
def test_words_that_are_numbers(tmp_path, row):
    ids = {"1001": 52, "77": 9, "20450": 3}
    assert read(tmp_path, "".join(row.format(*each) for each in ids.items())) == ids


@pytest.mark.parametrize("mark", ",.' \xa0\u202f")
@pytest.mark.parametrize("row", ["{};{}\n", '{},"{}"\n', "{}\t{}\n"])
@pytest.mark.parametrize("header", [0, 1])
def test_thousands(tmp_path, header, row, mark):
    rows = (row.format(word, f"{count:,}".replace(",", mark)) for word, count in COUNTS.items())
    assert read(tmp_path, row.format("word", "count") * header + "".join(rows)) == COUNTS


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a 52.125\nb 0.125\n", {"a": 52.125, "b": 0.125}),
        ("a;52.000\nb;1400\n", {"a": 52000, "b": 1400}),
        ("a 4\n, 3\na 5\n", {"a": 9, ",": 3}),
        (',,2\na,4\n",",3\n', {"a": 4, ",": 5}),
        ("31 500\n7 20\n", {"31": 500, "7": 20}),
        ("count,id\n500,31\n20,7\n", {"31": 500, "7": 20}),
        ("word 9\ncount 5\n", {"word": 9, "count": 5}),
        ('"Heroes"\t9\n""\t5\nup\t4\nit\t3\n', {'"Heroes"': 9, '""': 5, "up": 4, "it": 3}),
        ('"12"" pan"\t9\nup\t4\nit\t3\n', {'12" pan': 9, "up": 4, "it": 3}),
        ('"word"\t"n"\n"up"\t4\n"it"\t3\n', {"up": 4, "it": 3}),
        ("Fly, The 90\nOmen, The 7\nUp 3\n", {"Fly, The": 90, "Omen, The": 7, "Up": 3}),
        ("word count\nnew york 30\nold york 4\n", {"new york": 30, "old york": 4}),
        ("the 9000\napollo 11 250\nowl 3\n", {"the": 9000, "apollo 11": 250, "owl": 3}),
        ("the,9000\n1,500,250\nowl,3\n", {"the": 9000, "1,500": 250, "owl": 3}),
    ],
)
def test_unusual_words_and_counts(tmp_path, text, expected):
    assert read(tmp_path, text) == expected


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no count for any word"),
        ("owl 3\ncat 0\n", "no count for any word"),
        ("cat 3\ndog -1\n", "line 2"),
        ("cat 3\ndog 1e999\n", "line 2"),
        ("cat\ndog\n", "line 1"),
        ("cat,52,000\ndog,900\nowl,3\n", "line 1"),
        ("cat 52 000\ndog 900\nowl 3\n", "line 1"),
        ("word,count\ncat,n/a\ndog,9\nowl,3\n", "line 2"),
        ("cat;5\ndog;2,5\n", "line 2"),
        ("cat 52 7\ndog 9 4\n", "'word' and 'count'"),
        ("word,a,b\ncat,52,7\ndog,9,4\n", "'word' and 'count'"),
    ],
)
def test_bad_counts_are_refused(tmp_path, text, cause):
    (tmp_path / "counts").write_text(text)
    with pytest.raises(InputFileError, match=cause):
        build((["cat", "dog"], np.eye(2)), tmp_path / "index", counts=tmp_path / "counts")


def test_a_long_file(tmp_path):
    expected = {f"w{rank}": 10**6 // rank for rank in range(1, 2500)}
    assert read(tmp_path, "".join(f"{w} {n}\n" for w, n in expected.items())) == expected
