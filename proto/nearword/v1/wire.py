"""How methods and errors are spelt on the wire, in both directions."""

from typing import Any

from grpc import StatusCode

from nearword import errors
from nearword.arguments import Method
from nearword.v1 import nearword_pb2 as pb

SERVICE = "nearword.v1.Nearword"

MESSAGES: dict[str, tuple[Any, Any]] = {
    method.name: (getattr(pb, method.input_type.name), getattr(pb, method.output_type.name))
    for method in pb.DESCRIPTOR.services_by_name["Nearword"].methods
}
"""The request and response class of each method."""

STATUS_CODES = {status.value[0]: status for status in StatusCode}

ANALOGY_METHODS: dict[Method, pb.AnalogyMethod] = {
    "add": pb.ANALOGY_METHOD_ADD,
    "mul": pb.ANALOGY_METHOD_MUL,
    "direction": pb.ANALOGY_METHOD_DIRECTION,
}

_STATUS: dict[type[errors.NearwordError], StatusCode] = {
    errors.UnknownWordError: StatusCode.NOT_FOUND,
    errors.InvalidQueryError: StatusCode.INVALID_ARGUMENT,
    errors.OverloadedError: StatusCode.RESOURCE_EXHAUSTED,
    errors.DeadlineExceededError: StatusCode.DEADLINE_EXCEEDED,
    errors.AuthenticationError: StatusCode.UNAUTHENTICATED,
    errors.UnavailableError: StatusCode.UNAVAILABLE,
    errors.ServerError: StatusCode.INTERNAL,
}
_CLASSES = {status.value[0]: kind for kind, status in _STATUS.items()}


def pack_error(error: errors.NearwordError) -> pb.Error:
    message = pb.Error(code=_STATUS[type(error)].value[0], message=str(error))
    if isinstance(error, errors.UnknownWordError):
        message.example_words.extend(error.examples)
        for word in error.words:
            message.unknown_words.add(word=word, suggestions=error.suggestions.get(word))
    return message


def unpack_error(message: pb.Error) -> errors.NearwordError:
    if message.unknown_words:
        suggestions = {item.word: list(item.suggestions) for item in message.unknown_words}
        return errors.UnknownWordError(suggestions.keys(), suggestions, message.example_words)
    return _CLASSES.get(message.code, errors.ServerError)(message.message)
