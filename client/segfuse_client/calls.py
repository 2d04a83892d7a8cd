"""How one `async def` becomes a method of both clients.

    @call
    async def cutout(self, x: int, y: int) -> bytes:
        job = await resolved(self.wait())
        ...

`job.cutout(3, 4)` is then `bytes` for a `Client`, and a coroutine of them for an `AsyncClient`, at
run time and to a type checker. `@stream` does the same for an asynchronous generator.
"""

from collections.abc import AsyncGenerator, Callable, Generator
from functools import wraps
from inspect import isawaitable
from typing import Any, Concatenate, Generic, ParamSpec, Protocol, TypeVar, cast, overload

from segfuse_client.connection import Connection
from segfuse_client.modes import Async, Mode, Sync, Work

P = ParamSpec("P")
T = TypeVar("T")
R_co = TypeVar("R_co", covariant=True)


class Handle(Generic[Mode]):
    """Something on a server, whose calls wait in the way of its connection's mode."""

    def __init__(self, connection: Connection[Mode]) -> None:
        self._connection = connection

    @property
    def _mode(self) -> Mode:
        return self._connection.mode


class Pending(Generic[R_co]):
    """To a type checker, what a call gives where the mode is not known: see `resolved`."""


class Call(Protocol[P, R_co]):
    @overload
    def __get__(self, of: None, owner: type) -> Callable[Concatenate[Any, P], Any]: ...
    @overload
    def __get__(self, of: Handle[Sync], owner: type) -> Callable[P, R_co]: ...
    @overload
    def __get__(self, of: Handle[Async], owner: type) -> Callable[P, Work[R_co]]: ...
    @overload
    def __get__(self, of: Handle[Mode], owner: type) -> Callable[P, Pending[R_co]]: ...


class Stream(Protocol[P, R_co]):
    @overload
    def __get__(self, of: None, owner: type) -> Callable[Concatenate[Any, P], Any]: ...
    @overload
    def __get__(self, of: Handle[Sync], owner: type) -> Callable[P, Generator[R_co]]: ...
    @overload
    def __get__(self, of: Handle[Async], owner: type) -> Callable[P, AsyncGenerator[R_co]]: ...


def call(body: Callable[Concatenate[Any, P], Work[T]]) -> Call[P, T]:
    @wraps(body)
    def method(self: Handle[Any], /, *args: P.args, **kwargs: P.kwargs) -> object:
        return self._mode.call(body(self, *args, **kwargs))

    return cast(Call[P, T], method)


def stream(body: Callable[Concatenate[Any, P], AsyncGenerator[T]]) -> Stream[P, T]:
    @wraps(body)
    def method(self: Handle[Any], /, *args: P.args, **kwargs: P.kwargs) -> object:
        return self._mode.stream(body(self, *args, **kwargs))

    return cast(Stream[P, T], method)


async def resolved(given: Pending[T]) -> T:
    """The result of one call within another, which a `Sync` mode has already waited for."""
    return cast(T, await given if isawaitable(given) else given)
