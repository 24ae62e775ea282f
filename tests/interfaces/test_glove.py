"""GloVe 6B 50d, built with default settings and asked through a real server."""

import json

import numpy as np
import pytest
from gensim.test.utils import datapath
from scipy.stats import spearmanr

from nearword.errors import UnknownWordError
from nearword.index import Index
from tests.helpers.commands import run
from tests.helpers.oracle import assert_ranking, recall


@pytest.fixture
def draw(gensim, rng):
    return lambda count: [gensim.index_to_key[row] for row in rng.choice(400_000, count, False)]


def test_reference_similarities(glove):
    assert glove.similarity("father", "mother") == pytest.approx(0.8909038, abs=3e-7)
    assert glove.similarity("ball", "crocodile") == pytest.approx(0.2743925, abs=3e-7)
    offset = glove.offset_similarity(("france", "paris"), ("rome", "italy"))
    assert offset == pytest.approx(-0.6751479, abs=3e-7)


@pytest.mark.parametrize("case", [str.lower, str.title, str.upper])
@pytest.mark.parametrize(
    ("question", "answer", "scores"),
    [
        ("italy italian spain", "spanish", {"add": 0.9626, "direction": 0.8875}),
        ("india delhi japan", "tokyo", {"add": 0.8974, "direction": 0.7445}),
        ("man woman boy", "girl", {"add": 0.9438, "direction": 0.6695}),
        ("small smaller large", "larger", {"add": 0.9372, "direction": 0.6831}),
    ],
)
def test_reference_analogies(glove, question, answer, scores, case):
    for method, score in scores.items():
        best = glove.analogy(*case(question).split(), method=method)[0]
        assert best == (answer, pytest.approx(score, abs=1e-4))


def test_the_vocabulary_survives(glove, gensim):
    assert glove.vocabulary() == gensim.index_to_key


def test_queries_agree_with_gensim(glove, gensim, draw):
    for _ in range(15):
        a, b, c, d, *others = chosen = draw(12)
        similar = gensim.most_similar
        assert_ranking(glove.neighbours(a, exact=True), similar(a))
        assert_ranking(glove.neighbours(a, within_first=5000), similar(a, restrict_vocab=5000))
        assert_ranking(glove.analogy(a, b, c, exact=True), similar([b, c], [a]))
        assert_ranking(
            glove.analogy(a, b, c, method="mul"), gensim.most_similar_cosmul([b, c], [a])
        )
        terms = [(a, 0.3), (b, 2.0)]
        assert_ranking(glove.most_similar(terms, [c], exact=True), similar(terms, [c]))
        assert_ranking(glove.search(gensim[a], exact=True), gensim.similar_by_vector(gensim[a]))
        assert glove.neighbours(a, 1, among=others)[0].word == gensim.most_similar_to_given(
            a, others
        )
        assert glove.similarity(a, b) == pytest.approx(gensim.similarity(a, b), abs=1e-6)
        sets = gensim.n_similarity([a, b], [c, d])
        assert glove.set_similarity([a, b], [c, d]) == pytest.approx(sets, abs=1e-6)
        assert glove.odd_one_out(chosen) == gensim.doesnt_match(chosen)
        assert glove.rank(a, b) == pytest.approx(gensim.rank(a, b), abs=2)  # float32 ties
        np.testing.assert_allclose(glove.vectors(chosen), gensim[chosen], rtol=1e-6)


def test_recall_holds_on_each_workload(glove, gensim, draw, rng):
    assert (glove.info().kind, glove.info().stored_lists) == ("approximate", 20_000)
    assert min(glove.info().recall.values()) >= 0.99
    with open(datapath("questions-words.txt")) as file:
        questions = [line.lower().split()[:3] for line in file if line[0] != ":"]
    triples = rng.choice(questions, 1000).tolist()
    common = [gensim.index_to_key[int(row) - 1] for row in 400_000 ** rng.random(1000)]
    for subjects in (common, draw(1000)):
        exact = glove.neighbours_many(subjects, exact=True)
        assert np.mean(list(map(recall, map(glove.neighbours, subjects), exact))) >= 0.99
    exact = glove.analogy_many(triples, exact=True)
    for found in ([glove.analogy(*triple) for triple in triples], glove.analogy_many(triples)):
        assert np.mean(list(map(recall, found, exact))) >= 0.99


