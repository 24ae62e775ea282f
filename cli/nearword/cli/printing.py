"""Output for people and for programs. A word never reaches a terminal as control codes."""

import json
import logging
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict

import click

from nearword.results import Info

_WEIGHTS = {
    "model": "the model's own",
    "counts": "by word counts",
    "order": "by the file's order",
    "none": "even, since the file is not in frequency order; see build --counts",
}


def printable(text: str, escape: Callable[[str], str] = ascii) -> str:
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else escape(c)[1:-1] for c in text)


def json_line(value: object) -> str:
    return printable(json.dumps(value, ensure_ascii=False), json.dumps) + "\n"


def write(text: str) -> None:
    """Output for programs is UTF-8 whatever the locale, and is flushed at once."""
    click.echo(text.encode(errors="backslashreplace"), nl=False)


def show(value: object, lines: Iterable[str], as_json: bool) -> None:
    if as_json:
        write(json_line(value))
    elif text := "\n".join(map(printable, lines)):
        click.echo(text)


def columns(rows: Sequence[tuple[str, str]]) -> list[str]:
    """Lines of a word and a remark, with the remarks aligned."""
    width = min(30, max((len(printable(word)) for word, _ in rows), default=0))
    return [f"{printable(word):{width}}  {remark}" for word, remark in rows]


def show_info(info: Info, as_json: bool) -> None:
    facts = {
        "words": f"{info.size:,}",
        "dimension": info.dimension,
        "version": info.version,
        "build id": info.build_id,
        "source": info.source,
        "kind": f"{info.kind} ({info.factory})",
        **({"subwords": info.subwords} if info.subwords else {}),
        "stored lists": f"{info.stored_lists:,}",
        "text weights": _WEIGHTS["model" if info.subwords == "tokenizer" else info.frequencies],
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
