"""Memory that a supervisor shares with its workers, out of reach of other programs."""

import os
import tempfile
from multiprocessing import reduction
from multiprocessing.connection import Connection
from typing import IO


def create() -> IO[bytes]:
    """An empty file with no name. It lasts while some process has it open or mapped."""
    if hasattr(os, "memfd_create"):
        return open(os.memfd_create("nearword"), "r+b", buffering=0)
    return tempfile.TemporaryFile(buffering=0)  # macOS


def send(connection: Connection, file: IO[bytes]) -> None:
    reduction.send_handle(connection, file.fileno(), None)


def receive(connection: Connection) -> IO[bytes]:
    return open(reduction.recv_handle(connection), "r+b", buffering=0)
