"""Kernels are compiled once, and never run stale or damaged.

The real ones take many seconds to compile, so most tests use a small kernel of their own.
"""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

import nearword.index
from nearword.cli import main
from nearword.client import Client
from nearword.index import Index
from nearword.index.search.codes import SMALL_VOCABULARY
from nearword.index.search.kernels import caching
from nearword.index_builder import build
from tests.helpers.oracle import sample
from tests.helpers.processes import NEARWORD, run, wait_for
from tests.helpers.programs import program

KERNELS = Path("nearword/index/search/kernels")
SOURCES = {
    "../trial_numbers.py": "FACTOR = 2\n",
    "../trial_settings.py": "from nearword.index.search.trial_numbers import FACTOR\n",
    "trial_part.py": """
from nearword.index.search import trial_settings
from nearword.index.search.kernels.compiling import inlined

@inlined
def scaled(x):
    return x * trial_settings.FACTOR + 0
""",
    "trial.py": """
from nearword.index.search.kernels.compiling import compiled, entry_point
from nearword.index.search.kernels.trial_part import scaled

@entry_point
def kernel(x):
    return scaled(x)

print(compiled(kernel, 0)(10), "compiled" if kernel.stats.cache_misses else "loaded")
""",
}
# Python runs this as any process starts. It notes each process that compiles, and each that asks
# the cache for the search kernel.
RECORDER = """
import os, sys
from numba.core import event

def note(kind):
    open(os.path.join(os.environ["NOTES"], kind, str(os.getpid())), "w").close()

class Recorder(event.Listener):
    def on_start(self, _):
        note("compilers")

    def on_end(self, _):
        pass

def audit(name, arguments):
    if name == "open" and "/cosines.search." in str(arguments[0]):
        note("searchers")

event.register("numba:compile", Recorder())
sys.addaudithook(audit)
"""
UNSHARE = ["unshare", "--map-root-user", "--mount", "--pid", "--fork", "--kill-child"]


class Install:
    """A copy of the index package with the small kernel, and a home and /tmp of its own."""

    def __init__(self, root):
        self.root, self.site, self.kernels = root, root / "site", root / "site" / KERNELS
        shutil.copytree(
            Path(nearword.index.__file__).parent,
            self.site / "nearword" / "index",
            ignore=shutil.ignore_patterns("__pycache__"),
        )
        for name, text in SOURCES.items():
            (self.kernels / name).write_text(text)
        (self.site / "sitecustomize.py").write_text(RECORDER)
        for name in ("home", "tmp", "compilers", "searchers"):
            (root / name).mkdir()
        self.env = {
            "PYTHONPATH": str(self.site),
            "PYTHONDONTWRITEBYTECODE": "1",
            "XDG_CACHE_HOME": str(root / "home"),
            "TMPDIR": str(root / "tmp"),
            "NUMBA_CACHE_DIR": "",
            "NOTES": str(root),
        }

    def python(self, *arguments, under=(), **env):
        command = [*under, sys.executable, *arguments]
        env = os.environ | self.env | env
        return subprocess.check_output(command, env=env, text=True).strip()

    def trial(self, **options):
        return self.python("-c", "import nearword.index.search.kernels.trial", **options)

    def edit(self, name, old, new):
        (self.kernels / name).write_text(SOURCES[name].replace(old, new))

    def cached(self, folder=""):
        return list((self.root / folder).rglob("*.kernel"))

    def noted(self, kind):
        return {int(path.name) for path in (self.root / kind).iterdir()}

    def compilers(self):
        return self.noted("compilers")

    def forbid_writing(self):
        """Permissions do not stop root, so a file stands wherever a cache folder would be made."""
        (self.kernels / "__pycache__").touch()
        (self.root / "home" / "nearword").touch()


@pytest.fixture
def install(tmp_path):
    return Install(tmp_path)


@pytest.fixture(scope="module")
def searched(tmp_path_factory):
    path = tmp_path_factory.mktemp("searched")
    build(sample(SMALL_VOCABULARY + 1, 24), path, exact=True)
    Index.open(path)  # which leaves the kernels in this process's cache
    return path


@pytest.fixture(scope="module")
def search_kernel(searched):
    """Its files in this process's cache. It takes longer to compile than all others together."""
    return [file for folder in caching._folders(False) for file in folder.glob("cosines.search.*")]


@pytest.fixture(scope="module")
def namespaces():
    if subprocess.run([program("unshare"), *UNSHARE[1:], "true"]).returncode:
        pytest.skip("this system does not let unshare make namespaces")


def lend(files, folder):
    folder.mkdir(parents=True)
    for file in files:
        shutil.copy(file, folder)


