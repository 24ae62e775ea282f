"""Word sets, `lookup` and `search_many`, through Index, Client and AsyncClient."""

import json
import shutil

import numpy as np
import pytest

from nearword.client import Client
from nearword.errors import BuildError, InvalidIndexError, InvalidQueryError, UnknownWordError
from nearword.index import Index, cancellation
from nearword.index.storage import word_sets
from nearword.index.storage.set_files import SetFiles
from nearword.index_builder import add_set, build, remove_set, rollback
from nearword.results import Lookup, SetInfo
from tests.conftest import interface
from tests.helpers.commands import run
from tests.helpers.oracle import Oracle, assert_ranking, sample
from tests.helpers.processes import Server, wait_for

SOME = [f"w{row}" for row in range(0, 900, 3)]
LABELS = ["W1 w2", "w3, w4", "w5", "nothing known"]


@pytest.fixture(scope="module", params=[1000, 6000], ids=["floats", "codes"])
def served(request, tmp_path_factory):
    names, vectors = sample(request.param, 16)
    oracle, folder = Oracle([*names[:-1], "New_York"], vectors), tmp_path_factory.mktemp("sets")
    build((oracle.words, oracle.raw), folder)
    add_set(folder, "some", [*SOME, "new york", "unheard"])
    add_set(folder, "labels", LABELS)
    add_set(folder, "void", ["unheard"])
    with Server(folder) as server:
        yield oracle, folder, server


@pytest.fixture(params=["Index", "Client", "AsyncClient"])
def words(request, served):
    with interface(request.param, *served[1:]) as opened:
        yield opened


@pytest.mark.parametrize("more", [{}, {"exclude": ["w3", "w4"], "within_first": 500}])
@pytest.mark.parametrize("option", ["among", "exclude"])
def test_a_set_filters_as_its_known_lines_do(words, served, option, more):
    oracle, named = served[0], {f"{option}_set": "some", **more}
    listed = more | {option: [*SOME, "New_York", *more.get(option, ())]}
    for word in ("w1", "w6", "w77"):
        assert_ranking(words.neighbours(word, **named), oracle.neighbours(word, **listed))
        expected = oracle.analogy("w8", "w9", word, method="mul", **listed)
        assert_ranking(words.analogy("w8", "w9", word, method="mul", **named), expected)
        (found,) = words.search_many([oracle.r(word)], **named)
        assert_ranking(found, oracle.top(oracle.cosines(oracle.r(word)), [], **listed))
        for place, (other, _) in list(enumerate(oracle.neighbours(word, 90, **listed), 1))[::30]:
            assert words.rank(word, other, **named) == place


def test_a_set_with_no_known_line_and_one_that_is_not_there(words):
    assert words.neighbours("w1", among_set="void") == words.match("w1", "void") == []
    assert words.info().sets["some"] == SetInfo(302, 301)
    for name in ("absent", "../CURRENT", ""):
        with pytest.raises(InvalidQueryError):
            words.neighbours("w1", exclude_set=name)


def test_match_ranks_lines_by_text_similarity(words):
    scores = [(line, words.text_similarity("w2 and w5", line)) for line in LABELS[:3]]
    assert_ranking(words.match("w2 and w5", "labels"), sorted(scores, key=lambda s: -s[1]))
    with pytest.raises(UnknownWordError):
        words.match("nothing", "labels")


def test_lookup_and_a_batch_of_vectors(words, served):
    assert words.lookup(["W1", "new york"]) == [
        Lookup("W1", "w1", []),
        Lookup("new york", None, ["New_York"]),
    ]
    short, zero, good = words.search_many([[1, 2], np.zeros(16), served[0].r("w5")], k=1)
    assert (type(short), type(zero), good[0].word) == (InvalidQueryError, InvalidQueryError, "w5")
    assert words.search_many([]) == words.lookup([]) == []


