"""Makes a worker's gRPC servers: their options, credentials and methods."""

import time
from collections.abc import Awaitable, Callable
from typing import Any

import grpc
from grpc_health.v1 import health
from grpc_reflection.v1alpha import reflection

from nearword.errors import AuthenticationError, ConfigurationError
from nearword.server import security
from nearword.server.config import Config
from nearword.server.dispatcher import Call, Dispatcher
from nearword.server.grpc import unary
from nearword.server.grpc.streams import Streams
from nearword.server.methods import METHODS
from nearword.v1 import credentials, limits, wire
from nearword.v1.addresses import Address

_OPTIONS = {
    "grpc.max_receive_message_length": limits.MAX_MESSAGE_BYTES,
    "grpc.max_concurrent_streams": 1000,
    # gRPC cancels calls when over 1,000 wait for a handler, or one has waited for 30 s.
    # Let them all through, so that any refusal has the documented status.
    "grpc.server.max_pending_requests": 1_000_000,
    "grpc.server.max_pending_requests_hard_limit": 1_000_000,
    "grpc.server_max_unrequested_time_in_server": 3600,
    # A client may send this much of a request before the server asks for it. With bandwidth
    # probing on, gRPC would raise that to megabytes for every call.
    "grpc.http2.lookahead_bytes": 2**16,
    "grpc.http2.bdp_probe": 0,
    # Reconnecting makes clients look up the DNS name again, and so find new replicas.
    "grpc.max_connection_age_ms": 120_000,
    "grpc.max_connection_age_grace_ms": 600_000,
    "grpc.http2.min_ping_interval_without_data_ms": 500,
    "grpc.keepalive_permit_without_calls": 1,
}


def for_queries(config: Config, dispatcher: Dispatcher, streams: Streams) -> grpc.aio.Server:
    checks = [_TokenCheck(dispatcher)] if config.token else []
    server = _listening(config, config.address, security.tls(config), checks)
    methods = {name: unary.handler(dispatcher, name) for name in METHODS}
    methods["StreamCalls"] = streams.handler
    server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(wire.SERVICE, methods)])
    services = wire.SERVICE, health.SERVICE_NAME, reflection.SERVICE_NAME
    reflection.enable_server_reflection(services, server)
    return server


def for_health(config: Config, address: str) -> grpc.aio.Server:
    return _listening(config, address, None, [])


class _TokenCheck(grpc.aio.ServerInterceptor):
    """Covers every method but health."""

    def __init__(self, dispatcher: Dispatcher) -> None:
        self._dispatcher = dispatcher

    async def intercept_service(
        self, continuation: Callable[[Any], Awaitable[Any]], handler_call_details: Any
    ) -> Any:
        service, _, method = handler_call_details.method.rpartition("/")
        given = dict(handler_call_details.invocation_metadata).get(credentials.TOKEN_HEADER, "")
        try:
            if service != f"/{health.SERVICE_NAME}":
                self._dispatcher.authenticate(given.encode())
        except AuthenticationError as error:
            call = Call(unary.codec(method), b"", None, time.monotonic(), None)
            refusal = self._dispatcher.refuse(call, error)

            async def refuse(_: object, context: Any) -> None:
                await unary.abort(context, refusal)

            # As a stream, so that the refusal does not wait for a request's body.
            return grpc.stream_stream_rpc_method_handler(refuse)
        return await continuation(handler_call_details)


def _listening(
    config: Config, address: str, tls: grpc.ServerCredentials | None, checks: list[Any]
) -> grpc.aio.Server:
    options = _OPTIONS | {"grpc.so_reuseport": int(config.workers > 1)}
    server = grpc.aio.server(interceptors=checks, options=list(options.items()))
    try:
        if tls:
            server.add_secure_port(Address.parse(address).for_grpc(), tls)
        else:
            server.add_insecure_port(Address.parse(address).for_grpc())
    except RuntimeError:
        raise ConfigurationError(f"cannot listen on {address}") from None
    return server
