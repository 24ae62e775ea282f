"""One `StreamCalls` stream to one worker, shared by any number of callers.

Handing a reply from thread to thread costs as much as a search. So a blocking caller that is
alone on the stream reads its own reply, and a keeper thread reads for everyone else.
"""

import itertools
import math
import queue
import threading
import time
from collections.abc import Iterator

import grpc

from nearword.client.channels import Channel
from nearword.client.mailboxes import Broken, Mailbox, Outcome
from nearword.v1 import nearword_pb2 as pb

# Calls that come while this many messages are unacknowledged wait here. They then travel
# together, which costs far less for each, and those that have expired do not travel at all.
_MESSAGES_IN_FLIGHT = 2
_CALLS_PER_MESSAGE = 128
_IDLE_CHECK_SECONDS = 1.0
_HEARTBEAT_SECONDS = 1.0
ENDED = Broken(grpc.StatusCode.UNAVAILABLE, "the stream ended")

_Outgoing = tuple[int, str, bytes, float]
"""A call's number, method, request and deadline."""
_NO_CALL: _Outgoing = (-1, "", b"", 0.0)


class Stream:
    def __init__(self, channel: Channel) -> None:
        self.channel = channel
        self.opened = time.monotonic()
        self.accepting = True
        self.worker: pb.Worker | None = None
        self._numbers = itertools.count()
        self._outbox: queue.SimpleQueue[_Outgoing | None] = queue.SimpleQueue()
        self._waiting: dict[int, Mailbox] = {}
        self._permits: queue.SimpleQueue[None] = queue.SimpleQueue()
        for _ in range(_MESSAGES_IN_FLIGHT):
            self._permits.put(None)
        self._heard = self.opened
        self._broken: Broken | None = None
        self._reading = threading.Lock()
        self._wake = threading.Event()
        self._greeted = threading.Event()
        self._reader_deadline = self._next_check = math.inf
        self._rpc = channel.stream(self._messages())
        channel.open_streams.add(self)
        threading.Thread(target=self._keep, name="nearword-stream", daemon=True).start()

    def send(self, method: str, request: bytes, deadline: float, mailbox: Mailbox) -> int:
        """Start a call, and give the number to `receive` or `forget` it by."""
        number = next(self._numbers)
        self._waiting[number] = mailbox
        if self.accepting:
            self._outbox.put((number, method, request, deadline))
        else:
            mailbox.put(self._broken or ENDED)
            self.forget(number)
        return number

    async def receive(self, number: int, deadline: float, mailbox: Mailbox) -> Outcome:
        started = time.monotonic()
        if mailbox.blocks and len(self._waiting) == 1 and self._reading.acquire(blocking=False):
            self._read_own(number, deadline)
        elif not self._wake.is_set():
            self._wake.set()
        outcome = await mailbox.get(deadline)
        if outcome is None and self._heard < started:
            self.retire()  # the worker may be stuck
        return outcome

    def forget(self, number: int) -> None:
        self._waiting.pop(number, None)
        if not (self.accepting or self._waiting):
            self.close()

    def greeting(self, timeout: float) -> pb.Worker | None:
        """Who is at the other end, if that is known in time."""
        self._greeted.wait(timeout)
        return self.worker if self.accepting else None

    def retire(self) -> None:
        """Take no more calls, and close once those in flight are over."""
        self.accepting = False
        if not self._waiting:
            self.close()

    def close(self, cause: Broken = ENDED) -> None:
        if self._broken:
            return
        self._broken, self.accepting = cause, False
        self._rpc.cancel()
        self.channel.failing = not self.worker and cause is not ENDED
        self.channel.open_streams.discard(self)
        self._outbox.put(None)
        self._permits.put(None)
        self._greeted.set()
        self._wake.set()
        for mailbox in self._waiting.copy().values():
            mailbox.put(cause)

    def _messages(self) -> Iterator[bytes]:
        """Run by gRPC on a thread of its own."""
        while item := self._next_outgoing():
            self._permits.get()
            message, now = pb.StreamCallsRequest(), time.monotonic()
            while item and not self._broken:
                number, method, request, deadline = item
                if deadline > now and number in self._waiting:
                    left = deadline - now
                    message.calls.add(id=number, method=method, request=request, timeout=left)
                if self._outbox.empty() or len(message.calls) == _CALLS_PER_MESSAGE:
                    break
                item = self._outbox.get()
            else:
                return
            yield message.SerializeToString()

    def _next_outgoing(self) -> _Outgoing | None:
        """During a long call, an empty message now and then lets gRPC go on with its pings."""
        while True:
            try:
                return self._outbox.get(timeout=_HEARTBEAT_SECONDS)
            except queue.Empty:
                if self._waiting:
                    return _NO_CALL

    def _read_own(self, number: int, deadline: float) -> None:
        """gRPC's read has no timeout, so at the deadline the keeper closes the stream."""
        try:
            self._reader_deadline = deadline
            if deadline < self._next_check:
                self._wake.set()
            while number in self._waiting and not self._broken:
                self._read()
        except BaseException:  # such as Ctrl-C, which leaves a read half done
            self.close()
            raise
        finally:
            self._reader_deadline = math.inf
            self._reading.release()
        if self._waiting or not self.worker:
            self._wake.set()

    def _keep(self) -> None:
        while not self._broken:
            self._wake.clear()
            if (self._waiting or not self.worker) and self._reading.acquire(blocking=False):
                while (self._waiting or not self.worker) and not self._broken:
                    self._read()
                self._reading.release()
            now = time.monotonic()
            if now >= self._reader_deadline:
                self.close()
            self._next_check = math.inf  # until it is set again, every reader wakes us
            self._next_check = min(self._reader_deadline, now + _IDLE_CHECK_SECONDS)
            self._wake.wait(self._next_check - now)

    def _read(self) -> None:
        try:
            message = pb.StreamCallsResponse.FromString(next(self._rpc))
        except grpc.RpcError as error:
            return self.close(Broken(error.code(), error.details() or ""))
        except Exception:  # the end of the stream, a closed channel, or a server that is not ours
            return self.close()
        self._heard = time.monotonic()
        for reply in message.replies:
            if mailbox := self._waiting.pop(reply.id, None):
                mailbox.put(reply)
        if message.acknowledged:
            self._permits.put(None)
        if not self.worker:
            self.worker = message.worker
            self._greeted.set()
        if message.closing:
            self.retire()
