"""A channel made of queues, on which a test plays the server."""

import queue
import threading
from types import SimpleNamespace

from nearword.client import Client
from nearword.client.transports.grpc import GrpcTransport
from nearword.client.transports.waiters import ThreadWaiter
from nearword.v1 import nearword_pb2 as pb

PATIENCE = 10


class FakeRpc:
    def __init__(self, channel, messages):
        self.ended = threading.Event()
        self.readers = queue.SimpleQueue()
        self._channel, self._responses = channel, queue.SimpleQueue()
        self.say(worker=pb.Worker(name="only", server="fake", count=1))
        threading.Thread(target=self._receive, args=[messages], daemon=True).start()

    def _receive(self, messages):
        for data in messages:
            if self._channel.acknowledges:
                self.say(acknowledged=True)
            for call in pb.StreamCallsRequest.FromString(data).calls:
                self._channel.calls.put((self, call))
        self.cancel()

    def say(self, **fields):
        self._responses.put(pb.StreamCallsResponse(**fields).SerializeToString())

    def answer(self, call, **fields):
        known = pb.CheckWordResponse(known=True).SerializeToString()
        self.say(replies=[pb.Reply(id=call.id, response=known, **fields)], acknowledged=True)

    def __next__(self):
        self.readers.put(threading.current_thread())
        if (data := self._responses.get()) is None:
            raise StopIteration
        return data

    def cancel(self):
        self.ended.set()
        self._responses.put(None)


class FakeChannel:
    """Every stream reaches the same worker."""

    target = "fake"

    def __init__(self):
        self.calls = queue.SimpleQueue()
        self.acknowledges = False
        self.opened = self.ended = 0

    def stream(self, messages):
        self.opened += 1
        return FakeRpc(self, messages)

    def stream_ended(self):
        self.ended += 1

    def close(self):
        pass

    def next_call(self):
        return self.calls.get(timeout=PATIENCE)

    def client(self):
        connector = SimpleNamespace(name="fake", target=lambda: self.target, connect=lambda _: self)
        client = Client(timeout=PATIENCE)
        client._calls.session.transport = GrpcTransport(connector, ThreadWaiter)
        return client
