"""`serve`: claims the addresses, then runs one worker in this process or several under it."""

import os
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import replace
from typing import TYPE_CHECKING

from nearword.server import logs
from nearword.server.config import Config
from nearword.server.processes import ports
from nearword.v1.addresses import Address

if TYPE_CHECKING:
    from nearword.server.metrics import Metrics
    from nearword.server.processes.reloader import Reloader


def serve(config: Config) -> None:
    """Serve until SIGTERM, SIGINT or SIGHUP. Takes over the process's logs and signals."""
    # Each query runs on one thread. The pools of BLAS and OpenMP would only spin against the loop.
    for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
        os.environ.setdefault(variable, "1")
    # Imported here, so that the settings above come before numpy, and `--help` stays quick.
    from nearword.server import metrics
    from nearword.server.processes import reloader, supervisor

    shared, server_name = config.workers > 1, os.urandom(8).hex()
    with logs.configured():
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

            def ready() -> None:
                shown = ("address", "http_address", "health_address", "metrics_address")
                first = next(iter(config.indexes.values()))
                addresses = {key: getattr(config, key) for key in shown}
                logs.event(
                    "serving",
                    index=first,
                    indexes=config.indexes,
                    workers=config.workers,
                    **addresses,
                )

            if shared:
                supervisor.Supervisor(config, server_name, counters).run(reloaders, ready)
            else:
                _run_alone(config, server_name, reloaders, counters.workers[0], ready)
        logs.event("stopped")


def _run_alone(
    config: Config,
    server_name: str,
    reloaders: Mapping[str, "Reloader"],
    metrics: "Metrics",
    ready: Callable[[], None],
) -> None:
    from nearword.server.processes import worker

    def follow(use: worker.SwapIndex) -> None:
        for reloader in reloaders.values():
            reloader.follow(lambda name, served: use(name, served.opened))

    indexes = {name: reloader.served.opened for name, reloader in reloaders.items()}
    worker.run(config, server_name, indexes, metrics, follow, ready)
