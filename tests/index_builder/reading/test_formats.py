"""Each kind of vector file builds right, or is refused with its cause."""

import bz2
import csv
import gzip
import io
import logging
import lzma
import pickle
import re
import struct
import tarfile
import zipfile

import numpy as np
import pandas
import pytest
from gensim.models import KeyedVectors
from hypothesis import given
from hypothesis import strategies as st

from nearword.errors import BuildError, InputFileError
from nearword.index import Index
from nearword.index_builder import build
from tests.helpers.oracle import sample

ROWS = {
    "owl": [0.5, -1.25, 3.0],
    "fox": [1.5, 0.0, 2.5e-05],
    "naïve": [-0.75, 0.125, 1.0],
    "лиса": [2.0, 4.5, -0.5],
    "elm": [0.25, 0.75, -2.0],
}
ODD_WORDS = [
    *('"', '""', '"a"', "'", "#", "#tag", "nan", "NaN", "null", "inf", "1999", "3.14", "-1", ","),
    *(";", "<unk>", "</s>", "\\", "a\xa0b", "\xa0", "\x85", "a\u2028b", "山\u3000川", "new york"),
    *(". . .", "é" * 500),
]
ODD = {word: [at + 0.5, -1.5, 0.25] for at, word in enumerate(ODD_WORDS)}


def text(rows=ROWS, gap=" ", end="\n"):
    return "".join(gap.join([word, *map(str, row)]) + end for word, row in rows.items()).encode()


def binary(rows=ROWS, end=b""):
    records = (word.encode() + b" " + struct.pack("<3f", *row) + end for word, row in rows.items())
    return b"%d 3\n" % len(rows) + b"".join(records)


def frame(rows=ROWS):
    return pandas.DataFrame.from_dict(rows, orient="index")


def zipped(members):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return content.getvalue()


def tarred(members):
    with tarfile.open(fileobj=(content := io.BytesIO()), mode="w") as archive:
        for name, data in members.items():
            (entry := tarfile.TarInfo(name)).size = len(data)
            archive.addfile(entry, io.BytesIO(data))
    return content.getvalue()


def with_line(number, line):
    lines = text().splitlines(keepends=True)
    return b"".join([*lines[: number - 1], line + b"\n", *lines[number - 1 :]])


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        (tmp_path / "source").write_bytes(content)
        build(tmp_path / "source", tmp_path / "index", exact=True, force=True, **options)
        index = Index.open(tmp_path / "index")
        return dict(zip(index.vocabulary(), index.vectors(index.vocabulary()), strict=True))

    return read


def assert_rows(found, expected):
    assert list(found) == list(expected)
    np.testing.assert_allclose(list(found.values()), list(expected.values()), rtol=1e-6)


CLEAN = {
    "glove": text(),
    "word2vec text": b"5 3\n" + text(),
    "fasttext": b"5 3\n" + text(end=" \n"),
    "windows": b"\xef\xbb\xbf" + text(end="\r\n"),
    "windows with a header": b"\xef\xbb\xbf5 3\r\n" + text(end="\r\n"),
    "old mac": text(end="\r"),
    "blank lines": b"\n" + text(end="\n \n") + b"\n",
    "tabs": text(gap="\t"),
    "runs of spaces": text(gap="   "),
    "binary": binary(),
    "binary with line feeds": binary(end=b"\n"),
    "pandas": frame().to_csv().encode(),
    "pandas, named index": frame().rename_axis("word").to_csv().encode(),
    "pandas, named columns": frame().add_prefix("d").rename_axis("word").to_csv().encode(),
    "pandas, row numbers": frame().reset_index().to_csv().encode(),
    "pandas, no header": frame().to_csv(header=False).encode(),
    "pandas, all quoted": frame().to_csv(quoting=csv.QUOTE_ALL).encode(),
    "pandas, tabs": frame().to_csv(sep="\t").encode(),
    "spreadsheet, decimal commas": frame().to_csv(sep=";", decimal=",").encode("utf-8-sig"),
    "spreadsheet, mixed marks": text(gap=";").replace(b".5", b",5"),
    "spreadsheet, padded": text(gap=",", end=",,\r\n") + b",,,,,\r\n",
    "pandas, no names": frame()
    .reset_index()
    .set_axis(range(4), axis=1)
    .to_csv(index=False)
    .encode(),
    "word last": frame().add_prefix("d").assign(word=list(ROWS)).to_csv(index=False).encode(),
    "brackets": pandas.DataFrame({"word": list(ROWS), "v": list(ROWS.values())}).to_csv().encode(),
    "list after a tab": re.sub(rb"(?m)^([^,]+),", rb"\1\t", text(gap=",")),
    "spaces after a tab": re.sub(rb"(?m)^([^ ]+) ", rb"\1\t", text()),
    "gzip": gzip.compress(text()),
    "gzip, binary": gzip.compress(binary()),
    "bzip2": bz2.compress(text()),
    "xz": lzma.compress(text()),
    "tar": tarred({"a/vectors.txt": text(), "a/README": b"hello"}),
    "tar.gz": gzip.compress(tarred({"vectors.txt": text()})),
    "zip": zipped({"vectors.txt": text(), "__MACOSX/._vectors.txt": b"x"}),
    "gzip in zip": zipped({"vectors.gz": gzip.compress(text())}),
}


