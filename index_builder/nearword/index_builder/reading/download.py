"""Fetches the GloVe sets that Stanford publishes, by name."""

import logging
import sys
import zipfile
from pathlib import Path

from nearword.errors import InputFileError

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


def fetch(name: str) -> tuple[Path, str | None]:
    """The cached archive that holds a set, and the member to read."""
    import pooch  # slow to import

    address, member = SETS[name]
    archive = address.rpartition("/")[2]
    pooch.get_logger().setLevel(logging.WARNING)
    try:
        path = pooch.retrieve(
            address,
            known_hash=None,  # none is published; the zip's own checksum is verified on reading
            fname=archive,
            path=pooch.os_cache("nearword"),
            progressbar=sys.stderr.isatty(),
        )
        # A proxy's error page arrives like a good download, and would stay in the cache.
        if not zipfile.is_zipfile(path):
            Path(path).unlink()
            raise zipfile.BadZipFile
    except (OSError, zipfile.BadZipFile) as error:
        command = f"nearword build {archive} INDEX" + (f" --member {member}" if member else "")
        raise InputFileError(
            f"could not download {name} ({type(error).__name__}); "
            f"fetch {address} by hand, then run `{command}`"
        ) from error
    return Path(path), member
