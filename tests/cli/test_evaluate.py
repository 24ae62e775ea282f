import json

import pytest
from click.testing import CliRunner
from scipy.stats import spearmanr

from nearword.cli.evaluate import evaluate
from nearword.errors import InputFileError
from nearword.index_builder.reading import evaluation_sets
from tests.helpers.commands import run

PAIRS = [("owl", "fox", 7.5), ("naïve", "new york", 1.0), ("elm", "yew", 9.25)]


@pytest.mark.parametrize("method", ["add", "mul", "direction"])
def test_analogies_are_tallied_by_section(folder, oracle, rng, tmp_path, method):
    lines = [": right"]
    triples = [rng.choice(oracle.words[:2000], 3, False).tolist() for _ in range(20)]
    answers = [[word for word, _ in oracle.analogy(*t, k=2, method=method)] for t in triples]
    usable = [(t, a) for t, a in zip(triples, answers, strict=True) if "".join(a).isalnum()]
    lines += [" ".join([*triple, best]).upper() for triple, (best, _) in usable]
    lines += [": wrong", "w1 w2 w3 nope", *(" ".join([*t, second]) for t, (_, second) in usable)]
    (tmp_path / "questions").write_text("\n".join(lines))
    command = "evaluate", tmp_path / "questions", "--index", folder, "--method", method
    result = json.loads(run(*command, "--json").stdout)
    assert (result["correct"], result["asked"], result["skipped"]) == (
        len(usable),
        2 * len(usable),
        1,
    )
    assert [section["accuracy"] for section in result["sections"].values()] == [1, 0]
    assert run(*command).stdout.splitlines()[-1].split()[-2:] == ["50.00%", "1"]


def test_pairs_get_spearman_with_ties(folder, oracle, rng, tmp_path):
    pairs = [(f"w{at}", f"w{at + 99}", rng.integers(5)) for at in range(60)]
    lines = ["{}\t{}\t{}\n".format(*pair) for pair in [*pairs, ("w1", "nope", 3)]]
    (tmp_path / "pairs").write_text("".join(lines))
    result = json.loads(run("evaluate", tmp_path / "pairs", "--index", folder, "--json").stdout)
    expected = spearmanr([oracle.u(a) @ oracle.u(b) for a, b, _ in pairs], [p[2] for p in pairs])
    assert result == {
        "spearman": pytest.approx(expected.statistic),
        "asked": 60,
        "skipped": 1,
        "unknown_examples": ["nope"],
    }


def test_nothing_known_is_an_error_that_shows_words(folder, tmp_path):
    (tmp_path / "pairs").write_text("owl-n fox-n 1\n")
    result = CliRunner().invoke(evaluate, [str(tmp_path / "pairs"), "--index", str(folder)])
    assert isinstance(result.exception, InputFileError)
    assert "'owl-n', 'fox-n'" in str(result.exception)


def written(tmp_path, header, row):
    lines = [row.format(a=a, b=b, r=r, n=n) for n, (a, b, r) in enumerate(PAIRS)]
    (tmp_path / "pairs").write_text(header + "\n".join(lines), "utf-8")
    return tmp_path / "pairs"


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("Word1,Word2,1,2,3,Average Score\n", "{a},{b},9,1,2,{r}"),
        (",similarity,word1,word2,relation\n", "{n},{r},{a},{b},none"),
        ("word1\tword2\tPOS\tSimLex999\tconc(w1)\n", "{a}\t{b}\tN\t{r}\t1.5"),
        ("", "{a}\t{b}\tV\t{r}\tSYNONYMS"),
        ("Rated in May\n0,1,2\n", "{a},{b},{r}"),
    ],
)
def test_columns_are_found_wherever_they_stand(tmp_path, header, row):
    assert evaluation_sets.read(written(tmp_path, header, row)) == PAIRS


