"""Rules on imports, beyond the contracts in pyproject.toml."""

import ast
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions
from itertools import chain
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[2]


def modules_imported_in(folder):
    for path in (ROOT / folder).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and node.module:
                yield from (f"{node.module}.{alias.name}" for alias in node.names)


def packages_imported_in(folder):
    """Top-level names, but for `google`, which several distributions share."""
    for module in modules_imported_in(folder):
        parts = module.split(".")
        yield ".".join(parts[: 2 if parts[0] == "google" else 1])


@pytest.fixture(scope="module")
def providers():
    google = {"google.protobuf": ["protobuf"], "google.rpc": ["googleapis-common-protos"]}
    return {**packages_distributions(), **google}


@pytest.mark.parametrize(
    ("folder", "sources"),
    [
        (".", ["proto", "index", "index_builder", "server", "client/nearword", "cli"]),
        ("client", ["proto", "client/nearword"]),
    ],
    ids=["nearword", "nearword-client"],
)
def test_a_distribution_declares_just_what_it_imports(folder, sources, providers):
    project = tomllib.loads((ROOT / folder / "pyproject.toml").read_text())["project"]
    requirements = chain(project["dependencies"], *project["optional-dependencies"].values())
    declared = {canonicalize_name(Requirement(text).name) for text in requirements}

    packages = {name for source in sources for name in packages_imported_in(source)}
    packages -= {"nearword", *sys.stdlib_module_names}
    offered = {name: set(map(canonicalize_name, providers[name])) for name in packages}
    assert {name for name in packages if not offered[name] & declared} == set(), "not declared"
    assert declared - set(chain(*offered.values())) == set(), "never imported"


@pytest.mark.parametrize(
    ("folder", "forbidden"),
    [("tests", {"benchmarks"}), ("benchmarks", {"tests"}), ("dev", {"tests", "benchmarks"})],
)
def test_tests_and_benchmarks_do_not_import_each_other(folder, forbidden):
    imported = set(packages_imported_in(folder))
    assert "numpy" in imported
    assert not imported & forbidden


def test_the_protocol_needs_no_search_or_network_library():
    block = "import sys; sys.modules.update(faiss=None, numba=None, grpc=None)"
    code = f"{block}; from nearword.protocols import WordVectors"
    subprocess.run([sys.executable, "-c", code], check=True)
