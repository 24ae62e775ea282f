"""Parses protobuf from callers. An empty item is 2 bytes on the wire and 70 or more once parsed,
so a limit on size does not bound memory: the fields of a long message are counted first.
"""

from functools import cache
from typing import Any

from google.protobuf.message import DecodeError

from nearword.errors import InvalidQueryError
from nearword.v1 import limits

_VARINT, _LENGTH = 0, 2
_FIXED_BYTES = {1: 8, 5: 4}  # by wire type


def parse(kind: Any, data: bytes, most_fields: int = limits.MAX_FIELDS) -> Any:
    """A message of this class. Raises `InvalidQueryError`."""
    try:
        if (
            len(data) > 2 * most_fields
            and _spare(kind.DESCRIPTOR, memoryview(data), most_fields) < 0
        ):
            raise InvalidQueryError(f"the request has over {most_fields:,} items and fields")
        return kind.FromString(data)
    except (DecodeError, LookupError):
        raise InvalidQueryError("the request is malformed, or not UTF-8") from None


def _spare(message: Any, data: memoryview, allowed: int) -> int:
    """`allowed` less the number of fields in the data. Counting stops below 0."""
    at, nested = 0, _nested(message)
    while at < len(data) and allowed >= 0:
        allowed -= 1
        tag, at = _varint(data, at)
        if tag & 7 == _LENGTH:
            length, at = _varint(data, at)
            if length and tag >> 3 in nested:
                allowed = _spare(nested[tag >> 3], data[at : at + length], allowed)
            at += length
        elif tag & 7 == _VARINT:
            _, at = _varint(data, at)
        else:
            at += _FIXED_BYTES[tag & 7]
    return allowed


def _varint(data: memoryview, at: int) -> tuple[int, int]:
    """The number that starts here, and where it ends."""
    if (value := data[at]) < 0x80:
        return value, at + 1
    value = 0
    for count, byte in enumerate(data[at : at + 10]):
        value |= (byte & 0x7F) << 7 * count
        if byte < 0x80:
            return value, at + count + 1
    raise DecodeError


@cache
def _nested(message: Any) -> dict[int, Any]:
    return {field.number: field.message_type for field in message.fields if field.message_type}
