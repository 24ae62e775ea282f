"""A container's limits, set up in a mount namespace that only the process under test sees."""

import shutil
import subprocess
import sys

import pytest

from nearword.index_builder import build
from tests.helpers.processes import NEARWORD

pytestmark = pytest.mark.skipif(
    not shutil.which("unshare") or subprocess.run(["unshare", "-rm", "true"]).returncode != 0,
    reason="unshare is not installed, or may not make mount namespaces",
)

THREADS_DURING_A_BUILD = """
import sys, threading
import faiss, numpy as np, pyarrow, threadpoolctl
from nearword.index.parallel import ordered_map
from nearword.index_builder import build, search

def report(*_):
    pool = set(ordered_map(lambda _: (np.ones(10**6).sum(), threading.get_ident())[1], range(20)))
    native = [library["num_threads"] for library in threadpoolctl.threadpool_info()]
    print(max(len(pool), pyarrow.cpu_count(), faiss.omp_get_max_threads(), *native))

search.add_search = report
build(sys.argv[1], sys.argv[2])
"""


def run_after(mounts, *command, cwd):
    script = f'{mounts} && exec "$@"'
    return subprocess.run(
        ["unshare", "-rm", "sh", "-c", script, "sh", *command],
        capture_output=True,
        text=True,
        cwd=cwd,
    )


def test_threads_keep_to_the_cpu_quota(tmp_path):
    (tmp_path / "vectors").write_text("a 1 2\nb 2 1\n")
    quota = "mount -t tmpfs none /sys/fs/cgroup && echo 100000 100000 > /sys/fs/cgroup/cpu.max"
    command = [sys.executable, "-c", THREADS_DURING_A_BUILD, "vectors", "built"]
    done = run_after(quota, *command, cwd=tmp_path)
    assert done.stdout == "1\n", done.stderr


def test_rollback_on_a_read_only_disk(tmp_path):
    for _ in range(2):
        build((["a"], [[1, 2]]), tmp_path / "built")
    mounts = "mount --bind built built && mount -o remount,bind,ro built"
    done = run_after(mounts, *NEARWORD, "rollback", "built", cwd=tmp_path)
    assert done.stderr == "error: cannot write built: Read-only file system\n"
