"""Checked by mypy, and never run: an `Index` and a `Client` are both `WordVectors`."""

from nearword.client import Client
from nearword.index import Index
from nearword.protocols import WordVectors


def as_word_vectors(index: Index, client: Client) -> list[WordVectors]:
    return [index, client]
