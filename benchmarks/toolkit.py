"""Every query that gensim also has, in process, and every query through every interface."""

from collections.abc import Callable
from statistics import median
from typing import Any

from benchmarks import report, timing, workloads
from benchmarks.field import Field
from nearword.client import AsyncClient, Client
from nearword.index import Index
from tests.processes import Server, run

_SCAN, _LOOKUP = 60, 2000


def against_gensim(field: Field) -> None:
    ours, theirs = Index.open(field.folder), field.gensim
    similar, vector = theirs.most_similar, theirs.vectors[77] + theirs.vectors[7777]
    pairs: dict[str, tuple[Callable[..., Any], Callable[..., Any], int, float]] = {
        "exact `neighbours`": (
            lambda w: ours.neighbours(w[0], exact=True),
            lambda w: similar(w[0]),
            _SCAN,
            2,
        ),
        "exact `analogy`": (
            lambda w: ours.analogy(*w[:3], exact=True),
            lambda w: similar(w[1:3], w[:1]),
            _SCAN,
            2,
        ),
        "exact `search`": (
            lambda _: ours.search(vector, exact=True),
            lambda _: theirs.similar_by_vector(vector),
            _SCAN,
            2,
        ),
        "`mul`": (
            lambda w: ours.analogy(*w[:3], method="mul"),
            lambda w: theirs.most_similar_cosmul(w[1:3], w[:1]),
            _SCAN,
            2,
        ),
        "k = 1,000": (
            lambda w: ours.neighbours(w[0], 1000),
            lambda w: similar(w[0], topn=1000),
            _SCAN,
            1,
        ),
        "`within_first`": (
            lambda w: ours.neighbours(w[0], within_first=30_000),
            lambda w: similar(w[0], restrict_vocab=30_000),
            5 * _SCAN,
            1,
        ),
        "`among`": (
            lambda w: ours.neighbours(w[0], 1, among=w[1:]),
            lambda w: theirs.most_similar_to_given(w[0], w[1:]),
            _LOOKUP,
            1,
        ),
        "`rank`": (lambda w: ours.rank(*w[:2]), lambda w: theirs.rank(*w[:2]), 10, 1),
        "`similarity`": (
            lambda w: ours.similarity(*w[:2]),
            lambda w: theirs.similarity(*w[:2]),
            _LOOKUP,
            1,
        ),
        "`set_similarity`": (
            lambda w: ours.set_similarity(w[:4], w[4:]),
            lambda w: theirs.n_similarity(w[:4], w[4:]),
            _LOOKUP,
            1,
        ),
        "`odd_one_out`": (ours.odd_one_out, theirs.doesnt_match, _LOOKUP, 1),
        "`vectors`": (ours.vectors, theirs.__getitem__, _LOOKUP, 1),
        "`contains`": (lambda w: ours.contains(w[0]), lambda w: w[0] in theirs, _LOOKUP, 1),
    }
    for name, (first, second, count, target) in pairs.items():
        results = timing.interleaved({0: first, 1: second}, _groups(field, count), turn=count // 10)
        report.faster(f"{name} against gensim", results[0].median, results[1].median, target)
    if field.name == "GloVe":
        file = workloads.questions_file()
        taken, done = timing.seconds(lambda: run("evaluate", file, "--index", field.folder))
        done.check_returncode()
        peer, _ = timing.seconds(lambda: theirs.evaluate_word_analogies(file, len(theirs)))
        report.faster("`evaluate` against gensim", taken, peer, 10)


def sweep(field: Field) -> None:
    vector, many = field.table.unit[77] + field.table.unit[7777], _groups(field, 1000)
    firsts = [group[0] for group in many]
    calls: dict[str, Callable[[Any, list[str]], Any]] = {
        "`contains`": lambda i, w: i.contains(w[0]),
        "`similarity`": lambda i, w: i.similarity(*w[:2]),
        "`offset_similarity`": lambda i, w: i.offset_similarity(w[:2], w[2:4]),
        "`set_similarity`": lambda i, w: i.set_similarity(w[:4], w[4:]),
        "`odd_one_out`": lambda i, w: i.odd_one_out(w),
        "`rank`": lambda i, w: i.rank(*w[:2]),
        "`neighbours`, k = 1": lambda i, w: i.neighbours(w[0], 1),
        "`neighbours`, k = 10": lambda i, w: i.neighbours(w[0]),
        "`neighbours`, k = 100": lambda i, w: i.neighbours(w[0], 100),
        "`neighbours`, k = 1,000": lambda i, w: i.neighbours(w[0], 1000),
        "`neighbours`, `exact`": lambda i, w: i.neighbours(w[0], exact=True),
        "`neighbours`, `min_score`": lambda i, w: i.neighbours(w[0], min_score=0.5),
        "`neighbours`, `exclude` 7": lambda i, w: i.neighbours(w[0], exclude=w[1:]),
        "`neighbours`, `exclude` 1,000": lambda i, w: i.neighbours(w[0], exclude=firsts),
        "`neighbours`, `among` 1,000": lambda i, w: i.neighbours(w[0], among=firsts),
        "`neighbours`, `within_first` 30,000": lambda i, w: i.neighbours(w[0], within_first=30_000),
        "`analogy` of random words": lambda i, w: i.analogy(*w[:3]),
        "`analogy`, `mul`": lambda i, w: i.analogy(*w[:3], method="mul"),
        "`analogy`, `direction`": lambda i, w: i.analogy(*w[:3], method="direction"),
        "`most_similar`": lambda i, w: i.most_similar(w[:2]),
        "`search`": lambda i, _: i.search(vector),
        "`vectors` of 1,000": lambda i, _: i.vectors(firsts),
        "`similarity_many` of 1,000": lambda i, _: i.similarity_many(w[:2] for w in many),
        "`neighbours_many` of 1,000": lambda i, _: i.neighbours_many(firsts),
        "`analogy_many` of 100": lambda i, _: i.analogy_many(w[:3] for w in many[:100]),
    }
    small = field.build("small", "--limit", "1000")
    folders = {"Index": Index.open(field.folder), "small": Index.open(small)}
    with Server(field.folder) as server:
        client, awaited, rows = Client(server.address), AsyncClient(server.address), []
        for name, call in calls.items():

            async def ask_async(group: list[str], call: Any = call) -> Any:
                return await call(awaited, group)

            contenders = {
                "Index": lambda group, call=call: call(folders["Index"], group),
                "Client": lambda group, call=call: call(client, group),
                "AsyncClient": ask_async,
            }
            results = timing.interleaved(contenders, _groups(field, 60), ["Index"], 20)
            rows.append((name, *(report.duration(result.median) for result in results.values())))
        report.table(f"{field.name}: every query", ("Query", *contenders), rows)

        word = folders["small"].vocabulary()[500]
        commands = {
            "`--help`": ["--help"],
            "`neighbours --server`": ["neighbours", word, "--server", server.address],
            "`neighbours --index`": ["neighbours", word, "--index", field.folder],
            "`neighbours --index`, 1,000 words": ["neighbours", word, "--index", small],
        }
        rows = [
            (
                name,
                report.duration(median(timing.seconds(lambda c=c: run(*c))[0] for _ in range(5))),
            )
            for name, c in commands.items()
        ]
    report.table(f"{field.name}: the command line", ("Command", "Time"), rows)


def _groups(field: Field, count: int) -> list[list[str]]:
    """Eight different random words at a time."""
    words = field.table.words
    return [[words[row] for row in field.rng.choice(len(words), 8, False)] for _ in range(count)]
