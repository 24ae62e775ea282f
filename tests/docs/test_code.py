"""Runs every code block of the manual, page by page.

A `python`, `pycon` or `sh` block runs after those above it, in a folder that `inputs.py` fills.
Output after `>>>` is checked. A `text` block is not code. Any other block needs
`<!-- not run: REASON -->` on the line before it.
"""

import os
import shutil
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from tests.docs import inputs
from tests.docs.pages import every_page
from tests.docs.reader import Reader
from tests.helpers.processes import free_port


@pytest.fixture(scope="session")
def template(tmp_path_factory):
    folder = tmp_path_factory.mktemp("manual")
    inputs.write(folder)
    return folder


@pytest.fixture
def reader(template, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(template, tmp_path / "page"))
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    # A download by name meets a closed port.
    for name in ["http_proxy", "https_proxy"]:
        monkeypatch.setenv(name, f"http://127.0.0.1:{free_port()}")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with closing(Reader()) as reader:
        yield reader


@every_page
def test_the_code_runs(page, reader):
    reader.follow(page.read_text("utf-8"))


@pytest.mark.parametrize(
    ("block", "error"),
    [
        ("```\n1\n```", AssertionError),
        ("```json\n1\n```", AssertionError),
        ("```pycon\n>>> 1 + 1\n3\n```", AssertionError),
        ("1. A step:\n\n   ```python\n   1 / 0\n   ```", ZeroDivisionError),
        ("```sh\nnearword versions glove --no-such-option\n```", AssertionError),
        ("```sh\ntrue\nfalse | cat\n```", subprocess.CalledProcessError),
    ],
)
def test_a_wrong_block_fails_unless_marked(reader, block, error):
    with pytest.raises(error):
        reader.follow(block)
    reader.follow("<!-- not run: it is wrong -->\n" + block[block.index("```") :])
