"""From a response or an error to JSON."""

from collections.abc import Callable
from functools import cache
from operator import attrgetter
from typing import Any

import numpy as np
import orjson

from nearword.server.http import fields
from nearword.v1 import nearword_pb2 as pb
from nearword.v1 import wire

Convert = Callable[[Any], Any]


def to_json(value: Any) -> bytes:
    # orjson prints a numpy float32 with the fewest digits that give the same float32 back.
    return orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY)


def encoder(response: Any) -> Callable[[Any], bytes]:
    """Turns one kind of response into JSON."""
    convert = _message(response.DESCRIPTOR)
    return lambda message: to_json(convert(message))


def error(message: pb.Error) -> dict[str, Any]:
    """Without its empty fields, since each belongs to one kind of error."""
    values = _every_field(pb.Error.DESCRIPTOR)(message)
    status = wire.STATUS_CODES[message.code].name
    return {"status": status} | {name: value for name, value in values.items() if value}


def _message(message: Any) -> Convert:
    return error if message == pb.Error.DESCRIPTOR else _every_field(message)


@cache
def _every_field(message: Any) -> Convert:
    readers = [(field.name, _reader(field)) for field in message.fields]
    return lambda value: {name: read(value) for name, read in readers}


def _reader(field: Any) -> Convert:
    """From a message to the JSON value of this field of it."""
    name = field.name
    get = attrgetter(name)
    if field.type == field.TYPE_BYTES:
        return lambda value: np.frombuffer(get(value), "<f4").reshape(-1, value.dimension)
    if fields.is_map(field):
        item = _single(field.message_type.fields_by_name["value"])
        return lambda value: {str(key): item(get(value)[key]) for key in sorted(get(value))}
    convert = _single(field)
    if fields.is_repeated(field):
        if field.type == field.TYPE_FLOAT:
            return lambda value: np.array(get(value)[:], np.float32)
        if convert is _unchanged:
            return lambda value: get(value)[:]
        return lambda value: [convert(each) for each in get(value)]
    if field.has_presence:
        return lambda value: convert(get(value)) if value.HasField(name) else None
    return get if convert is _unchanged else lambda value: convert(get(value))


def _single(field: Any) -> Convert:
    if field.message_type:
        return _message(field.message_type)
    if field.enum_type:
        return {number: name for name, number in fields.enum_values(field).items()}.get
    return np.float32 if field.type == field.TYPE_FLOAT else _unchanged


def _unchanged(value: Any) -> Any:
    return value
