"""Fetches the GloVe sets that Stanford publishes, by name, and files by address."""

import zipfile
from collections.abc import Callable, Generator
from http import HTTPStatus
from pathlib import Path

import platformdirs
from filelock import FileLock

from nearword.errors import InputFileError
from nearword.index_builder.progress import progress
from nearword.index_builder.reading.report import Chunk

_HUB = "https://huggingface.co/stanfordnlp/glove/resolve/main"
_STANFORD = "https://nlp.stanford.edu/data/wordvecs"

SETS: dict[str, tuple[str, str | None]] = {
    **{
        f"{family}.{size}d": (f"{_HUB}/{family}.zip", f"{family}.{size}d.txt")
        for family, sizes in (
            ("glove.6B", (50, 100, 200, 300)),
            ("glove.twitter.27B", (25, 50, 100, 200)),
        )
        for size in sizes
    },
    **{name: (f"{_HUB}/{name}.zip", None) for name in ("glove.42B.300d", "glove.840B.300d")},
    **{
        f"glove.2024.{name}d": (f"{_STANFORD}/glove.2024.{name}d.zip", None)
        for name in ("wikigiga.50", "wikigiga.100", "wikigiga.200", "wikigiga.300", "dolma.300")
    },
}
"""For each name, the archive's address, and its member where it has several."""


_ATTEMPTS = 5
_TIMEOUT_SECONDS = 30
_PASSING_STATUSES = {408, 429, 500, 502, 503, 504}


def fetch(name: str) -> tuple[Path, str | None]:
    """The cached archive that holds a set, and the member to read."""
    address, member = SETS[name]
    path = platformdirs.user_cache_path("nearword") / address.rpartition("/")[2]
    try:
        if not zipfile.is_zipfile(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(f"{path}.lock"):
                if not zipfile.is_zipfile(path):  # another build may have fetched it meanwhile
                    _download(address, path)
    except (OSError, zipfile.BadZipFile) as error:
        command = f"nearword build {path.name} INDEX" + (f" --member {member}" if member else "")
        raise InputFileError(
            f"could not download {name} ({type(error).__name__}); "
            f"fetch {address} by hand, then run `{command}`"
        ) from error
    return path, member


def evicting(archive: Path, chunks: Generator[Chunk]) -> Generator[Chunk]:
    """The chunks of a cached archive, which is removed if they fail because it is damaged."""
    try:
        yield from chunks
    except InputFileError as error:
        if _unpacks(archive):
            raise
        archive.unlink(missing_ok=True)
        raise InputFileError(
            f"the download {archive} was damaged and has been removed; build again to fetch it"
        ) from error


def _unpacks(archive: Path) -> bool:
    try:
        with zipfile.ZipFile(archive) as zipped:
            return zipped.testzip() is None
    except Exception:  # each decompressor has error classes of its own
        return False


def fetch_whole(address: str, path: Path) -> None:
    """Each attempt starts afresh, since the file may have changed since the last."""

    def attempt() -> None:
        path.unlink(missing_ok=True)
        _append_rest(address, path)

    _retrying(attempt)


def _retrying(fetch_once: Callable[[], None]) -> None:
    import requests  # slow to import
    import tenacity

    def may_pass(error: BaseException) -> bool:
        if isinstance(error, requests.HTTPError) and error.response is not None:
            return error.response.status_code in _PASSING_STATUSES
        # A malformed address is a ValueError too.
        return isinstance(error, requests.RequestException) and not isinstance(error, ValueError)

    tenacity.Retrying(
        retry=tenacity.retry_if_exception(may_pass),
        stop=tenacity.stop_after_attempt(_ATTEMPTS),
        wait=tenacity.wait_exponential(0.5),
        reraise=True,
    )(fetch_once)


def _download(address: str, path: Path) -> None:
    # The name is fixed so that the next build carries on where a stopped one left off.
    part = Path(f"{path}.part")
    _retrying(lambda: _append_rest(address, part))
    # No hash is published. This catches a proxy's error page, and reading checks the zip's CRC.
    if not zipfile.is_zipfile(part):
        part.unlink()
        raise zipfile.BadZipFile
    part.replace(path)


def _append_rest(address: str, part: Path) -> None:
    import requests

    have = part.stat().st_size if part.exists() else 0
    headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={have}-"} if have else {})
    with requests.get(address, headers=headers, stream=True, timeout=_TIMEOUT_SECONDS) as reply:
        if have and reply.status_code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
            return  # nothing is left to fetch
        reply.raise_for_status()
        resumed = reply.status_code == HTTPStatus.PARTIAL_CONTENT
        size = int(reply.headers.get("Content-Length", 0)) or None
        with part.open("ab" if resumed else "wb") as file, progress("Fetching", size, "B") as bar:
            for block in reply.iter_content(2**16):
                bar.update(file.write(block))
