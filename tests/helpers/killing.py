"""Runs a function of the builder in a process that is killed before one of its steps on disk."""

import os
import pickle
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress

from nearword import index_builder
from nearword.errors import NearwordError

CHANGES = ("os.rename", "os.mkdir", "os.remove", "os.rmdir", "os.utime")


@contextmanager
def killer():
    """Gives `run(step, function, *arguments, **options)`, which tells whether the kill came."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-P", __file__], **pipes) as process:

        def run(step, function, *arguments, **options):
            pickle.dump((step, function.__name__, arguments, options), process.stdin)
            process.stdin.flush()
            status = int(process.stdout.readline())
            assert status in (0, -signal.SIGKILL)
            return status != 0

        yield run


def _die_at(steps):
    def count(event, arguments):
        nonlocal steps
        writes = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
        if (writes or event in CHANGES) and (steps := steps - 1) == -1:
            os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(count)


if __name__ == "__main__":  # forks for each run, so that the imports are paid for once
    while sys.stdin.buffer.peek(1):
        step, name, arguments, options = pickle.load(sys.stdin.buffer)
        if not (child := os.fork()):
            _die_at(step)
            with suppress(NearwordError):
                getattr(index_builder, name)(*arguments, **options)
            os._exit(0)
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
