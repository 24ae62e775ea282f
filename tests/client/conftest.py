"""Runs a test once on each transport, and once with each client."""

import socket

import pytest

from nearword.client import AsyncClient, Client
from nearword.client.transports.grpc import balancer
from nearword.client.transports.http import pool
from tests.conftest import Awaited
from tests.helpers.processes import Server

HTTP = "--http-address", "127.0.0.1:0"


class Way:
    """How one transport's addresses are written."""

    def __init__(self, is_http):
        self.is_http = is_http

    def port(self, server):
        return server.started["http_address" if self.is_http else "address"]

    def address(self, target, tls=False):
        """Of a server, or of a HOST:PORT."""
        port = target if isinstance(target, str) else self.port(target)
        return f"http{'s' * tls}://{port}" if self.is_http else port


@pytest.fixture(params=["grpc", "http"])
def way(request):
    return Way(request.param == "http")


@pytest.fixture
def address(way, server):
    return way.address(server)


@pytest.fixture
def quick_probes(monkeypatch):
    """A client that has long found no new worker or replica still looks for one often."""
    for module in balancer, pool:
        monkeypatch.setattr(module, "_LONGEST_PAUSE_SECONDS", 0.2)


@pytest.fixture(scope="session")
def three_workers(slow_folder):
    with Server(slow_folder, *HTTP, "--workers", 3) as running:
        yield running


@pytest.fixture(params=["Client", "AsyncClient"])
def connect(request):
    """Makes clients with blocking methods, which are closed when the test ends."""
    made = []

    def connect(*args, **kwargs):
        blocks = request.param == "Client"
        made.append(Client(*args, **kwargs) if blocks else Awaited(AsyncClient(*args, **kwargs)))
        return made[-1]

    yield connect
    for client in made:
        client.close()


@pytest.fixture
def resolver(monkeypatch):
    """The IP addresses of each name in `.test`, or a function that gives them."""
    names, real = {}, socket.getaddrinfo

    def getaddrinfo(host, port, *args, **kwargs):
        if not host.endswith(".test"):
            return real(host, port, *args, **kwargs)
        if not (found := names.get(host)):
            raise socket.gaierror("no such name")
        ips = found() if callable(found) else found
        return [entry for ip in ips for entry in real(ip, port, *args, **kwargs)]

    monkeypatch.setattr(socket, "getaddrinfo", getaddrinfo)
    return names
