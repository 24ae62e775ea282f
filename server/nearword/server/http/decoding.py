"""From a JSON body or a query string to a request message.

Protobuf's own JSON parser is several times slower, and takes "3" for 3 and base64 for bytes.
"""

from collections.abc import Callable, Iterable
from typing import Any
from urllib.parse import unquote_to_bytes

import numpy as np
import orjson

from nearword.errors import InvalidQueryError, quote
from nearword.server.http import fields
from nearword.v1 import limits

Check = Callable[[Any], Any]
"""From a JSON value to what a message's constructor takes. Raises `InvalidQueryError`."""

_LONGEST_LIST = max(limits.MAX_FILTER_WORDS, limits.MAX_VECTOR_VALUES)
_LARGEST_FLOAT = float(np.finfo(np.float32).max)


class Decoder:
    """Reads one kind of request."""

    def __init__(self, request: Any) -> None:
        self._request = request
        self._check = _message(request.DESCRIPTOR, "the request")
        self._parameters = {
            name: (each, _field(each.field), bool(each.item.enum_type) or _is_text(each.item))
            for name, each in fields.parameters(request.DESCRIPTOR).items()
        }

    def from_json(self, body: bytes) -> Any:
        # Windows tools begin a UTF-8 file with a byte order mark.
        body = body.removeprefix(b"\xef\xbb\xbf")
        if not body:
            raise InvalidQueryError("the POST has no body; send a JSON object, if only {}")
        # Each value follows one of these marks, and takes up to 100 bytes once it is parsed.
        if len(body) > limits.MAX_FIELDS and sum(map(body.count, b",[{:")) > limits.MAX_FIELDS:
            raise InvalidQueryError(f"the request has over {limits.MAX_FIELDS:,} items and fields")
        return self._request(**self._check(_json(body, "the body")))

    def from_query(self, query: bytes) -> Any:
        given: dict[str, list[str]] = {}
        for pair in query.split(b"&"):
            if pair:
                key, _, text = pair.partition(b"=")
                given.setdefault(_unquoted(key), []).append(_unquoted(text))
        values: dict[str, Any] = {}
        for name, texts in given.items():
            if name not in self._parameters:
                raise _unknown(name, "the query string", self._parameters)
            parameter, check, is_text = self._parameters[name]
            if len(texts) > 1 and not parameter.repeats:
                raise InvalidQueryError(f"{name} is given {len(texts)} times, but takes one value")
            items = texts if is_text else [_literal(text) for text in texts]
            holder = values.setdefault(parameter.parent, {}) if parameter.parent else values
            holder[name] = check(items if parameter.repeats else items[0])
        return self._request(**values)


def _unquoted(text: bytes) -> str:
    # `parse_qsl` takes three times as long.
    try:
        spaced = text.replace(b"+", b" ")
        return (unquote_to_bytes(spaced) if b"%" in spaced else spaced).decode()
    except UnicodeDecodeError:
        raise InvalidQueryError("the query string is not UTF-8") from None


def _json(text: bytes, what: str) -> Any:
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError as error:
        raise InvalidQueryError(f"{what} is not JSON: {error}") from None


def _literal(text: str) -> Any:
    """What the text says as JSON. Anything else stays text, for the field's check to refuse."""
    try:
        return orjson.loads(text.lower() if text in ("True", "False") else text)  # as Python prints
    except orjson.JSONDecodeError:
        return text


def _is_text(field: Any) -> bool:
    return bool(field.type == field.TYPE_STRING)


def _unknown(name: str, where: str, known: Iterable[str]) -> InvalidQueryError:
    listed = ", ".join(known) or "none"
    return InvalidQueryError(f"{where} has no field {quote(name)}; its fields are: {listed}")


def _message(message: Any, what: str) -> Check:
    checks = {field.name: _field(field) for field in message.fields}
    short = fields.shorthand(message)

    def check(value: Any) -> dict[str, Any]:
        if type(value) is not dict:
            if not short:
                raise InvalidQueryError(f"{what} must be a JSON object")
            return {short.name: checks[short.name](value)}
        for name in value:
            if name not in checks:
                raise _unknown(name, what, checks)
        return {name: checks[name](item) for name, item in value.items() if item is not None}

    return check


def _field(field: Any) -> Check:
    if not fields.is_repeated(field):
        return _single(field, field.name)
    name, check_item = field.name, _single(field, f"each of {field.name}")
    longest = limits.MAX_BATCH if field.message_type and not _is_term(field) else _LONGEST_LIST

    def check(value: Any) -> list[Any]:
        if type(value) is not list:
            raise InvalidQueryError(f"{name} must be an array")
        if len(value) > longest:
            raise InvalidQueryError(f"{name} has {len(value):,} items; the limit is {longest:,}")
        return [check_item(item) for item in value]

    return check


def _is_term(field: Any) -> bool:
    return bool(field.message_type.name == "Term")


def _single(field: Any, what: str) -> Check:
    if field.message_type:
        return _message(field.message_type, what)
    if field.enum_type:
        numbers = fields.enum_values(field)
        numbers_by_any_name = numbers | {each.name: each.number for each in field.enum_type.values}
        is_name = _checked(
            lambda value: type(value) is str and value in numbers_by_any_name,
            f"{what} must be one of {', '.join(numbers)}",
        )
        return lambda value: numbers_by_any_name[is_name(value)]
    kind = fields.JSON_TYPES[field.type]
    if kind == "string":
        return _checked(lambda value: type(value) is str, f"{what} must be a string")
    if kind == "boolean":
        return _checked(lambda value: type(value) is bool, f"{what} must be true or false")
    if kind == "integer":
        is_whole = _checked(
            lambda value: _is_number(value) and -(2**31) <= value < 2**31 and value % 1 == 0,
            f"{what} must be a whole number that fits in 32 bits",
        )
        return lambda value: int(is_whole(value))
    if field.type == field.TYPE_FLOAT:
        return _checked(
            lambda value: _is_number(value) and abs(value) <= _LARGEST_FLOAT,
            f"{what} must be a number that fits in float32",
        )
    return _checked(_is_number, f"{what} must be a number")


def _is_number(value: Any) -> bool:
    return type(value) is float or type(value) is int


def _checked(is_right: Callable[[Any], bool], complaint: str) -> Check:
    def check(value: Any) -> Any:
        if not is_right(value):
            raise InvalidQueryError(complaint)
        return value

    return check
