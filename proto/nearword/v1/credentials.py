"""Tokens and TLS files, as both sides read them."""

import os
import re
from pathlib import Path

from nearword.errors import ConfigurationError

File = str | os.PathLike[str]

TOKEN_HEADER = "authorization"


def bearer(token: str) -> str:
    """The header value that carries a token. Space around the token is no part of it."""
    if not re.fullmatch(r"[!-~]{1,4096}", token.strip()):
        raise ConfigurationError("a token must be 1 to 4,096 ASCII characters, without spaces")
    return f"Bearer {token.strip()}"


def read_token(path: File) -> str:
    return _read(path).decode("utf-8-sig", errors="replace")


def read_pem(path: File | None) -> bytes | None:
    if path is None:
        return None
    content = _read(path)
    if b"-----BEGIN" not in content:
        raise ConfigurationError(f"{path} is not in PEM format")
    return content


def _read(path: File) -> bytes:
    try:
        return Path(path).read_bytes()
    except OSError as error:
        raise ConfigurationError(f"cannot read {path}: {error.strerror}") from None
