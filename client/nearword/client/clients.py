"""The two public clients."""

import asyncio
import copy
from collections.abc import Iterable
from typing import ClassVar, Self, Unpack

from nearword.client.calls import Calls, Session
from nearword.client.decorator import Blocking
from nearword.client.queries import Queries
from nearword.client.transports.servers import Security
from nearword.client.transports.waiters import LoopWaiter, ThreadWaiter, Waiter
from nearword.v1.addresses import DEFAULT_ADDRESS


class _Base:
    _waiter: ClassVar[type[Waiter]]

    def __init__(
        self,
        address: str | Iterable[str] = DEFAULT_ADDRESS,
        *,
        index: str | None = None,
        timeout: float = 10.0,
        cache: int = 0,
        pickle_token: bool = False,
        **security: Unpack[Security],
    ) -> None:
        """Nothing connects until the first call.

        `address` is http://HOST:PORT or https://HOST:PORT for a server's HTTP port, HOST:PORT or
        unix:PATH for gRPC, or a list of one kind. Calls are spread over all healthy servers that it
        names. `timeout` is the seconds that a call may take, retries included; each part of a large
        batch has that long. `index` names one of the server's indexes, and the default is its
        first. `cache` is how many answers to keep; each is used only while a reply in the last
        second came from the same index. A client with a token can be pickled only if
        `pickle_token` allows the token to be written out.

        Raises `ConfigurationError` for a bad address, timeout, cache, or security argument.
        """
        session = Session(address, self._waiter, cache, pickle_token, security)
        self._calls = Calls(session, index, timeout)

    def with_index(self, name: str | None) -> Self:
        """A view of this client, on the same connections, that asks another index.

        None means the server's first. The server is not asked yet, so an unknown name raises
        `UnknownIndexError` only from a query. Raises `ConfigurationError` if it is not text.
        """
        view = copy.copy(self)
        view._calls = Calls(self._calls.session, name, self._calls.timeout)
        return view

    def with_timeout(self, timeout: float) -> Self:
        """A view of this client, on the same connections, with another timeout.

        Raises `ConfigurationError` unless it is a number of seconds above 0, up to a day.
        """
        view = copy.copy(self)
        view._calls = Calls(self._calls.session, self._calls.index, timeout)
        return view


class AsyncClient(_Base, Queries):
    """`Client` for asyncio: the same methods, awaited."""

    _waiter = LoopWaiter

    async def close(self) -> None:
        """Disconnect this client and its views. Later queries raise `ConfigurationError`."""
        await asyncio.to_thread(self._calls.session.close)  # gRPC waits for its streams to end

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()


class Client(_Base, Blocking, Queries):
    """A server's index, with the methods, results and errors of `Index`. Safe across threads.

    Besides the errors that it lists, any query can raise:

    - `UnavailableError`: no server could be reached before the timeout.
    - `DeadlineExceededError`: a server was reached, but did not answer in time.
    - `OverloadedError`: the server refused the call as too busy until the timeout.
    - `AuthenticationError`: the server wants a token, or another one.
    - `UnknownIndexError`: the server has no index of the chosen name.
    - `ConfigurationError`: the client is closed, or the server refuses its address.
    - `ServerError`: the server failed.
    """

    _waiter = ThreadWaiter

    def __contains__(self, word: str) -> bool:
        return self.contains(word)

    def close(self) -> None:
        """Disconnect this client and its views. Later queries raise `ConfigurationError`."""
        self._calls.session.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
