"""The ASGI application: checks a request, hands it to the dispatcher, and writes the reply."""

import asyncio
import hmac
import math
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

from grpc import StatusCode

from nearword import errors
from nearword.server import security
from nearword.server.config import Config
from nearword.server.dispatcher import Call, Dispatcher
from nearword.server.http import encoding, files, openapi
from nearword.server.http.access import Access
from nearword.server.http.decoding import Decoder
from nearword.server.http.files import Headers
from nearword.server.methods import METHODS
from nearword.server.receiving import RequestReader
from nearword.v1 import credentials, limits, wire
from nearword.v1 import nearword_pb2 as pb

Receive = Callable[[], Awaitable[Any]]
Response = tuple[int, Headers, bytes]

# Up to this size, converting a request or a reply keeps the event loop for under a millisecond.
_SMALL_BYTES = 8192
_TIMEOUT_HEADER = openapi.TIMEOUT_HEADER.lower().encode()
_JSON = [
    (b"content-type", b"application/json"),
    # Else another site could load a query as a script, and learn from the status if a word exists.
    (b"cross-origin-resource-policy", b"same-origin"),
]
_PREFLIGHT = [
    (b"access-control-allow-methods", b"GET, POST"),
    (b"access-control-allow-headers", b"authorization, content-type, " + _TIMEOUT_HEADER),
    (b"access-control-max-age", b"600"),
]
_HTTP_STATUS = {
    StatusCode.INVALID_ARGUMENT: 400,
    StatusCode.FAILED_PRECONDITION: 400,
    StatusCode.UNAUTHENTICATED: 401,
    StatusCode.PERMISSION_DENIED: 403,
    StatusCode.NOT_FOUND: 404,
    StatusCode.UNIMPLEMENTED: 404,
    StatusCode.RESOURCE_EXHAUSTED: 429,
    StatusCode.UNAVAILABLE: 503,
    StatusCode.DEADLINE_EXCEEDED: 504,
}


class _Route(NamedTuple):
    method: str
    decoder: Decoder
    encode: Callable[[bytes], bytes]


class _TooLargeError(Exception):
    pass


class _DisconnectedError(Exception):
    pass


