"""TLS, and the bearer token that every method but health asks for."""

import hmac
import ssl
from collections.abc import Awaitable, Callable
from typing import Any

import grpc

from nearword.errors import ConfigurationError
from nearword.server.config import Config
from nearword.server.metrics import Metrics
from nearword.v1 import credentials, wire

_HEALTH = "/grpc.health.v1.Health/"


def tls(config: Config) -> grpc.ServerCredentials | None:
    certificate, key = credentials.read_pem(config.tls_cert), credentials.read_pem(config.tls_key)
    if not (config.tls_cert and certificate and key):
        return None
    authority = credentials.read_pem(config.tls_client_ca)
    try:
        # gRPC reports a bad file only as a failure to bind.
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(config.tls_cert, config.tls_key, password="")
        if config.tls_client_ca:
            context.load_verify_locations(config.tls_client_ca)
    except ssl.SSLError as error:
        raise ConfigurationError(
            f"cannot use the TLS files ({error.reason or 'unreadable'}); "
            "the key must be unencrypted and belong to the certificate"
        ) from None
    return grpc.ssl_server_credentials([(key, certificate)], authority, authority is not None)


class TokenCheck(grpc.aio.ServerInterceptor):
    def __init__(self, token: str, metrics: Metrics) -> None:
        self._expected = credentials.bearer(token).encode()
        self._metrics = metrics

    async def intercept_service(
        self, continuation: Callable[[Any], Awaitable[Any]], handler_call_details: Any
    ) -> Any:
        given = dict(handler_call_details.invocation_metadata).get(credentials.TOKEN_HEADER, "")
        path = handler_call_details.method
        if path.startswith(_HEALTH) or hmac.compare_digest(given.encode(), self._expected):
            return await continuation(handler_call_details)
        name = path.rpartition("/")[2]
        self._metrics.call(name if name in wire.MESSAGES else "unknown", "UNAUTHENTICATED", 0)
        # As a stream, so that the refusal does not wait for a request's body.
        return grpc.stream_stream_rpc_method_handler(_refuse)


async def _refuse(_: object, context: Any) -> None:
    await context.abort(grpc.StatusCode.UNAUTHENTICATED, "the token is missing or wrong")
