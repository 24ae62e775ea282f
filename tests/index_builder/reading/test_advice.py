"""Whoever does what a refusal says gets the right result."""

import ast
import io
import json
import re
import zipfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import safetensors.numpy

from nearword.errors import InputFileError
from nearword.index import Index
from nearword.index_builder import add_set, build, reading
from nearword.index_builder.reading import counts, evaluation_sets

WORDS = ["pear", "Web 2.0", "été", "fig"]
MATRIX = np.array([[0.5, 1.5], [-2.5, 0.25], [1.25, -0.75], [3.5, 2.25]], "f4")
PAIRS = [("pear", "été", 2.5), ("fig", "pear", 7.25), ("été", "fig", 1.5)]
COUNTS = dict(zip(WORDS, [70, 50, 30, 10], strict=True))
OPTION = re.compile(r"--[a-z][a-z-]+")


def rows(form, header=""):
    each = zip(WORDS, MATRIX.tolist(), strict=True)
    return header + "".join(form.format(*v, w=w, n=COUNTS[w]) + "\n" for w, v in each)


def pairs(form):
    return "".join(form.format(*pair) + "\n" for pair in PAIRS)


def npy(matrix):
    np.save(file := io.BytesIO(), matrix)
    return file.getvalue()


def parquet(table):
    pq.write_table(table, file := io.BytesIO())
    return file.getvalue()


def zipped(members):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


def vectors(source="file", **options):
    build(source, "index", exact=True, **options)
    index = Index.open("index")
    assert index.vocabulary() == WORDS
    np.testing.assert_allclose(index.vectors(WORDS), MATRIX, atol=1e-6)


def word_list(**options):
    vectors("matrix", words="file", **options)


def counted(encoding=None):
    assert counts.from_file(Path("file"), encoding) == COUNTS


def rated(encoding=None, columns=None):
    assert evaluation_sets.read(Path("file"), encoding, columns) == PAIRS


def word_set(**options):
    vectors("matrix", words="list", force=True)
    add_set("index", "all", "file", **options)
    assert {word for word, _ in Index.open("index").search([1, 1], k=9, among_set="all")} == set(
        WORDS
    )


class Case(NamedTuple):
    read: object
    """Reads "file", and asserts the right result."""
    content: str | bytes
    advice: str
    options: dict = {}  # noqa: RUF012
    """The options that follow the advice."""
    mended: str | bytes | None = None
    """The file that follows the advice."""
    before: dict = {}  # noqa: RUF012
    """The options that were refused."""