class App:
    def __init__(self, config: Config, dispatcher: Dispatcher) -> None:
        self._dispatcher = dispatcher
        self._access, self._reader = Access(config), RequestReader()
        self._token = credentials.bearer(config.token).encode() if config.token else None
        self._routes = {}
        for name, method in METHODS.items():
            request, response = wire.MESSAGES[name]
            route = _Route(name, Decoder(request), encoding.encoder(response))
            self._routes[f"/v1/{method.python_name}"] = route
        self._files = files.explorer()
        self._openapi = encoding.to_json(openapi.document(bool(config.token)))
        # One thread, because parsed JSON can take many times the memory of its text.
        self._converter = ThreadPoolExecutor(1, "json")

    def close(self) -> None:
        self._converter.shutdown(wait=False, cancel_futures=True)

    async def __call__(self, scope: Any, receive: Receive, send: Callable[[Any], Any]) -> None:
        given = dict(scope["headers"])
        origin = given.get(b"origin")
        try:
            if refusal := self._access.refusal(given.get(b"host", b""), origin):
                status, headers, body = _failure(StatusCode.PERMISSION_DENIED, refusal)
            else:
                status, headers, body = await self._respond(scope, given, receive)
        except _DisconnectedError:
            return
        headers = [*headers, (b"content-length", b"%d" % len(body))]
        if origin and self._access.is_named(origin):
            headers += (b"access-control-allow-origin", origin), (b"vary", b"origin")
        await send({"type": "http.response.start", "status": status, "headers": headers})
        await send({"type": "http.response.body", "body": body})

    async def _respond(self, scope: Any, given: dict[bytes, bytes], receive: Receive) -> Response:
        path, verb = scope["path"], scope["method"]
        route = self._routes.get(path)
        if not (route or path in self._files or path == "/openapi.json"):
            message = "there is nothing at this path; /openapi.json lists the methods"
            return _failure(StatusCode.UNIMPLEMENTED, message)
        if verb not in ("GET", "HEAD") and not (route and verb == "POST"):
            allowed = (b"allow", b"GET, HEAD, OPTIONS, POST" if route else b"GET, HEAD, OPTIONS")
            if verb == "OPTIONS":
                return 200, [allowed, *_PREFLIGHT], b""
            _, headers, body = _failure(StatusCode.UNIMPLEMENTED, f"use {allowed[1].decode()}")
            return 405, [*headers, allowed], body
        if path in self._files:
            return 200, *self._files[path]
        call = Call(route.method if route else "", b"", time.monotonic(), math.inf)
        try:
            if self._token and not hmac.compare_digest(
                given.get(b"authorization", b""), self._token
            ):
                raise errors.AuthenticationError(security.WRONG_TOKEN)
            if not route:
                return 200, _JSON, self._openapi
            if _TIMEOUT_HEADER in given:
                call.deadline = call.arrived + _seconds(given[_TIMEOUT_HEADER])
            query = scope["query_string"]
            if verb == "POST":
                if query:
                    raise errors.InvalidQueryError("a POST takes its fields in the body alone")
                call.data = await self._read(route.decoder, scope, given, receive)
            elif given.get(b"content-length", b"0") != b"0" or b"transfer-encoding" in given:
                raise errors.InvalidQueryError("a GET takes no body; use POST")
            elif len(query) <= _SMALL_BYTES:
                call.data = route.decoder.from_query(query)
            else:
                call.data = await self._on_thread(route.decoder.from_query, query)
        except _TooLargeError:
            error = errors.OverloadedError(f"the body is over {limits.MAX_MESSAGE_BYTES:,} bytes")
            return 413, *_error(self._dispatcher.refuse(call, error).error)[1:]
        except errors.NearwordError as error:
            return _error(self._dispatcher.refuse(call, error).error)
        reply = self._dispatcher.answer(call)
        if not isinstance(reply, pb.Reply):
            reply = await _while_wanted(reply, call.deadline, receive)
        if reply.HasField("error"):
            return _error(reply.error)
        data = reply.response
        if len(data) <= _SMALL_BYTES:
            return 200, _JSON, route.encode(data)
        return 200, _JSON, await self._on_thread(route.encode, data)

    async def _read(
        self, decoder: Decoder, scope: Any, given: dict[bytes, bytes], receive: Receive
    ) -> bytes:
        length = int(given.get(b"content-length", 0))
        if length > limits.MAX_MESSAGE_BYTES:
            raise _TooLargeError
        if length <= _SMALL_BYTES and b"transfer-encoding" not in given:
            return decoder.from_json(await _body(receive))

        async def read() -> bytes:
            return await self._on_thread(decoder.from_json, await _body(receive))

        return await self._reader.read(str(scope["client"]), read)

    async def _on_thread(self, convert: Callable[[bytes], bytes], data: bytes) -> bytes:
        def work() -> bytes | str:
            # Only the message crosses over, since a traceback would keep the parsed body alive.
            try:
                return convert(data)
            except errors.InvalidQueryError as error:
                return str(error)

        result = await asyncio.get_running_loop().run_in_executor(self._converter, work)
        if isinstance(result, str):
            raise errors.InvalidQueryError(result)
        return result


async def _body(receive: Receive) -> bytes:
    body = bytearray()
    while True:
        message = await receive()
        if message["type"] == "http.disconnect":
            raise _DisconnectedError
        body += message["body"]
        if len(body) > limits.MAX_MESSAGE_BYTES:
            raise _TooLargeError
        if not message["more_body"]:
            return bytes(body)


async def _while_wanted(
    answer: "asyncio.Future[pb.Reply]", deadline: float, receive: Receive
) -> pb.Reply:
    """Wait for slow work. Stop it at the deadline, or when the caller hangs up."""

    async def hang_up() -> None:
        while (await receive())["type"] != "http.disconnect":
            pass

    gone = asyncio.create_task(hang_up())
    either: list[asyncio.Future[Any]] = [answer, gone]
    left = None if deadline == math.inf else deadline - time.monotonic()
    try:
        await asyncio.wait(either, timeout=left, return_when=asyncio.FIRST_COMPLETED)
        if answer.done():
            return answer.result()
        if gone.done():
            raise _DisconnectedError
        return pb.Reply(error=wire.pack_error(errors.DeadlineExceededError("the deadline passed")))
    finally:
        answer.cancel()
        gone.cancel()


def _seconds(header: bytes) -> float:
    try:
        if 0 < (seconds := float(header)) < math.inf:
            return seconds
    except ValueError:
        pass
    raise errors.InvalidQueryError(f"{openapi.TIMEOUT_HEADER} must be a number of seconds above 0")


def _failure(status: StatusCode, message: str) -> Response:
    return _error(pb.Error(code=status.value[0], message=message))


def _error(error: pb.Error) -> Response:
    status = _HTTP_STATUS.get(wire.STATUS_CODES[error.code], 500)
    headers = [*_JSON, (b"www-authenticate", b"Bearer")] if status == 401 else _JSON
    return status, headers, encoding.to_json({"error": encoding.error(error)})
