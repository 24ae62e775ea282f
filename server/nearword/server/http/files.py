"""The explorer's files, read once. They hold no data, so they need no token."""

from pathlib import Path

from nearword.server.http.messages import Response

_FOLDER = Path(__file__).parent.parent / "explorer"
# Not `mimetypes`, whose answers depend on the machine's own tables.
_TYPES = {
    ".html": b"text/html; charset=utf-8",
    ".css": b"text/css; charset=utf-8",
    ".js": b"text/javascript; charset=utf-8",
    ".svg": b"image/svg+xml",
    ".png": b"image/png",
}
_HEADERS = (
    b"content-security-policy: default-src 'none'; script-src 'self'; style-src 'self'; "
    b"img-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'self'; "
    b"frame-ancestors 'none'\r\n"
    b"x-content-type-options: nosniff\r\n"
    b"referrer-policy: no-referrer\r\n"
    b"cache-control: no-cache\r\n"
)


def explorer() -> dict[bytes, Response]:
    """By path in a URL."""
    found = {}
    for file in _FOLDER.glob("*"):
        if file.suffix in _TYPES:
            path = "/" if file.name == "index.html" else f"/explorer/{file.name}"
            headers = b"content-type: %b\r\n%b" % (_TYPES[file.suffix], _HEADERS)
            found[path.encode()] = Response(200, headers, file.read_bytes())
    return found
