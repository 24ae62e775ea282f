import csv
import io
import json
import subprocess
import sys

import numpy as np
import pytest
from click.testing import CliRunner

from nearword.cli import lines, nearword
from nearword.index_builder import build
from tests.helpers.oracle import assert_ranking


def invoke(*arguments, stdin=None):
    return CliRunner().invoke(nearword, list(map(str, arguments)), stdin, catch_exceptions=False)


def records(done):
    return [json.loads(line) for line in done.stdout.splitlines()]


def table(done):
    return list(csv.reader(io.StringIO(done.stdout), csv.excel_tab))


@pytest.fixture(params=["--index", "--server"])
def ask(request, folder, server):
    where = folder if request.param == "--index" else server.address
    return lambda *arguments, stdin=None: invoke(*arguments, request.param, where, stdin=stdin)


def test_vocabulary_contains_vectors_and_search(ask, oracle):
    assert records(ask("vocabulary", "--json")) == [oracle.words]
    assert ask("vocabulary", "--start", 1, "--stop", 3).stdout.split() == oracle.words[1:3]
    assert table(ask("contains", "w1", "nope", "--tsv")) == [["w1", "true"], ["nope", "false"]]
    assert table(ask("contains", "--from", "-", stdin="nope\n")) == [["nope", "false"]]
    numbers = ask("vectors", oracle.words[5]).stdout.split()
    np.testing.assert_allclose(np.array(numbers, float), oracle.raw[5], rtol=1e-5)
    assert ask("search", *numbers, "-k", 1).stdout.split() == [oracle.words[5], "1.0000"]


def test_indexes(server, oracle):
    (served,) = records(invoke("indexes", "--server", server.address, "--json"))
    assert [info["size"] for info in served.values()] == [len(oracle.words)]


@pytest.mark.parametrize(
    ("command", "arguments"),
    [
        *((name, ["new york"]) for name in ("neighbours", "vectors", "contains", "lookup")),
        *((name, ["italy apple"]) for name in ("tokens", "embed", "search-text")),
        *((name, ["new york", "w1"]) for name in ("similarity", "rank", "text-similarity")),
        *((name, ["w1", "w2", "w3"]) for name in ("analogy", "odd-one-out")),
        ("offset-similarity", ["w1", "w2", "w3", "w4"]),
        ("set-similarity", ["w1 w2", "w3"]),
        ("solve", ["w1 - w2"]),
        ("search", ["-1", "0.5"] * 12),
    ],
)
def test_a_line_is_answered_as_its_arguments_are(ask, command, arguments):
    def rounded(text):
        return json.loads(text, parse_float=lambda x: pytest.approx(float(x), abs=1e-5))

    line = "\t".join(arguments).encode()
    done = ask(command, "--from", "-", "--json", stdin=b"\xff\n" + line)
    bad, good = records(done)
    assert (done.exit_code, bad["line"], good["line"]) == (1, 1, 2)
    assert good["answer"] == rounded(ask(command, *arguments, "--json").stdout)
    assert len(table(ask(command, "--from", "-", stdin=line))) in (1, 2, 10)


def test_a_saved_file_with_failing_lines(ask, oracle):
    saved = b"\xef\xbb\xbfw1 w2 w3\r\n\r\nw1 w2\r\nw1 w2 itlay\r\ncaf\xe9\r\n w4\tw5\tnew york \t"
    done = ask("analogy", "--from", "-", stdin=saved)
    rows = table(done)
    assert (done.exit_code, len(rows)) == (1, 20)
    assert rows[10][:3] == ["w4", "w5", "new york"]
    assert_ranking([(r[3], float(r[4])) for r in rows[:10]], oracle.analogy("w1", "w2", "w3"))
    short, unknown, broken = done.stderr.splitlines()
    assert "line 3: expected A B C" in short
    assert "line 4: unknown word: 'itlay' (did you mean 'italy'" in unknown
    assert "line 5: the line is not UTF-8" in broken


def test_many_batches_keep_their_order_and_an_encoding_can_be_named(ask, oracle):
    given = [*oracle.words[:500], "кошка"]
    text = "\r\n".join(given).encode("utf-16")
    done = ask("neighbours", "--from", "-", "-k", 1, "--encoding", "utf-16", stdin=text)
    assert [row[0] for row in table(done)] == given


def test_lines_are_the_same_wherever_reads_end():
    class Trickle(io.BytesIO):
        def read1(self, _):
            return self.read(1)

    found = [line for part in lines.arriving(Trickle(b"ab\r\n\r\nc\rd\ne"), None) for line in part]
    assert found == [(1, b"ab"), (3, b"c"), (4, b"d"), (5, b"e")]


def test_words_stay_text(tmp_path):
    build((["a", "=1+1", '"b', "\x1b[31m", "c\u200cd"], np.eye(5)), tmp_path)
    done = invoke("neighbours", "=1+1", "--tsv", "--index", tmp_path)
    assert {row[0] for row in table(done)} == {"'=1+1"}
    assert {row[1] for row in table(done)} == {"a", '"b', r"\x1b[31m", "c\u200cd"}


def test_a_line_is_answered_before_the_next_and_a_closed_pipe_is_quiet(folder):
    command = [sys.executable, "-m", "nearword.cli", "contains", "--from", "-", "--index", folder]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, bufsize=0) as process:
        for word in (b"w1", b"w2"):
            process.stdin.write(word + b"\n")
            assert process.stdout.readline() == word + b"\ttrue\n"
        process.stdout.close()
        process.stdin.write(b"w3\n")
        assert process.stderr.read() == b""
