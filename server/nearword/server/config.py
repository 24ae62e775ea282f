"""A server's options, and the rules that keep it closed by default."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from nearword.errors import ConfigurationError, quote
from nearword.v1 import credentials
from nearword.v1.addresses import DEFAULT_ADDRESS, Address

DEFAULT_NAME = "default"
_NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,63}")
_HOST = re.compile(r"\*|[\w.-]+")
_ORIGIN = re.compile(r"\*|[a-z][a-z0-9+.-]*://[\w.:\[\]-]+", re.ASCII)
_MAX_INDEXES = 50  # their names must fit in an error's details


def named_folders(texts: Iterable[str]) -> dict[str, Path]:
    """From arguments that are each INDEX or NAME=INDEX.

    A lone INDEX is named "default". Among several, one without a name takes its folder's.
    """
    given, found = list(texts), {}
    for text in given:
        name, sign, path = text.partition("=")
        if not (sign and _NAME.fullmatch(name)) or Path(text).is_dir():
            name, path = DEFAULT_NAME if len(given) == 1 else Path(text).resolve().name, text
        if name in found:
            raise ConfigurationError(f"two indexes are named {quote(name)}; write NAME=INDEX")
        found[name] = Path(path)
    return found


@dataclass(frozen=True)
class Config:
    """`nearword serve --help` describes each option."""

    index: Path | Mapping[str, Path]
    """One folder, which gets the name "default", or several by name. The first is the default."""
    address: str = DEFAULT_ADDRESS
    workers: int = 1
    threads: int = 2
    max_pending: int = 256
    grace: float = 20.0
    tls_cert: Path | None = None
    tls_key: Path | None = None
    tls_client_ca: Path | None = None
    token: str | None = field(default=None, repr=False)
    insecure: bool = False
    health_address: str | None = None
    metrics_address: str | None = None
    log_unknown_words: bool = False
    http_address: str | None = None
    http_hosts: tuple[str, ...] = ()
    http_origins: tuple[str, ...] = ()

    @property
    def indexes(self) -> dict[str, Path]:
        """The folders to serve, by name."""
        return dict(self.index) if isinstance(self.index, Mapping) else {DEFAULT_NAME: self.index}

    def __post_init__(self) -> None:
        if not 1 <= len(self.indexes) <= _MAX_INDEXES:
            raise ConfigurationError(f"a server has 1 to {_MAX_INDEXES} indexes")
        for name in self.indexes:
            if not _NAME.fullmatch(name):
                raise ConfigurationError(
                    f"{quote(name)} cannot name an index; write NAME=INDEX, with a name of "
                    "up to 64 letters, digits, dots, hyphens and underscores"
                )
        if min(self.workers, self.threads, self.max_pending) < 1:
            raise ConfigurationError("workers, threads and max-pending must each be at least 1")
        if bool(self.tls_cert) != bool(self.tls_key) or (self.tls_client_ca and not self.tls_cert):
            raise ConfigurationError("TLS needs both --tls-cert and --tls-key")
        if self.token is not None:
            credentials.bearer(self.token)
        address = Address.parse(self.address)
        if address.port is None and self.workers > 1:
            raise ConfigurationError("workers cannot share a Unix socket; use TCP or one worker")
        protected = self.tls_cert and (self.token or self.tls_client_ca)
        for each in map(Address.parse, filter(None, (self.address, self.http_address))):
            if not (each.is_local or protected or self.insecure):
                raise ConfigurationError(
                    f"{each} is reachable from other machines, so it needs TLS (--tls-cert, "
                    "--tls-key) and authentication (--token-file or --tls-client-ca), or --insecure"
                )
        for extra in (self.health_address, self.metrics_address, self.http_address):
            if extra and Address.parse(extra).port is None:
                raise ConfigurationError("HTTP, health and metrics addresses must be HOST:PORT")
        self._check_http_names()

    def _check_http_names(self) -> None:
        if (self.http_hosts or self.http_origins) and not self.http_address:
            raise ConfigurationError("--http-host and --http-origin need --http-address")
        for host in self.http_hosts:
            if not _HOST.fullmatch(host):
                raise ConfigurationError(f"{quote(host)} is not a host name without a port")
        for origin in self.http_origins:
            if not _ORIGIN.fullmatch(origin):
                raise ConfigurationError(
                    f"{quote(origin)} is not an origin; write it as https://example.com or "
                    "http://localhost:3000, with nothing after it"
                )