@pytest.mark.parametrize(
    ("header", "row", "wanted"),
    [
        ("", "{n}\t{a}\tn\t{b}\tn\tan {a} here\ta {b} there\t{r}", "2,4,8"),
        ("", "{a},{b},9,1,{r}", "1-2,5"),
        ("x,y,rater1,all\n", "{a},{b},2.5,{r}", "x,y,all"),
    ],
)
def test_doubtful_columns_must_be_named(tmp_path, header, row, wanted):
    path = written(tmp_path, header, row)
    with pytest.raises(InputFileError, match="--columns"):
        evaluation_sets.read(path)
    assert evaluation_sets.read(path, wanted=wanted) == PAIRS


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (": verbs (past): one/many\nw x y z\n", {"verbs (past): one/many": [tuple("wxyz")]}),
        ("A,B,C,D\nw,x,y,z\n", {"": [tuple("wxyz")]}),
        (",type,word1,word2,word3,target\n0,JJ,w,x,y,z\n", {"JJ": [tuple("wxyz")]}),
        ('"Go," I said.\tStay.\t1.5\n', [('"Go," I said.', "Stay.", 1.5)]),
    ],
)
def test_sections_and_sentences(tmp_path, text, expected):
    (tmp_path / "set").write_text(text)
    assert evaluation_sets.read(tmp_path / "set") == expected


@pytest.mark.parametrize(
    "text",
    [
        "# rated\nowl\tfox\t7.5\nnaïve\tnew york\t1\nelm\tyew\t9.25",
        '\ufeffWord 1,Word 2,Mean\r\nowl,fox,7.5\r\n"naïve","new york",1\r\nelm,yew,9.25\r\n,,\r\n',
        ",a,b,score\n0,owl,fox,7.5\n1,naïve,new york,1\n2,elm,yew,9.25\n",
        ",a,b,score\n0,owl,fox,7.5\n1,naïve,new york,1\n2,elm,yew,9.25\n3,,,\n",
        "owl\tfox\t7.5\t5\t5\nnaïve\tnew york\t1\t5\nelm\tyew\t9.25\t5\t5\n",
        "owl;fox;7,5\nnaïve;new york;1\n\nelm;yew;9,25\n",
        "a\tb\tPOS\tx\tsd\nowl\tfox\tN\t7.5\t1\nnaïve\tnew york\tA\t1\t2\nelm\tyew\tN\t9.25\t3\n",
    ],
)
def test_pairs_as_people_save_them(tmp_path, text):
    (tmp_path / "pairs").write_bytes(text.encode())
    assert evaluation_sets.read(tmp_path / "pairs") == PAIRS


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "no questions"),
        (b": s\nw x y z\nw x y\n", "line 3"),
        (b"a b 1\nc d 2\ne f\n", "line 3"),
        (b"a,b,score\nc,d,n/a\ne,f,1\ng,h,2\n", "line 2"),
        (b"a b 1\ncaf\xe9 d 2\n", "line 2.*--encoding"),
    ],
)
def test_a_bad_file_names_its_line(tmp_path, content, cause):
    (tmp_path / "set").write_bytes(content)
    with pytest.raises(InputFileError, match=cause):
        evaluation_sets.read(tmp_path / "set")


def test_another_column_does_not_stand_in_for_a_missing_word(tmp_path):
    with pytest.raises(InputFileError, match="--columns"):
        evaluation_sets.read(written(tmp_path, "word1,word2,score,tag\n", "{a},,{r},N"))


@pytest.mark.parametrize("wanted", [None, "1,2,3"])
def test_pairs_split_by_colons_get_advice_that_works(tmp_path, wanted):
    with pytest.raises(InputFileError, match=r"line 1.*put tabs"):
        evaluation_sets.read(written(tmp_path, "", "{a}:{b}:{r}"), wanted=wanted)
    assert evaluation_sets.read(written(tmp_path, "", "{a}\t{b}\t{r}"), wanted=wanted) == PAIRS
