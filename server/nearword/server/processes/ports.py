"""Claims an address before gRPC binds it, since gRPC would share a port or take a socket over."""

import socket
from contextlib import ExitStack
from pathlib import Path

from nearword.errors import ConfigurationError
from nearword.v1.addresses import Address


def claim(text: str, shared: bool, stack: ExitStack) -> str:
    """The address with its host and port made definite. A shared one is held for the workers."""
    address = Address.parse(text)
    try:
        if address.port is None:
            _check_unix(Path(address.host))
            return str(address)
        found = socket.getaddrinfo(address.host, address.port, type=socket.SOCK_STREAM)
        family, _, _, _, endpoint = min(found)  # IPv4 where there is a choice
        holder = stack.enter_context(socket.socket(family))
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(endpoint)
    except (OSError, UnicodeError) as error:
        cause = getattr(error, "strerror", None) or error
        raise ConfigurationError(f"cannot listen on {address}: {cause}") from None
    bound = Address(*holder.getsockname()[:2])
    if shared:
        # From here on our workers can bind the port, and another server's claim fails.
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 0)
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
    else:
        holder.close()
    return str(bound)


def _check_unix(path: Path) -> None:
    with socket.socket(socket.AF_UNIX) as probe:
        if path.is_socket():
            try:
                probe.settimeout(1)
                probe.connect(str(path))
            except ConnectionRefusedError:
                path.unlink()  # left by a server that was killed
    with socket.socket(socket.AF_UNIX) as probe:
        probe.bind(str(path))
    path.unlink()
