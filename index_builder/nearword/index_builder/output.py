"""The rule for every command that writes a file: replace only a file of the kind it writes."""

import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from nearword.errors import BuildError


@contextmanager
def replacing(target: Path, kind: str, is_kind: Callable[[IO[bytes]], bool]) -> Iterator[Path]:
    """Give a path to write, in a scratch folder. It becomes `target` if the block ends well.

    An existing target must be empty or pass `is_kind`. `kind` names it in the refusal, as in
    "a plot". A symbolic link is followed, and an `OSError` becomes a `BuildError`.
    """
    real = Path(os.path.realpath(target))

    def check() -> None:
        if not real.exists():
            return
        if real.is_file():
            with real.open("rb") as file:
                if not file.peek(1) or is_kind(file):
                    return
        raise BuildError(f"{target} exists and is not {kind}; name another file, or remove it")

    try:
        check()
        with tempfile.TemporaryDirectory(dir=real.parent, prefix=".nearword-") as scratch:
            pending = Path(scratch, "output")
            yield pending
            check()  # again, since the work may have taken hours
            if real.exists():
                shutil.copymode(real, pending)
            pending.replace(real)
    except OSError as error:
        raise BuildError(f"cannot write {target}: {error.strerror or error}") from error
