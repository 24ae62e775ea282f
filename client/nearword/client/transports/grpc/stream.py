"""One `StreamCalls` stream to one worker, shared by any number of callers.

A stream only moves forward through its states:

    OPEN      Takes new calls.
    DRAINING  Takes none, and closes when its last call ends. A stream drains when the server is
              stopping, when it is renewed, or when the worker was silent for a whole call.
    CLOSED    Every call that was still waiting has been told why, so that it can be sent again.

An idle stream closes by ending its requests, and the reader thread then reads the server's status,
so that interceptors and proxies see a call that succeeded. Any other stream is cancelled.

Replies are read by the stream's reader thread, with one exception. Passing a reply between
threads costs as much as a search, so a blocking caller that is alone reads one message itself.
That is usually its reply. If not, it leaves the reading to the thread and waits like any other.

Invariants:

1. `_lock` guards every change to an attribute. It is never held during a call to the channel.
2. At most one thread reads at a time, and `_reading` says whether one does.
3. A call is in `_waiters` until it is answered or forgotten, or the stream closes. Its waiter is
   given at most one outcome.
4. A timeout ends only its own call, as long as the worker responds. Only closing the stream can
   interrupt a read, so that is done to a caller who is still reading at its deadline. If others
   have joined it, the worker first gets `_GRACE_SECONDS` to acknowledge them, which ends the read.
"""

import enum
import itertools
import math
import queue
import threading
import time
from collections.abc import Iterator
from contextlib import suppress

import grpc

from nearword.client.transports import Request
from nearword.client.transports.grpc.channels import Channel
from nearword.client.transports.waiters import Waiter
from nearword.v1 import nearword_pb2 as pb

# Calls that come while this many messages are unacknowledged wait here. They then travel
# together, which costs far less for each, and those that have expired do not travel at all.
# With two, the worker has the next message at hand when it finishes one.
_MESSAGES_IN_FLIGHT = 2
_CALLS_PER_MESSAGE = 128  # well under the server's limit of 1,000
# The reader thread checks deadlines this often, so a call with a longer timeout need not wake it.
_IDLE_CHECK_SECONDS = 1.0
_HEARTBEAT_SECONDS = 1.0  # the channel's time between pings
_GRACE_SECONDS = 0.1  # many round trips within a region, and the most that a timeout runs late

Broken = tuple[grpc.StatusCode, str]
"""Why a stream ended before it answered."""
_ENDED = grpc.StatusCode.UNAVAILABLE, "the stream ended"
_NO_CALL = -1, Request("", b"", 0.0, False)


class State(enum.Enum):
    OPEN = enum.auto()
    DRAINING = enum.auto()
    CLOSED = enum.auto()


