"""Real servers and commands, as child processes on loopback."""

import json
import os
import socket
import subprocess
import sys
import threading
import time
import urllib.request
from contextlib import suppress

import grpc
import psutil
from prometheus_client.parser import text_string_to_metric_families

NEARWORD = [sys.executable, "-m", "nearword.cli"]
# Tests start hundreds of processes. Without cached bytecode, each would compile the package anew.
CACHING = {"PYTHONDONTWRITEBYTECODE": ""}


def run(*arguments, env=None):
    command = [*NEARWORD, *map(str, arguments)]
    return subprocess.run(
        command, capture_output=True, text=True, timeout=600, env=os.environ | CACHING | (env or {})
    )


def patched(folder, code):
    """The `nearword` command, in which `code` runs first. It does so in each worker too."""
    script = folder / "patched_nearword.py"
    script.write_text(
        f"{code}\nif __name__ == '__main__':\n    from nearword.cli import main\n    main()"
    )
    return [sys.executable, script]


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)
    return result


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as holder:
        return holder.getsockname()[1]


def is_running(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


class Server:
    def __init__(
        self, index, *options, address="127.0.0.1:0", env=None, program=NEARWORD, command=None
    ):
        """`command` takes the place of the whole command line, and `program` of its start."""
        arguments = [index, "--address", address, *options] if index else options
        self.process = subprocess.Popen(
            command or [*program, "serve", *map(str, arguments)],
            stderr=subprocess.PIPE,
            text=True,
            env=os.environ | CACHING | (env or {}),
        )
        self.log = []
        self._reader = threading.Thread(target=lambda: self.log.extend(self.process.stderr))
        self._reader.start()
        try:
            wait_for(lambda: self.events("serving") or not self._reader.is_alive(), 180)
        except BaseException:
            self.process.kill()
            raise
        assert self.events("serving"), self.log
        self.started = self.events("serving")[0]
        self.address = self.started["address"]

    def events(self, name):
        entries = (json.loads(line) for line in self.log if line.startswith("{"))
        return [entry for entry in entries if entry["event"] == name]

    def workers(self):
        found = []
        for child in psutil.Process(self.process.pid).children():
            with suppress(psutil.NoSuchProcess):
                found += [child] if "--multiprocessing-fork" in child.cmdline() else []
        return found

    def channel(self, *options):
        direct = [("grpc.enable_http_proxy", 0), ("grpc.use_local_subchannel_pool", 1)]
        return grpc.insecure_channel(self.address, [*direct, *options])

    def metric(self, name, **labels):
        """The sum of the samples that have these labels."""
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(f"http://{self.started['metrics_address']}/metrics") as page:
            families = text_string_to_metric_families(page.read().decode())
        samples = [sample for family in families for sample in family.samples]
        return sum(
            s.value for s in samples if s.name == name and labels.items() <= s.labels.items()
        )

    def stop(self):
        self.process.terminate()
        try:
            return self.process.wait(60)
        finally:
            self.process.kill()
            self._reader.join()
            self.process.stderr.close()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()


class Load:
    """Threads that repeat a call until the block ends, or their time is up."""

    def __init__(self, call, threads=3, seconds=500):
        self.results, self.errors = [], []
        self._deadline = time.monotonic() + seconds
        self._threads = [threading.Thread(target=self._run, args=[call]) for _ in range(threads)]

    def _run(self, call):
        while time.monotonic() < self._deadline:
            try:
                self.results.append(call())
            except Exception as error:
                self.errors.append(error)
            time.sleep(0.001)

    def goes_on(self, calls=30):
        target = len(self.results) + calls
        wait_for(lambda: len(self.results) >= target or self.errors)

    def __enter__(self):
        for thread in self._threads:
            thread.start()
        self.goes_on()
        return self

    def __exit__(self, *_):
        self._deadline = 0
        for thread in self._threads:
            thread.join()
