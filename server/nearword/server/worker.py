"""One process that answers calls: wires the parts together, serves, and drains when told to."""

import asyncio
import gc
import multiprocessing
import os
import signal
import sys
from collections.abc import Callable
from typing import Any

import grpc
import uvloop
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from nearword.errors import ConfigurationError
from nearword.index import Index
from nearword.server import logs, queries, security, unary
from nearword.server.config import Config
from nearword.server.dispatcher import Dispatcher
from nearword.server.metrics import Metrics, Prometheus
from nearword.server.reloader import Reloader
from nearword.server.streams import Streams
from nearword.v1 import limits, wire
from nearword.v1 import nearword_pb2 as pb

_OPTIONS = {
    "grpc.max_receive_message_length": limits.MAX_MESSAGE_BYTES,
    "grpc.max_concurrent_streams": 1000,
    # Reconnecting makes clients look up the DNS name again, and so find new replicas.
    "grpc.max_connection_age_ms": 120_000,
    "grpc.max_connection_age_grace_ms": 600_000,
    "grpc.http2.min_ping_interval_without_data_ms": 5_000,
    "grpc.keepalive_permit_without_calls": 1,
}
# How long a thread that runs Python code may keep the event loop waiting for the interpreter.
_SWITCH_SECONDS = 0.00005
_DRAIN_STEP_SECONDS = 0.05
_LAST_WRITES_SECONDS = 1


def run(config: Config, server_name: str, ready: Callable[[], None], replacing: bool) -> None:
    """Serve until SIGTERM or SIGINT, or until the supervisor is gone."""
    reloader = Reloader(config.index)
    sys.setswitchinterval(_SWITCH_SECONDS)
    uvloop.run(_Worker(config, server_name, reloader, replacing).serve(ready))


class _Worker:
    def __init__(self, config: Config, server_name: str, reloader: Reloader, replacing: bool):
        self._config = config
        self._reloader = reloader
        index = reloader.first(or_previous=replacing)
        self._metrics = Prometheus() if config.metrics_address else Metrics()
        self._dispatcher = Dispatcher(index, config, self._metrics)
        self._metrics.serving(index.info().version)
        name = f"{server_name}/{os.getpid()}"
        self._streams = Streams(
            self._dispatcher, pb.Worker(name=name, server=server_name, count=config.workers)
        )

    async def serve(self, ready: Callable[[], None]) -> None:
        stop = _stop_event()
        status = health.aio.HealthServicer()
        await status.set(wire.SERVICE, health_pb2.HealthCheckResponse.SERVING)
        servers = [self._query_server()]
        if self._config.health_address:
            servers.append(self._listening(self._config.health_address, None, []))
        for server in servers:
            health_pb2_grpc.add_HealthServicer_to_server(status, server)
            await server.start()
        gc.freeze()  # keeps collections, which stop every call, short
        ready()
        following = asyncio.create_task(self._reloader.follow(self._use, self._metrics))
        await stop.wait()

        logs.event("draining", pending=self._dispatcher.pending)
        following.cancel()
        await status.enter_graceful_shutdown()
        self._streams.close()
        await self._drain(servers[0])
        await asyncio.gather(*(server.stop(None) for server in servers[1:]))
        self._dispatcher.close()

    async def _drain(self, server: grpc.aio.Server) -> None:
        stopping = asyncio.create_task(server.stop(self._config.grace))
        # gRPC would also wait for idle streams and health watches, which never end.
        quiet = 0.0
        while not stopping.done():
            await asyncio.wait([stopping], timeout=_DRAIN_STEP_SECONDS)
            self._streams.end_idle()
            quiet = 0 if self._dispatcher.pending else quiet + _DRAIN_STEP_SECONDS
            if quiet > _LAST_WRITES_SECONDS:
                await server.stop(None)

    def _use(self, index: Index) -> None:
        self._dispatcher.use(index)
        self._metrics.serving(index.info().version)
        logs.event("reloaded", version=index.info().version, words=index.info().size)

    def _query_server(self) -> grpc.aio.Server:
        config = self._config
        checks = [security.TokenCheck(config.token, self._metrics)] if config.token else []
        server = self._listening(config.address, security.tls(config), checks)
        methods = {name: unary.handler(self._dispatcher, name) for name in queries.HANDLERS}
        methods["StreamCalls"] = self._streams.handler
        server.add_generic_rpc_handlers(
            [grpc.method_handlers_generic_handler(wire.SERVICE, methods)]
        )
        services = wire.SERVICE, health.SERVICE_NAME, reflection.SERVICE_NAME
        reflection.enable_server_reflection(services, server)
        return server

    def _listening(
        self, address: str, tls: grpc.ServerCredentials | None, checks: list[Any]
    ) -> grpc.aio.Server:
        options = _OPTIONS | {"grpc.so_reuseport": int(self._config.workers > 1)}
        server = grpc.aio.server(interceptors=checks, options=list(options.items()))
        try:
            if tls:
                server.add_secure_port(address, tls)
            else:
                server.add_insecure_port(address)
        except RuntimeError:
            raise ConfigurationError(f"cannot listen on {address}") from None
        return server


def _stop_event() -> asyncio.Event:
    loop, stop = asyncio.get_running_loop(), asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        loop.add_signal_handler(number, stop.set)
    if supervisor := multiprocessing.parent_process():

        def orphaned() -> None:
            loop.remove_reader(supervisor.sentinel)
            stop.set()

        loop.add_reader(supervisor.sentinel, orphaned)
    return stop
