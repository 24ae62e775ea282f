"""Every query that gensim also has, in process, with no stored lists."""

from collections.abc import Callable
from typing import Any

from benchmarks import processes, report, timing, workloads
from benchmarks.data_set import DataSet

_SCAN, _LOOKUP = 40, 1000
"""How many times a query is timed."""

Call = Callable[[list[str]], Any]
"""Takes eight random words."""


def queries(data: DataSet) -> None:
    rows = []
    for name, (ours, theirs, count) in _pairs(data).items():
        groups = data.random_words(count, name)
        parallel = (0, 1) if count < _LOOKUP else ()
        results = timing.interleaved({0: ours, 1: theirs}, groups, count // 4, parallel)
        rows.append((name, *report.compared(results[0].median, results[1].median)))
    title = f"{data.name}: median against gensim, in process, with no stored lists"
    report.table(title, ("Query", "`Index`", "gensim", "Speed-up"), rows)


def _pairs(data: DataSet) -> dict[str, tuple[Call, Call, int]]:
    ours, theirs = data.index("no-lists"), data.gensim
    similar, vector = theirs.most_similar, theirs.vectors[77] + theirs.vectors[7777]
    return {
        "`neighbours`": (lambda w: ours.neighbours(w[0]), lambda w: similar(w[0]), _SCAN),
        "Exact `neighbours`": (
            lambda w: ours.neighbours(w[0], exact=True),
            lambda w: similar(w[0]),
            _SCAN,
        ),
        "Exact `analogy`": (
            lambda w: ours.analogy(*w[:3], exact=True),
            lambda w: similar(w[1:3], w[:1]),
            _SCAN,
        ),
        "Exact `search`": (
            lambda _: ours.search(vector, exact=True),
            lambda _: theirs.similar_by_vector(vector),
            _SCAN,
        ),
        "`mul`": (
            lambda w: ours.analogy(*w[:3], method="mul"),
            lambda w: theirs.most_similar_cosmul(w[1:3], w[:1]),
            _SCAN,
        ),
        "k = 1,000": (
            lambda w: ours.neighbours(w[0], 1000),
            lambda w: similar(w[0], topn=1000),
            _SCAN,
        ),
        "`within_first`": (
            lambda w: ours.neighbours(w[0], within_first=30_000),
            lambda w: similar(w[0], restrict_vocab=30_000),
            5 * _SCAN,
        ),
        "`among`": (
            lambda w: ours.neighbours(w[0], 1, among=w[1:]),
            lambda w: theirs.most_similar_to_given(w[0], w[1:]),
            _LOOKUP,
        ),
        "`rank`": (lambda w: ours.rank(*w[:2]), lambda w: theirs.rank(*w[:2]), 8),
        "`similarity`": (
            lambda w: ours.similarity(*w[:2]),
            lambda w: theirs.similarity(*w[:2]),
            _LOOKUP,
        ),
        "`set_similarity`": (
            lambda w: ours.set_similarity(w[:4], w[4:]),
            lambda w: theirs.n_similarity(w[:4], w[4:]),
            _LOOKUP,
        ),
        "`odd_one_out`": (ours.odd_one_out, theirs.doesnt_match, _LOOKUP),
        "`vectors`": (ours.vectors, theirs.__getitem__, _LOOKUP),
        "`contains`": (lambda w: ours.contains(w[0]), lambda w: w[0] in theirs, _LOOKUP),
    }


def evaluate(data: DataSet) -> None:
    """A part of its own, because gensim takes minutes."""
    file, folder, model = workloads.questions_file(), data.folder("no-lists"), data.gensim
    ours, _ = timing.seconds(lambda: processes.run("evaluate", file, "--index", folder))
    theirs, _ = timing.seconds(lambda: model.evaluate_word_analogies(file, len(model)))
    row = "The analogy questions", *report.compared(ours, theirs)
    report.table(f"{data.name}: evaluation", ("Test set", "nearword", "gensim", "Speed-up"), [row])
