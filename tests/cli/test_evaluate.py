import json

import pytest
from scipy.stats import spearmanr

from nearword.errors import InputFileError
from nearword.index_builder.reading import evaluation_sets
from tests.processes import run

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
    assert result == {"spearman": pytest.approx(expected.statistic), "asked": 60, "skipped": 1}


def test_nothing_known_is_no_score(folder, tmp_path):
    (tmp_path / "pairs").write_text("x y 1\n")
    assert (
        "undefined on 0 pairs; 1 skipped"
        in run("evaluate", tmp_path / "pairs", "--index", folder).stdout
    )


@pytest.mark.parametrize(
    "text",
    [
        "# rated\nowl\tfox\t7.5\nnaïve\tnew york\t1\nelm\tyew\t9.25",
        '\ufeffWord 1,Word 2,Mean\r\nowl,fox,7.5\r\n"naïve","new york",1\r\nelm,yew,9.25\r\n,,\r\n',
        ",a,b,score\n0,owl,fox,7.5\n1,naïve,new york,1\n2,elm,yew,9.25\n",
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
