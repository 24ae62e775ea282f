"""Keeps web pages of other sites from reading a server that the visitor's browser can reach."""

import ipaddress
import re
from functools import lru_cache

from nearword.errors import quote
from nearword.server.config import Config

_HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([^:]+))(?::[0-9]*)?")


class Access:
    def __init__(self, config: Config) -> None:
        self._names = {"localhost", *(name.lower() for name in config.http_hosts)}
        # With TLS the browser has checked the name against our certificate.
        self._allows_any_name = bool(config.tls_cert) or "*" in self._names
        self._origins = {origin.lower() for origin in config.http_origins}
        self.refusal = lru_cache(64)(self._refusal)

    def is_named(self, origin: bytes) -> bool:
        return "*" in self._origins or origin.decode("latin-1").lower() in self._origins

    def _refusal(self, host: bytes, origin: bytes | None) -> str | None:
        """Why a request with these headers is refused, or None."""
        text = host.decode("latin-1").lower()
        if not (self._allows_any_name or self._is_ours(text)):
            return f"this server does not answer to {quote(text)}; see --http-host"
        if origin is None or origin.partition(b"://")[2] == host or self.is_named(origin):
            return None
        return f"pages of {quote(origin.decode('latin-1'))} may not ask; see --http-origin"

    def _is_ours(self, host: str) -> bool:
        """Another site can point its own name at us (DNS rebinding), but not an IP address."""
        if not (match := _HOST.fullmatch(host)):
            return False
        name = match[1] or match[2]
        try:
            ipaddress.ip_address(name)
        except ValueError:
            return name in self._names
        return True
