"""`Client` over HTTP, so that the shared query tests cover it.

The JSON is written and read by protobuf's own converter, which the server does not use.
"""

from concurrent.futures import Future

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


class HttpClient(Client):
    def __init__(self, server):
        super().__init__(server.address)
        self._http = connect(server)
        self._fingerprint = self._http.get("/v1/info").json()["fingerprint"]
        self._transport._start, self._transport._finish = self._start, self._finish

    def close(self):
        self._http.close()
        super().close()

    def _start(self, method, request, _bulky):
        body = json_format.MessageToDict(request, preserving_proto_field_name=True)
        response = self._http.post(f"/v1/{METHODS[method].python_name}", json=body)
        found, reply = _without_status(response.json()), pb.Reply(fingerprint=self._fingerprint)
        if response.is_error:
            json_format.ParseDict(found["error"], reply.error)
        else:
            rows = found.pop("values", None)
            message = json_format.ParseDict(found, wire.MESSAGES[method][1]())
            if rows is not None:
                message.values = np.array(rows, "<f4").tobytes()
            reply.response = message.SerializeToString()
        call = _Call()
        call.set_result(reply)
        return call

    async def _finish(self, call):
        return call.result()


class _Call(Future):
    def end(self):
        self.cancel()


def _without_status(value):
    """An error's `status` is the one field that the .proto lacks."""
    if isinstance(value, dict):
        return {key: _without_status(item) for key, item in value.items() if key != "status"}
    return [*map(_without_status, value)] if isinstance(value, list) else value
