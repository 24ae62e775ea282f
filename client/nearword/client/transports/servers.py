"""Where the servers are, and the credentials to reach them with."""

import ipaddress
import math
import os
import socket
import threading
import time
from collections.abc import Iterable
from contextlib import suppress
from typing import TypedDict

from nearword.errors import ConfigurationError
from nearword.v1 import credentials
from nearword.v1.addresses import Address, parse_url
from nearword.v1.credentials import File

_LOOKUP_SECONDS = 1


class Security(TypedDict, total=False):
    """The keyword arguments that secure a client."""

    token: str | None
    """Sent as a bearer token."""
    tls: bool
    """Use TLS, trusting the usual public authorities. Any option below turns it on too."""
    tls_ca: File | None
    """Trust only this authority (PEM)."""
    tls_cert: File | None
    """A client certificate (PEM), with `tls_key`."""
    tls_key: File | None
    tls_server_name: str | None
    """The name in the servers' certificates, if not the host of the first address."""
    insecure: bool
    """Allow the token to leave this machine without TLS."""


class Servers:
    def __init__(
        self,
        address: str | Iterable[str],
        *,
        token: str | None = None,
        tls: bool = False,
        tls_ca: File | None = None,
        tls_cert: File | None = None,
        tls_key: File | None = None,
        tls_server_name: str | None = None,
        insecure: bool = False,
    ) -> None:
        urls = list(map(parse_url, address.split(",") if isinstance(address, str) else address))
        self.addresses = [each for _, each in urls]
        if len({scheme for scheme, _ in urls}) != 1 or (
            len(urls) > 1 and any(each.port is None for each in self.addresses)
        ):
            raise ConfigurationError(
                "give one address, or several of one kind: HOST:PORT, http:// or https://"
            )
        self.scheme = urls[0][0]
        self.name = ",".join(f"{scheme}://{each}" if scheme else str(each) for scheme, each in urls)
        if bool(tls_cert) != bool(tls_key):
            raise ConfigurationError("a client certificate needs both tls_cert and tls_key")
        self.tls = bool(tls or tls_ca or tls_cert or tls_server_name or self.scheme == "https")
        if self.tls and self.scheme == "http":
            raise ConfigurationError(f"{self.name} would not use TLS; write https://")
        self.tls_ca, self.tls_cert, self.tls_key = tls_ca, tls_cert, tls_key
        self.tls_server_name = tls_server_name
        self.authorization = None if token is None else credentials.bearer(token)
        if token and not (self.tls or insecure or all(each.is_local for each in self.addresses)):
            raise ConfigurationError(
                f"the token would travel to {self.name} in clear; use TLS, or allow it as insecure"
            )
        self._found = {each: [each] for each in self.addresses if not _is_name(each)}
        self._names = [each for each in self.addresses if _is_name(each)]
        self._lookups: dict[Address, tuple[int, float]] = {}
        """For each name: the process that last looked it up, and when to do so again."""

    def resolve(self) -> dict[Address, Address]:
        """Each known IP address, with the address that it was found for. This never waits.

        The system's resolver has no timeout, so a name is looked up on a short-lived thread.
        Raises `ConnectionError` while no address is known.
        """
        for name in self._names:
            process, due = self._lookups.get(name, (0, 0))
            if time.monotonic() >= due or process != os.getpid():  # no thread survives a fork
                self._lookups[name] = os.getpid(), math.inf
                threading.Thread(target=self._look_up, args=[name], daemon=True).start()
        if found := {ip: each for each in self.addresses for ip in self._found.get(each, ())}:
            return found
        raise ConnectionError("no name resolves")

    def _look_up(self, name: Address) -> None:
        with suppress(OSError, UnicodeError):  # during an outage, the last answer stands
            entries = socket.getaddrinfo(name.host, name.port, type=socket.SOCK_STREAM)
            self._found[name] = [Address(str(entry[4][0]), name.port) for entry in sorted(entries)]
        self._lookups[name] = os.getpid(), time.monotonic() + _LOOKUP_SECONDS


def _is_name(address: Address) -> bool:
    with suppress(ValueError):
        ipaddress.ip_address(address.host)
        return False
    return address.port is not None
