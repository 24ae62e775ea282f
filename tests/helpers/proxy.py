"""A TCP proxy on loopback whose connections can go silent, as when a router forgets them."""

import selectors
import socket
import threading
from contextlib import suppress

from nearword.v1.addresses import Address


class Proxy:
    def __init__(self, target_address):
        self._target = Address.parse(target_address)
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self._listener.getsockname()[1]}"
        self.connections = 0
        """How many were accepted so far."""
        self.ignored = set()
        """The silent connections on which a client has sent something, by number."""
        self._silent_up_to = 0
        self._closed = threading.Event()
        self._acceptor = threading.Thread(target=self._accept, daemon=True)

    def __enter__(self):
        self._acceptor.start()
        return self

    def __exit__(self, *_):
        self._closed.set()
        self._acceptor.join()
        self._listener.close()

    def silence(self, and_next=0):
        """Existing connections stop forwarding, and stay open. New ones work."""
        self._silent_up_to = self.connections + and_next

    def _accept(self):
        self._listener.settimeout(0.1)
        while not self._closed.is_set():
            with suppress(TimeoutError):
                near, _ = self._listener.accept()
                self.connections += 1
                arguments = near, self.connections
                threading.Thread(target=self._forward, args=arguments, daemon=True).start()

    def _forward(self, near, number):
        with (
            suppress(OSError),
            near,
            socket.create_connection(self._target) as far,
            selectors.DefaultSelector() as selector,
        ):
            for source, sink in (near, far), (far, near):
                source.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                selector.register(source, selectors.EVENT_READ, sink)
            while not self._closed.is_set():
                for key, _ in selector.select(0.1):
                    if number <= self._silent_up_to:
                        if key.fileobj is near and near.recv(1):
                            self.ignored.add(number)
                        self._closed.wait()
                        return
                    if not (data := key.fileobj.recv(2**16)):
                        return
                    key.data.sendall(data)
