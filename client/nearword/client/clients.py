"""The two public clients."""

import copy
from collections.abc import Iterable
from typing import Any, ClassVar, Self, Unpack

from nearword.client.blocking import Blocking
from nearword.client.cache import Cache
from nearword.client.channels import Security, Servers
from nearword.client.queries import Queries
from nearword.client.transport import Transport
from nearword.client.waiters import LoopWaiter, ThreadWaiter, Waiter
from nearword.errors import ConfigurationError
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

        `address` is HOST:PORT, unix:PATH, or a list of HOST:PORT. Calls are spread over all healthy
        servers that it names. `timeout` is the seconds that a call may take, retries included; each
        part of a large batch has that long. `index` names one of the server's indexes, and the
        default is its first. `cache` is how many answers to keep; each is used only while a reply
        in the last second came from the same index. A client with a token can be pickled only if
        `pickle_token` allows the token to be written out.

        Raises `ConfigurationError` for a bad address, timeout, cache, or security argument.
        """
        address = address if isinstance(address, str) else list(address)
        answers = None if cache == 0 else Cache(cache)
        transport = Transport(Servers(address, **security), self._waiter, timeout, answers)
        self._attach(transport.with_index(index))
        self._arguments: dict[str, Any] = dict(
            address=address, cache=cache, pickle_token=pickle_token, **security
        )

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds the arguments, and no connections or cached answers."""
        if self._arguments.get("token") and not self._arguments["pickle_token"]:
            raise ConfigurationError(
                "pickling this client would write out its token;"
                " allow that with pickle_token=True, or make a client in each process"
            )
        transport = self._transport
        return self._arguments | {"index": transport.index or None, "timeout": transport.timeout}

    def __setstate__(self, arguments: dict[str, Any]) -> None:
        _Base.__init__(self, **arguments)

    def __copy__(self) -> Self:
        """A view on the same connections. By default a copy would be made as a pickle is."""
        view = object.__new__(type(self))
        vars(view).update(vars(self))
        return view

    def with_index(self, name: str | None) -> Self:
        """A view of this client, on the same connections, that asks another index.

        None means the server's first. The server is not asked yet, so an unknown name raises
        `UnknownIndexError` only from a query. Raises `ConfigurationError` if it is not text.
        """
        view = copy.copy(self)
        view._attach(self._transport.with_index(name))
        return view

    def with_timeout(self, timeout: float) -> Self:
        """A view of this client, on the same connections, with another timeout.

        Raises `ConfigurationError` unless it is a number of seconds above 0, up to a day.
        """
        view = copy.copy(self)
        view._attach(self._transport.with_timeout(timeout))
        return view

    def _attach(self, transport: Transport) -> None:
        self._transport = transport


class AsyncClient(_Base, Queries):
    """`Client` for asyncio: the same methods, awaited."""

    _waiter = LoopWaiter

    async def close(self) -> None:
        """Disconnect this client and its views. Later queries raise `ConfigurationError`."""
        self._transport.close()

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
    - `ConfigurationError`: the client is closed, or the server is too old to choose an index.
    - `ServerError`: the server failed.
    """

    _waiter = ThreadWaiter

    def __contains__(self, word: str) -> bool:
        return self.contains(word)

    def close(self) -> None:
        """Disconnect this client and its views. Later queries raise `ConfigurationError`."""
        self._transport.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _attach(self, transport: Transport) -> None:
        self._transport = transport
        self._queries = Queries()
        self._queries._transport = transport
