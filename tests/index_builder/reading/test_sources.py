"""Every kind of source gives the index that its words and numbers describe."""

import gzip
import io
import json
import pickle
import subprocess
import sys
import threading
import uuid
from decimal import Decimal
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq
import pytest
import safetensors.numpy
from gensim.models import KeyedVectors

from nearword.errors import InputFileError
from nearword.index import Index
from nearword.index_builder import build
from nearword.index_builder.reading import report

WORDS = ["[PAD]", "new york", "2020-01-01", "ёж", "7"]
MATRIX = (np.random.default_rng(0).integers(1, 99, (5, 3)) + 0.5).astype(np.float32)
LISTS = pd.DataFrame({"count": [9, 4, 4, 2, 1], "vector": MATRIX.tolist(), "word": WORDS})
WIDE = pd.DataFrame(MATRIX, WORDS, ["d0", "d1", "d2"])
TEXT = b"a 0.5 1.5\nb 2.5 0.5\n"


@pytest.fixture(autouse=True)
def _small_chunks(monkeypatch, tmp_path):
    monkeypatch.setattr(report, "BLOCK_BYTES", 48)  # two rows a chunk
    monkeypatch.chdir(tmp_path)
    put("\n".join(WORDS).encode(), "words.txt")


def put(content, name="source"):
    with open(name, "wb") as file:
        file.write(content)
    return name


def saved(write, *arguments, **options):
    write(file := io.BytesIO(), *arguments, **options)
    return file.getvalue()


def check(source, expected=WORDS, **options):
    build(source, "index", exact=True, force=True, **options)
    index = Index.open("index")
    assert index.vocabulary() == expected
    np.testing.assert_allclose(index.vectors(expected), MATRIX[: len(expected)], 1e-6)


def arrow_stream(file):
    vectors = pa.FixedSizeListArray.from_arrays(MATRIX.ravel(), 3)
    table = pa.table({"v": vectors, "name": pa.array(WORDS).dictionary_encode()})
    with pa.ipc.new_stream(file, table.schema) as writer:
        writer.write_table(table, 3)


def bfloat16():
    header = b'{"e":{"dtype":"BF16","shape":[5,3],"data_offsets":[0,30]}}'
    return len(header).to_bytes(8, "little") + header + MATRIX.view("<u2")[:, 1::2].tobytes()


def parquet(**columns):
    return saved(lambda file: pq.write_table(pa.table(columns), file, store_schema=False))


def spark(vector, is_sparse=False):
    if is_sparse:
        return {"type": 0, "size": 3, "indices": [2, 0, 1], "values": [vector[2], *vector[:2]]}
    return {"type": 1, "size": None, "indices": None, "values": vector}


LOOSE = {"word": WORDS, "price": [1.5] * 5, "rating": [0.25] * 5}
SPARK = [spark(row, at % 3 == 1) for at, row in enumerate(MATRIX.tolist())]
MAPPING = dict(zip(WORDS, MATRIX.tolist(), strict=True))
TABLES = {
    "spark": parquet(**LOOSE, v=SPARK),
    "spark json": pd.DataFrame({**LOOSE, "v": SPARK})
    .to_json(orient="records", lines=True)
    .encode(),
    "json text": parquet(**LOOSE, v=[json.dumps(row) for row in MATRIX.tolist()]),
    "numpy text": parquet(**LOOSE, v=[str(row) for row in MATRIX]),
    "bare text": parquet(**LOOSE, v=[";".join(map(str, row)) for row in MATRIX]),
    "decimals": parquet(**LOOSE, v=[list(map(Decimal, row)) for row in MATRIX.tolist()]),
    "json object": json.dumps(MAPPING).encode(),
    "indented json object": json.dumps(MAPPING, indent=2, ensure_ascii=False).encode(),
    "parquet lists": saved(LISTS.to_parquet, row_group_size=3),
    "parquet columns": saved(WIDE.to_parquet),
    "feather": saved(LISTS.to_feather),
    "arrow stream": saved(arrow_stream),
    "json lists": LISTS.to_json(orient="records", lines=True).encode(),
    "json columns": WIDE.reset_index().to_json(orient="records", lines=True).encode(),
}
MATRICES = {
    "npy": saved(np.save, MATRIX),
    "npy by column": saved(np.save, np.asfortranarray(MATRIX.astype(">f8"))),
    "npz": saved(np.savez_compressed, MATRIX),
    "safetensors": safetensors.numpy.save({"bias": MATRIX[0], "e": MATRIX.astype("f2")}),
    "bfloat16": bfloat16(),
    "parquet": saved(LISTS[["vector"]].to_parquet),
}


