"""How methods, options and errors are spelt on the wire, in both directions."""

from collections.abc import Mapping
from dataclasses import asdict, fields
from typing import Any

from google.protobuf.unknown_fields import UnknownFieldSet
from grpc import StatusCode

from nearword import errors
from nearword.arguments import AnalogyMethod
from nearword.results import Info, SetInfo
from nearword.v1 import nearword_pb2 as pb

SERVICE = "nearword.v1.Nearword"
_LONGEST_ECHOED_NAME = 200

MESSAGES: dict[str, tuple[Any, Any]] = {
    method.name: (getattr(pb, method.input_type.name), getattr(pb, method.output_type.name))
    for method in pb.DESCRIPTOR.services_by_name["Nearword"].methods
}
"""The request and response class of each method."""

STATUS_CODES = {status.value[0]: status for status in StatusCode}

ANALOGY_METHODS: dict[AnalogyMethod, pb.AnalogyMethod] = {
    "add": pb.ANALOGY_METHOD_ADD,
    "mul": pb.ANALOGY_METHOD_MUL,
    "direction": pb.ANALOGY_METHOD_DIRECTION,
}

_STATUS: dict[type[errors.NearwordError], StatusCode] = {
    errors.UnknownWordError: StatusCode.NOT_FOUND,
    errors.UnknownIndexError: StatusCode.FAILED_PRECONDITION,
    errors.InvalidQueryError: StatusCode.INVALID_ARGUMENT,
    errors.OverloadedError: StatusCode.RESOURCE_EXHAUSTED,
    errors.DeadlineExceededError: StatusCode.DEADLINE_EXCEEDED,
    errors.AuthenticationError: StatusCode.UNAUTHENTICATED,
    errors.UnavailableError: StatusCode.UNAVAILABLE,
    errors.InvalidIndexError: StatusCode.DATA_LOSS,  # a damaged word set
    errors.ServerError: StatusCode.INTERNAL,
}
_CLASSES = {status.value[0]: kind for kind, status in _STATUS.items()}
_OPTION_FIELDS = pb.RankingOptions.DESCRIPTOR.fields_by_name


def pack_options(checked: Mapping[str, Any]) -> pb.RankingOptions:
    """A list that must be told from no list travels inside a `WordList`."""
    values: dict[str, Any] = {
        name: {"words": value} if _OPTION_FIELDS[name].message_type else value
        for name, value in checked.items()
    }
    return pb.RankingOptions(**values)


def unpack_options(message: pb.RankingOptions) -> dict[str, Any]:
    """The options that are set, as keyword arguments."""
    if len(UnknownFieldSet(message)):
        raise errors.InvalidQueryError("this server does not know one of the options; upgrade it")
    found = {}
    for field, value in message.ListFields():
        value = value.words if field.message_type else value
        found[field.name] = value if isinstance(value, str | int | float) else value[:]
    return found


def info_fields(info: Info) -> dict[str, Any]:
    """The fields of a `GetInfoResponse`. protobuf 4 takes no dict for a message in a map."""
    sets = {name: pb.SetInfo(**asdict(each)) for name, each in info.sets.items()}
    return asdict(info) | {"sets": sets}


def unpack_info(message: pb.GetInfoResponse) -> Info:
    values = {field.name: getattr(message, field.name) for field in fields(Info)}
    values["recall"] = dict(sorted(message.recall.items()))
    values["frequencies"] = message.frequencies or "none"
    values["sets"] = {
        name: SetInfo(s.lines, s.known, s.labels) for name, s in sorted(message.sets.items())
    }
    return Info(**values)


def pack_error(error: errors.NearwordError) -> pb.Error:
    message = pb.Error(code=_STATUS[type(error)].value[0], message=str(error))
    if isinstance(error, errors.UnknownWordError):
        message.example_words.extend(error.examples)
        for word in error.words:
            message.unknown_words.add(word=word, suggestions=error.suggestions.get(word))
    if isinstance(error, errors.UnknownIndexError):
        message.unknown_index = error.name[:_LONGEST_ECHOED_NAME]
        message.index_names.extend(error.names)
    return message


def unpack_error(message: pb.Error) -> errors.NearwordError:
    if message.unknown_words:
        suggestions = {item.word: list(item.suggestions) for item in message.unknown_words}
        return errors.UnknownWordError(suggestions.keys(), suggestions, message.example_words)
    if message.code == StatusCode.FAILED_PRECONDITION.value[0]:
        return errors.UnknownIndexError(message.unknown_index, message.index_names)
    return _CLASSES.get(message.code, errors.ServerError)(message.message)
