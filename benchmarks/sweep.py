"""Every query through every interface, with no stored lists."""

from collections.abc import Callable
from functools import partial
from statistics import median
from typing import Any

from benchmarks import processes, report, timing
from benchmarks.data_set import DataSet
from nearword.client import AsyncClient, Client

Call = Callable[[Any, list[str]], Any]
"""Takes an Index or a client, and eight random words."""


def measure(data: DataSet) -> None:
    index, rows = data.index("no-lists"), []
    with processes.serving(data.folder("no-lists")) as server, Client(server.address) as client:
        awaited = AsyncClient(server.address)
        for name, call in _calls(data).items():
            contenders = {
                "`Index`": partial(call, index),
                "`Client`": partial(call, client),
                "`AsyncClient`": partial(_await, call, awaited),
            }
            groups = data.random_words(9 if "_many" in name else 30, name)
            results = timing.interleaved(contenders, groups, len(groups) // 3, ["`Index`"])
            rows.append((name, *(report.duration(result.median) for result in results.values())))
        title = f"{data.name}: median times for random words, with no stored lists"
        report.table(title, ("Query", *contenders), rows)
        _command_line(data, server.address)


async def _await(call: Call, client: AsyncClient, words: list[str]) -> Any:
    return await call(client, words)


def _calls(data: DataSet) -> dict[str, Call]:
    words, many = data.table.words, data.random_words(1000, "batches")
    vector, firsts = data.table.vector(many[0][:5]), [group[0] for group in many]
    shortlist = [words[row] for row in data.rng("among").permutation(len(words))[:30_000]]
    return {
        "`contains`": lambda i, w: i.contains(w[0]),
        "`similarity`": lambda i, w: i.similarity(*w[:2]),
        "`offset_similarity`": lambda i, w: i.offset_similarity(w[:2], w[2:4]),
        "`set_similarity`": lambda i, w: i.set_similarity(w[:4], w[4:]),
        "`odd_one_out`": lambda i, w: i.odd_one_out(w),
        "`rank`": lambda i, w: i.rank(*w[:2]),
        "`neighbours`, k = 1": lambda i, w: i.neighbours(w[0], 1),
        "`neighbours`, k = 10": lambda i, w: i.neighbours(w[0]),
        "`neighbours`, k = 11": lambda i, w: i.neighbours(w[0], 11),
        "`neighbours`, k = 100": lambda i, w: i.neighbours(w[0], 100),
        "`neighbours`, k = 1,000": lambda i, w: i.neighbours(w[0], 1000),
        "`neighbours`, `exact`": lambda i, w: i.neighbours(w[0], exact=True),
        "`neighbours`, `min_score`": lambda i, w: i.neighbours(w[0], min_score=0.5),
        "`neighbours`, `exclude` 7": lambda i, w: i.neighbours(w[0], exclude=w[1:]),
        "`neighbours`, `exclude` 300": lambda i, w: i.neighbours(w[0], exclude=firsts[:300]),
        "`neighbours`, `among` 1,000": lambda i, w: i.neighbours(w[0], among=firsts),
        "`neighbours`, `among` 30,000": lambda i, w: i.neighbours(w[0], among=shortlist),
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


def _command_line(data: DataSet, address: str) -> None:
    word = data.table.words[500]
    commands = {
        "`--help`": ["--help"],
        "`neighbours --server`": ["neighbours", word, "--server", address],
        "`neighbours --index`": ["neighbours", word, "--index", data.folder("no-lists")],
    }
    rows = []
    for name, command in commands.items():
        times = [timing.seconds(partial(processes.run, *command))[0] for _ in range(3)]
        rows.append((name, report.duration(median(times))))
    report.table(f"{data.name}: the command line", ("Command", "Time"), rows)
