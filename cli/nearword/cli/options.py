"""Options that several commands share."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import reduce, wraps
from itertools import starmap
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from nearword import arguments
from nearword.v1 import credentials

if TYPE_CHECKING:
    from nearword.protocols import WordVectors

Command = Callable[..., None]

PATH = click.Path(path_type=Path)
COUNT = click.IntRange(min=1)

as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
encoding = click.option("--encoding", metavar="NAME", help="The text's encoding, if not UTF-8.")
force = click.option("--force", is_flag=True, help="Replace the output if it exists.")
member = click.option("--member", metavar="NAME", help="Which file of a zip or tar to read.")
method = click.option(
    "--method",
    type=click.Choice(["add", "mul", "direction"]),
    default="add",
    help="How to score: b - a + c, 3CosMul, or the direction from c.",
)


def _all(*decorators: Callable[[Any], Any]) -> Callable[[Any], Any]:
    return lambda command: reduce(lambda inner, add: add(inner), reversed(decorators), command)


def _or_none(_: click.Context, __: click.Parameter, words: tuple[str, ...]) -> Any:
    return words or None


# How to take an option, by the function that checks it.
_FLAG_FORMS: dict[Callable[..., Any], dict[str, Any]] = {
    arguments.flag: {"is_flag": True},
    arguments.number: {"type": float, "metavar": "X"},
    arguments.count: {"type": COUNT, "metavar": "N"},
    arguments.set_name: {"metavar": "NAME"},
    arguments.words: {"multiple": True, "metavar": "WORD", "callback": _or_none},
}


def _flag(name: str, option: arguments.Option) -> Callable[[Any], Any]:
    form = _FLAG_FORMS[option.check]
    text = f"{option.meaning} Repeatable." if "multiple" in form else option.meaning
    return click.option(f"--{name.replace('_', '-')}", help=text, **form)


filters = _all(*starmap(_flag, arguments.OPTIONS.items()))
k = click.option("-k", type=COUNT, default=10, metavar="N", help="How many results.")
ranking = _all(k, filters)
tsv = click.option("--tsv", is_flag=True, help="Print tab-separated rows.")
pipeline = _all(
    click.option(
        "--from",
        "source",
        type=click.File("rb"),
        metavar="FILE",
        help="Answer each line of FILE, or of standard input for -, as TSV or JSON lines.",
    ),
    encoding,
    tsv,
    as_json,
)


def one_format(as_json: bool, tsv: bool) -> None:
    if as_json and tsv:
        raise click.UsageError("Give either --json or --tsv.")


_CONNECTION = {
    "index": {"type": PATH, "help": "An index folder to read in this process."},
    "server": {"metavar": "ADDRESS", "help": "A server: http://HOST:PORT, or HOST:PORT for gRPC."},
    "name": {"metavar": "NAME", "help": "Which of the server's indexes to ask."},
    "timeout": {"default": 5.0, "metavar": "SECONDS", "help": "How long to wait for the server."},
    "token_file": {"type": PATH, "help": "The server's token. Or set NEARWORD_TOKEN."},
    "tls": {"is_flag": True, "help": "Use TLS. The other TLS options imply it."},
    "tls_ca": {"type": PATH, "help": "The authority to trust."},
    "tls_cert": {"type": PATH, "help": "A client certificate."},
    "tls_key": {"type": PATH, "help": "Its key."},
    "tls_server_name": {"metavar": "NAME", "help": "The name in the server's certificate."},
    "insecure": {"is_flag": True, "help": "Allow the token to leave this machine in clear."},
}


def on_words(command: Command) -> Command:
    """Add `--index`, `--server` and its options, and pass what they open as the first argument."""

    @wraps(command)
    def run(**given: Any) -> None:
        with _opened(**{name: given.pop(name) for name in _CONNECTION}) as words:
            command(words, **given)

    flags: list[tuple[str, Any]] = [(f"--{n.replace('_', '-')}", v) for n, v in _CONNECTION.items()]
    decorated: Command = _all(*(click.option(flag, **details) for flag, details in flags))(run)
    return decorated


def token(token_file: Path | None) -> str | None:
    """Never an argument, which other users of the machine could read."""
    return credentials.read_token(token_file) if token_file else os.environ.get("NEARWORD_TOKEN")


@contextmanager
def _opened(
    index: Path | None,
    server: str | None,
    name: str | None,
    token_file: Path | None,
    **options: Any,
) -> Iterator["WordVectors"]:
    if name is not None and server is None:
        raise click.UsageError("--name chooses among the indexes of a --server.")
    if index is not None and server is None:
        from nearword.index import Index

        yield Index.open(index)
    elif server is not None and index is None:
        from nearword.client import Client

        with Client(server, index=name, token=token(token_file), **options) as client:
            yield client
    else:
        raise click.UsageError("Give either --index INDEX or --server ADDRESS.")
