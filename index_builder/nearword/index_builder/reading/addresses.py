"""Fetches a source from an http(s) address. Nothing is cached, as the file may change."""

import re
from collections.abc import Generator
from pathlib import Path
from tempfile import TemporaryDirectory

from nearword.index_builder.reading import download, formats
from nearword.index_builder.reading.report import Chunk, Report


def is_address(source: str) -> bool:
    return source.lower().startswith(("http://", "https://"))


def public(address: str) -> str:
    """The address without the parts that can hold credentials: user, password and query."""
    scheme, _, rest = address.partition("://")
    # A password may hold an unescaped / ? or #, and a query may hold an @.
    before, _, after = rest.rpartition("@")
    if re.search(r"[?#]", before):
        return f"{scheme}://…"
    return f"{scheme}://{re.split(r'[?#;]', after)[0]}"


def read(address: str, report: Report) -> Generator[Chunk]:
    import requests  # slow to import

    with TemporaryDirectory(prefix="nearword-") as folder:
        path = Path(folder, "download")
        try:
            download.fetch_whole(address, path)
        except (OSError, ValueError) as error:
            # The error's own text repeats the address, so it is neither shown nor chained.
            cause = type(error).__name__
            if isinstance(error, requests.HTTPError) and error.response is not None:
                cause = f"HTTP status {error.response.status_code}"
            elif isinstance(error, OSError) and error.errno:
                cause = f"{error.strerror}"
            raise report.refusal(f"could not download it ({cause})") from None
        yield from formats.read(path, report)