TABS, BARE, LIST = rows("{w}\t{}\t{}"), npy(MATRIX), {"words": "list"}
NAMED = rows("{w},{},{}", "word,x,y\n")
TWO_TEXTS = rows("noun,{w},{},{}", "tag,name,d1,d2\n")
TENSORS = safetensors.numpy.save({"a": -MATRIX, "b": MATRIX})
BINARY = b"4 2\n" + b"".join(
    b"%s %s\n" % (w.encode(), v.tobytes()) for w, v in zip("abcd", MATRIX, strict=True)
)
FRAME = pd.DataFrame({"name": WORDS, "flat": MATRIX.tolist()})
NESTED = FRAME.assign(vector=MATRIX[:, None].tolist()).to_parquet()
# Slicing keeps pandas' note of the index, which then has too many rows.
SLICED = parquet(
    pa.Table.from_pandas(pd.concat([FRAME, FRAME], ignore_index=True).rename_axis("id")).slice(0, 4)
)
WORD, VALUES = {"word_column": "1"}, {"vector_columns": "2-3"}
CASES = [
    Case(vectors, BARE, "list them with --words FILE", LIST),
    Case(vectors, rows("{},{}"), "give the words with --words FILE", LIST),
    Case(vectors, BINARY, "--words is for a bare matrix", LIST, BARE, LIST),
    Case(vectors, TWO_TEXTS, "name one with --word-column", {"word_column": "name"}),
    Case(vectors, rows("{w},{},{},{n}"), "name the values with --vector-columns", VALUES),
    Case(vectors, NAMED, "--word-column takes one", WORD, before={"word_column": "1-2"}),
    Case(
        vectors,
        NAMED,
        "includes the --word-column",
        VALUES,
        before=WORD | {"vector_columns": "1-3"},
    ),
    Case(
        vectors,
        TWO_TEXTS,
        "check --vector-columns",
        {"word_column": "2", "vector_columns": "d1,d2"},
        before={"word_column": "2", "vector_columns": "1,3"},
    ),
    Case(
        vectors,
        rows("{w} {} {}"),
        "put a tab after it",
        mended=rows("{w} {} {}").replace("2.0 ", "2.0\t"),
    ),
    Case(vectors, rows("{w} {n},4,7"), "belongs to it, pass --word-column 1", WORD, TABS),
    Case(vectors, SLICED, "name another with --word-column", WORD),
    Case(
        vectors,
        NESTED,
        "no type for words",
        WORD | {"vector_columns": "flat"},
        before={"word_column": "vector"},
    ),
    Case(
        vectors,
        NESTED,
        "other values with --vector-columns",
        {"vector_columns": "flat"},
        before={"vector_columns": "vector"},
    ),
    Case(vectors, TENSORS, "pass --member NAME to choose", LIST | {"member": "b"}, before=LIST),
    Case(vectors, zipped({"a.txt": "", "b.txt": TABS}), "pass --member NAME", {"member": "b.txt"}),
    Case(vectors, TABS, "--member was given", before={"member": "b"}),
    Case(
        vectors,
        zipped({"m/data.pkl": ""}),
        "safetensors or .npy, and pass --words FILE",
        LIST,
        BARE,
    ),
    Case(vectors, b"\x89HDF\r\n\x1a\n", "as .npy and pass --words FILE", LIST, BARE),
    Case(vectors, zipped({"content.xml": ""}), "save it as CSV", mended=NAMED),
    Case(
        vectors,
        npy(np.vstack([MATRIX, MATRIX])),
        "padding, pass --limit 4",
        LIST | {"limit": 4},
        before=LIST,
    ),
    Case(vectors, TABS, "is not a known text encoding", before={"encoding": "ansi-ish"}),
    Case(vectors, TABS, "check --encoding", before={"encoding": "ascii"}),
    Case(word_list, rows("{n},{w}"), "column of words with --word-column", {"word_column": "2"}),
    Case(word_list, rows("{w}\t-{n}"), "column of words with --word-column", WORD),
    Case(word_list, rows("{w}, Inc."), "as a JSON array", mended=json.dumps(WORDS)),
    Case(word_list, rows("{w}", "name\n"), "heading with --word-column", {"word_column": "name"}),
    Case(word_list, npy(WORDS), "write one word a line", mended=rows("{w}")),
    Case(
        word_list,
        ("日本\n" + rows("{w}")).encode("utf-16-le"),
        "UTF-16; see --encoding",
        {"encoding": "utf-16-le", "word_column": "日本"},
    ),
    Case(
        counted, rows("{w},4,{n}"), "'word' and 'count'", mended=rows("{w},4,{n}", "word,x,count\n")
    ),
    Case(rated, pairs("{}:{}:{}"), "put tabs, commas", mended=pairs("{},{},{}")),
    Case(rated, pairs("{}\t{}\t3\t{}"), "name the columns with --columns", {"columns": "1,2,4"}),
]
for read, text in [
    (vectors, TABS),
    (word_list, rows("{w}")),
    (word_set, rows("{w}")),
    (counted, rows("{w}\t{n}")),
    (rated, pairs("{},{},{}")),
]:
    CASES += [
        Case(read, text.encode("cp1252"), "as in --encoding cp1252", {"encoding": "cp1252"}),
        Case(read, text.encode("utf-16"), "pass --encoding utf-16", {"encoding": "utf-16"}),
    ]


def put(content, name="file"):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    put(BARE, "matrix")
    put(rows("{w}"), "list")


def refusal(case):
    put(case.content)
    with pytest.raises(InputFileError, match=re.escape(case.advice)) as caught:
        case.read(**case.before)
    return str(caught.value)


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case.read.__name__}: {case.advice}")
def test_the_advice_works(case):
    refusal(case)
    put(case.mended or case.content)
    case.read(**case.options)


def test_every_message_that_names_an_option_has_a_case():
    messages = "\n".join(map(refusal, CASES))
    missing = []
    for path in Path(reading.__file__).parent.glob("*.py"):
        if path.name == "download.py":  # it prints a whole command, for a failed download
            continue
        nodes = list(ast.walk(ast.parse(path.read_text())))
        docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
        notes = {
            part
            for node in nodes
            if isinstance(node, ast.Call) and ast.unparse(node.func).endswith(".note")
            for part in ast.walk(node)
        }
        texts = [
            str(n.value) for n in set(nodes) - docstrings - notes if isinstance(n, ast.Constant)
        ]
        missing += [(path.name, x) for x in texts if OPTION.search(x) and x not in messages]
    assert not missing
