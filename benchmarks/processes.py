"""nearword's commands and servers as child processes."""

import json
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import psutil


def nearword(*arguments: object, python: str = sys.executable) -> list[str]:
    """A command of the nearword that is installed for this Python."""
    return [python, "-m", "nearword.cli", *map(str, arguments)]


def run(*arguments: object, python: str = sys.executable) -> None:
    done = subprocess.run(nearword(*arguments, python=python), capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"nearword {arguments[0]} failed:\n{done.stderr}")


@dataclass(frozen=True)
class Server:
    pid: int
    address: str
    http_address: str | None

    def workers(self) -> list[psutil.Process]:
        children = psutil.Process(self.pid).children()
        return [child for child in children if "--multiprocessing-fork" in child.cmdline()]


@contextmanager
def serving(folder: Path, *options: str, python: str = sys.executable) -> Iterator[Server]:
    """A server on a free loopback port."""
    command = nearword("serve", folder, "--address", "127.0.0.1:0", *options, python=python)
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            started = _serving_event(process.stderr)
            # A full pipe would block the server.
            threading.Thread(target=process.stderr.read, daemon=True).start()
            yield Server(process.pid, started["address"], started["http_address"])
        finally:
            process.terminate()


def _serving_event(log: Iterator[str]) -> dict:
    lines = []
    for line in log:
        if line.startswith("{") and (entry := json.loads(line))["event"] == "serving":
            return entry
        lines.append(line)
    raise RuntimeError("The server did not start:\n" + "".join(lines))
