"""One process that answers calls: wires the parts together, serves, and drains when told to."""

import asyncio
import multiprocessing
import os
import sys
from collections.abc import Callable
from contextlib import suppress

import grpc
import uvloop
from grpc_health.v1 import health, health_pb2, health_pb2_grpc

from nearword.errors import NearwordError
from nearword.index import Index
from nearword.server import logs
from nearword.server.config import Config
from nearword.server.dispatcher import Dispatcher
from nearword.server.grpc import listeners
from nearword.server.grpc.streams import Streams
from nearword.server.http.listener import Listener
from nearword.server.metrics import Metrics
from nearword.server.processes import heap, signals
from nearword.v1 import nearword_pb2 as pb
from nearword.v1 import wire

# How long a thread that runs Python code may keep the event loop waiting for the interpreter.
_SWITCH_SECONDS = 0.00005
_HEARTBEAT_SECONDS = 0.5
_DRAIN_STEP_SECONDS = 0.05
_LAST_WRITES_SECONDS = 1


SwapIndex = Callable[[str, Index], None]
"""Puts the named index in service, after its version or sets changed. Any thread may call it."""


def run(
    config: Config,
    server_name: str,
    indexes: dict[str, Index],
    metrics: Metrics,
    follow: Callable[[SwapIndex], None],
    ready: Callable[[], None],
) -> None:
    """Serve until told to stop, or until the supervisor is gone.

    New versions replace the old in `indexes`, so the caller must hold no other reference to them.
    """
    sys.setswitchinterval(_SWITCH_SECONDS)
    uvloop.run(_Worker(config, server_name, indexes, metrics).serve(follow, ready))


class _Worker:
    def __init__(
        self, config: Config, server_name: str, indexes: dict[str, Index], metrics: Metrics
    ) -> None:
        self._config, self._indexes, self._metrics = config, indexes, metrics
        self._dispatcher = Dispatcher(indexes, config, metrics)
        for name, index in indexes.items():
            _warm(index)
            metrics.serving(name, index.version_info)
        name = f"{server_name}/{os.getpid()}"
        self._worker = pb.Worker(name=name, server=server_name, count=config.workers)
        self._streams = Streams(self._dispatcher, self._worker)

    async def serve(self, follow: Callable[[SwapIndex], None], ready: Callable[[], None]) -> None:
        stop = _stop_event()
        status = health.aio.HealthServicer()
        await status.set(wire.SERVICE, health_pb2.HealthCheckResponse.SERVING)
        servers = [listeners.for_queries(self._config, self._dispatcher, self._streams)]
        if self._config.health_address:
            servers.append(listeners.for_health(self._config, self._config.health_address))
        for server in servers:
            health_pb2_grpc.add_HealthServicer_to_server(status, server)
            await server.start()
        http = None
        if self._config.http_address:
            http = Listener(self._config, self._dispatcher, self._worker)
            await http.start(self._config.http_address)
        heap.manage()
        loop = asyncio.get_running_loop()

        def use(name: str, index: Index) -> None:
            _warm(index)
            with suppress(RuntimeError):  # the loop has closed
                loop.call_soon_threadsafe(self._use, name, index)

        self._beat()
        self._metrics.set_in_service(True)
        ready()
        follow(use)
        await stop.wait()

        logs.event("draining", pending=self._dispatcher.pending)
        await status.enter_graceful_shutdown()
        self._streams.close()
        await asyncio.gather(self._drain(servers[0]), *([http.drain()] if http else []))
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

    def _use(self, name: str, index: Index) -> None:
        if index is self._indexes[name]:
            logs.event("sets_reloaded", name=name, sets=sorted(index.sets.held))
            return
        self._indexes[name] = index
        self._metrics.serving(name, info := index.version_info)
        logs.event(
            "reloaded", name=name, version=info.version, build_id=info.build_id, words=info.size
        )

    def _beat(self) -> None:
        """Show the supervisor that the event loop runs."""
        self._metrics.heartbeat()
        asyncio.get_running_loop().call_later(_HEARTBEAT_SECONDS, self._beat)


def _warm(index: Index) -> None:
    """Run the query paths once, so that no caller pays for their first use."""
    (word,) = index.vocabulary(0, 1)
    with suppress(NearwordError):
        index.neighbours(word)
        index.analogy(word, word, word)
    with suppress(NearwordError):
        index.embed([word])


def _stop_event() -> asyncio.Event:
    loop, stop = asyncio.get_running_loop(), asyncio.Event()
    for number in signals.stopping():
        loop.add_signal_handler(number, stop.set)
    if supervisor := multiprocessing.parent_process():

        def orphaned() -> None:
            loop.remove_reader(supervisor.sentinel)
            stop.set()

        loop.add_reader(supervisor.sentinel, orphaned)
    return stop
