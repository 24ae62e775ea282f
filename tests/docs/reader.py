"""Follows a page as its reader would, in the current folder and on free loopback ports."""

import ast
import asyncio
import doctest
import inspect
import os
import re
import shlex
import subprocess
import tempfile
from collections import defaultdict
from pathlib import Path

from click.testing import CliRunner

from nearword.cli import nearword
from tests.docs.pages import blocks
from tests.helpers.processes import free_port, wait_for

_ADDRESS = re.compile(r"(?:127\.0\.0\.1|0\.0\.0\.0|localhost):(\d+)")
_ELSEWHERE = re.compile(r"\w://(?!127\.0\.0\.1:)|\b(pip|npm) install|\bhf download")
_COMMAND = re.compile(r"^[^\n]*<<'?(\w+)'?[^\n]*\n.*?^\1$|^[^#\s][^\n]*", re.MULTILINE | re.DOTALL)
_SERVES = re.compile(r"(\w+=\S+ )*nearword (serve|explore|demo --explore)\b")
_NEEDS_SHELL = re.compile(r"[|<>$&;*`~]")
# A page may call these ports without showing how their server starts.
_GRPC, _HTTP = "50051", "8080"


class Reader:
    def __init__(self):
        self._names = {"__name__": "__main__"}
        self._addresses = defaultdict(lambda: f"127.0.0.1:{free_port()}")
        self._servers = {}  # each process, and the documented ports that it holds
        self._runner = asyncio.Runner()

    def follow(self, text):
        run = {"python": self._python, "pycon": self._session, "sh": self._shell}
        for block in blocks(text):
            if block.marked or block.language == "text":
                continue
            try:
                assert block.language in run, "give the block a language that runs, or a mark"
                assert not _ELSEWHERE.search(block.code), "the block reaches beyond loopback"
                run["pycon" if block.code.startswith(">>>") else block.language](block.code)
            except Exception as error:
                error.add_note(f"In the block at line {block.line}:\n{block.code}")
                raise

    def close(self):
        self._runner.close()
        for process in list(self._servers):
            self._stop(process)

    def _python(self, code):
        flags = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
        result = eval(compile(self._connected(code), "<page>", "exec", flags), self._names)
        if inspect.iscoroutine(result):
            self._runner.run(result)

    def _session(self, code):
        test = doctest.DocTestParser().get_doctest(self._connected(code), self._names, "", "", 0)
        flags, report = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE, []
        runner = doctest.DocTestRunner(verbose=False, optionflags=flags)
        assert not runner.run(test, out=report.append, clear_globs=False).failed, "".join(report)
        self._names.update(test.globs)

    def _shell(self, code):
        for found in _COMMAND.finditer(code.replace("\\\n", "")):
            command = found[0] if found[1] else re.sub(r"\s+#.*", "", found[0])
            if _SERVES.match(command):
                self._serve(command.rstrip(" &"))
            elif command.startswith("nearword ") and not _NEEDS_SHELL.search(command):
                # In this process, as starting Python takes longer than most commands.
                arguments = shlex.split(self._connected(command))[1:]
                result = CliRunner().invoke(nearword, arguments, catch_exceptions=False)
                assert result.exit_code == 0, f"{command}\n{result.output}"
            else:
                # Without the option, curl succeeds on any status.
                script = 'curl() { command curl --fail-with-body "$@"; }\n'
                script += self._connected(command)
                subprocess.run(["bash", "-eo", "pipefail", "-c", script], check=True, timeout=120)

    def _rewritten(self, code):
        return _ADDRESS.sub(lambda found: self._addresses[found[1]], code)

    def _connected(self, code):
        """The code on real ports, with `glove` served if it calls a usual one that is free."""
        free = {_GRPC, _HTTP}.difference(*self._servers.values())
        if free.intersection(_ADDRESS.findall(code)):
            grpc, http = (port if port in free else free_port() for port in (_GRPC, _HTTP))
            self._serve(
                f"nearword serve glove --address 127.0.0.1:{grpc} --http-address 127.0.0.1:{http}"
            )
        return self._rewritten(code)

    def _serve(self, command):
        """Starts a server in place of those that hold its ports."""
        if "nearword serve" in command and not re.search("--address|NEARWORD_ADDRESS", command):
            command += f" --address 127.0.0.1:{_GRPC}"
        ports = set(_ADDRESS.findall(command))
        for process, held in list(self._servers.items()):
            if held & ports:
                self._stop(process)
        with tempfile.NamedTemporaryFile() as log:
            process = subprocess.Popen(
                ["bash", "-c", f"exec env {self._rewritten(command)}"],
                stdout=log,
                stderr=log,
                env=os.environ | {"BROWSER": "true", "PYTHONUNBUFFERED": "1"},
            )
            self._servers[process] = ports

            def ready():
                printed = Path(log.name).read_text("utf-8")
                assert process.poll() is None, f"{command}\n{printed}"
                return re.search(r'"serving"|http://127\.0\.0\.1:', printed)

            wait_for(ready, 180)

    def _stop(self, process):
        del self._servers[process]
        process.terminate()
        try:
            process.wait(30)
        finally:
            process.kill()
