import re
import subprocess
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import httpx
import yaml

from nearword.cli.serve import serve as serve_command
from nearword.client import Client
from nearword.server import Config
from tests.helpers.processes import Load, free_port, wait_for
from tests.helpers.programs import program

DEPLOY = Path(__file__).parents[2] / "deploy"


@contextmanager
def haproxy(grpc_replicas, http_replicas):
    """Runs deploy/haproxy.cfg, and gives the addresses of its gRPC and HTTP ports."""
    front, http_front = (f"127.0.0.1:{free_port()}" for _ in range(2))
    env = {"NEARWORD_FRONT": front, "NEARWORD_HTTP_FRONT": http_front}
    env |= {f"NEARWORD_REPLICA_{at}": each for at, each in enumerate(grpc_replicas, 1)}
    env |= {f"NEARWORD_HTTP_REPLICA_{at}": each for at, each in enumerate(http_replicas, 1)}
    command = [program("haproxy"), "-db", "-f", DEPLOY / "haproxy.cfg"]
    with subprocess.Popen(command, env=env) as proxy:
        try:
            with Client(front) as patient:
                patient.info()  # HAProxy is up
            yield front, http_front
        finally:
            proxy.terminate()


def test_haproxy_loses_no_call_to_a_kill_or_a_rolling_restart(serve, folder):
    def start(address="127.0.0.1:0", http_address="127.0.0.1:0"):
        options = "--http-address", http_address, "--metrics-address", "127.0.0.1:0"
        return serve(folder, *options, address=address)

    def in_use(replica):
        """By both ports: each caller below has a method of its own."""
        methods = "FindNeighbours", "FindMostSimilar"
        return all(replica.metric("nearword_calls_total", method=each) > 30 for each in methods)

    replicas = [start() for _ in range(3)]
    http_addresses = [each.started["http_address"] for each in replicas]

    def ask_once():
        """As a caller with no retries of its own does."""
        response = plain.post(f"http://{http_front}/v1/neighbours_many", json={"words": ["w1"]})
        return dict.fromkeys(response.raise_for_status().json()["rankings"][0]["words"])

    with (
        haproxy([each.address for each in replicas], http_addresses) as (front, http_front),
        Client(front, timeout=0.5) as grpc,
        Client(f"http://{http_front}", timeout=2) as http,
        httpx.Client(trust_env=False) as plain,
        Load(lambda: grpc.neighbours("w1"), 2) as singles,
        Load(lambda: grpc.neighbours_many(["w1"] * 600)[-1], 1) as batches,
        Load(lambda: http.most_similar(["w1"]), 1) as http_singles,
        Load(ask_once, 1) as json_calls,
    ):
        wait_for(lambda: all(map(in_use, replicas)))
        replicas[0].process.kill()
        singles.goes_on(200)
        for at, old in enumerate(replicas):
            old.stop()
            replicas[at] = start(old.address, old.started["http_address"])
            wait_for(lambda at=at: in_use(replicas[at]))
    loads = singles, batches, http_singles, json_calls
    assert [load.errors for load in loads] == [[]] * len(loads)
    assert len({tuple(dict(ranking)) for load in loads for ranking in load.results}) == 1


def test_haproxy_sends_a_dropped_request_to_another_replica(server):
    dropped = []

    class Dropping(BaseHTTPRequestHandler):
        """Passes the health check, and hangs up on every query."""

        def do_GET(self):
            self.send_response(200 if self.path == "/healthz" else 404)
            self.end_headers()

        def do_POST(self):
            dropped.append(self.rfile.read(int(self.headers["content-length"])))

    with HTTPServer(("127.0.0.1", 0), Dropping) as faulty:
        threading.Thread(target=faulty.serve_forever).start()
        replicas = [f"127.0.0.1:{faulty.server_port}", *[server.started["http_address"]] * 2]
        try:
            with haproxy([server.address] * 3, replicas) as (_, front):
                url = f"http://{front}/v1/contains"
                answers = [httpx.post(url, json={"word": "w1"}, trust_env=False) for _ in range(6)]
        finally:
            faulty.shutdown()
    assert dropped
    assert [answer.status_code for answer in answers] == [200] * 6


def settings(environment):
    """The arguments of `Config` that these variables stand for."""
    options = {parameter.envvar: parameter.name for parameter in serve_command.params}
    options["NEARWORD_INDEX"] = "index"
    return {options[name]: value for name, value in environment}


def port(address):
    return int(address.rpartition(":")[2])


def test_the_manifest_configures_a_server_that_would_start():
    documents = yaml.safe_load_all((DEPLOY / "kubernetes.yaml").read_text())
    specs = {document["kind"]: document["spec"] for document in documents}
    (container,) = specs["Deployment"]["template"]["spec"]["containers"]
    given = settings((each["name"], each["value"]) for each in container["env"])
    config = Config(token=given.pop("token_file"), **given)
    assert container["readinessProbe"]["grpc"]["port"] == port(config.health_address)
    served = {
        "grpc": config.address,
        "http": config.http_address,
        "metrics": config.metrics_address,
    }
    ports = {name: port(address) for name, address in served.items()}
    assert {each["name"]: each["port"] for each in specs["Service"]["ports"]} == ports
    assert {each["name"]: each["containerPort"] for each in container["ports"]} == ports


def test_the_image_exposes_the_ports_that_it_serves():
    lines = dict(re.findall(r"^(ENV|EXPOSE) (.*)", (DEPLOY / "Dockerfile").read_text(), re.M))
    config = Config(insecure=True, **settings(each.split("=") for each in lines["ENV"].split()))
    assert lines["EXPOSE"] == f"{port(config.address)} {port(config.http_address)}"
