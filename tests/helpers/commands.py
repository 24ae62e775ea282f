"""The command line in this process, which saves the second that each new process takes to start.

Where the process is the subject (its environment, signals or pipes), use `processes.run`.
"""

import logging
import os
import sys
from subprocess import CompletedProcess
from unittest import mock

import pytest
from click.testing import CliRunner

from nearword.cli import main


def run(*arguments):
    command = ["nearword", *map(str, arguments)]
    with (
        mock.patch.object(sys, "argv", command),
        mock.patch.dict(os.environ),
        mock.patch.object(logging.root, "handlers", []),  # or `main` would leave pytest's in place
        CliRunner().isolation() as streams,
    ):
        with pytest.raises(SystemExit) as ended:
            main()
        sys.stdout.flush()
        sys.stderr.flush()
        stdout, stderr, _ = (stream.getvalue().decode() for stream in streams)
    return CompletedProcess(command, ended.value.code or 0, stdout, stderr)
