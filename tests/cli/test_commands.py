import json

import pytest

from nearword.arguments import expression
from nearword.errors import InvalidQueryError
from nearword.index import Index
from tests.helpers import processes
from tests.helpers.commands import run
from tests.helpers.oracle import assert_ranking
from tests.helpers.processes import free_port


@pytest.fixture(params=["--index", "--server"])
def ask(request, folder, server):
    where = folder if request.param == "--index" else server.address
    return lambda *arguments: run(*arguments, request.param, where)


def test_every_query_as_json(ask, folder, oracle):
    def answer(*arguments):
        return json.loads(ask(*arguments, "--json").stdout)

    def ranked(*arguments):
        return [(item["word"], item["score"]) for item in answer(*arguments)]

    index = Index.open(folder)
    assert answer("info") == vars(index.info())
    assert answer("similarity", "w1", "w2") == {"score": index.similarity("w1", "w2")}
    assert answer("rank", "w1", "w2") == {"rank": index.rank("w1", "w2")}
    assert answer("odd-one-out", "w1", "w2", "w3") == {
        "word": index.odd_one_out(["w1", "w2", "w3"])
    }
    offset = index.offset_similarity(("w1", "w2"), ("w3", "w4"))
    assert answer("offset-similarity", "w1", "w2", "w3", "w4") == {"score": offset}
    sets = index.set_similarity(["w1", "w2"], ["w3"])
    assert answer("set-similarity", "w1 w2", "w3") == {"score": sets}
    assert_ranking(ranked("neighbours", "w1", "-k", 3000), oracle.neighbours("w1", 3000))
    filters = "--among", "w5", "--among", "w6", "--exclude", "w6"
    assert [word for word, _ in ranked("neighbours", "w1", *filters)] == ["w5"]
    expected = oracle.analogy("w1", "w2", "w3", method="mul")
    assert_ranking(ranked("analogy", "w1", "w2", "w3", "--method", "mul"), expected)
    expected = oracle.analogy("new york", "mother-in-law", "c++")
    assert_ranking(ranked("solve", "mother-in-law - new york + c++"), expected)


def test_a_table_shows_control_characters_as_text(ask):
    table = ask("neighbours", "w1", "-k", 3000).stdout
    assert r"\x1b[31mred" in table
    assert "кошка" in table
    assert all(line.isprintable() for line in table.split("\n"))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["neighbours", "itlay"], "did you mean 'italy'"),
        (["neighbours", "\x1b]0;x\n"], r"'\x1b]0;x\n'"),
        (["neighbours", "\udcff"], "lone surrogate"),
        (["neighbours", "w1", "-k", "0"], "'-k'"),
        (["solve", "w1-w2+w3"], "put spaces around"),
        (["similarity", "w1"], "Missing argument"),
    ],
)
def test_an_error_is_one_line(ask, arguments, cause):
    done = ask(*arguments)
    assert done.returncode != 0
    assert (done.stdout, done.stderr.count("\n")) == ("", 1)
    assert cause in done.stderr


def test_a_terminal_that_cannot_show_a_word(folder):
    command = "neighbours", "w1", "--among", "кошка", "--index", folder
    narrow = {"PYTHONIOENCODING": "latin-1"}
    assert processes.run(*command, env=narrow).stdout.startswith(r"\u043a")
    assert json.loads(processes.run(*command, "--json", env=narrow).stdout)[0]["word"] == "кошка"


def test_no_source_of_words():
    assert "--index INDEX or --server" in run("info").stderr
    address = f"127.0.0.1:{free_port()}"
    (line,) = processes.run("info", "--server", address, "--timeout", 0.3).stderr.splitlines()
    assert f"cannot reach {address}" in line


def test_build_reports_on_stderr_and_is_otherwise_quiet_in_a_pipe(tmp_path):
    (tmp_path / "vectors").write_text("a 1 2\nb 3 4\na 5 6\n")
    done = processes.run("build", tmp_path / "vectors", tmp_path / "index", "--json")
    assert json.loads(done.stdout)["size"] == 2
    (note,) = done.stderr.splitlines()
    assert "duplicate" in note


def test_demo():
    done = processes.run("demo")
    assert (done.returncode, done.stderr) == (0, "")
    for expected in ("toy", "queen", "rome", "nearword build glove.6B.100d"):
        assert expected in done.stdout


@pytest.mark.parametrize(
    ("text", "terms"),
    [
        ("king - man + woman", [("king", 1), ("man", -1), ("woman", 1)]),
        (" king -man +woman ", [("king", 1), ("man", -1), ("woman", 1)]),
        ("− x-ray + 0.5*c++", [("x-ray", -1), ("c++", 0.5)]),
        ("2 * 1999 + -", [("1999", 2), ("-", 1)]),
    ],
)
def test_expressions(text, terms):
    assert expression.parse(text) == terms


@pytest.mark.parametrize("text", ["", "  ", "king +", "king\nman"])
def test_bad_expressions(text):
    with pytest.raises(InvalidQueryError):
        expression.parse(text)
