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
    config = server.Config(indexes, address=_FREE_PORT, http_address=_FREE_PORT)
    server.serve(config, _open_browser, logging.WARNING)


def _open_browser(addresses: server.Addresses) -> None:
    url = f"http://{addresses.http_address}/"
    click.echo(f"The explorer is at {url}\nPress Ctrl-C to stop.")
    # On a thread, since opening some browsers returns only when they close.
    threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()
