"""The OpenAPI document, made from the table of methods and the .proto with its comments."""

from functools import cache
from importlib import resources
from typing import Any

from google.protobuf.descriptor_pb2 import FileDescriptorSet

from nearword.server.http import fields
from nearword.server.methods import METHODS
from nearword.v1 import nearword_pb2 as pb
from nearword.v1 import wire

Schema = dict[str, Any]

TIMEOUT_HEADER = "Nearword-Timeout"
_TIMEOUT = {
    "name": TIMEOUT_HEADER,
    "in": "header",
    "description": "Seconds after which the caller no longer wants an answer.",
    "schema": {"type": "number", "exclusiveMinimum": 0},
}
_FAILURES = {
    "400": "An argument is wrong or past a limit, or no index has that name.",
    "401": "The token is missing or wrong.",
    "403": "The request's Host or Origin is not allowed.",
    "404": "A word is unknown.",
    "413": "The body is too large.",
    "429": "The server has too much work in flight.",
    "504": "The deadline passed.",
}


def document(needs_token: bool) -> Schema:
    requests, answers = _Schemas(is_input=True), _Schemas(is_input=False)
    paths = {
        f"/v1/{method.python_name}": _path(name, requests, answers)
        for name, method in METHODS.items()
    }
    error = answers.message(pb.Error.DESCRIPTOR)
    failure = {"type": "object", "properties": {"error": error}, "required": ["error"]}
    return {
        "openapi": "3.1.0",
        "info": {"title": "nearword", "version": "1", "description": "Word vectors, read-only."},
        "paths": paths,
        "security": [{"token": []}] if needs_token else [],
        "components": {
            "schemas": requests.named | answers.named | {"Failure": failure},
            "responses": {code: _content(_ref("Failure"), why) for code, why in _FAILURES.items()},
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


class _Schemas:
    """Describes messages as requests spell them, or as answers do, and collects them by name."""

    def __init__(self, is_input: bool) -> None:
        self.named: dict[str, Schema] = {}
        self._is_input = is_input

    def message(self, message: Any) -> Schema:
        short = self._is_input and fields.shorthand(message)
        if short and fields.is_repeated(short):
            # The object form adds nothing, and Java's generator cannot offer a choice of the two.
            return self._field(short)
        properties = {field.name: self._property(field) for field in message.fields}
        schema: Schema = {"type": "object", "properties": properties}
        name = message.name
        if self._is_input:
            name += "" if name.endswith("Request") else "Input"
            schema["additionalProperties"] = False
        elif message == pb.Error.DESCRIPTOR:
            name = "QueryError"  # generated TypeScript would take `Error` for the built-in class
            properties["status"] = {"type": "string", "description": "The name of the code."}
            schema["required"] = ["status", "code", "message"]
        else:
            schema["required"] = list(properties)
        self.named[name] = {"anyOf": [self._field(short), schema]} if short else schema
        return _ref(name)

    def parameter(self, name: str, parameter: fields.Parameter) -> Schema:
        found = {"name": name, "in": "query", "description": _comment(parameter.field)}
        if parameter.is_json:
            return found | _content(self._field(parameter.field), found["description"])
        item = self._single(parameter.item)
        return found | {"schema": _array(item) if parameter.repeats else item}

    def _property(self, field: Any) -> Schema:
        schema = self._field(field)
        if self._is_input or field.has_presence:
            schema = {"anyOf": [schema, {"type": "null"}]}
        return schema | {"description": _comment(field)}

    def _field(self, field: Any) -> Schema:
        if fields.is_map(field):
            item = self._single(field.message_type.fields_by_name["value"])
            return {"type": "object", "additionalProperties": item}
        item = self._single(field)
        return _array(item) if fields.is_repeated(field) else item

    def _single(self, field: Any) -> Schema:
        if field.message_type:
            return self.message(field.message_type)
        if field.enum_type:
            return {"type": "string", "enum": list(fields.enum_values(field))}
        if field.type == field.TYPE_BYTES:
            return _array(_array({"type": "number"}))
        kind = fields.JSON_TYPES[field.type]
        return {"type": kind, "format": "int32"} if kind == "integer" else {"type": kind}


def _path(name: str, requests: _Schemas, answers: _Schemas) -> Schema:
    request, response = (each.DESCRIPTOR for each in wire.MESSAGES[name])
    shared = {
        "summary": _comment(pb.DESCRIPTOR.services_by_name["Nearword"].methods_by_name[name]),
        "responses": {
            "200": _content(answers.message(response), "The answer."),
            **{code: {"$ref": f"#/components/responses/{code}"} for code in _FAILURES},
        },
    }
    parameters = [requests.parameter(*each) for each in fields.parameters(request).items()]
    body = _content(requests.message(request), "The question.")
    operation = METHODS[name].python_name
    return {
        "parameters": [_TIMEOUT],
        # Generators name a type after each operation: `get_vectors` would give a second
        # `GetVectorsRequest`.
        "get": {"operationId": f"{operation}_by_query", "parameters": parameters, **shared},
        "post": {"operationId": operation, "requestBody": body, **shared},
    }


def _ref(name: str) -> Schema:
    return {"$ref": f"#/components/schemas/{name}"}


def _array(item: Schema) -> Schema:
    return {"type": "array", "items": item}


def _content(schema: Schema, description: str) -> Schema:
    return {"description": description, "content": {"application/json": {"schema": schema}}}


def _comment(field_or_method: Any) -> str:
    words = _comments().get(field_or_method.full_name, "").split()
    return " ".join(words).replace("Little-endian float32", "Float32")  # JSON has no byte order


@cache
def _comments() -> dict[str, str]:
    """By full name. Generated code drops comments, so `make proto` also saves a descriptor set."""
    saved = (resources.files("nearword.v1") / "nearword.binpb").read_bytes()
    (file,) = FileDescriptorSet.FromString(saved).file
    found = {}
    for location in file.source_code_info.location:
        match list(location.path):
            case [file.MESSAGE_TYPE_FIELD_NUMBER, outer, 2, inner]:  # 2 is a message's `field`
                names = file.message_type[outer].name, file.message_type[outer].field[inner].name
            case [file.SERVICE_FIELD_NUMBER, outer, 2, inner]:  # and a service's `method`
                names = file.service[outer].name, file.service[outer].method[inner].name
            case _:
                continue
        found[".".join([file.package, *names])] = location.leading_comments
    return found
