"""A real server for the tests of your own service."""

import json
import os
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from nearword.errors import ServerError
from nearword.index.storage import folder
from nearword.index_builder import build
from nearword.index_builder.reading import Source

__all__ = ["serve"]

# The server stops when its standard input ends, so it cannot outlive a test run that is killed.
_SERVER = """
import os, signal, sys, threading
from nearword.cli import main

def stop_at_end_of_input():
    os.read(0, 1)
    os.kill(os.getpid(), signal.SIGTERM)

threading.Thread(target=stop_at_end_of_input, daemon=True).start()
main()
"""


@contextmanager
def serve(source: Source) -> Iterator[str]:
    """Serve an index folder, or anything that `build` reads, and give the loopback address.

    The server is a process of its own, so this works from any thread and under asyncio. What it has
    to build is exact, and is deleted afterwards. `NEARWORD_*` variables do not reach it.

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
        command = [sys.executable, "-c", _SERVER, "serve", str(index), "--address=127.0.0.1:0"]
        env = {
            name: value for name, value in os.environ.items() if not name.startswith("NEARWORD_")
        }
        pipe = subprocess.PIPE
        with subprocess.Popen(command, stdin=pipe, stderr=pipe, text=True, env=env) as server:
            assert server.stderr
            reader = threading.Thread(target=_pass_on_errors, args=[server.stderr], daemon=True)
            try:
                address = _address(server.stderr)
                reader.start()
                yield address
            finally:
                server.kill()  # it holds nothing that needs saving
                if reader.is_alive():
                    reader.join()


def _address(log: IO[str]) -> str:
    line = ""
    for line in log:
        if '"event": "serving"' in line:
            return str(json.loads(line)["address"])
    raise ServerError(f"the server did not start: {line.strip()}")


def _pass_on_errors(log: IO[str]) -> None:
    for line in log:
        if '"level": "error"' in line:
            sys.stderr.write(line)