def test_a_change_to_any_source_is_compiled_in(install):
    assert install.trial() == "20 compiled"
    install.edit("../trial_numbers.py", "2", "3")
    assert install.trial() == "30 compiled"
    install.edit("trial_part.py", "+ 0", "+ 1")
    assert install.trial() == "31 compiled"
    for source in install.site.rglob("*.py"):
        os.utime(source, (0, 0))
    assert install.trial() == "31 loaded"
    assert len(install.cached()) == 1


def test_each_cpu_and_each_check_of_bounds_has_its_own_code(install):
    assert install.trial() == "20 compiled"
    assert install.trial(NUMBA_CPU_NAME="generic") == "20 compiled"
    assert install.trial(NUMBA_BOUNDSCHECK="1") == "20 compiled"
    assert install.trial() == "20 loaded"


def test_a_damaged_file_is_replaced(install):
    install.trial()
    (file,) = install.cached()
    whole = file.read_bytes()
    half = len(whole) // 2
    for damaged in (b"", whole[:half], whole[:half] + bytes(64) + whole[half + 64 :]):
        file.write_bytes(damaged)
        assert install.trial() == "20 compiled"
    assert install.trial() == "20 loaded"


def test_a_read_only_cache_is_read(install, namespaces):
    install.trial()
    mount = 'mount --bind -o ro "$0" "$0" && exec "$@"'
    read_only = [*UNSHARE, "sh", "-c", mount, install.site]
    assert install.trial(under=read_only) == "20 loaded"
    install.cached()[0].write_bytes(b"")
    assert [install.trial(under=read_only) for _ in "12"] == ["20 compiled", "20 loaded"]
    assert install.cached("home")


def test_code_is_not_loaded_from_a_folder_that_others_can_write_to(install, namespaces):
    install.forbid_writing()
    no_shm = [*UNSHARE, "sh", "-c", 'mount -t tmpfs -o ro none /dev/shm && exec "$@"', "sh"]
    assert [install.trial(under=no_shm) for _ in "12"] == ["20 compiled", "20 loaded"]
    (private,) = (install.root / "tmp").iterdir()
    private.chmod(0o777)
    assert install.trial(under=no_shm) == "20 compiled"


def test_on_a_read_only_root_only_the_supervisor_compiles(install, searched, search_kernel, serve):
    install.forbid_writing()
    private = install.root / "tmp" / f"nearword-{os.geteuid()}"
    private.mkdir(mode=0o700)
    lend(search_kernel, private / f"kernels-{caching._short_digest(str(install.kernels))}")
    server = serve(searched, "--workers", 2, env=install.env)
    server.workers()[0].kill()
    wait_for(lambda: server.events("worker_replaced"), 120)
    assert install.compilers() == {server.process.pid}
    assert server.process.pid in install.noted("searchers")
    assert len(install.cached("tmp")) > len(search_kernel)


def test_a_server_compiles_nothing_in_a_warmed_image(install, searched, search_kernel, serve):
    lend(search_kernel, install.kernels / "__pycache__")
    install.python(Path(__file__).parents[3] / "deploy" / "compile_kernels.py")
    warmers = install.compilers()
    assert install.noted("searchers") == warmers
    assert len(install.cached("site")) > len(search_kernel)
    with Client(serve(searched, env=install.env).address) as client:
        assert len(client.neighbours("w1", exclude=["w2"])) == 10
    assert install.compilers() == warmers


@pytest.mark.parametrize("workers", ["1", "2"])
def test_process_1_obeys_sigterm_while_it_compiles(install, searched, namespaces, workers):
    options = "--address", "127.0.0.1:0", "--workers", workers
    command = [*UNSHARE, "--mount-proc", *NEARWORD, "serve", searched, *options]
    with subprocess.Popen(command, env=os.environ | install.env) as container:
        try:
            assert wait_for(install.compilers, 120) == {1}
            psutil.Process(container.pid).children()[0].terminate()
            assert container.wait(60) == 128 + signal.SIGTERM
        finally:
            container.kill()


def test_disabling_the_compiler_is_refused_with_the_reason(searched):
    done = run("neighbours", "w1", "--index", searched, env={"NUMBA_DISABLE_JIT": "1"})
    assert done.returncode == 1
    assert done.stderr.startswith("error: NUMBA_DISABLE_JIT is set")


def test_a_file_that_ends_early_is_not_called_an_interruption(monkeypatch):
    def fail(_):
        raise EOFError("Ran out of input")

    monkeypatch.setattr("nearword.server.serve", fail)
    monkeypatch.setattr("sys.argv", ["nearword", "serve", "folder"])
    monkeypatch.setattr("logging.basicConfig", lambda **_: None)
    with pytest.raises(EOFError, match="Ran out of input"):
        main()