@pytest.mark.parametrize("kind", CLEAN)
def test_clean_files_build_without_a_note(read, caplog, kind):
    assert_rows(read(CLEAN[kind]), ROWS)
    assert not caplog.records


@pytest.mark.parametrize("kind", CLEAN)
def test_limit_keeps_the_first_rows(read, kind):
    assert list(read(CLEAN[kind], limit=2)) == ["owl", "fox"]


def test_limit_stops_reading(read):
    rows = dict(zip(*sample(90_000, 3), strict=True))
    assert len(read(gzip.compress(text(rows) * 3, 1)[:-99], limit=10)) == 10
    assert len(read(with_line(3, b"cut 1"), limit=2)) == 2


@pytest.mark.parametrize(
    "write", [text, lambda r: text(r, "\t"), lambda r: frame(r).to_csv().encode()]
)
@pytest.mark.parametrize("first", ODD_WORDS)
def test_words_are_opaque_even_in_the_first_row(read, write, first):
    rows = {first: ODD[first]} | ROWS | ODD
    assert_rows(read(write(rows)), rows)


@pytest.mark.parametrize("as_binary", [False, True])
def test_files_that_gensim_writes(read, tmp_path, as_binary):
    words, vectors = sample(9000, 70)  # several blocks
    model = KeyedVectors(70)
    model.add_vectors(words, vectors)
    model.save_word2vec_format(tmp_path / "saved", binary=as_binary)
    assert_rows(read((tmp_path / "saved").read_bytes()), dict(zip(words, vectors, strict=True)))


@pytest.mark.parametrize(
    ("content", "note"),
    [
        (b"My vectors, run 2\n5 3\n" + text(), r"title.*: 1 \(line 1\)"),
        (with_line(3, b"owl 9 9 9"), r"duplicate.*: 1 \(line 3\)"),
        (with_line(2, b"pad 0 0 -0.0"), r"zero.*: 1 \(line 2\)"),
        (b"4 3\n" + text(), "promises 4 rows and the file holds 5"),
        (b"6 3\n" + text(), "promises 6 rows and the file holds 5"),
        (text().rstrip(), "no line break at the end"),
    ],
)
def test_what_is_skipped_is_reported(read, caplog, content, note):
    assert_rows(read(content), ROWS)
    assert re.search(note, caplog.text)


def test_a_word_cut_inside_a_character_is_kept_escaped(read, caplog):
    assert list(read(with_line(3, b"ab\xe4\xb8 1 2 3")))[2] == r"ab\xe4\xb8"
    assert "line 3" in caplog.text


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-32", "cp1252"])
def test_another_encoding_must_be_named(read, encoding):
    rows = {word: row for word, row in ROWS.items() if word != "лиса"}
    content = text(rows).decode().encode(encoding)
    with pytest.raises(InputFileError, match="--encoding"):
        read(content)
    assert_rows(read(content, encoding=encoding), rows)


def test_an_encoding_applies_to_binary_words_too(read, caplog):
    content = (
        binary({"owl": [1, 2, 3], "fox": [3, 2, 1]}).replace(b"w", b"\xe9").replace(b"x", b"\x81")
    )
    assert list(read(content, encoding="cp1252")) == ["oél", r"fo\x81"]
    assert "record 2" in caplog.text
    for name in ("klingon", "idna", "rot13"):
        with pytest.raises(InputFileError, match="not a known text encoding"):
            read(content, encoding=name)


def test_an_archive_with_several_candidates_needs_a_member(read):
    for pack in (zipped, tarred):
        content = pack({"set/a.txt": b"x 1 2\n", "set/b.txt": text()})
        for member in (None, "c.txt"):
            with pytest.raises(InputFileError, match=r"set/a\.txt.*set/b\.txt"):
                read(content, member=member)
        assert_rows(read(content, member="b.txt"), ROWS)


