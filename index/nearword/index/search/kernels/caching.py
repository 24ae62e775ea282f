"""Keeps compiled kernels on disk, in place of numba's own cache.

numba's notices changes to one source file only, fails on a damaged file, and reads only from a
folder that it may also write to.
"""

import ast
import hashlib
import os
import pickle
import stat
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

import llvmlite
import numba
import numpy as np
import platformdirs
from numba.core import compiler, serialize

_CHECKSUM_BYTES = hashlib.sha256().digest_size
_PACKAGE = Path(__file__).parent


class KernelCache:
    """What a numba dispatcher asks of its `_cache`.

    There is a file for each signature and CPU. Its checksum also covers all that the code was made
    from, so a stale file is passed over and replaced just as a damaged one is.
    """

    cache_path = None  # for the dispatcher's statistics

    def __init__(self, function: Callable[..., Any]) -> None:
        self._name = f"{function.__module__.rpartition('.')[2]}.{function.__name__}"
        modules = sorted(_with_imports(function.__module__))
        versions = numba.__version__, llvmlite.__version__, np.__version__
        self._origin = repr((versions, [_source(name) for name in modules])).encode()

    def load_overload(self, signature: Any, context: Any) -> Any:
        context.refresh()
        for folder in _folders(create=False):
            try:
                content = (folder / self._file_name(signature, context.codegen())).read_bytes()
            except OSError:
                continue
            checksum, code = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
            if checksum == self._checksum(code):
                return compiler.CompileResult._rebuild(context, *pickle.loads(code))
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        if result.library.has_dynamic_globals:  # addresses that hold only in this process
            return
        name, code = self._file_name(signature, result.codegen), serialize.dumps(result._reduce())
        for folder in _folders(create=True):
            with suppress(OSError):  # read-only, or full
                _replace(folder / name, self._checksum(code) + code)
                return

    def _file_name(self, signature: Any, codegen: Any) -> str:
        settings = numba.config.BOUNDSCHECK, numba.config.OPT
        target = _short_digest(repr((str(signature), codegen.magic_tuple(), settings)))
        return f"{self._name}.{sys.implementation.cache_tag}.{target}.kernel"

    def _checksum(self, code: bytes) -> bytes:
        return hashlib.sha256(self._origin + code).digest()


def _with_imports(module: str) -> set[str]:
    """A module, and those of ours from which code or constants can reach it."""
    found, waiting = set(), [module]
    while waiting:
        if (name := waiting.pop()) not in found and name.startswith("nearword."):
            found.add(name)
            waiting += _imports(name)
    return found


@cache
def _imports(module: str) -> list[str]:
    names = []
    for statement in ast.parse(_source(module)).body:
        if isinstance(statement, ast.Import):
            names += [alias.name for alias in statement.names]
        elif isinstance(statement, ast.ImportFrom) and statement.module:
            for alias in statement.names:
                value = getattr(sys.modules[statement.module], alias.name, None)
                names.append(value.__name__ if isinstance(value, ModuleType) else statement.module)
    return names


@cache
def _source(module: str) -> bytes:
    return Path(str(sys.modules[module].__file__)).read_bytes()


def _folders(create: bool) -> Iterator[Path]:
    """Where to look, in order. The first that can be written to takes new files."""
    install = f"kernels-{_short_digest(str(_PACKAGE))}"  # or two installs would evict each other
    if numba.config.CACHE_DIR:
        yield Path(numba.config.CACHE_DIR, install)
    else:
        yield _PACKAGE / "__pycache__"
        yield platformdirs.user_cache_path("nearword") / install
    # All that a container with a read-only root may have.
    for shared in (os.environ.get("TMPDIR") or "/tmp", "/dev/shm"):
        private = Path(shared, f"nearword-{os.geteuid()}")
        if create:
            with suppress(OSError):
                private.mkdir(mode=0o700)
        if _is_private(private):
            yield private / install


def _is_private(folder: Path) -> bool:
    """Whether no other user can write to it. What it holds will be run."""
    try:
        status = folder.lstat()
    except OSError:
        return False
    is_ours = status.st_uid == os.geteuid() and not status.st_mode & 0o022
    return stat.S_ISDIR(status.st_mode) and is_ours


def _replace(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    unfinished = path.with_suffix(f".{os.urandom(8).hex()}")
    try:
        unfinished.write_bytes(content)
        unfinished.replace(path)
    finally:
        unfinished.unlink(missing_ok=True)


def _short_digest(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:16]
