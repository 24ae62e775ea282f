"""The OpenAPI document, made from the table of methods and the .proto with its comments."""

import re
from importlib import resources
from typing import Any

from nearword.server.http import fields
from nearword.server.methods import METHODS
from nearword.v1 import nearword_pb2 as pb
from nearword.v1 import wire

Schema = dict[str, Any]

TIMEOUT_HEADER = "Nearword-Timeout"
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
    writer = _Writer()
    paths = {f"/v1/{method.python_name}": writer.path(name) for name, method in METHODS.items()}
    failure = {
        "type": "object",
        "properties": {"error": writer.message(pb.Error.DESCRIPTOR, is_input=False)},
        "required": ["error"],
    }
    return {
        "openapi": "3.1.0",
        "info": {"title": "nearword", "version": "1", "description": "Word vectors, read-only."},
        "paths": paths,
        "security": [{"token": []}] if needs_token else [],
        "components": {
            "schemas": writer.schemas,
            "responses": {code: _content(failure, text) for code, text in _FAILURES.items()},
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


class _Writer:
    def __init__(self) -> None:
        self.schemas: dict[str, Schema] = {}
        self._comments = _comments()

    def path(self, name: str) -> Schema:
        request, response = (each.DESCRIPTOR for each in wire.MESSAGES[name])
        python_name = METHODS[name].python_name
        timeout = {
            "name": TIMEOUT_HEADER,
            "in": "header",
            "description": "Seconds after which the caller no longer wants an answer.",
            "schema": {"type": "number", "exclusiveMinimum": 0},
        }
        shared = {
            "summary": self._comments.get(("Nearword", name), ""),
            "responses": {
                "200": _content(self.message(response, is_input=False), "The answer."),
                **{code: {"$ref": f"#/components/responses/{code}"} for code in _FAILURES},
            },
        }
        parameters = [self._parameter(*each) for each in fields.parameters(request).items()]
        body = _content(self.message(request, is_input=True), "The question.")
        return {
            "parameters": [timeout],
            "get": {"operationId": f"get_{python_name}", "parameters": parameters, **shared},
            "post": {"operationId": python_name, "requestBody": body, **shared},
        }

    def message(self, message: Any, is_input: bool) -> Schema:
        # A message that is both asked and answered has two schemas.
        is_request = message.name.endswith("Request")
        name = f"{message.name}Input" if is_input and not is_request else message.name
        if name not in self.schemas:
            properties = {
                field.name: self._property(field, is_input) | self._described(field)
                for field in message.fields
            }
            schema: Schema = {"type": "object", "properties": properties}
            if is_input:
                schema["additionalProperties"] = False
            elif message == pb.Error.DESCRIPTOR:
                properties["status"] = {"type": "string", "description": "The name of the code."}
                schema["required"] = ["status", "code", "message"]
            else:
                schema["required"] = list(properties)
            if is_input and (short := fields.shorthand(message)):
                schema = {"anyOf": [self._field(short, is_input), schema]}
            self.schemas[name] = schema
        return {"$ref": f"#/components/schemas/{name}"}

    def _parameter(self, name: str, parameter: fields.Parameter) -> Schema:
        found = {"name": name, "in": "query"} | self._described(parameter.field)
        if parameter.is_json:
            return found | _content(self._field(parameter.field, True), found["description"])
        item = self._single(parameter.item, True)
        return found | {"schema": _array(item) if parameter.repeats else item}

    def _described(self, field: Any) -> Schema:
        return {"description": self._comments.get((field.containing_type.name, field.name), "")}

    def _property(self, field: Any, is_input: bool) -> Schema:
        schema = self._field(field, is_input)
        return {"anyOf": [schema, {"type": "null"}]} if is_input or field.has_presence else schema

    def _field(self, field: Any, is_input: bool) -> Schema:
        if fields.is_map(field):
            item = self._single(field.message_type.fields_by_name["value"], is_input)
            return {"type": "object", "additionalProperties": item}
        item = self._single(field, is_input)
        return _array(item) if fields.is_repeated(field) else item

    def _single(self, field: Any, is_input: bool) -> Schema:
        if field.message_type:
            return self.message(field.message_type, is_input)
        if field.enum_type:
            return {"type": "string", "enum": list(fields.enum_values(field))}
        if field.type == field.TYPE_BYTES:
            return _array(_array({"type": "number"}))
        kind = fields.JSON_TYPES[field.type]
        return {"type": kind, "format": "int32"} if kind == "integer" else {"type": kind}


def _array(item: Schema) -> Schema:
    return {"type": "array", "items": item}


def _content(schema: Schema, description: str) -> Schema:
    return {"description": description, "content": {"application/json": {"schema": schema}}}


def _comments() -> dict[tuple[str, str], str]:
    """By message or service, and field or method. Compiled descriptors carry no comments."""
    source = (resources.files("nearword.v1") / "nearword.proto").read_text("utf-8")
    found = {}
    for owner, body in re.findall(r"^(?:message|service) (\w+) \{\n(.*?)^\}", source, re.M | re.S):
        for lines, method, field in re.findall(r"((?: *//.*\n)+) *(?:rpc (\w+)|.* (\w+) =)", body):
            comment = " ".join(lines.replace("//", "").split())
            found[owner, method or field] = comment.replace("Little-endian float32", "Float32")
    return found
