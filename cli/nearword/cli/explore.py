"""`nearword explore`."""

import logging
import threading
import webbrowser
from collections.abc import Mapping
from pathlib import Path

import click

from nearword import server
from nearword.server.config import named_folders

_FREE_PORT = "127.0.0.1:0"


@click.command()
@click.argument("folders", metavar="[NAME=]INDEX...", nargs=-1, required=True)
def explore(folders: tuple[str, ...]) -> None:
    """Look around indexes in a browser, until Ctrl-C.

    The server is on a free loopback port. Give two indexes to compare them.
    """
    open_explorer(named_folders(folders))


def open_explorer(indexes: Mapping[str, Path]) -> None:
    logging.getLogger("nearword.server").addFilter(_open_when_serving)
    server.serve(server.Config(indexes, address=_FREE_PORT, http_address=_FREE_PORT))


def _open_when_serving(record: logging.LogRecord) -> bool:
    """A log filter that acts on the event with the ports, and lets only problems through."""
    if record.msg == "serving":
        fields = vars(record)["fields"]
        grpc_port = fields["address"].rpartition(":")[2]  # for the Python that the page shows
        url = f"http://{fields['http_address']}/?grpc_port={grpc_port}"
        click.echo(f"The explorer is at {url}\nPress Ctrl-C to stop.")
        # On a thread, since opening some browsers returns only when they close.
        threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()
    return record.levelno >= logging.WARNING
