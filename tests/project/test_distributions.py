"""Both distributions, built and installed as users do it. These tests need a package index."""

import os
import subprocess
import sys
import tomllib
import zipfile
from itertools import chain
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from nearword.index import Index

ROOT = Path(__file__).parents[2]
CLIENT = ROOT / "client"
ANALOGY = """
import sys
from nearword.client import Client
for address in sys.argv[1:3]:
    with Client(address, timeout=60) as client:
        print(ascii(client.analogy(*sys.argv[3:], k=1)[0].word))
"""
MAIN_JOB = """
import sys
from nearword import index_builder, testing
from nearword.client import Client
index_builder.build(*sys.argv[1:])
index_builder.add_set(sys.argv[2], "s", ["toad", "car"])
with testing.serve(sys.argv[2]) as address, Client(address, timeout=60) as client:
    print(client.info().sets["s"].lines, client.indexes()["default"].sets["s"].known)
    known, unknown = client.neighbours_many(["frog", "frgo"])
    print(known[0].word, *unknown.suggestions["frgo"], client.match("a frog", "s")[0].word)
"""


def output(*command):
    # With PYTHONPATH, the sources could stand in for files that a wheel lacks.
    env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, env=env)
    assert done.returncode == 0, done.stderr
    return done.stdout


def uv(*arguments):
    return output(sys.executable, "-m", "uv", *arguments)


def project(folder):
    return tomllib.loads((folder / "pyproject.toml").read_text())["project"]


@pytest.fixture
def question(server, oracle):
    return [server.address, f"http://{server.started['http_address']}", *oracle.words[:3]]


@pytest.fixture
def expected(folder, oracle):
    return 2 * (ascii(Index.open(folder).analogy(*oracle.words[:3], k=1)[0].word) + "\n")


def assert_at_floors(requirements, pins):
    versions = dict(pin.split("==") for pin in pins)
    for requirement in map(Requirement, requirements):
        [floor] = (each.version for each in requirement.specifier if each.operator == ">=")
        assert f"{versions[requirement.name]}.".startswith(f"{floor}."), requirement


def test_both_distributions_have_one_version_and_the_same_floors():
    full, client = project(ROOT), project(CLIENT)
    assert client["version"] == full["version"]
    assert client["requires-python"] == full["requires-python"]
    assert set(client["dependencies"]) < set(full["dependencies"])
    assert client["optional-dependencies"]["otel"] == full["optional-dependencies"]["otel"]


def test_the_floors_of_the_full_distribution_install_together():
    target = ["--python-platform=x86_64-manylinux_2_28", "--python-version=3.11"]
    options = ["--resolution=lowest-direct", "--only-binary=:all:", "--no-header", "--no-annotate"]
    pins = uv("pip", "compile", ROOT / "pyproject.toml", "--all-extras", *target, *options).split()
    full = project(ROOT)
    assert_at_floors(chain(full["dependencies"], *full["optional-dependencies"].values()), pins)


@pytest.mark.skipif(sys.version_info >= (3, 13), reason="the oldest versions have no wheels")
def test_the_full_distribution_at_its_floors_builds_serves_and_answers(tmp_path):
    uv("venv", "--python", sys.executable, tmp_path / "venv")
    python = tmp_path / "venv/bin/python"
    floors = ["--resolution=lowest-direct", "--only-binary=:all:", "-r", ROOT / "pyproject.toml"]
    uv("pip", "install", "--python", python, *floors)
    uv("pip", "install", "--python", python, "--no-deps", ROOT)
    (tmp_path / "vectors.csv").write_text("word,d1,d2\nfrog,1.0,0.0\ntoad,1.0,0.5\ncar,0.0,1.0\n")
    answer = output(python, "-c", MAIN_JOB, tmp_path / "vectors.csv", tmp_path / "index")
    assert answer.split() == ["2", "2", "toad", "frog", "toad"]


def test_the_full_wheel_holds_every_file_of_the_source(tmp_path):
    uv("build", ROOT, "--wheel", "--out-dir", tmp_path)
    [wheel] = tmp_path.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        packed = {name for name in archive.namelist() if ".dist-info/" not in name}
    assert packed == {
        path.relative_to(package.parent).as_posix()
        for package in ROOT.glob("*/nearword")
        for path in package.rglob("*")
        if path.is_file() and "__pycache__" not in path.parts
    }


@pytest.mark.skipif(sys.version_info >= (3, 13), reason="the oldest versions have no wheels")
def test_the_client_alone_at_the_oldest_versions_answers_an_analogy(tmp_path, question, expected):
    uv("build", CLIENT, "--out-dir", tmp_path)  # a source distribution, and a wheel from that
    [wheel] = tmp_path.glob("*.whl")
    uv("venv", "--python", sys.executable, tmp_path / "venv")
    python = tmp_path / "venv/bin/python"
    uv("pip", "install", "--python", python, "--resolution=lowest", "--only-binary=:all:", wheel)

    pins = uv("pip", "list", "--python", python, "--format=freeze").split()
    installed = {pin.partition("==")[0] for pin in pins}
    assert installed == {"nearword-client", "grpcio", "httptools", "numpy", "protobuf"}
    assert_at_floors(project(CLIENT)["dependencies"], pins)

    answer = output(python, "-W", "error::UserWarning", "-c", ANALOGY, *question)
    assert answer == expected


@pytest.mark.parametrize("resolution", ["lowest-direct", "highest"])
@pytest.mark.parametrize(
    "platform", ["x86_64-pc-windows-msvc", "aarch64-apple-darwin", "x86_64-apple-darwin"]
)
def test_the_client_resolves_to_wheels_on_windows_and_macos(platform, resolution):
    target = [f"--python-platform={platform}", "--python-version=3.11", "--only-binary=:all:"]
    options = [f"--resolution={resolution}", "--extra=otel", "--no-header", "--no-annotate"]
    pins = uv("pip", "compile", CLIENT / "pyproject.toml", *target, *options).split()
    names = {pin.partition("==")[0] for pin in pins}
    assert names >= {"grpcio", "httptools", "numpy", "protobuf", "opentelemetry-api"}


def test_the_client_works_where_there_is_no_fork(question, expected):
    code = "import os; del os.fork, os.register_at_fork" + ANALOGY
    command = [sys.executable, "-c", code, *question]
    answer = subprocess.check_output(command, text=True)
    assert answer == expected