class Stream:
    def __init__(self, channel: Channel) -> None:
        self.channel = channel
        self.opened = time.monotonic()
        # Reentrant, because the finalizer of a dropped client may call `close` on any thread.
        self._lock = threading.RLock()
        self._changed = threading.Condition(self._lock)
        self.state = State.OPEN
        self._cause = _ENDED
        self._closed_idle = False
        self.worker: pb.Worker | None = None
        """Who is at the other end, once the server's first message has said so."""
        self.last_heard = self.opened
        self._numbers = itertools.count()
        self._waiters: dict[int, Waiter] = {}
        self._reading = False
        self._caller_deadline = math.inf  # finite only while a caller reads
        self._next_check = math.inf  # when the reader thread will wake by itself
        self._outgoing: queue.SimpleQueue[tuple[int, Request] | None] = queue.SimpleQueue()
        # One permit for each message that may be sent. A queue is faster than a Semaphore.
        self._permits: queue.SimpleQueue[None] = queue.SimpleQueue()
        for _ in range(_MESSAGES_IN_FLIGHT):
            self._permits.put(None)
        self._rpc = channel.stream(self._messages())
        threading.Thread(target=self._run_reader, name="nearword-reader", daemon=True).start()

    def wait_for_worker(self, timeout: float) -> pb.Worker | None:
        """Who is at the other end, if that is known in time and the stream is still open."""
        with self._lock:
            self._changed.wait_for(lambda: self.worker or self.state is State.CLOSED, timeout)
            return self.worker if self.state is State.OPEN else None

    def send(self, request: Request, waiter: Waiter) -> int:
        """Start a call, and give the number to `receive` it by. Always `forget` it afterwards."""
        with self._lock:
            number = next(self._numbers)
            if self.state is not State.OPEN:
                waiter.put(self._cause)
                return number
            self._waiters[number] = waiter
        self._outgoing.put((number, request))
        return number

    async def receive(
        self, number: int, deadline: float, waiter: Waiter
    ) -> pb.Reply | Broken | None:
        """The call's reply, or why the stream ended, or None at the deadline."""
        started = time.monotonic()
        with self._lock:
            alone = len(self._waiters) == 1 and number in self._waiters
            reads = waiter.blocks and alone and not self._reading
            if reads:
                self._reading, self._caller_deadline = True, deadline
            if (deadline < self._next_check) if reads else not self._reading:
                self._changed.notify_all()
        if reads:
            self._read_one()
        outcome: pb.Reply | Broken | None = await waiter.get(deadline)
        if outcome is None:
            with self._lock:
                silent = self.last_heard < started
            if silent:
                self.drain()  # the worker may be stuck, so new calls should try another
        return outcome

    def forget(self, number: int) -> None:
        """End a call, answered or not. A reply that comes later is dropped."""
        with self._lock:
            self._waiters.pop(number, None)
            drained = self.state is State.DRAINING and not self._waiters
        if drained:
            self.close()

    def drain(self) -> None:
        """Take no more calls, and close once those in flight are over."""
        with self._lock:
            if self.state is State.OPEN:
                self.state = State.DRAINING
            drained = not self._waiters
        if drained:
            self.close()

    def close(self, cause: Broken = _ENDED) -> None:
        with self._lock:
            if self.state is State.CLOSED:
                return
            self.state, self._cause = State.CLOSED, cause
            waiters, self._waiters = self._waiters, {}
            idle = self._closed_idle = bool(self.worker) and not (waiters or self._reading)
            self._changed.notify_all()
        if not idle:
            self._rpc.cancel()
            self.channel.stream_ended()
        # The sending thread waits on one of these two queues.
        self._outgoing.put(None)
        self._permits.put(None)
        for waiter in waiters.values():
            waiter.put(cause)

    def _messages(self) -> Iterator[bytes]:
        """The request messages. The channel runs this on its sending thread."""
        while call := self._next_outgoing():
            self._permits.get()
            message, now = pb.StreamCallsRequest(), time.monotonic()
            with self._lock:
                while call and self.state is not State.CLOSED:
                    number, (method, request, deadline, _) = call
                    if deadline > now and number in self._waiters:
                        left = deadline - now
                        message.calls.add(id=number, method=method, request=request, timeout=left)
                    if self._outgoing.empty() or len(message.calls) == _CALLS_PER_MESSAGE:
                        break
                    call = self._outgoing.get()
                else:
                    return
            yield message.SerializeToString()

    def _next_outgoing(self) -> tuple[int, Request] | None:
        """During a long call, an empty message now and then lets gRPC go on with its pings."""
        while True:
            try:
                return self._outgoing.get(timeout=_HEARTBEAT_SECONDS)
            except queue.Empty:
                with self._lock:
                    if self._waiters:
                        return _NO_CALL

    def _run_reader(self) -> None:
        while self._wait_to_read():
            self._read_one()
        self.close()
        with self._lock:
            idle = self._closed_idle
        if idle:
            with suppress(Exception):  # however the stream ends, no call is waiting to be told
                while True:
                    next(self._rpc)
            self.channel.stream_ended()

    def _wait_to_read(self) -> bool:
        """Wait until the reader thread should read (True) or close the stream (False)."""
        with self._lock:
            while self.state is not State.CLOSED:
                if not self._reading and (self._waiters or self.worker is None):
                    self._reading = True
                    return True
                now = time.monotonic()
                limit = self._caller_deadline + (_GRACE_SECONDS if len(self._waiters) > 1 else 0)
                if now >= limit:
                    self.state = State.DRAINING  # so that no call joins before the close
                    break
                due = self._caller_deadline if now < self._caller_deadline else limit
                self._next_check = min(due, now + _IDLE_CHECK_SECONDS)
                self._changed.wait(self._next_check - now)
            return False

    def _read_one(self) -> None:
        """Read and deliver one message, and then clear `_reading`, which this thread has set."""
        try:
            self._deliver(pb.StreamCallsResponse.FromString(next(self._rpc)))
        except grpc.RpcError as error:
            self.close((error.code(), error.details() or ""))
        except Exception:  # the end of the stream, a closed channel, or a server that is not ours
            self.close()
        except BaseException:  # such as Ctrl-C, which leaves a read half done
            self.close()
            raise

    def _deliver(self, message: pb.StreamCallsResponse) -> None:
        with self._lock:
            self.last_heard = time.monotonic()
            if message.acknowledged:
                self._permits.put(None)
            for reply in message.replies:
                if waiter := self._waiters.pop(reply.id, None):
                    waiter.put(reply)
            if self.worker is None:
                self.worker = message.worker
                self._changed.notify_all()
            self._reading, self._caller_deadline = False, math.inf
            if self._waiters:
                self._changed.notify_all()
        if message.closing:
            self.drain()
