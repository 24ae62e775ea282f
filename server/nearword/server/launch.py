"""`serve`: claims the addresses, then runs one worker in this process or several under it."""

import os
from contextlib import ExitStack
from dataclasses import replace

from nearword.server import logs, metrics, ports
from nearword.server.config import Config


def serve(config: Config) -> None:
    """Serve an index folder until SIGTERM or SIGINT. Takes over the process's logs and signals."""
    logs.configure()
    # Each query runs on one thread. The pools of BLAS and OpenMP would only spin against the loop.
    for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
        os.environ.setdefault(variable, "1")
    shared, name = config.workers > 1, os.urandom(8).hex()
    with ExitStack() as stack:
        health, exported = config.health_address, config.metrics_address
        config = replace(
            config,
            address=ports.claim(config.address, shared, stack),
            health_address=health and ports.claim(health, shared, stack),
            metrics_address=exported and stack.enter_context(metrics.exported(exported)),
        )

        def ready() -> None:
            shown = ("address", "index", "workers", "health_address", "metrics_address")
            logs.event("serving", **{option: getattr(config, option) for option in shown})

        # Imported here, so that a supervisor stays small and the settings above come first.
        if shared:
            from nearword.server import supervisor

            supervisor.run(config, name, ready)
        else:
            from nearword.server import worker

            worker.run(config, name, ready, replacing=False)
    logs.event("stopped")
