"""The `nearword` command: arguments and printing. Each command imports its parts as it runs."""

import io
import logging
import os
import signal
import sys
from typing import NoReturn

import click

from nearword.cli import (
    building,
    demo,
    diff,
    evaluate,
    explore,
    plot,
    queries,
    serve,
    sets,
    vector_files,
    versions,
)
from nearword.cli.printing import Notes, printable
from nearword.errors import NearwordError


@click.group(
    commands=[
        *queries.COMMANDS,
        *vector_files.COMMANDS,
        *versions.COMMANDS,
        building.build,
        demo.demo,
        diff.diff,
        evaluate.evaluate,
        explore.explore,
        plot.plot,
        serve.serve,
        sets.sets,
    ],
    context_settings={"help_option_names": ["-h", "--help"], "show_default": True},
)
@click.version_option(package_name="nearword")
def nearword() -> None:
    """Build, serve and query word vectors.

    Start with `nearword demo`. Then `build` an index from your vectors, `serve` it, and ask for
    `neighbours`. `nearword COMMAND --help` describes each command.
    """


def main() -> None:
    if os.getpid() == 1:  # as in a container: Linux drops the signals that it has no handler for
        signal.signal(signal.SIGTERM, lambda number, _: os._exit(128 + number))
    logging.basicConfig(handlers=[Notes()])
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")  # its errors reach us as exceptions
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        sys.exit(nearword(prog_name="nearword", standalone_mode=False))
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        sys.exit(error.exit_code)
    except click.UsageError as error:
        command = error.ctx.command_path if error.ctx else "nearword"
        _fail(f"{' '.join(error.format_message().split())} See `{command} --help`.", 2)
    except NearwordError as error:
        _fail(str(error), 1)
    except click.Abort as error:
        if isinstance(error.__cause__, EOFError):  # click takes any for Ctrl-D at a prompt
            raise error.__cause__ from None
        _fail("interrupted", 130)


def _fail(message: str, status: int) -> NoReturn:
    click.echo(f"error: {printable(message)}", err=True)
    sys.exit(status)