REFUSED = {
    "cut in a row": (text() + b"yew 0.5", "line 6.*cut short"),
    "cut between rows": (b"4000 3\n" + text(), "4,000 rows.*cut short"),
    "header claims billions": (b"9000000000 3\n" + text(), "9,000,000,000 rows"),
    "binary claims billions": (b"9000000000" + binary()[1:], "9,000,000,000 rows"),
    "rows beyond the header": (b"2 3\n" + text(), "promises 2 rows"),
    "cut gzip": (gzip.compress(text())[:-12], "truncated"),
    "cut xz": (lzma.compress(text())[:-30], "truncated"),
    "cut zip": (zipped({"a": text()})[:-40], "truncated"),
    "cut tar": (tarred({"a": text()})[:560], "truncated"),
    "cut binary": (binary()[:-5], "record 5.*truncated"),
    "short row": (with_line(3, b"yew 0.5 1.5"), "line 3"),
    "short first row": (with_line(1, b"yew 0.5 1.5"), "line 1"),
    "long row": (with_line(3, b"yew 0.5 1.5 2.5 3.5"), "line 3"),
    "not a number": (with_line(4, b"yew 0.5 x 1.5"), "line 4.*'x'"),
    "nan": (with_line(3, b"yew 0.5 nan 1.5"), "line 3.*diverged"),
    "signalling nan": (binary()[:-4] + b"\0\0\xa0\xff", "record 5.*diverged"),
    "past float32": (with_line(3, b"yew 0.5 1e39 1.5"), "line 3.*too large"),
    "word of two lines": (b',0,1,2\n"a\nb",1,2,3\n' + text(gap=","), "line 2.*line break"),
    "biases": (b"5 1\n" + text(), "header says 1 values.*have 3"),
    "no words": (b"0.5 1.5 2.5\n" * 4, "--words"),
    "no words under a header": (frame().to_csv(index=False).encode(), "--words"),
    "sparse": (b"2 9\nowl 0:0.5 3:1.25\nfox 1:0.25\n", "sparse"),
    "floret": (b"2 3 4 5 2 2166136261 < >\n0 0.5 1.5 2.5\n1 0.5 1.5 3.5\n", "floret"),
    "web page": (b"\n<!DOCTYPE html>\n<html><body>404</body></html>", "web page"),
    "lfs": (b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 12\n", "git lfs pull"),
    "fasttext model": (struct.pack("<2i", 793712314, 12) + bytes(60), r"\.vec"),
    "pickle": (pickle.dumps(ROWS), "pickle"),
    "spreadsheet": (zipped({"[Content_Types].xml": b"<a/>"}), "save it as CSV"),
    "prose": (b"These are not vectors.\nNor are these.\n", "no vectors"),
    "empty": (b"", "empty"),
    "header alone": (b"0 3\n", "no vectors"),
    "only zeros": (b"a 0 0\nb 0 0\n", "zero"),
    "endless line": (b"a" + b" 1" * 2**21, "line 1.*longer than"),
    "too many dimensions": (b"a" + b" 1" * 20_000 + b"\n", "16,384"),
    "endless word": (with_line(2, b"x" * 5000 + b" 1 2 3"), "line 2.*4,096"),
}


@pytest.mark.parametrize("kind", REFUSED)
def test_a_refusal_names_the_cause_and_loses_nothing(read, tmp_path, kind):
    content, cause = REFUSED[kind]
    read(text())
    before = sorted(tmp_path.rglob("*"))
    with pytest.raises(InputFileError, match=f"source.*{cause}"):
        read(content)
    assert sorted(tmp_path.rglob("*")) == before
    assert Index.open(tmp_path / "index").vocabulary() == list(ROWS)


def test_a_fault_deep_in_a_file_gets_its_line(read):
    rows = dict(zip(*sample(120_000, 3), strict=True))
    with pytest.raises(InputFileError, match="line 120001"):
        read(text(rows) + b"yew 1 2\n" + text())


def test_tiny_and_huge_vectors_normalise(read, tmp_path):
    read(b"tiny 3e-200 4e-200\nsmall 3e-30 4e-30\nhuge 2.4e38 3.2e38\n")
    index = Index.open(tmp_path / "index")
    np.testing.assert_allclose(index.vectors(index.vocabulary(), unit=True), [[0.6, 0.8]] * 3, 1e-6)


def test_words_and_an_array(tmp_path):
    build((iter(ODD), np.asfortranarray(list(ODD.values()))), tmp_path)
    assert Index.open(tmp_path).vocabulary() == ODD_WORDS
    for source in ((["a"], np.ones((2, 2))), ([1.5], [[1]]), (["a"], [[np.nan]]), (["a"], [["x"]])):
        with pytest.raises(InputFileError):
            build(source, tmp_path)


def test_a_missing_source_leaves_no_folder(tmp_path):
    with pytest.raises(InputFileError, match="cannot open"):
        build(tmp_path / "absent", tmp_path / "index")
    assert not list(tmp_path.iterdir())


letters = st.characters(codec="utf-8", exclude_characters=" \t\n\r\v\f\0\ufeff")
value = st.floats(2**-60, 2**60, width=32) | st.floats(-(2**60), -(2**-60), width=32)
any_rows = st.dictionaries(
    st.text(letters, min_size=1, max_size=12), st.lists(value, min_size=3, max_size=3), max_size=12
)
writers = [text, binary, lambda rows: text(rows, "\t"), lambda rows: frame(rows).to_csv().encode()]


@given(any_rows, st.sampled_from(writers))
def test_what_is_written_is_read(read, rows, write):
    rows |= ROWS
    assert_rows(read(write(rows)), rows)


@given(st.sampled_from(list(CLEAN.values())), st.integers(0, 200), st.integers(0, 9), st.binary())
def test_damage_never_escapes_as_another_error(read, content, at, removed, inserted):
    logging.disable(logging.WARNING)
    try:
        found = read(content[:at] + inserted + content[at + removed :])
    except BuildError:
        return
    finally:
        logging.disable(logging.NOTSET)
    assert np.isfinite(list(found.values())).all()