def test_the_commands(served):
    def ask(*arguments):
        return json.loads(run(*arguments, "--server", served[2].address, "--json").stdout)

    assert ask("match", "w5", "labels", "-k", 1)[0]["word"] == "w5"
    assert [token["stored"] for token in ask("tokens", "W1 in New York")] == [
        "w1",
        None,
        "New_York",
    ]
    assert ask("search-text", "w1 w2", "--among-set", "some")[0]["word"] in [*SOME, "New_York"]
    assert ask("info")["sets"]["void"] == {"lines": 1, "known": 0, "labels": 0}


def test_sets_reach_a_running_server_and_outlast_versions(serve, tmp_path):
    build(sample(100, 4), tmp_path)
    with Client(serve(tmp_path).address, cache=100) as client:

        def members():
            return set(dict(client.neighbours("w0", among_set="s")))

        add_set(tmp_path, "s", ["w1"])
        assert members() == {"w1"}
        add_set(tmp_path, "s", ["w2", "w105"])
        wait_for(lambda: members() == {"w2"})
        build(sample(110, 4), tmp_path)
        wait_for(lambda: members() == {"w2", "w105"})
        rollback(tmp_path)
        wait_for(lambda: members() == {"w2"})
        remove_set(tmp_path, "s")
        wait_for(lambda: not client.info().sets)


def test_a_set_outlasts_a_half_written_file_and_a_deleted_folder(tmp_path):
    build(sample(100, 4), tmp_path)
    add_set(tmp_path, "s", ["w1"])
    index = Index.open(tmp_path)
    assert index.info().sets == {"s": SetInfo(1, 1)}
    (tmp_path / "sets" / "s.json").write_text('{"nearword_set": 1, "li')
    assert index.info().sets == {"s": SetInfo(1, 1)}
    with pytest.raises(InvalidIndexError, match="damaged"):
        Index.open(tmp_path).neighbours("w0", among_set="s")
    shutil.rmtree(tmp_path)
    assert index.info().sets == {"s": SetInfo(1, 1)}
    build(sample(100, 4), tmp_path)
    assert index.info().sets == {"s": SetInfo(1, 1)}
    with pytest.raises(BuildError, match="will drop it"):
        remove_set(tmp_path, "s")
    assert index.info().sets == {}


def test_a_caller_that_gives_up_drops_no_work_on_a_set(tmp_path):
    build(sample(100, 4), tmp_path)
    add_set(tmp_path, "s", LABELS)
    index = Index.open(tmp_path)
    vector = index.embed(["w5"])[0]

    def give_up():
        raise TimeoutError

    with cancellation.supervised(give_up):
        matcher = index.sets.matcher("s")
        with pytest.raises(TimeoutError):
            index.embed(["w5"])
    assert matcher.rank(vector[None], 1, None)[0][0].word == "w5"


def test_text_vectors_are_made_ahead_only_up_to_a_bound(tmp_path, monkeypatch):
    monkeypatch.setattr(word_sets, "_MAX_VALUES_AHEAD", 4 * 6)
    build(sample(100, 4), tmp_path)
    index = Index.open(tmp_path)
    for name, size in {"a": 4, "b": 3, "c": 2}.items():
        add_set(tmp_path, name, SOME[:size])
    index.sets.hold(index.sets.prepared(SetFiles(tmp_path).changes()))
    assert {name for name, each in index.sets.held.items() if each.vectors} == {"b", "c"}
    assert index.match("w9", "a", k=1)[0].word == "w9"


def test_a_cache_shows_a_rebuild_of_the_same_vectors_with_other_weights(serve, tmp_path):
    source, folder = sample(100, 4), tmp_path / "index"
    build(source, folder)
    (tmp_path / "counts").write_text("".join(f"w{n} {(n + 1) ** 3}\n" for n in range(100)))
    with Client(serve(folder).address, cache=100) as client:
        before = client.text_similarity("w1 w90", "w2")
        build(source, folder, counts=tmp_path / "counts")
        wait_for(lambda: client.info().version == 2)
        assert client.text_similarity("w1 w90", "w2") != before
