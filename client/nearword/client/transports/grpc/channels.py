"""gRPC channels: their target, credentials and options."""

import json
import sys
import threading
from collections.abc import Iterator
from functools import cache
from typing import Any

import grpc
from grpc.experimental.gevent import init_gevent

from nearword.client.transports.servers import Servers
from nearword.v1 import credentials, wire

CLOSING_SECONDS = 0.25
"""How long to wait for a stream to end cleanly. It takes one round trip."""
# No health checks: behind a proxy, one replica's answer would stand for them all. A server that
# is stopping says so on each stream instead.
_BALANCING: dict[str, Any] = {"loadBalancingConfig": [{"round_robin": {}}]}
_GEVENT_THREADS = 1000
_OPTIONS: dict[str, int | str] = {
    "grpc.service_config": json.dumps(_BALANCING),
    "grpc.enable_retries": 0,  # calls are retried one by one, not as a stream
    "grpc.enable_http_proxy": 0,  # proxy variables would capture even 127.0.0.1
    "grpc.use_local_subchannel_pool": 1,  # a connection of its own, to reach another worker
    "grpc.initial_reconnect_backoff_ms": 50,
    "grpc.max_reconnect_backoff_ms": 500,
    "grpc.min_reconnect_backoff_ms": 3000,  # despite its name, the time allowed for connecting
    # A connection that goes silent is dropped within 3.5 s.
    "grpc.keepalive_time_ms": 1000,
    "grpc.keepalive_timeout_ms": 2500,
    "grpc.http2.ping_timeout_ms": 2500,
    # A server may hang up on a longer run of pings. The next message lets them start again.
    "grpc.http2.max_pings_without_data": 2,
    "grpc.max_receive_message_length": 2**29,
}


class Channel:
    """One connection to each server. Each new stream goes to the next connected one."""

    def __init__(self, channel: grpc.Channel, target: str, authorization: str | None) -> None:
        self.target = target
        self._channel = channel
        self._metadata = ((credentials.TOKEN_HEADER, authorization),) if authorization else ()
        self._stream_calls: Any = channel.stream_stream(f"/{wire.SERVICE}/StreamCalls")
        # Its lock guards `streams`, and is reentrant because a finalizer may end a stream.
        self._stream_ended = threading.Condition(threading.RLock())
        self.streams = 0

    def stream(self, messages: Iterator[bytes]) -> Any:
        """Open a stream, and give its responses. gRPC sends `messages` from a thread of its own."""
        rpc = self._stream_calls(messages, metadata=self._metadata)
        with self._stream_ended:
            self.streams += 1
        return rpc

    def stream_ended(self) -> None:
        with self._stream_ended:
            self.streams -= 1
            self._stream_ended.notify_all()

    def close(self) -> None:
        """Give streams a moment to end, and then disconnect, which ends the rest."""
        with self._stream_ended:
            self._stream_ended.wait_for(lambda: not self.streams, CLOSING_SECONDS)
        self._channel.close()


class Connector:
    def __init__(self, servers: Servers) -> None:
        self.name, self._servers = servers.name, servers
        files = servers.tls_ca, servers.tls_key, servers.tls_cert
        self._tls = list(map(credentials.read_pem, files)) if servers.tls else None
        self._options = dict(_OPTIONS)
        if servers.tls_server_name or servers.addresses[0].port is not None:
            authority = servers.tls_server_name or str(servers.addresses[0])
            self._options["grpc.default_authority"] = authority

    def target(self) -> str:
        """The servers' present addresses. gRPC takes a list only as IP addresses of one family."""
        found = sorted(self._servers.resolve())
        if found[0].port is None:
            return found[0].for_grpc()
        if not any(":" in host for host, _ in found):
            return "ipv4:" + ",".join(map(str, found))
        return "ipv6:" + ",".join(f"[{h if ':' in h else '::ffff:' + h}]:{p}" for h, p in found)

    def connect(self, target: str) -> Channel:
        """A channel with connections of its own, so that it may reach other workers."""
        _cooperate_with_gevent()
        _anchor()
        options = list(self._options.items())
        if self._tls is None:
            channel = grpc.insecure_channel(target, options)
        else:
            channel = grpc.secure_channel(target, grpc.ssl_channel_credentials(*self._tls), options)
        return Channel(channel, target, self._servers.authorization)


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
