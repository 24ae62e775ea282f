"""Where the servers are and how to reach them: gRPC's target, credentials and balancing."""

import json
import socket
import sys
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from typing import Any, TypedDict

import grpc
from grpc.experimental.gevent import init_gevent

from nearword.client.interfaces import CLOSING_SECONDS, Channel, Rpc
from nearword.errors import ConfigurationError, UnavailableError
from nearword.v1 import credentials, wire
from nearword.v1.addresses import Address
from nearword.v1.credentials import File

# No health checks: behind a proxy, one replica's answer would stand for them all. A server that
# is stopping says so on each stream instead.
_BALANCING: dict[str, Any] = {"loadBalancingConfig": [{"round_robin": {}}]}
_LOOKUP_RETRY_SECONDS = 1
_GEVENT_THREADS = 1000
_OPTIONS: dict[str, int | str] = {
    "grpc.service_config": json.dumps(_BALANCING),
    "grpc.service_config_disable_resolution": 1,
    "grpc.enable_retries": 0,  # calls are retried one by one, not as a stream
    "grpc.enable_http_proxy": 0,  # proxy variables would capture even 127.0.0.1
    "grpc.use_local_subchannel_pool": 1,  # a connection of its own, to reach another worker
    "grpc.initial_reconnect_backoff_ms": 50,
    "grpc.max_reconnect_backoff_ms": 500,
    "grpc.dns_min_time_between_resolutions_ms": 1000,
    "grpc.dns_ares_query_timeout": 4000,
    "grpc.min_reconnect_backoff_ms": 3000,  # despite its name, the time allowed for connecting
    # A connection that goes silent is dropped within 3.5 s.
    "grpc.keepalive_time_ms": 1000,
    "grpc.keepalive_timeout_ms": 2500,
    "grpc.http2.ping_timeout_ms": 2500,
    # A server may hang up on a longer run of pings. The next message lets them start again.
    "grpc.http2.max_pings_without_data": 2,
    "grpc.max_receive_message_length": 2**29,
}


class Security(TypedDict, total=False):
    """The keyword arguments that secure a client."""

    token: str | None
    """Sent as a bearer token."""
    tls: bool
    """Use TLS, trusting the usual public authorities. Any option below turns it on too."""
    tls_ca: File | None
    """Trust only this authority (PEM)."""
    tls_cert: File | None
    """A client certificate (PEM), with `tls_key`."""
    tls_key: File | None
    tls_server_name: str | None
    """The name in the servers' certificates, if not the host of the first address."""
    insecure: bool
    """Allow the token to leave this machine without TLS."""


class Servers:
    def __init__(
        self,
        address: str | Iterable[str],
        *,
        token: str | None = None,
        tls: bool = False,
        tls_ca: File | None = None,
        tls_cert: File | None = None,
        tls_key: File | None = None,
        tls_server_name: str | None = None,
        insecure: bool = False,
    ) -> None:
        texts = address.split(",") if isinstance(address, str) else list(address)
        self._addresses = [Address.parse(text) for text in texts]
        self.name = ",".join(map(str, self._addresses))
        if not texts or (len(texts) > 1 and any(a.port is None for a in self._addresses)):
            raise ConfigurationError("give one address, or several as HOST:PORT")
        if bool(tls_cert) != bool(tls_key):
            raise ConfigurationError("a client certificate needs both tls_cert and tls_key")
        self._tls = None
        self._options = dict(_OPTIONS)
        if tls or tls_ca or tls_cert or tls_server_name:
            self._tls = [credentials.read_pem(path) for path in (tls_ca, tls_key, tls_cert)]
        if tls_server_name or len(texts) > 1:
            self._options["grpc.default_authority"] = tls_server_name or str(self._addresses[0])
        self.metadata = (
            [] if token is None else [(credentials.TOKEN_HEADER, credentials.bearer(token))]
        )
        if token and not (self._tls or insecure or all(a.is_local for a in self._addresses)):
            raise ConfigurationError(
                f"the token would travel to {self.name} in clear; use TLS, or allow it as insecure"
            )

    def _target(self) -> str:
        first = self._addresses[0]
        if len(self._addresses) == 1:
            return first.for_grpc() if first.port is None else f"dns:///{first}"
        # gRPC takes a list only as IP addresses of one family.
        found: dict[Address, None] = {}
        for host, port in self._addresses:
            with suppress(OSError, UnicodeError):
                entries = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
                found[Address(str(min(entries)[4][0]), port)] = None
        if not found:
            raise UnavailableError(f"cannot reach {self.name}: no name resolves")
        if not any(":" in host for host, _ in found):
            return "ipv4:" + ",".join(map(str, found))
        return "ipv6:" + ",".join(f"[{h if ':' in h else '::ffff:' + h}]:{p}" for h, p in found)

    def connect(self) -> Channel:
        _cooperate_with_gevent()
        _anchor()
        target, options = self._target(), list(self._options.items())
        if self._tls is None:
            channel = grpc.insecure_channel(target, options)
        else:
            channel = grpc.secure_channel(target, grpc.ssl_channel_credentials(*self._tls), options)
        return GrpcChannel(channel, self.metadata, uses_dns=target.startswith("dns:"))


def _cooperate_with_gevent() -> None:
    """Where gevent has made threads into greenlets, gRPC's waits would block them all."""
    monkey = sys.modules.get("gevent.monkey")
    if monkey and monkey.is_module_patched("threading"):
        init_gevent()
        # Each channel now waits on a thread of gevent's pool, which by default has only ten.
        threads = sys.modules["gevent"].get_hub().threadpool
        threads.maxsize = max(threads.maxsize, _GEVENT_THREADS)


@cache
def _anchor() -> grpc.Channel:
    """Never connects. Without a channel gRPC shuts itself down, and a fork meanwhile can hang."""
    return grpc.insecure_channel("unix:unused")


class GrpcChannel:
    """`interfaces.Channel` over gRPC, whose round robin places each new stream."""

    def __init__(
        self, channel: grpc.Channel, metadata: list[tuple[str, str]], uses_dns: bool
    ) -> None:
        self._channel = channel
        self._uses_dns = uses_dns
        self._created = time.monotonic()
        self._metadata = tuple(metadata)
        self._stream_calls: Any = channel.stream_stream(f"/{wire.SERVICE}/StreamCalls")
        self._lock = threading.RLock()  # guards the two below; a finalizer may re-enter it
        self._open_streams = 0
        self._last_was_refused = False
        self._stream_ended = threading.Condition(self._lock)

    @property
    def needs_new_lookup(self) -> bool:
        """After failed DNS lookups gRPC waits up to two minutes. Only a new channel asks sooner."""
        due = time.monotonic() >= self._created + _LOOKUP_RETRY_SECONDS
        with self._lock:
            return self._uses_dns and due and self._last_was_refused and not self._open_streams

    def stream(self, messages: Iterator[bytes]) -> Rpc:
        rpc: Rpc = self._stream_calls(messages, metadata=self._metadata)
        with self._lock:
            self._open_streams += 1
        return rpc

    def stream_ended(self, refused: bool) -> None:
        with self._lock:
            self._open_streams -= 1
            self._last_was_refused = refused
            self._stream_ended.notify_all()

    def close(self) -> None:
        with self._lock:
            self._stream_ended.wait_for(lambda: not self._open_streams, CLOSING_SECONDS)
        self._channel.close()
