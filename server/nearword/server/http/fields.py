"""How each field of the .proto is spelt in JSON and in a query string."""

from typing import Any

from google.protobuf.descriptor import FieldDescriptor

from nearword.v1 import nearword_pb2 as pb

JSON_TYPES = {
    FieldDescriptor.TYPE_STRING: "string",
    FieldDescriptor.TYPE_BOOL: "boolean",
    FieldDescriptor.TYPE_INT32: "integer",
    FieldDescriptor.TYPE_FLOAT: "number",
    FieldDescriptor.TYPE_DOUBLE: "number",
}


def is_repeated(field: Any) -> bool:
    # Protobuf 4 has only `label` for this, and protobuf 7 only `is_repeated`.
    return isinstance(field.default_value, list)


def is_map(field: Any) -> bool:
    return bool(field.message_type and field.message_type.GetOptions().map_entry)


def shorthand(message: Any) -> Any:
    """The field whose value may stand for the whole message, or None.

    So a term may be just its word, and a list of words or a vector just an array.
    """
    short = (pb.Term.DESCRIPTOR, pb.WordList.DESCRIPTOR, pb.Vector.DESCRIPTOR)
    return message.fields[0] if message in short else None


def enum_values(field: Any) -> dict[str, int]:
    """By short name: ANALOGY_METHOD_ADD is "add". The first value, UNSPECIFIED, has no name."""
    unspecified, *values = field.enum_type.values
    prefix = unspecified.name.removesuffix("UNSPECIFIED")
    return {value.name.removeprefix(prefix).lower(): value.number for value in values}


class Parameter:
    """A field as a parameter of a query string."""

    def __init__(self, field: Any, parent: str | None = None) -> None:
        self.field, self.parent = field, parent
        """`parent` names the request's field that holds this one, if it is nested."""
        short = field.message_type and shorthand(field.message_type)
        if short and is_repeated(short) and is_repeated(field):
            short = None  # a list of lists cannot be written by repeating a parameter
        self.item = short or field
        """The field that gives the type of one value."""
        self.is_json = bool(self.item.message_type)
        """Whether its one value is JSON text."""
        self.repeats = not self.is_json and (is_repeated(field) or is_repeated(self.item))


def parameters(request: Any) -> dict[str, Parameter]:
    """By name. The ranking options stand beside the request's own fields."""
    found: dict[str, Parameter] = {}
    for field in request.fields:
        if field.message_type == pb.RankingOptions.DESCRIPTOR:
            found |= {each.name: Parameter(each, field.name) for each in field.message_type.fields}
        else:
            found[field.name] = Parameter(field)
    return found
