"""Reads vector files, chooses and tunes the search structure, and publishes the index."""

from nearword.index_builder.builder import build
from nearword.index_builder.exporting import export
from nearword.index_builder.publishing import rollback
from nearword.index_builder.training import train

__all__ = ["build", "export", "rollback", "train"]
