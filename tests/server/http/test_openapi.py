"""/openapi.json, and the clients that openapi-generator makes from it."""

import json
import shutil
from importlib import resources
from pathlib import Path

import pytest

from nearword.server.methods import METHODS
from tests.helpers.http_client import connect
from tests.helpers.oracle import assert_ranking
from tests.helpers.processes import Server
from tests.helpers.programs import missing, npm_install, output

PROGRAMS = Path(__file__).parent / "programs"
GENERATOR = resources.files("openapi_generator_cli") / "openapi-generator.jar"
ANNOTATIONS = Path("/usr/share/java/geronimo-annotation-1.3-spec.jar")  # javax.annotation.Generated
QUICK_START = "-XX:TieredStopAtLevel=1"
TOKEN = "secret"


@pytest.fixture(scope="module")
def http(folder):
    with (
        Server(folder, "--http-address", "127.0.0.1:0", env={"NEARWORD_TOKEN": TOKEN}) as server,
        connect(server, headers={"authorization": f"Bearer {TOKEN}"}) as client,
    ):
        yield client


def generate(http, folder, *options):
    (folder / "openapi.json").write_bytes(http.get("/openapi.json").content)
    command = "generate", "-i", "openapi.json", "-o", "generated", *options
    output("java", QUICK_START, "-jar", GENERATOR, *command, cwd=folder)


def assert_answers(printed, oracle):
    *rankings, found, suggestions = map(json.loads, printed.splitlines())
    expected = [
        oracle.neighbours("café", 2, among=["w1", "c++", "new york"]),
        oracle.neighbours("w1", 2),
        oracle.neighbours("w1", 2, among=["w2", "w3"]),
        oracle.top(oracle.cosines(oracle.u("w1") + 2 * oracle.u("w2")), ["w1", "w2"], 2),
    ]
    for ranking, wanted in zip(rankings, expected, strict=True):
        assert_ranking(list(zip(ranking["words"], ranking["scores"], strict=True)), wanted)
    assert found["words"] == ["w1"]
    assert "italy" in suggestions


def test_openapi_describes_every_method(http):
    paths = http.get("/openapi.json").json()["paths"]
    assert set(paths) == {f"/v1/{method.python_name}" for method in METHODS.values()}
    assert all(path["get"]["summary"] for path in paths.values())
    parameters = {each["name"]: each for each in paths["/v1/neighbours"]["get"]["parameters"]}
    assert parameters["among"]["schema"] == {"type": "array", "items": {"type": "string"}}
    assert "Unset means 10" in parameters["k"]["description"]


def test_a_generated_typescript_client_compiles_and_calls(http, oracle, tmp_path):
    generate(http, tmp_path, "-g", "typescript-fetch")
    npm_install(tmp_path, "typescript@5.9.3")
    shutil.copy(PROGRAMS / "openapi.ts", tmp_path)
    options = "--strict", "--skipLibCheck", "--target", "es2022", "--module", "commonjs"
    output("node", "node_modules/typescript/bin/tsc", *options, "openapi.ts", cwd=tmp_path)
    url = str(http.base_url).rstrip("/")
    assert_answers(output("node", tmp_path / "openapi.js", url, TOKEN), oracle)


def test_a_generated_java_client_compiles_and_calls(http, oracle, tmp_path):
    if not ANNOTATIONS.exists():
        missing("libgeronimo-annotation-1.3-spec-java")
    # With these options the client needs only Jackson, which the generator's own jar holds.
    generate(http, tmp_path, "-g", "java", "--library", "native", "-p", "openApiNullable=false")
    classes = "-cp", f"{tmp_path}:{GENERATOR}:{ANNOTATIONS}"
    sources = [PROGRAMS / "OpenApi.java", *tmp_path.glob("generated/src/main/**/*.java")]
    output("javac", f"-J{QUICK_START}", "-proc:none", *classes, "-d", tmp_path, *sources)
    assert_answers(output("java", QUICK_START, *classes, "OpenApi", http.base_url, TOKEN), oracle)