@pytest.mark.parametrize("kind", TABLES)
def test_tables(kind):
    check(put(TABLES[kind]))
    check(put(gzip.compress(TABLES[kind])), WORDS[:3], limit=3)
    with pytest.raises(InputFileError):
        build(put(TABLES[kind][:-30]), "other")


@pytest.mark.parametrize("kind", MATRICES)
def test_matrices(kind):
    source = put(MATRICES[kind])
    check(source, words="words.txt")
    check(source, WORDS[:3], words="words.txt", limit=3)
    with pytest.raises(InputFileError, match="--words"):
        build(source, "other")
    for count in (4, 6):
        with pytest.raises(InputFileError, match=f"5 rows.*{count} words"):
            build(source, "other", words=put(b"w\n" * count, "list"), limit=2)
    with pytest.raises(InputFileError, match=r"truncated|damaged"):
        build(put(MATRICES[kind][:-9]), "other", words="words.txt")


def test_a_member_chooses_among_matrices():
    arrays = {"other": -MATRIX, "wanted": MATRIX}
    for content in (saved(np.savez, **arrays), safetensors.numpy.save(arrays)):
        check(put(content), words="words.txt", member="wanted")
        with pytest.raises(InputFileError, match=r"--member.*wanted"):
            build("source", "other", words="words.txt")


ROWS = {word: row for row, word in reversed(list(enumerate(WORDS)))}
WORD_LISTS = {
    "windows.txt": "\ufeff" + "\r\n".join(WORDS) + "\r\n",
    "array.txt": json.dumps(WORDS),
    "metadata.tsv": "count\tWord\n" + "".join(f"1\t{word}\n" for word in WORDS),
    "vocab.json": json.dumps(ROWS),
    "tokenizer.json": json.dumps(
        {
            "added_tokens": [{"id": 0, "content": "[PAD]"}, {"id": 4, "content": "7"}],
            "model": {"vocab": {word: ROWS[word] for word in WORDS[:4]}},
        }
    ),
    "unigram.json": json.dumps({"model": {"vocab": [[word, -1.0] for word in WORDS]}}),
}


@pytest.mark.parametrize("name", WORD_LISTS)
def test_word_lists(name):
    check(put(MATRICES["npy"]), words=put(WORD_LISTS[name].encode(), name))


def test_unclear_word_lists():
    source = put(MATRICES["npy"])
    table = put(("a\tb\n" + "".join(f"x\t{word}\n" for word in WORDS)).encode(), "m.tsv")
    check(source, words=table, word_column="b")
    gap = put(json.dumps(ROWS | {"7": 9}).encode(), "vocab.json")
    for words, cause in ((table, "--word-column"), (gap, "gap"), ("absent", "cannot open")):
        with pytest.raises(InputFileError, match=cause):
            build(source, "other", words=words)


def test_numeric_ids_are_words():
    ids = [31, 7, 2**60 + 1, 4, 5]
    table = pd.DataFrame({"item_id": ids, "embedding": MATRIX.tolist()})
    model = KeyedVectors(3)
    model.add_vectors(ids, MATRIX)
    for source in (
        put(saved(table.to_parquet)),
        put(table.to_json(orient="records", lines=True).encode(), "lines"),
        dict(zip(np.array(ids), MATRIX, strict=True)),
        model,
    ):
        check(source, list(map(str, ids)))


