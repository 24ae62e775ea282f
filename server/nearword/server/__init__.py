"""gRPC and HTTP in front of an `Index`: limits, authentication, reloading, workers and metrics."""

from nearword.server.config import Config
from nearword.server.processes.launch import Addresses, serve

__all__ = ["Addresses", "Config", "serve"]
