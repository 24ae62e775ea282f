import json
import os
import re
import shlex
import shutil
import subprocess
import sysconfig
import threading
import venv
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import httpx
import yaml

from nearword.cli.serve import serve as serve_command
from nearword.client import Client
from nearword.index.search.kernels import caching
from nearword.server import Config
from tests.helpers.processes import Load, free_port, wait_for
from tests.helpers.programs import missing, program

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
        Client(front, timeout=30) as grpc,
        Client(f"http://{http_front}", timeout=30) as http,
        httpx.Client(trust_env=False, timeout=30) as plain,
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


def manifest():
    """The spec of each kind of object, and that of the container."""
    documents = yaml.safe_load_all((DEPLOY / "kubernetes.yaml").read_text())
    specs = {document["kind"]: document["spec"] for document in documents}
    (container,) = specs["Deployment"]["template"]["spec"]["containers"]
    return specs, container


def test_a_rollout_outlasts_stale_dns():
    specs, container = manifest()
    command, seconds = container["lifecycle"]["preStop"]["exec"]["command"]
    grace = specs["Deployment"]["template"]["spec"]["terminationGracePeriodSeconds"]
    assert command == "sleep"
    assert min(int(seconds), specs["Deployment"]["minReadySeconds"]) > 30
    assert grace > int(seconds) + Config.grace


def test_the_manifest_configures_a_server_that_would_start():
    specs, container = manifest()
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


def dockerfile():
    """The text of each instruction. None may come twice."""
    text = (DEPLOY / "Dockerfile").read_text().replace("\\\n", "")
    instructions = re.findall(r"^([A-Z]+) (.*)", text, re.M)
    assert len(dict(instructions)) == len(instructions)
    return dict(instructions)


def image_environment():
    return dict(each.split("=") for each in dockerfile()["ENV"].split())


def test_the_image_exposes_the_ports_that_it_serves():
    config = Config(insecure=True, **settings(image_environment().items()))
    assert dockerfile()["EXPOSE"] == f"{port(config.address)} {port(config.http_address)}"


def copy_context(target):
    """Copies what the ignore file lets into the image. It must start by leaving everything out."""
    lines = (DEPLOY / "Dockerfile.dockerignore").read_text().splitlines()
    everything, *patterns = [line for line in lines if not line.startswith("#")]
    assert everything == "*"
    ignore = shutil.ignore_patterns(*(each[3:] for each in patterns if each.startswith("**/")))
    for pattern in (each[1:] for each in patterns if each.startswith("!")):
        for path in DEPLOY.parent.glob(pattern):
            copy = target / path.relative_to(DEPLOY.parent)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copytree(path, copy, ignore=ignore) if path.is_dir() else shutil.copy(path, copy)


def build_image(root):
    """Follows COPY and RUN under `root`, and gives the environment that finds its programs.

    This Python and its packages stand in for the base image and the dependencies.
    """
    context, source = dockerfile()["COPY"].split()
    assert context == "."
    copy_context(root / source[1:])
    venv.create(root / "usr", symlinks=True)
    (site,) = root.glob("usr/lib/*/site-packages")
    (site / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    env = {"PATH": f"{root}/usr/bin:{os.environ['PATH']}", "NUMBA_CACHE_DIR": "", "PYTHONPATH": ""}
    for step in dockerfile()["RUN"].replace(source, f"{root}{source}").split("&&"):
        name, *arguments = shlex.split(step)
        if name in ("useradd", "install"):  # these need the real root
            continue
        command = [root / "usr/bin/python", *(["-m", "pip"] if name == "pip" else []), *arguments]
        assert name in ("pip", "python")
        done = subprocess.run(
            command, env=os.environ | env, cwd=root, capture_output=True, text=True, timeout=500
        )
        assert done.returncode == 0, done.stdout + done.stderr
        assert "does not provide the extra" not in done.stderr
        if name == "pip":  # kernels that are compiled already save half a minute
            cache = site / "nearword/index/search/kernels/__pycache__"
            for folder in caching._folders(create=False):
                for kernel in folder.glob("*.kernel"):
                    shutil.copy(kernel, cache)
    return env


# Leaves only /dev and the folder $1 writable, and runs the rest of the arguments as the user $0.
CONTAINER = """
set -e
mount --bind "$1" "$1"
for folder in / "$1/.." "$HOME"; do
    mount -o remount,bind,ro "$(findmnt -fno TARGET -T "$folder")"
done
shift
exec unshare --map-user="$0" --map-group="$0" "$@"
"""


def test_the_image_serves_as_its_user_with_a_read_only_root(serve, slow_folder, tmp_path):
    unshare = [program("unshare"), "--map-root-user", "--mount"]
    if subprocess.run([*unshare, "true"]).returncode:
        missing("user namespaces")
    image, scratch = dockerfile(), tmp_path / "tmp"
    assert f"useradd --uid {image['USER']} " in image["RUN"]
    assert "[models]" in image["RUN"]
    scratch.mkdir()
    env = build_image(tmp_path) | image_environment()
    env |= {"NEARWORD_INDEX": str(slow_folder), "NEARWORD_WORKERS": "2", "TMPDIR": str(scratch)}
    env |= dict.fromkeys(["NEARWORD_ADDRESS", "NEARWORD_HTTP_ADDRESS"], "127.0.0.1:0")
    env |= {"HOME": str(tmp_path), "XDG_CACHE_HOME": ""}
    inside = [*unshare, "sh", "-c", CONTAINER, image["USER"], scratch]

    probe = 'id -u; for each in / "$HOME" "$TMPDIR"; do test -w "$each"; echo $?; done; "$@"'
    which = "python", "-Ic", "import nearword.server; print(nearword.server.__file__)"
    seen = subprocess.check_output([*inside, "sh", "-c", probe, "sh", *which], env=os.environ | env)
    *facts, package = seen.decode().splitlines()
    assert facts == [image["USER"], "1", "1", "0"]
    assert Path(package).is_relative_to(tmp_path / "usr")

    command = [*inside, *json.loads(image["ENTRYPOINT"]), *json.loads(image["CMD"])]
    server = serve(None, command=command, env=env)
    for address in server.address, f"http://{server.started['http_address']}":
        with Client(address, timeout=60) as client:
            assert len(client.analogy("w1", "w2", "w3")) == 10
    assert server.stop() == 0
    assert not [line for line in server.log if '"level": "info"' not in line]
    assert not list(scratch.rglob("*.kernel"))  # it found them all in the image
