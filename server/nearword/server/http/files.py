"""The explorer's files, read once. They hold no data, so they need no token."""

from pathlib import Path

_FOLDER = Path(__file__).parent.parent / "explorer"
# Not `mimetypes`, whose answers depend on the machine's own tables.
_TYPES = {
    ".html": b"text/html; charset=utf-8",
    ".css": b"text/css; charset=utf-8",
    ".js": b"text/javascript; charset=utf-8",
    ".svg": b"image/svg+xml",
    ".png": b"image/png",
}
_POLICY = (
    b"default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    b"connect-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
)

Headers = list[tuple[bytes, bytes]]


def explorer() -> dict[str, tuple[Headers, bytes]]:
    """The headers and content of each, by its path in a URL."""
    found = {}
    for file in _FOLDER.glob("*"):
        if file.suffix in _TYPES:
            headers = [
                (b"content-type", _TYPES[file.suffix]),
                (b"content-security-policy", _POLICY),
                (b"x-content-type-options", b"nosniff"),
                (b"referrer-policy", b"no-referrer"),
                (b"cache-control", b"no-cache"),
            ]
            path = "/" if file.name == "index.html" else f"/explorer/{file.name}"
            found[path] = headers, file.read_bytes()
    return found
