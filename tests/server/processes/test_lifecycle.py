"""Starting, stopping and losing processes."""

import multiprocessing
import signal
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import grpc
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc

from nearword.client import Client
from nearword.server.processes import supervisor
from nearword.v1 import nearword_pb2 as pb
from nearword.v1.nearword_pb2_grpc import NearwordStub
from tests.helpers.processes import NEARWORD, Load, free_port, is_running, patched, run, wait_for


@pytest.mark.parametrize("first", [1, 2])
def test_a_taken_port_is_an_error(serve, folder, first):
    server = serve(folder, "--workers", first)
    for second in (1, 2):
        done = run("serve", folder, "--address", server.address, "--workers", second)
        assert done.returncode == 1
        assert done.stderr == f"error: cannot listen on {server.address}: Address already in use\n"


@pytest.mark.parametrize("workers", [1, 2])
def test_no_index_is_one_error(tmp_path, workers):
    done = run("serve", tmp_path, "--address", "127.0.0.1:0", "--workers", workers)
    assert (done.returncode, len(done.stderr.splitlines())) == (1, 1)
    assert "not an index folder" in done.stderr


def test_a_unix_socket_is_taken_over_only_when_dead(serve, folder, tmp_path_factory):
    path = tmp_path_factory.mktemp("s") / "socket"
    with socket.socket(socket.AF_UNIX) as stale:
        stale.bind(str(path))
    server = serve(folder, address=f"unix:{path}")
    assert "already in use" in run("serve", folder, "--address", server.address).stderr
    with Client(f"unix://{path}") as client:
        assert client.contains("w1")
    path.with_name("file").write_text("precious")
    assert run("serve", folder, "--address", f"unix:{path.with_name('file')}").returncode == 1
    assert path.with_name("file").read_text() == "precious"


def test_options_come_from_the_environment(serve, folder):
    env = {
        "NEARWORD_INDEX": str(folder),
        "NEARWORD_ADDRESS": "localhost:0",
        "NEARWORD_WORKERS": "2",
    }
    assert len(serve(None, env=env).workers()) == 2


def test_a_killed_worker_is_replaced_and_no_call_fails(serve, folder):
    server = serve(folder, "--workers", 2)
    with Client(server.address, timeout=60) as client, Load(lambda: client.contains("w1")) as load:
        for count in (1, 2):
            server.workers()[0].kill()
            wait_for(lambda count=count: len(server.events("worker_replaced")) == count)
            load.goes_on()
    assert load.errors == []
    assert len(server.workers()) == 2


def test_a_frozen_worker_is_replaced_and_an_idle_one_is_not(serve, folder):
    server = serve(folder, "--workers", 2)
    frozen, idle = server.workers()
    frozen.suspend()
    wait_for(lambda: server.events("worker_replaced"))
    assert [event["worker"] for event in server.events("worker_frozen")] == [frozen.pid]
    assert not is_running(frozen)
    assert idle in server.workers()


def test_a_worker_that_computes_without_a_heartbeat_is_not_frozen():
    place = supervisor._Place.__new__(supervisor._Place)
    place.process, place.metrics = multiprocessing.current_process(), {("heartbeats",): 0}
    place._heartbeats = place._cpu_seconds = place._silent_checks = 0
    for _ in range(10):
        until = time.process_time() + 0.05
        while time.process_time() < until:
            pass
        assert not place.is_frozen()
    assert any(place.is_frozen() for _ in range(10))


def test_unread_logs_stop_neither_calls_nor_the_server(folder):
    address = f"127.0.0.1:{free_port()}"
    command = [*NEARWORD, "serve", folder, "--address", address, "--log-unknown-words"]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as server:
        try:
            with Client(address, timeout=60) as client:
                for _ in range(700):  # far more than a pipe holds
                    assert client.vectors_many(["x" * 1000])[0].words == ["x" * 1000]
            server.terminate()
            assert server.wait(30) == 0
        finally:
            server.kill()


