"""Output for people and for programs. A word never reaches a terminal as control codes."""

import json
import logging
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict

import click

from nearword.results import Info, Lookup, Neighbour

_WEIGHTS = {
    "counts": "by word counts",
    "order": "by the file's order",
    "none": "even, since the file is not in frequency order; see build --counts",
}


def printable(text: str, escape: Callable[[str], str] = ascii) -> str:
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else escape(c)[1:-1] for c in text)


def show(value: object, lines: Iterable[str], as_json: bool) -> None:
    if as_json:
        click.echo(printable(json.dumps(value, ensure_ascii=False), json.dumps).encode())
    elif text := "\n".join(map(printable, lines)):
        click.echo(text)


def show_ranking(ranking: Sequence[Neighbour], as_json: bool) -> None:
    width = min(30, max((len(printable(word)) for word, _ in ranking), default=0))
    lines = (f"{printable(word):{width}}  {score: .4f}" for word, score in ranking)
    show([neighbour._asdict() for neighbour in ranking], lines, as_json)


def show_lookups(lookups: Sequence[Lookup], as_json: bool) -> None:
    def reading(lookup: Lookup) -> str:
        close = f"; did you mean {' or '.join(lookup.suggestions)}?" if lookup.suggestions else ""
        return f"(unknown{close})" if lookup.stored is None else lookup.stored

    width = min(30, max((len(printable(each.word)) for each in lookups), default=0))
    lines = (f"{printable(each.word):{width}}  {reading(each)}" for each in lookups)
    show([each._asdict() for each in lookups], lines, as_json)


def show_score(score: float, as_json: bool) -> None:
    show({"score": score}, [f"{score:.7f}"], as_json)


def show_info(info: Info, as_json: bool) -> None:
    facts = {
        "words": f"{info.size:,}",
        "dimension": info.dimension,
        "version": info.version,
        "source": info.source,
        "kind": f"{info.kind} ({info.factory})",
        "stored lists": f"{info.stored_lists:,}",
        "text weights": _WEIGHTS[info.frequencies],
        **{
            f"set {name}": f"{s.known:,} of {s.lines:,} lines known"
            for name, s in info.sets.items()
        },
        **{f"recall@10, {name.replace('_', ' ')}": value for name, value in info.recall.items()},
    }
    width = max(map(len, facts))
    show(asdict(info), (f"{name:{width}}  {value}" for name, value in facts.items()), as_json)


class Notes(logging.Handler):
    """Shows what the builder skipped or changed."""

    def emit(self, record: logging.LogRecord) -> None:
        click.echo(f"note: {printable(record.getMessage())}", err=True)
