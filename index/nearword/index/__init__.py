"""The stored format and the arithmetic of every query."""

from nearword.index.index import Index

__all__ = ["Index"]
