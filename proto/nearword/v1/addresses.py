"""Server addresses, as both sides read them: HOST:PORT, [IPV6]:PORT, unix:PATH or a URL."""

import ipaddress
import os
import re
import urllib.parse
from typing import NamedTuple

from nearword.errors import ConfigurationError, quote

DEFAULT_ADDRESS = "127.0.0.1:50051"

_TCP = re.compile(r"(?:dns:///)?(?:\[([0-9A-Fa-f:.]+)\]|([\w.-]+)):([0-9]{1,5})")
_URL = re.compile(r"(?i)(https?)://(?:\[([0-9a-f:.]+)\]|([\w.-]+))(?::([0-9]{1,5}))?/?")
_DEFAULT_PORTS = {"http": 80, "https": 443}
_UNIX = re.compile(r"unix:(?://)?(.+)")


class Address(NamedTuple):
    host: str
    """A name, an IP address or, with no port, the path of a Unix socket."""
    port: int | None

    @classmethod
    def parse(cls, text: str) -> "Address":
        if match := _UNIX.fullmatch(text.strip()):
            return cls(match[1], None)
        match = _TCP.fullmatch(text.strip())
        if not match or int(match[3]) > 65_535:
            raise ConfigurationError(
                f"{quote(text)} is not an address; write HOST:PORT, [IPV6]:PORT or unix:PATH"
            )
        return cls(match[1] or match[2], int(match[3]))

    @property
    def is_local(self) -> bool:
        """Whether traffic to it stays on this machine."""
        try:
            return self.port is None or ipaddress.ip_address(self.host).is_loopback
        except ValueError:
            return self.host.lower() == "localhost"

    def for_grpc(self) -> str:
        """gRPC reads a socket's path as part of a URI, where `#`, `?` and `%` are special."""
        if self.port is None:
            return f"unix:{urllib.parse.quote(os.fsencode(self.host))}"
        return str(self)

    def __str__(self) -> str:
        if self.port is None:
            return f"unix:{self.host}"
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


def parse_url(text: str) -> tuple[str, Address]:
    """The scheme and address of http://HOST:PORT or https://. A plain address has the scheme ""."""
    if not re.match(r"\s*https?:", text, re.IGNORECASE) or _TCP.fullmatch(text.strip()):
        return "", Address.parse(text)
    match = _URL.fullmatch(text.strip())
    if not match or int(match[4] or 0) > 65_535:
        # The text is not repeated, since it may hold a password.
        raise ConfigurationError(
            "write a URL as http://HOST:PORT or https://HOST:PORT, and no more"
        )
    scheme = match[1].lower()
    return scheme, Address(match[2] or match[3], int(match[4] or _DEFAULT_PORTS[scheme]))
