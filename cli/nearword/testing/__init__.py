"""A real server for the tests of your own service."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from nearword.errors import ServerError
from nearword.index.storage import folder
from nearword.index_builder import build
from nearword.index_builder.reading import Source

__all__ = ["serve"]

# It prints one line of JSON: its addresses, or why it could not start. It stops when its standard
# input ends, so it cannot outlive a test run that is killed.
_SERVER = """
import json, logging, os, pathlib, signal, sys, threading
from nearword import errors, server

def report(**fields):
    print(json.dumps(fields), flush=True)

def stop_at_end_of_input():
    os.read(0, 1)
    os.kill(os.getpid(), signal.SIGTERM)

threading.Thread(target=stop_at_end_of_input, daemon=True).start()
try:
    config = server.Config(pathlib.Path(sys.argv[1]), address="127.0.0.1:0")
    server.serve(config, lambda addresses: report(**addresses._asdict()), logging.ERROR)
except errors.NearwordError as error:
    report(error=str(error))
"""


@contextmanager
def serve(source: Source) -> Iterator[str]:
    """Serve an index folder, or anything that `build` reads, and give the loopback address.

    The server is a process of its own, so this works from any thread and under asyncio. What it has
    to build is exact, and is deleted afterwards. `NEARWORD_*` variables do not affect it.

    Raises `BuildError` for a bad source, and `ServerError` if the server does not start.

    >>> from nearword.client import Client
    >>> with serve({"cat": [1, 0], "dog": [1, 1]}) as address, Client(address) as words:
    ...     round(words.similarity("cat", "dog"), 4)
    0.7071
    """
    with tempfile.TemporaryDirectory(prefix="nearword-") as scratch:
        if isinstance(source, str | os.PathLike) and Path(source, folder.POINTER).exists():
            index = Path(source).resolve()
        else:
            build(source, index := Path(scratch), exact=True)
        command, pipe = [sys.executable, "-c", _SERVER, str(index)], subprocess.PIPE
        env = {"GRPC_VERBOSITY": "NONE", **os.environ}
        with subprocess.Popen(command, stdin=pipe, stdout=pipe, env=env) as server:
            assert server.stdout
            try:
                report = json.loads(server.stdout.readline() or "{}")
                if "address" not in report:
                    cause = report.get("error") or f"it ended with status {server.wait()}"
                    raise ServerError(f"the server did not start: {cause}")
                yield report["address"]
            finally:
                server.kill()  # it holds nothing that needs saving
