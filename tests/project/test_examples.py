"""Runs the programs in examples/, and the manual's gRPC code, against a real server."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from nearword import testing
from tests.helpers.programs import npm_install, program

ROOT = Path(__file__).parents[2]
VECTORS = {"kitten": [1, -2.5, 0.125], "puppy": [4, 3, 0], "café": [0, 1, 7]}


@pytest.fixture(scope="module")
def address():
    with testing.serve(VECTORS) as address:
        yield address


@pytest.fixture(scope="module")
def node_client(tmp_path_factory, address):
    """A function that runs the Node client, installed in a copy to keep the checkout clean."""
    copy = tmp_path_factory.mktemp("checkout")
    for part in ["examples/node_client", "proto/nearword/v1"]:
        shutil.copytree(ROOT / part, copy / part, ignore=shutil.ignore_patterns("node_modules"))
    folder = copy / "examples/node_client"
    npm_install(folder)

    def run(*words):
        command = [program("node"), "client.js", address, *words]
        done = subprocess.run(command, cwd=folder, stdout=subprocess.PIPE)
        return done.returncode, json.loads(done.stdout)

    return run


def test_the_fastapi_service_passes_its_tests(tmp_path):
    copy = shutil.copytree(ROOT / "examples/fastapi_service", tmp_path / "service")
    assert subprocess.run([sys.executable, "-m", "pytest"], cwd=copy).returncode == 0


def test_node_decodes_vectors(node_client):
    assert node_client(*VECTORS) == (0, {"vectors": list(VECTORS.values())})


def test_node_decodes_the_details_of_unknown_words(node_client):
    unknown = [{"word": "kiten", "suggestions": ["kitten"]}, {"word": "zzz", "suggestions": []}]
    assert node_client("kiten", "puppy", "zzz") == (1, {"unknown": unknown, "omitted": 0})


def test_the_manual_decodes_details(address, capsys):
    page = (ROOT / "docs/other-languages.md").read_text(encoding="utf-8")
    code = re.search(r"### Error details.*?```python\n(.*?)```", page, re.DOTALL)[1]
    exec(code.replace("127.0.0.1:50051", address), {})
    assert capsys.readouterr().out == "kiten ['kitten']\n"
