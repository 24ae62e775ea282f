"""Reads vector files, chooses and tunes the search structure, and publishes the index."""

from nearword.index_builder.builder import build
from nearword.index_builder.comparing import diff
from nearword.index_builder.exporting import export
from nearword.index_builder.listing import versions
from nearword.index_builder.promoting import promote, rollback
from nearword.index_builder.training import train
from nearword.index_builder.word_sets import add_set, remove_set

__all__ = [
    "add_set",
    "build",
    "diff",
    "export",
    "promote",
    "remove_set",
    "rollback",
    "train",
    "versions",
]
