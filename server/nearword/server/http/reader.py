"""Turns the bytes of one connection into requests, with httptools."""

from collections import deque

import httptools

from nearword.server.http.messages import HEADERS, Request

_MAX_HEAD_BYTES = 2**16
_MAX_PIPELINED = 128
_TOO_LONG = "The address and headers are too long; use POST."


class MalformedError(Exception):
    """The connection cannot be read any further. The message is for the caller."""


class Reader:
    """The `on_…` methods are httptools' callbacks."""

    def __init__(self, peer: object) -> None:
        self.requests = deque[Request]()
        """Those whose head has come, and that are not yet answered. The last may lack its body."""
        self.is_in_head = False
        self._peer = peer
        self._parser = httptools.HttpRequestParser(self)
        self._request = Request(peer)
        self._head_bytes = 0
        self._buffered = 0  # by httptools, which reports no header until it ends
        self._awaits_body = False

    def feed(self, data: bytes) -> None:
        self._buffered += len(data)
        while data:
            try:
                self._parser.feed_data(data)
                break
            except httptools.HttpParserUpgrade as upgrade:
                data = self._decline_upgrade() + data[upgrade.args[0] :]
            except httptools.HttpParserCallbackError as error:
                raise error.__context__ or error from None
            except httptools.HttpParserInvalidURLError:
                raise MalformedError(
                    "The address is invalid; percent-encode it as UTF-8."
                ) from None
            except httptools.HttpParserError:
                raise MalformedError("This is not valid HTTP/1.1. gRPC has its own port.") from None
        if self._buffered > _MAX_HEAD_BYTES:
            raise MalformedError(_TOO_LONG)

    def _decline_upgrade(self) -> bytes:
        """httptools ends any request with `Upgrade` at its headers, and Java's client and curl send
        that by default. So give a new parser a head that says only how the body is framed.
        """
        self._parser = httptools.HttpRequestParser(self)
        framing = b"content-length", b"transfer-encoding"
        lines = [
            b"%b: %b\r\n" % each for each in self._request.headers.items() if each[0] in framing
        ]
        return b"POST / HTTP/1.1\r\n%b\r\n" % b"".join(lines)

    def on_message_begin(self) -> None:
        if not self._awaits_body:
            self._request, self._head_bytes, self.is_in_head = Request(self._peer), 0, True

    def on_url(self, part: bytes) -> None:
        if self.is_in_head:
            self._request.target += part
            self._head_bytes += len(part)

    def on_header(self, name: bytes, value: bytes) -> None:
        self._head_bytes += len(name) + len(value)
        if self.is_in_head and (name := name.lower()) in HEADERS:
            self._request.headers[name] = value.rstrip()

    def on_headers_complete(self) -> None:
        self._buffered = 0
        if self._awaits_body:
            self._awaits_body = False
            return
        if self._head_bytes > _MAX_HEAD_BYTES:
            raise MalformedError(_TOO_LONG)
        if len(self.requests) > _MAX_PIPELINED:
            raise MalformedError(f"Over {_MAX_PIPELINED} requests were sent before any answer.")
        parser, request = self._parser, self._request
        request.verb = parser.get_method()
        request.keeps_alive = parser.should_keep_alive() and parser.get_http_version() == "1.1"
        self._awaits_body, self.is_in_head = parser.should_upgrade(), False
        self.requests.append(request)

    def on_body(self, data: bytes) -> None:
        self._buffered = 0
        self._request.body += data

    def on_message_complete(self) -> None:
        self._request.is_complete = not self._awaits_body