def test_the_commonest_words_have_their_best_neighbour(glove_folder, gensim):
    index, unit = Index.open(glove_folder), gensim.get_normed_vectors()
    commonest = gensim.index_to_key[:20_000]
    best = np.full(len(commonest), -1, np.float32)
    for start in range(0, len(unit), 200):
        scores = unit[start : start + 200] @ unit[: len(commonest)].T
        np.fill_diagonal(scores[:, start:], -1)  # a word is not its own neighbour
        np.maximum(best, scores.max(axis=0), out=best)
    found = [neighbour.score for (neighbour,) in index.neighbours_many(commonest, 1)]
    np.testing.assert_allclose(found, best, atol=1e-6, rtol=0)


def test_recall_holds_for_analogies_that_mix_common_and_rare_words(glove, gensim, draw, rng):
    common = [gensim.index_to_key[int(row) - 1] for row in 400_000 ** rng.random(1000)]
    triples = list(zip(common, draw(1000), draw(1000), strict=True))
    exact = glove.analogy_many(triples, exact=True)
    assert np.mean(list(map(recall, glove.analogy_many(triples), exact))) >= 0.99


def test_approximate_scores_are_true_cosines(glove, gensim, draw):
    for subject in draw(50):
        for word, score in glove.neighbours(subject) + glove.neighbours(subject, 40):
            assert score == pytest.approx(gensim.similarity(subject, word), abs=1e-6)


@pytest.mark.parametrize(("k", "excluded"), [(10, 3), (10, 80), (10, 5000), (100, 0), (3000, 0)])
def test_filters_keep_the_recall_promise(glove_folder, draw, k, excluded):
    index, recalls = Index.open(glove_folder), []
    for subject in draw(300 if k + excluded <= 100 else 10):
        nearest = index.neighbours(subject, excluded + k, exact=True)
        found = index.neighbours(subject, k, exclude=[word for word, _ in nearest[:excluded]])
        assert len(found) == k
        recalls.append(recall(found, nearest[excluded:]))
    assert np.mean(recalls) >= 0.99


def test_recall_holds_for_vectors_unlike_any_word(glove_folder, rng):
    index = Index.open(glove_folder)
    queries = rng.standard_normal((600, 50))
    assert np.mean([recall(index.search(q), index.search(q, exact=True)) for q in queries]) >= 0.99


def test_suggestions(glove):
    with pytest.raises(UnknownWordError) as caught:
        glove.neighbours("crocodlie")
    assert caught.value.suggestions["crocodlie"][0] == "crocodile"


def test_evaluation(glove_folder):
    def evaluate(name, *options):
        done = run("evaluate", datapath(name), "--index", glove_folder, "--json", *options)
        return json.loads(done.stdout)

    exact = evaluate("questions-words.txt")
    assert (exact["correct"], exact["asked"], exact["skipped"]) == (9033, 19_544, 0)
    assert sum(section["correct"] for section in exact["sections"].values()) == 9033
    approximate = evaluate("questions-words.txt", "--approximate")
    assert approximate["accuracy"] == pytest.approx(exact["accuracy"], abs=0.001)
    assert evaluate("wordsim353.tsv")["spearman"] == pytest.approx(0.5033, abs=5e-5)
    assert evaluate("simlex999.txt")["spearman"] == pytest.approx(0.2646, abs=5e-5)


def test_texts_agree_with_ratings_of_the_lee_documents(glove):
    with open(datapath("lee.cor"), encoding="latin-1") as file:
        vectors = np.asarray(glove.embed(file.read().splitlines()))
    ratings, pairs = np.loadtxt(datapath("similarities0-1.txt")), np.triu_indices(50, 1)
    assert spearmanr((vectors @ vectors.T)[pairs], ratings[pairs]).statistic >= 0.55
