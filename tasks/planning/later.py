"""Values that only workers will have, and what a call with such arguments depends on."""

import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, is_dataclass, replace
from functools import lru_cache, partial
from typing import Any, Generic, Protocol, TypeVar

from pydantic import BaseModel

from patchyard.storage.cache import Array, Entry, fingerprint
from patchyard.tasks.planning.units import Stage

T_co = TypeVar("T_co", covariant=True)
T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Later(Generic[T_co]):
    """A value that a worker can read once some stages are finished."""

    read: Callable[[], T_co]
    """A call that is small enough to send."""
    needs: Sequence[Stage]
    identity: Any = None
    """What decides it, besides the keys of those stages."""
    labels: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    """The dimensions along which its `sel` divides it, for a map over them."""

    def whole(self) -> "Later[T_co]":
        """For a function that needs all of it in every cell of a map."""
        return Later(self.read, self.needs, self.identity)

    def part(self, *identity: Any) -> "Later[T_co]":
        """For a reader of one part of it, which `identity` holds: the rest changes no key."""
        return replace(self, needs=[need.part(*identity) for need in self.needs], identity=None)

    def shared(self) -> "Later[T_co]":
        """A worker keeps it for its next units, which must not change it."""
        name = tuple(need.entry for need in self.needs), fingerprint(self.identity)
        return replace(self, read=partial(_recent, _Named(name, self.read)))


@dataclass(frozen=True)
class _Named:
    name: Any
    read: Callable[[], Any] = field(compare=False)


@lru_cache(maxsize=2)
def _recent(value: _Named) -> Any:
    return value.read()


@dataclass(frozen=True)
class _Unread:
    """A `Later` on its way to a worker, without its stages."""

    read: Callable[[], Any]


@dataclass(frozen=True)
class Call:
    """A function and its arguments. Any of those may be a `Later`, or a list or dict of them."""

    function: Callable[..., Any]
    args: Sequence[Any]
    kwargs: Mapping[str, Any]

    @property
    def needs(self) -> list[Stage]:
        return [need for each in _laters([self.args, self.kwargs]) for need in each.needs]

    @property
    def name(self) -> str:
        """The function's, after its package's, as a kind of cache entry."""
        package = self.function.__module__.split(".")[-2:][0]
        return f"{package}-{self.function.__name__.strip('_')}".replace("_", "-")

    @property
    def identity(self) -> Any:
        return identity_of([self.function, self.args, self.kwargs])

    def sendable(self) -> "Call":
        args, kwargs = _replaced(
            [[*self.args], self.kwargs], Later, lambda each: _Unread(each.read)
        )
        return Call(self.function, args, kwargs)

    def arguments(self) -> tuple[list[Any], dict[str, Any]]:
        """Those of a sendable call, read."""
        args, kwargs = _replaced([self.args, self.kwargs], _Unread, lambda each: each.read())
        return args, kwargs

    def __call__(self) -> Any:
        args, kwargs = self.arguments()
        return self.function(*args, **kwargs)


def later(function: Callable[..., T], /, *args: Any, **kwargs: Any) -> Later[T]:
    """What a cheap call gives. Every worker that needs it makes the call, and nothing is cached."""
    call = Call(function, args, kwargs)
    return Later(call.sendable(), call.needs, call.identity)


def handle(value: T, *needs: Stage) -> Later[T]:
    """Something that reads these stages by itself, such as an array of the cache or an encoder."""
    return Later(partial(_itself, value), needs, getattr(value, "name", None))


class Rows(Protocol):
    def take(self, rows: Array, /) -> Array: ...


def rows_of(array: Rows, stage: Stage, rows: Array) -> Later[Array]:
    return later(_take, handle(array, stage), rows)


def _take(array: Rows, rows: Array) -> Array:
    return array.take(rows)


def unpacked(kind: Callable[..., T], arrays: Mapping[str, Array]) -> T:
    """A dataclass from its fields, which `Planner.keep` has kept."""
    return kind(**arrays)


def _itself(value: T) -> T:
    return value


def _laters(value: Any) -> Iterator[Later[Any]]:
    if isinstance(value, Later):
        yield value
    elif type(value) in (list, tuple, dict):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _laters(each)


def _replaced(value: Any, kind: type, change: Callable[[Any], Any]) -> Any:
    if isinstance(value, kind):
        return change(value)
    if type(value) in (list, tuple):
        return type(value)(_replaced(each, kind, change) for each in value)
    if type(value) is dict:
        return {key: _replaced(each, kind, change) for key, each in value.items()}
    return value


def identity_of(value: Any) -> Any:
    """What `fingerprint` takes, for all that decides a value."""
    if isinstance(value, Later):
        return [[need.key for need in value.needs], value.identity]
    if isinstance(value, Entry):
        raise TypeError("pass what lies in the cache as a Later, so that its stage is waited for")
    if isinstance(value, BaseModel):
        return value.model_dump(mode="json")
    if isinstance(value, Mapping):
        return [[key, identity_of(each)] for key, each in value.items()]
    if isinstance(value, list | tuple | range):
        return [identity_of(each) for each in value]
    if callable(value):
        bound = inspect.ismethod(value) and not inspect.isclass(value.__self__)
        if bound or "<" in getattr(value, "__qualname__", "<"):
            raise TypeError(f"the name of {value} does not say what it computes: pass a function")
        return f"{value.__module__}.{value.__qualname__}"
    if is_dataclass(value):
        return [identity_of(getattr(value, each.name)) for each in fields(value)]
    return value
