import os
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from nearword.cli.serve import serve as serve_command
from nearword.client import Client
from nearword.server import Config
from tests.processes import Load, free_port, wait_for

DEPLOY = Path(__file__).parent.parent / "deploy"
HAPROXY = shutil.which("haproxy", path=os.environ["PATH"] + ":/usr/sbin")
OPTIONS = "--metrics-address", "127.0.0.1:0"


@pytest.mark.skipif(not HAPROXY and not os.environ.get("CI"), reason="HAProxy is not installed")
def test_haproxy_loses_no_call_to_a_kill_or_a_rolling_restart(serve, folder):
    replicas = [serve(folder, *OPTIONS) for _ in range(3)]
    front = f"127.0.0.1:{free_port()}"
    env = {f"NEARWORD_REPLICA_{at}": each.address for at, each in enumerate(replicas, 1)}
    command = [HAPROXY, "-db", "-f", DEPLOY / "haproxy.cfg"]

    def in_use(replica):
        return replica.metric("nearword_calls_total", method="FindNeighbours") > 30

    with subprocess.Popen(command, env=env | {"NEARWORD_FRONT": front}) as proxy:
        try:
            with Client(front) as patient:
                patient.info()  # HAProxy is up
            with (
                Client(front, timeout=0.5) as client,
                Load(lambda: client.neighbours("w1")) as singles,
                Load(lambda: client.neighbours_many(["w1"] * 600)[-1], 1) as batches,
            ):
                wait_for(lambda: all(map(in_use, replicas)))
                replicas[0].process.kill()
                singles.goes_on(200)
                for at, old in enumerate(replicas):
                    old.stop()
                    replicas[at] = serve(folder, *OPTIONS, address=old.address)
                    wait_for(lambda at=at: in_use(replicas[at]))
        finally:
            proxy.terminate()
    assert singles.errors == batches.errors == []
    assert len({tuple(dict(ranking)) for ranking in singles.results + batches.results}) == 1


def test_the_manifest_configures_a_server_that_would_start():
    documents = yaml.safe_load_all((DEPLOY / "kubernetes.yaml").read_text())
    deployment = next(document for document in documents if document["kind"] == "Deployment")
    (container,) = deployment["spec"]["template"]["spec"]["containers"]
    options = {parameter.envvar: parameter.name for parameter in serve_command.params}
    options["NEARWORD_INDEX"] = "index"
    settings = {options[variable["name"]]: variable["value"] for variable in container["env"]}
    config = Config(token=settings.pop("token_file"), **settings)
    assert config.health_address.endswith(f":{container['readinessProbe']['grpc']['port']}")
