"""All that the streams and the balancer need from the network.

`channels.py` implements these with gRPC, and the tests implement them with queues.
"""

from collections.abc import Iterator
from typing import Protocol

CLOSING_SECONDS = 0.25
"""How long to wait for a stream to end cleanly. It takes one round trip."""


class Rpc(Protocol):
    """The receiving half of one `StreamCalls` stream."""

    def __next__(self) -> bytes:
        """Wait, with no timeout, for a response message. Raises once the stream has ended."""

    def cancel(self) -> object:
        """End the stream, from any thread. This interrupts `__next__`."""


class Channel(Protocol):
    """One connection to each server. Each new stream goes to the next connected one."""

    @property
    def needs_new_lookup(self) -> bool:
        """Whether a new channel would find the servers sooner than this one."""

    def stream(self, messages: Iterator[bytes]) -> Rpc:
        """Open a stream. The channel sends `messages` from a thread of its own."""

    def stream_ended(self, refused: bool) -> None:
        """Called once for each stream. `refused` means that it failed before reaching a server."""

    def close(self) -> None:
        """Give streams a moment to end, and then disconnect, which ends the rest."""


class Connector(Protocol):
    name: str
    """The servers' addresses, for error messages."""

    def connect(self) -> Channel:
        """A channel with connections of its own, so that it may reach other workers."""
