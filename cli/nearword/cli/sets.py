"""`nearword sets`: the named lists that rankings filter by, and that `match` ranks."""

from dataclasses import asdict
from pathlib import Path

import click

from nearword.cli import options
from nearword.cli.printing import printable, show
from nearword.errors import quote

_UNKNOWN_SHOWN = 5


@click.group()
def sets() -> None:
    """Keep named lists of words or phrases in an index.

    Rankings take them as --among-set and --exclude-set, and `match` ranks their lines. They outlive
    rebuilds, and a server on the index sees a change by itself.
    """


@sets.command()
@click.argument("index", type=options.PATH)
@click.argument("name")
@click.argument("file")
@click.option("--labelled", is_flag=True, help="Each row is a label and a text.")
@options.encoding
@options.as_json
def add(
    index: Path, name: str, file: str, labelled: bool, encoding: str | None, as_json: bool
) -> None:
    """Store the lines of FILE (- is standard input) as the set NAME, replacing any of that name."""
    from nearword import index_builder

    index_builder.add_set(index, name, file, encoding=encoding, labelled=labelled)
    _show_sets(index, as_json, only=name)


@sets.command()
@click.argument("index", type=options.PATH)
@click.argument("name")
def remove(index: Path, name: str) -> None:
    """Remove the set NAME, also from servers that hold it."""
    from nearword import index_builder

    index_builder.remove_set(index, name)
    click.echo(printable(f"Removed {name}"))


@sets.command("list")
@click.argument("index", type=options.PATH)
@options.as_json
def list_sets(index: Path, as_json: bool) -> None:
    """Show each set, how many of its lines `match` reads, and how many are words to filter by."""
    _show_sets(index, as_json)


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _show_sets(folder: Path, as_json: bool, only: str | None = None) -> None:
    from nearword.index import Index

    index, facts, lines = Index.open(folder), {}, []
    for name, info in index.info().sets.items():
        if only in (None, name):
            unknown = index.unknown_lines(name)[:_UNKNOWN_SHOWN]
            matchable = index.sets.matchable(name)
            facts[name] = asdict(info) | {"matchable": matchable, "unknown_examples": unknown}
            examples = f" (not {', '.join(map(quote, unknown))})" if unknown else ""
            labels = f" under {_counted(info.labels, 'label')}" if info.labels else ""
            lines += [
                f"{name}: {_counted(info.lines, 'line')}{labels}",
                f"  read by match: {'none, too many' if matchable is None else f'{matchable:,}'}",
                f"  known as words, for --among-set and --exclude-set: {info.known:,}{examples}",
            ]
    show(facts, lines or ["No sets"], as_json)
