"""Downloads from a server that fails in the ways real ones do."""

import io
import os
import subprocess
import sys
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from nearword.index import Index
from tests.helpers.processes import wait_for

ROWS = 30_000
BUILD = """
import sys
from nearword.index_builder import build
from nearword.index_builder.reading import download

download.SETS["set"] = (sys.argv[1], None)
build("set", sys.argv[2], exact=True)
"""


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        site = self.server
        fault = site.faults.pop(0) if site.faults else None
        start = int(self.headers.get("Range", "bytes=0-")[6:-1])
        site.starts.append(start)
        if fault == "busy":
            return self.send_error(503)
        start = 0 if fault == "no ranges" else start
        body = site.archive[start:]
        self.send_response(206 if start else 200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        if fault == "corrupt":
            body = body.replace(b"w777 1", b"w777 7")
        self.wfile.write(body[: len(body) * 9 // 10] if fault in ("cut", "stall") else body)
        if fault == "stall":
            self.rfile.read(1)  # until the client has gone


@pytest.fixture
def site():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
            archive.writestr("set.txt", "".join(f"w{at} 1 {at}\n" for at in range(ROWS)))
        server.archive, server.faults, server.starts = content.getvalue(), [], []
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        yield server
        server.shutdown()


def start_build(site, home):
    address = f"http://127.0.0.1:{site.server_port}/set.zip"
    settings = {"HOME": str(home), "XDG_CACHE_HOME": str(home / "cache"), "no_proxy": "127.0.0.1"}
    command = [sys.executable, "-c", BUILD, address, home / "index"]
    return subprocess.Popen(command, env=os.environ | settings)


@pytest.mark.parametrize("faults", [["busy", "cut"], ["cut", "no ranges"]])
def test_a_download_is_retried_and_resumed(site, tmp_path, faults):
    site.faults += faults
    assert start_build(site, tmp_path).wait() == 0
    assert site.starts[-1] > len(site.archive) / 2
    assert Index.open(tmp_path / "index").info().size == ROWS


def test_a_corrupt_archive_is_evicted(site, tmp_path):
    site.faults.append("corrupt")
    assert [start_build(site, tmp_path).wait() for _ in range(2)] == [1, 0]


def test_a_stopped_download_is_resumed_and_leaves_nothing_over(site, tmp_path):
    def cached():
        return [p for p in tmp_path.glob("**/nearword/*") if p.stat().st_size]

    site.faults.append("stall")
    with start_build(site, tmp_path) as stopped:
        wait_for(cached)
        stopped.terminate()
    assert start_build(site, tmp_path).wait() == 0
    assert site.starts[-1] > 0
    assert [path.name for path in cached()] == ["set.zip"]
