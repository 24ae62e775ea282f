"""`Client` over JSON, so that the shared query tests cover it.

The JSON is written and read by protobuf's own converter, which the server does not use.
"""

import httpx
import numpy as np
from google.protobuf import json_format

from nearword.client import Client
from nearword.server.methods import METHODS
from nearword.v1 import nearword_pb2 as pb
from nearword.v1 import wire


def connect(server, scheme="http", **settings):
    url = f"{scheme}://{server.started['http_address']}"
    return httpx.Client(base_url=url, trust_env=False, timeout=60, **settings)


def json_client(server):
    client = Client(server.address)
    client._calls.session.transport = JsonTransport(server)
    return client


class JsonTransport:
    def __init__(self, server):
        self._http = connect(server)
        self._fingerprint = self._http.get("/v1/info").json()["fingerprint"]

    async def send(self, request):
        request_class, response_class = wire.MESSAGES[request.method]
        message = request_class.FromString(request.data)
        body = json_format.MessageToDict(message, preserving_proto_field_name=True)
        response = self._http.post(f"/v1/{METHODS[request.method].python_name}", json=body)
        found, reply = _without_status(response.json()), pb.Reply(fingerprint=self._fingerprint)
        if response.is_error:
            json_format.ParseDict(found["error"], reply.error)
        else:
            rows = found.pop("values", None)
            message = json_format.ParseDict(found, response_class())
            if rows is not None:
                message.values = np.array(rows, "<f4").tobytes()
            reply.response = message.SerializeToString()
        return Answered(reply)

    def width(self):
        return 1

    def close(self):
        self._http.close()


class Answered:
    def __init__(self, reply):
        self._reply = reply

    async def reply(self):
        return self._reply

    def close(self):
        pass


def _without_status(value):
    """An error's `status` is the one field that the .proto lacks."""
    if isinstance(value, dict):
        return {key: _without_status(item) for key, item in value.items() if key != "status"}
    return [*map(_without_status, value)] if isinstance(value, list) else value
