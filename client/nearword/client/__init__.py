"""Clients of a nearword server, with the methods, results and errors of `Index`."""

from nearword.client.clients import AsyncClient, Client

__all__ = ["AsyncClient", "Client"]
