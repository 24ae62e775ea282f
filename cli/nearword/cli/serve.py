"""`nearword serve`."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from nearword import server
from nearword.cli import options
from nearword.server.config import named_folders


def _option(name: str, text: str, **details: Any) -> Callable[[options.Command], options.Command]:
    """An option that the environment can set too, with the server's own default."""
    field = name.replace("-", "_")
    if (default := getattr(server.Config, field, None)) is not None:
        details["default"] = default
    variable = f"NEARWORD_{field.upper()}"
    return click.option(f"--{name}", envvar=variable, show_envvar=True, help=text, **details)


def _several(metavar: str) -> dict[str, Any]:
    return {"multiple": True, "metavar": metavar}


@click.command()
@click.argument("folders", metavar="[NAME=]INDEX...", nargs=-1)
@_option("address", "Where to listen. Port 0 picks a free one.", metavar="HOST:PORT|unix:PATH")
@_option("http-address", "Also serve JSON and the explorer here, over HTTP.", metavar="HOST:PORT")
@_option("http-host", "A name by which HTTP callers reach this server.", **_several("NAME"))
@_option("http-origin", "Let web pages of this origin read answers.", **_several("URL"))
@_option("workers", "Processes that answer calls.", metavar="N")
@_option("threads", "Threads for scans and batches, in each worker.", metavar="N")
@_option("max-pending", "Scans and batches that a worker holds before it refuses.", metavar="N")
@_option("grace", "How long calls in flight may take after SIGTERM.", metavar="SECONDS")
@_option("tls-cert", "The server's certificate chain (PEM).", type=options.PATH)
@_option("tls-key", "Its private key (PEM).", type=options.PATH)
@_option("tls-client-ca", "Require client certificates from this authority.", type=options.PATH)
@_option("token-file", "Require this bearer token. Or set NEARWORD_TOKEN.", type=options.PATH)
@_option("insecure", "Listen beyond loopback without TLS and authentication.", is_flag=True)
@_option("health-address", "Also answer health checks here, without TLS.", metavar="HOST:PORT")
@_option("metrics-address", "Serve Prometheus metrics here, over HTTP.", metavar="HOST:PORT")
@_option("log-unknown-words", "Log the inputs that are not in the vocabulary.", is_flag=True)
def serve(folders: tuple[str, ...], token_file: Path | None, **settings: Any) -> None:
    """Answer gRPC and HTTP calls from index folders, and follow their rebuilds.

    With several, callers choose by name, and the first is the default: serve en=glove ru=navec.
    NEARWORD_INDEX can give one folder, or the list with commas: en=glove,ru=navec.
    """
    if not folders and (listed := os.environ.get("NEARWORD_INDEX")):
        is_one_folder = "=" not in listed or Path(listed).is_dir()
        folders = (listed,) if is_one_folder else tuple(map(str.strip, listed.split(",")))
    if not folders:
        raise click.UsageError("Give an INDEX, or set NEARWORD_INDEX.")
    settings["http_hosts"] = settings.pop("http_host")
    settings["http_origins"] = settings.pop("http_origin")
    config = server.Config(named_folders(folders), token=options.token(token_file), **settings)
    server.serve(config)
