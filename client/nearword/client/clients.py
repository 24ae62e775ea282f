"""The two public clients."""

import copy
import functools
from collections.abc import Callable, Coroutine, Iterable
from typing import Any, ClassVar, Concatenate, ParamSpec, Self, TypeVar, Unpack, cast

from nearword.client.channels import Security, Servers
from nearword.client.mailboxes import LoopMailbox, Mailbox, ThreadMailbox
from nearword.client.queries import Queries
from nearword.client.transport import Transport
from nearword.v1.addresses import DEFAULT_ADDRESS

P = ParamSpec("P")
T = TypeVar("T")


class _Base:
    _mailbox: ClassVar[type[Mailbox]]

    def __init__(
        self,
        address: str | Iterable[str] = DEFAULT_ADDRESS,
        *,
        index: str | None = None,
        timeout: float = 10.0,
        **security: Unpack[Security],
    ) -> None:
        """Nothing connects until the first call.

        `address` is HOST:PORT, unix:PATH, or a list of HOST:PORT. Calls are spread over all healthy
        servers that it names. `timeout` is the seconds that a call may take, retries included; each
        part of a large batch has that long.
        """
        transport = Transport(Servers(address, **security), self._mailbox, timeout)
        self._attach(transport.with_index(index))

    def with_index(self, name: str | None) -> Self:
        """A view of this client, on the same connections, that asks another index."""
        view = copy.copy(self)
        view._attach(self._transport.with_index(name))
        return view

    def with_timeout(self, timeout: float) -> Self:
        """A view of this client, on the same connections, with another timeout."""
        view = copy.copy(self)
        view._attach(self._transport.with_timeout(timeout))
        return view

    def _attach(self, transport: Transport) -> None:
        self._transport = transport


class AsyncClient(_Base, Queries):
    """`Client` for asyncio: the same methods, awaited."""

    _mailbox = LoopMailbox

    async def close(self) -> None:
        self._transport.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()


def _blocking(
    query: Callable[Concatenate[Queries, P], Coroutine[Any, Any, T]],
) -> Callable[Concatenate["Client", P], T]:
    @functools.wraps(query)
    def method(self: "Client", /, *args: P.args, **kwargs: P.kwargs) -> T:
        try:
            query(self._queries, *args, **kwargs).send(None)
        except StopIteration as done:
            return cast(T, done.value)
        raise AssertionError("a ThreadMailbox never suspends")

    return method


class Client(_Base):
    """A server's index, with the methods, results and errors of `Index`. Safe across threads."""

    _mailbox = ThreadMailbox

    info = _blocking(Queries.info)
    indexes = _blocking(Queries.indexes)
    contains = __contains__ = _blocking(Queries.contains)
    vocabulary = _blocking(Queries.vocabulary)
    vectors = _blocking(Queries.vectors)
    similarity = _blocking(Queries.similarity)
    offset_similarity = _blocking(Queries.offset_similarity)
    set_similarity = _blocking(Queries.set_similarity)
    odd_one_out = _blocking(Queries.odd_one_out)
    rank = _blocking(Queries.rank)
    neighbours = _blocking(Queries.neighbours)
    analogy = _blocking(Queries.analogy)
    most_similar = _blocking(Queries.most_similar)
    search = _blocking(Queries.search)
    vectors_many = _blocking(Queries.vectors_many)
    similarity_many = _blocking(Queries.similarity_many)
    neighbours_many = _blocking(Queries.neighbours_many)
    analogy_many = _blocking(Queries.analogy_many)

    def close(self) -> None:
        self._transport.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _attach(self, transport: Transport) -> None:
        self._transport = transport
        self._queries = Queries()
        self._queries._transport = transport
