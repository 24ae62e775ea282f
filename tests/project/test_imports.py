"""Rules on imports, beyond the contracts in pyproject.toml."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def packages_imported_in(folder):
    for path in (ROOT / folder).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and node.module:
                yield node.module.partition(".")[0]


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
