"""gRPC and HTTP in front of an `Index`: limits, authentication, reloading, workers and metrics."""

from nearword.server.config import Config
from nearword.server.processes.launch import serve

__all__ = ["Config", "serve"]
