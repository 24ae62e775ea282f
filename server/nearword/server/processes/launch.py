"""`serve`: claims the addresses, then runs one worker in this process or several under it."""

import logging
import os
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from typing import NamedTuple

from nearword.server import logs
from nearword.server.config import Config
from nearword.server.processes import ports
from nearword.v1.addresses import Address


class Addresses(NamedTuple):
    """Where a server listens, with the ports that it was given in place of any 0."""

    address: str
    http_address: str | None
    health_address: str | None
    metrics_address: str | None


def serve(
    config: Config,
    on_ready: Callable[[Addresses], object] = lambda _: None,
    log_level: int = logging.INFO,
) -> None:
    """Serve until SIGTERM, SIGINT or SIGHUP. Takes over the process's logs and signals.

    `on_ready` is called once, when every worker answers calls. It must not block.
    """
    # Each query runs on one thread. The pools of BLAS and OpenMP would only spin against the loop.
    for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
        os.environ.setdefault(variable, "1")
    # Imported here, so that the settings above come before numpy, and `--help` stays quick.
    from nearword.server import metrics
    from nearword.server.processes import reloader, supervisor

    shared, server_name = config.workers > 1, os.urandom(8).hex()
    with logs.configured(log_level):
        with ExitStack() as stack:
            counters = metrics.Counters(list(config.indexes), config.workers)
            health, exported = config.health_address, config.metrics_address
            if http := config.http_address:
                # Claiming turns a name into an IP address, but callers will use the name.
                host = Address.parse(http).host
                hosts = config.http_hosts if ":" in host else (*config.http_hosts, host)
                claimed = ports.claim(http, shared, stack)
                config = replace(config, http_address=claimed, http_hosts=hosts)
            config = replace(
                config,
                address=ports.claim(config.address, shared, stack),
                health_address=health and ports.claim(health, shared, stack),
                metrics_address=exported
                and stack.enter_context(metrics.exported(exported, counters)),
            )
            # Loading compiles the kernels, which workers then find in the cache. It comes before
            # the signal handlers, whose exception would be lost in one of the compiler's callbacks.
            reloaders = {
                name: reloader.Reloader(name, root, counters)
                for name, root in config.indexes.items()
            }

            def follow(swap: Callable[[str, reloader.Served], None]) -> None:
                for each in reloaders.values():
                    each.follow(swap)

            def ready() -> None:
                addresses = Addresses(*(getattr(config, key) for key in Addresses._fields))
                logs.event(
                    "serving",
                    index=next(iter(config.indexes.values())),
                    indexes=config.indexes,
                    workers=config.workers,
                    **addresses._asdict(),
                )
                on_ready(addresses)

            if shared:
                served = {name: each.served for name, each in reloaders.items()}
                supervisor.Supervisor(config, server_name, served, counters).run(follow, ready)
            else:
                from nearword.server.processes import worker  # a supervisor needs no gRPC server

                worker.run(
                    config,
                    server_name,
                    {name: each.served.opened for name, each in reloaders.items()},
                    counters.workers[0],
                    lambda swap: follow(lambda name, served: swap(name, served.opened)),
                    ready,
                )
        logs.event("stopped")
