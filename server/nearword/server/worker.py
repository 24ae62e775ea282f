"""One process that answers calls: wires the parts together, serves, and drains when told to."""

import asyncio
import gc
import multiprocessing
import os
import signal
import sys
from collections.abc import Callable

import grpc
import uvloop
from grpc_health.v1 import health, health_pb2, health_pb2_grpc

from nearword.index import Index
from nearword.server import listeners, logs
from nearword.server.config import Config
from nearword.server.dispatcher import Dispatcher
from nearword.server.metrics import Metrics, Prometheus
from nearword.server.reloader import Reloader
from nearword.server.streams import Streams
from nearword.v1 import nearword_pb2 as pb
from nearword.v1 import wire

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
        servers = [
            listeners.for_queries(self._config, self._dispatcher, self._streams, self._metrics)
        ]
        if self._config.health_address:
            servers.append(listeners.for_health(self._config, self._config.health_address))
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