def test_metrics_need_no_temporary_folder(serve, folder, tmp_path):
    options = "--workers", 2, "--metrics-address", "127.0.0.1:0"
    server = serve(folder, *options, env={"TMPDIR": str(tmp_path)})
    assert list(tmp_path.iterdir()) == []
    tmp_path.rmdir()
    with Client(server.address, timeout=60) as client:
        client.contains("w1")
        for worker in server.workers():
            worker.kill()
        wait_for(lambda: len(server.events("worker_replaced")) == 2)
        client.contains("w1")
    assert server.metric("nearword_calls_total", method="CheckWord") == 2


def test_no_worker_outlives_its_supervisor(serve, folder):
    server = serve(folder, "--workers", 2)
    workers = server.workers()
    server.process.kill()
    wait_for(lambda: not any(map(is_running, workers)))
    assert len(workers) == 2


# Holds a call on its thread until a file appears.
HELD = """
import pathlib, time
from nearword.index import Index

def held(*_):
    pathlib.Path(__file__).with_name("arrived").touch()
    while not pathlib.Path(__file__).with_name("go").exists():
        time.sleep(0.01)
    return []

Index.tokens = held
"""


@pytest.fixture
def on_hangup():
    """Sets how SIGHUP is handled. Servers inherit that, and `nohup make test` would ignore it."""
    before = signal.getsignal(signal.SIGHUP)
    yield partial(signal.signal, signal.SIGHUP)
    signal.signal(signal.SIGHUP, before)


def test_under_nohup_a_hangup_is_ignored(serve, folder, on_hangup):
    on_hangup(signal.SIG_IGN)
    server = serve(folder)
    server.process.send_signal(signal.SIGHUP)
    with Client(server.address) as client:
        assert all(client.contains("w1") for _ in range(100))
    assert not server.events("draining")


@pytest.mark.parametrize(
    ("workers", "stop"),
    [
        (1, signal.SIGTERM),
        (2, signal.SIGTERM),
        (1, signal.SIGINT),
        (1, signal.SIGHUP),
        (2, signal.SIGHUP),
    ],
)
def test_a_signal_drains(serve, folder, tmp_path, on_hangup, workers, stop):
    on_hangup(signal.SIG_DFL)
    # With so long a grace, only a server that does not wait for idle clients exits in time.
    server = serve(folder, "--workers", workers, "--grace", 600, program=patched(tmp_path, HELD))
    with server.channel() as channel, Client(server.address) as idle:
        idle.info()
        watch = health_pb2_grpc.HealthStub(channel).Watch(health_pb2.HealthCheckRequest(), 120)
        assert next(watch).status == health_pb2.HealthCheckResponse.SERVING
        held = NearwordStub(channel).GetTokens.future(pb.GetTokensRequest(text="w1"), 120)
        try:
            wait_for((tmp_path / "arrived").exists)
            server.process.send_signal(stop)
            assert next(watch).status == health_pb2.HealthCheckResponse.NOT_SERVING
            assert not held.done()
        finally:
            (tmp_path / "go").touch()
        assert held.code().name == "OK"
        assert server.process.wait(60) == 0
    server.stop()
    assert sum(event["pending"] for event in server.events("draining")) == 1
    assert not [line for line in server.log if '"level": "info"' not in line]


def test_a_client_rides_out_a_restart(serve, folder):
    first = serve(folder)
    with Client(first.address, timeout=60) as client, ThreadPoolExecutor() as pool:
        client.info()
        first.stop()
        answer = pool.submit(client.contains, "w1")
        serve(folder, address=first.address)
        assert answer.result()


def test_the_health_address_serves_nothing_else(serve, folder):
    server = serve(folder, "--health-address", "127.0.0.1:0", "--workers", 2)
    server.address = server.started["health_address"]
    with server.channel() as channel:
        assert (
            health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest()).status == 1
        )
        with pytest.raises(grpc.RpcError, match="UNIMPLEMENTED"):
            NearwordStub(channel).GetInfo(pb.GetInfoRequest())
