"""One HTTP/1.1 connection: answers its requests in order, and bounds what it may hold.

A small, cheap request is answered before `data_received` returns. Any other gets a task, and the
requests behind it wait, unread, until that has sent its response.
"""

import asyncio
import math
import time
from collections.abc import Coroutine
from http import HTTPStatus
from typing import TYPE_CHECKING, Any

from nearword import errors
from nearword.server import logs
from nearword.server.budget import SMALL_BYTES
from nearword.server.dispatcher import Reply, abandon
from nearword.server.http import json_api
from nearword.server.http.messages import Request, Response
from nearword.server.http.reader import MalformedError, Reader
from nearword.server.http.router import Route
from nearword.v1 import limits

if TYPE_CHECKING:
    from nearword.server.http.listener import Listener

STALL_SECONDS = 10
_IDLE_SECONDS = 75  # longer than the minute for which most proxies keep a connection
_AGE_SECONDS = 120  # then the caller connects again, perhaps to a new replica
_SMALL_BODY_BYTES = 8192
# A TLS transport does not report what its socket has yet to send, so a long reply goes in pieces.
_PIECE_BYTES = 2**16
_STATUS_LINES = {
    each.value: f"HTTP/1.1 {each.value} {each.phrase}\r\n".encode() for each in HTTPStatus
}
_TOO_LARGE = f"the body is over {limits.MAX_MESSAGE_BYTES:,} bytes"


