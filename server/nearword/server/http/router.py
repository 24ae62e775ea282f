"""Decides what answers an HTTP request: a file, a refusal, or the dispatcher."""

import asyncio
import time
from urllib.parse import unquote_to_bytes

from grpc import StatusCode

from nearword import errors
from nearword.server.config import Config
from nearword.server.dispatcher import Call, Dispatcher, Reply
from nearword.server.http import connect, encoding, files, json_api, openapi
from nearword.server.http.access import Access
from nearword.server.http.messages import Request, Response
from nearword.server.methods import METHODS

Route = connect.Route | json_api.Route

_HEALTH, _OPENAPI = b"/healthz", b"/openapi.json"
_PREFLIGHT = (
    b"access-control-allow-methods: GET, POST\r\n"
    b"access-control-allow-headers: authorization, content-type, content-encoding, "
    b"nearword-timeout, connect-protocol-version, connect-timeout-ms\r\n"
    b"access-control-max-age: 600\r\n"
)
_TEXT = b"content-type: text/plain\r\ncache-control: no-store\r\n"
_DENIED, _UNIMPLEMENTED = StatusCode.PERMISSION_DENIED.value[0], StatusCode.UNIMPLEMENTED.value[0]


class Router:
    def __init__(self, config: Config, dispatcher: Dispatcher) -> None:
        self._dispatcher, self._access = dispatcher, Access(config)
        self._routes: dict[bytes, Route] = {}
        for name, method in METHODS.items():
            self._routes[f"/v1/{method.python_name}".encode()] = json_api.Route(name)
            self._routes[connect.PREFIX + name.encode()] = connect.Route(name)
        document = encoding.to_json(openapi.document(bool(config.token)))
        self._files = files.explorer() | {_OPENAPI: Response(200, json_api.HEADERS, document)}
        self.budget = dispatcher.budget
        self.is_draining = False

    def route(self, request: Request) -> Route | Response:
        """From the head alone: what will take the body, or else the whole response."""
        path, headers = request.target.partition(b"?")[0], request.headers
        route = self._routes.get(path)
        if not route:
            if not path.startswith(b"/"):  # a proxy may send http://host/path
                path = b"/" + path.partition(b"://")[2].partition(b"/")[2]
            route = self._routes.get(path := unquote_to_bytes(path))
            if path == _HEALTH:
                return (
                    Response(503, _TEXT, b"draining\n")
                    if self.is_draining
                    else Response(200, _TEXT, b"ok\n")
                )
        if refusal := self._access.refusal(headers.get(b"host", b""), headers.get(b"origin")):
            return (route or json_api.Route).failure(_DENIED, refusal)
        if not (route or path in self._files):
            if path.startswith(connect.PREFIX):
                return connect.Route.failure(_UNIMPLEMENTED, "this port has no such method")
            message = "there is nothing at this path; /openapi.json lists the methods"
            return json_api.Route.failure(_UNIMPLEMENTED, message)._replace(status=404)
        if request.verb not in (verbs := route.verbs if route else (b"GET", b"HEAD")):
            allowed = b", ".join(sorted([*verbs, b"OPTIONS"]))
            if request.verb == b"OPTIONS":
                return Response(200, b"allow: %b\r\n%b" % (allowed, _PREFLIGHT), b"")
            failure = (route or json_api.Route).failure(_UNIMPLEMENTED, f"use {allowed.decode()}")
            return Response(405, b"allow: %b\r\n%b" % (allowed, failure.headers), failure.body)
        try:
            if route or path == _OPENAPI:
                self._dispatcher.authenticate(headers.get(b"authorization", b""))
        except errors.AuthenticationError as error:
            code = StatusCode.UNAUTHENTICATED.value[0]
            failure = (
                self.refuse(route, error) if route else json_api.Route.failure(code, str(error))
            )
            return failure._replace(headers=failure.headers + b"www-authenticate: Bearer\r\n")
        return (route.unsupported(request) or route) if route else self._files[path]

    def answer(self, route: Route, request: Request) -> Response | asyncio.Future[Reply]:
        """Answer a whole request. `route.response` turns a later reply into its response."""
        try:
            call = route.call(request)
        except errors.NearwordError as error:
            return self.refuse(route, error)
        finally:
            request.body.clear()
        answer = self._dispatcher.answer(call)
        return route.response(answer) if isinstance(answer, Reply) else answer

    def refuse(self, route: Route, error: errors.NearwordError) -> Response:
        call = Call(route.codec, b"", None, time.monotonic(), None)
        return route.response(self._dispatcher.refuse(call, error))

    def sharing(self, origin: bytes) -> bytes:
        """The headers that let a page of this origin read a response, if it may."""
        if not self._access.is_named(origin):
            return b""
        return b"access-control-allow-origin: %b\r\nvary: origin\r\n" % origin
