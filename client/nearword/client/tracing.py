"""One OpenTelemetry span for each query, in programs that have set a tracer provider."""

import functools
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from nearword.client.transports.servers import Servers


def enabled() -> bool:
    """A program that traces has imported OpenTelemetry, so no other program pays for that."""
    if "opentelemetry.trace" not in sys.modules:
        return False
    trace = _api()
    return not isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider)


@contextmanager
def span(method: str, servers: Servers) -> Iterator[dict[str, Any]]:
    """Gives the span's attributes, for the caller to add to.

    An error's message may quote the query's words, so only its type is recorded.
    """
    trace = _api()
    host, port = servers.addresses[0]
    attributes: dict[str, Any] = {
        "rpc.system.name": "connectrpc" if servers.scheme else "grpc",
        "rpc.method": f"nearword/{method}",
        "server.address": host if len(servers.addresses) == 1 else servers.name,
    }
    if port and len(servers.addresses) == 1:
        attributes["server.port"] = port
    with _tracer().start_as_current_span(
        f"nearword/{method}",
        kind=trace.SpanKind.CLIENT,
        attributes=attributes,
        record_exception=False,
        set_status_on_exception=False,
    ) as current:
        try:
            yield attributes
        except Exception as error:
            attributes["error.type"] = type(error).__name__
            current.set_status(trace.StatusCode.ERROR)
            raise
        finally:
            current.set_attributes(attributes)


def source(index: str, version: int, cached: bool) -> dict[str, Any]:
    """The attributes that say where an answer came from."""
    return {"nearword.index": index, "nearword.version": version, "nearword.cached": cached}


@functools.cache
def _api() -> Any:
    from opentelemetry import trace

    return trace


@functools.cache
def _tracer() -> Any:
    return _api().get_tracer("nearword")