class Connection(asyncio.Protocol):
    def __init__(self, listener: "Listener") -> None:
        self._listener, self._router = listener, listener.router
        self._reader = Reader(peer=object())
        self._greeting = listener.greeting
        self._renew_at = time.monotonic() + _AGE_SECONDS
        self._task: asyncio.Task[None] | None = None
        self._changed = asyncio.Event()  # more of a body has come, or the socket takes more
        self._is_writing_paused = self._is_reading_paused = self._is_ending = False
        self._wants_body = False
        self._waits_for = "head"
        self.deadline = time.monotonic() + STALL_SECONDS
        """When the listener should close it, unless the caller does what it is waiting for."""

    def connection_made(self, transport: Any) -> None:
        self._transport: asyncio.Transport = transport
        transport.set_write_buffer_limits(high=1, low=0)
        self._listener.add(self)

    def connection_lost(self, exc: Exception | None) -> None:
        self._listener.discard(self)
        self._is_ending = True
        self._reader.requests.clear()
        if self._task:
            self._task.cancel()

    def data_received(self, data: bytes) -> None:
        if self._is_ending:
            return
        try:
            self._reader.feed(data)
        except MalformedError as error:
            return self._reject(str(error))
        if self._task:
            self._changed.set()
        self._advance()

    def pause_writing(self) -> None:
        self._is_writing_paused = True

    def resume_writing(self) -> None:
        self._is_writing_paused, self._waits_for = False, ""
        self._changed.set()
        asyncio.get_running_loop().call_soon(self._advance)

    def close_if_idle(self) -> None:
        if not (self._reader.requests or self._reader.is_in_head or self._task):
            self._transport.close()

    def abort(self) -> None:
        self._transport.abort()

    def _advance(self) -> None:
        """Answer what can be answered now."""
        requests = self._reader.requests
        while requests and not (self._task or self._is_writing_paused or self._is_ending):
            request = requests[0]
            is_small = request.is_complete and len(request.body) <= _SMALL_BODY_BYTES
            if not is_small and _is_small_body_due(request):
                break
            route = self._router.route(request)
            if isinstance(route, Response):
                self._respond(request, route)
            elif not is_small:
                self._start(self._receive(request, route))
            else:
                self._answer(request, route)
        self._wait()

    def _wait(self) -> None:
        """Read only what is wanted, and set the deadline for what the caller must do next."""
        requests = self._reader.requests
        is_body_due = bool(requests) and not requests[0].is_complete
        # While a call runs, reading goes on until another request comes, to notice a hang-up.
        is_full = len(requests) > 1 or (is_body_due and bool(self._task) and not self._wants_body)
        is_full = (is_full or self._is_writing_paused) and not self._is_ending
        if is_full != self._is_reading_paused and not self._transport.is_closing():
            self._is_reading_paused = is_full
            self._transport.pause_reading() if is_full else self._transport.resume_reading()
        if self._is_writing_paused:
            waits_for, seconds = "reading", float(STALL_SECONDS)
        elif self._task and not self._wants_body:
            waits_for, seconds = "", math.inf
        elif is_body_due or self._is_ending:
            waits_for, seconds = "", STALL_SECONDS
        elif self._reader.is_in_head:
            waits_for, seconds = "head", STALL_SECONDS
        else:
            waits_for, seconds = "", _IDLE_SECONDS
        # More of a head, or a request from a caller that is not reading, gains it no time.
        if not waits_for or waits_for != self._waits_for:
            self.deadline = time.monotonic() + seconds
        self._waits_for = waits_for

    def _start(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        def go_on(task: asyncio.Task[None]) -> None:
            if not task.cancelled() and (error := task.exception()):
                logs.failure("call_failed", error)
                self.abort()
            elif self._task is task:  # and not one that it started
                self._task = None
                self._advance()

        self._task = task = asyncio.create_task(work)
        task.add_done_callback(go_on)
        return task

    async def _receive(self, request: Request, route: Route) -> None:
        """Read a large body in its turn, and answer it."""

        async def read() -> bool:
            if request.headers.get(b"expect", b"").lower() == b"100-continue":
                self._transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")
            self._wants_body = True
            self._wait()
            try:
                while not request.is_complete and len(request.body) <= limits.MAX_MESSAGE_BYTES:
                    self._changed.clear()
                    await self._changed.wait()
            finally:
                self._wants_body = False
            return len(request.body) <= limits.MAX_MESSAGE_BYTES

        try:
            fits = int(request.headers.get(b"content-length", 0)) <= limits.MAX_MESSAGE_BYTES
            if fits and await self._router.budget.receive(request.peer, read):
                self._answer(request, route)
            else:
                refusal = self._router.refuse(route, errors.OverloadedError(_TOO_LARGE))
                is_json = isinstance(route, json_api.Route)  # Connect has one status for each code
                self._respond(request, refusal._replace(status=413) if is_json else refusal)
        except errors.OverloadedError as error:
            self._respond(request, self._router.refuse(route, error))
        finally:
            request.body.clear()
        self._wait()

    def _answer(self, request: Request, route: Route) -> None:
        answer = self._router.answer(route, request)
        if isinstance(answer, Response):
            self._respond(request, answer)
        else:
            task = self._start(self._respond_later(request, route, answer))
            task.add_done_callback(lambda _: abandon(answer) if task.cancelled() else None)

    async def _respond_later(
        self, request: Request, route: Route, answer: asyncio.Future[Reply]
    ) -> None:
        self._respond(request, route.response(await answer))

    def _respond(self, request: Request, response: Response) -> None:
        self._reader.requests.popleft()
        status, headers, body, release = response
        if origin := request.headers.get(b"origin"):
            headers += self._router.sharing(origin)
        stays_open = request.keeps_alive and request.is_complete
        if not stays_open or self._router.is_draining or time.monotonic() > self._renew_at:
            headers, self._is_ending = headers + b"connection: close\r\n", True
        head = self._head(status, headers, len(body))
        body = b"" if request.verb == b"HEAD" else body
        if len(body) <= SMALL_BYTES:
            self._transport.write(head + body)
            self._sent(request)
            if release:
                release()
        else:
            self._transport.write(head + body[:_PIECE_BYTES])
            task = self._start(self._send_rest(request, body))
            task.add_done_callback(lambda _: release and release())

    async def _send_rest(self, request: Request, body: bytes) -> None:
        for start in range(_PIECE_BYTES, len(body), _PIECE_BYTES):
            while self._is_writing_paused:
                self._wait()
                self._changed.clear()
                await self._changed.wait()
            if self._transport.is_closing():
                return
            self._transport.write(body[start : start + _PIECE_BYTES])
        self._sent(request)

    def _sent(self, request: Request | None) -> None:
        self._waits_for = ""
        if not self._is_ending:
            return
        self._reader.requests.clear()
        # Closing with input unread resets the connection, which can lose the response. So a caller
        # that is still sending is left to close first, and what it sends is dropped.
        if request and request.is_complete:
            self._transport.close()
        elif self._transport.can_write_eof():
            self._transport.write_eof()

    def _reject(self, cause: str) -> None:
        self._is_ending = True
        if self._task and not self._wants_body:
            return self.abort()  # a response is under way, and must not be mixed with this one
        if self._task:
            self._task.cancel()
        headers = b"content-type: text/plain\r\nconnection: close\r\n"
        self._transport.write(self._head(400, headers, len(cause)) + cause.encode())
        self._sent(None)
        self._wait()

    def _head(self, status: int, headers: bytes, length: int) -> bytes:
        greeting, self._greeting = self._greeting, b""
        parts = _STATUS_LINES[status], self._listener.date, greeting, headers, length
        return b"%b%b%b%bcontent-length: %d\r\n\r\n" % parts


def _is_small_body_due(request: Request) -> bool:
    """Whether to wait for the body at once, without a turn and without telling the caller to."""
    length = request.headers.get(b"content-length")
    return (
        length is not None and int(length) <= _SMALL_BODY_BYTES and b"expect" not in request.headers
    )