@pytest.mark.parametrize(
    "source", [{"a": [1, 2], "b": [1]}, {"a": "12"}, {1.5: [1]}, {}, 5, [1, 2], [("a", [1])]]
)
def test_bad_objects(source):
    with pytest.raises(InputFileError):
        build(source, "index")


REFUSED = {
    "pickle": pickle.dumps(KeyedVectors(3)),
    "pickled objects": saved(np.save, np.array([{}])),
    "HDF5": b"\x89HDF\r\n\x1a\n" + bytes(99),
    "GloVe's .bin": np.random.default_rng(0).normal(size=99).tobytes(),
    "row 2.*1 values": b'{"w":"a","v":[1,2]}\n{"w":"b","v":[1]}\n',
    "row 2.*missing": saved(pd.DataFrame({"w": ["a", "b"], "v": [[1, 2], [1, None]]}).to_parquet),
    "one object a line": json.dumps({"a": {"b": [1, 2]}}, indent=1).encode(),
    "expected a word.*oops": b'{"a": [1, 2], "b": [3, 4], "c": "oops"}',
    "row 1.*vector is missing": parquet(w=["a", "b"], v=[None, [1.5, 2]]),
    "row 1: the vector is missing": b'{"a": null, "b": [1, 2]}',
    "row 2.*vector is missing": parquet(w=["a", "b", "c"], v=[SPARK[1], None, SPARK[0]]),
    "row 2.*indices": parquet(w=["a", "b"], v=[SPARK[1], {**SPARK[1], "indices": [0, 1, 3]}]),
    "row 3.*no list of numbers": parquet(w=["a", "b", "c"], v=["1 2", "3 4", "5 x"]),
    "'v' is nested": parquet(**LOOSE, v=[[[1.5, 2]]] * 5),
    "'blob' may be the vector": parquet(**LOOSE, blob=[row.tobytes() for row in MATRIX]),
    "'raw' may be the vector": parquet(word=["a"], raw=[b"\0\0\x80?"], s1=[0.5], s2=[1.5]),
    "'emb' may be the vector": b'{"word":"a","s1":0.5,"s2":1.5,"emb":{"data":[1,2]}}',
    "'b64' may be the vector": parquet(word=["a"], b64=["AACAPwAA" * 24], s1=[0.5], s2=[1.5]),
    "'shown' may be the vector": parquet(word=["a"], shown=["[0.5 ... 1.5]"], s1=[0.5], s2=[1.5]),
    "'cut' may be the vector": parquet(**LOOSE, cut=["[0.5 ... 1.5]"] * 5),
    "'e' may be the vector": b'{"word":"a","x":0.5,"y":1.5,"e":{"data":[1,2]}}',
    "row 2.*float64 may have lost": parquet(id=[1.0, 2.0**53], v=[[1, 2]] * 2),
    "row 2.*float32 may have lost": parquet(id=np.float32([1, 2**24 + 1]), v=[[1, 2]] * 2),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_refusals(cause):
    with pytest.raises(InputFileError, match=cause):
        build(put(REFUSED[cause]), "index")


@pytest.mark.parametrize("ids", [range(1, 6), range(5), range(90, 40, -10), [8, 3, 5, 1, 2]])
@pytest.mark.parametrize("write", [pq.write_table, pa.feather.write_feather])
def test_the_index_of_pandas_is_the_words(ids, write):
    frame = LISTS[["count", "vector"]].set_axis(pd.Index(ids, name="item"))
    write(pa.Table.from_pandas(frame), "source")
    check("source", list(map(str, ids)))


def test_an_index_that_describes_other_rows():
    frame = pd.concat([LISTS[:1], LISTS]).set_axis(pd.RangeIndex(6, name="item"))
    pq.write_table(pa.Table.from_pandas(frame)[1:], "source")
    with pytest.raises(InputFileError, match=r"'item'.*--word-column"):
        check("source")
    check("source", word_column="word")


@pytest.mark.parametrize(
    ("ids", "kind"),
    [
        ([40123456789, 10**15, 2**53 - 1, -3, 0], float),
        ([2**24 - 1, 10**7, 5, 4, 3], np.float32),
        ([10**30 + at for at in range(5)], Decimal),
        ([uuid.UUID(int=7**at * 2**100) for at in range(5)], lambda cell: cell),
    ],
)
def test_ids_are_spelled_in_full(ids, kind):
    check(put(parquet(item=list(map(kind, ids)), v=MATRIX.tolist())), list(map(str, ids)))


@pytest.mark.parametrize("wanted", [None, "d0-d11", "d0-d9", "1-12"])
@pytest.mark.parametrize("form", ["csv", "parquet", "json"])
def test_columns_sorted_as_text(form, wanted):
    vector = np.arange(12) + 0.5
    frame = pd.DataFrame([vector, -vector]).add_prefix("d").assign(word=["a", "b"])
    options = {"orient": "records", "lines": True} if form == "json" else {"index": False}
    getattr(frame.sort_index(axis=1), f"to_{form}")("source", **options)
    build("source", "index", exact=True, vector_columns=wanted)
    np.testing.assert_allclose(Index.open("index").vectors(["a"])[0], vector, 1e-6)


def test_a_folder_of_parts(tmp_path):
    (tmp_path / "table").mkdir()
    for name, start, stop in [(0, 0, 0), (1, 0, 2), (2, 2, 3), (10, 3, 5)]:
        LISTS[start:stop].to_parquet(f"table/part.{name}.parquet")
    put(b"", "table/_SUCCESS")
    put(b"crc", "table/.part.1.parquet.crc")
    check("table")
    check("table", WORDS[:3], limit=3, word_column="word")
    for content, cause in [(saved(WIDE.to_parquet), "row 6.*other columns"), (b"PAR1", "part.11")]:
        put(content, "table/part.11.parquet")
        with pytest.raises(InputFileError, match=cause):
            check("table")
    (tmp_path / "table/_delta_log").mkdir()
    with pytest.raises(InputFileError, match="_delta_log"):
        check("table")


def test_a_spacy_folder(tmp_path):
    (tmp_path / "model/vocab").mkdir(parents=True)
    put(b"", "model/vocab/key2row")
    with pytest.raises(InputFileError, match="spaCy"):
        build("model", "index")


@pytest.mark.parametrize(
    ("content", "words"),
    [(gzip.compress(TABLES["json lists"]), None), (MATRICES["npz"], "words.txt")],
    ids=["streamed", "archive"],
)
def test_standard_input(content, words):
    code = f"from nearword.index_builder import build; build('-', 'i', exact=True, words={words!r})"
    subprocess.run([sys.executable, "-c", code], input=content, check=True)
    check("i")


def test_addresses(tmp_path):
    files = {}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            content = files.get(self.path) if self.headers["Authorization"] else None
            self.send_response(404 if content is None else 200)
            self.end_headers()
            self.wfile.write(content or b"")

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        address = f"http://me:secret@127.0.0.1:{server.server_port}/v.dat?key=secret"
        try:
            with pytest.raises(InputFileError, match=r"v\.dat.*404") as caught:
                build(address, "index")
            assert "secret" not in str(caught.value)
            files["/v.dat?key=secret"] = TEXT
            assert build(address, "index", exact=True).size == 2
            files["/v.dat?key=secret"] = TABLES["parquet lists"]
            check(address)
        finally:
            server.shutdown()
    stored = b"".join(path.read_bytes() for path in tmp_path.glob("index/*/*"))
    assert b"v.dat" in stored
    assert b"secret" not in stored


@pytest.mark.parametrize("gap", [" ", "\t", ","])
def test_a_matrix_of_text(gap):
    source = put(saved(np.savetxt, MATRIX, delimiter=gap))
    check(source, words="words.txt")
    check(source, WORDS[:3], words="words.txt", limit=3)
    for count in (4, 6):
        with pytest.raises(InputFileError, match=f"5 rows.*{count} words"):
            build(source, "other", words=put(b"w\n" * count, "list"))
