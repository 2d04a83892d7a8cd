"""Fields of a dataclass that are computed when they are first read."""

from collections.abc import Callable, Iterable
from functools import cache, partial
from typing import Any


class _Deferrable:
    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __set__(self, instance: object, value: object) -> None:
        vars(instance)[self.name] = value

    def __get__(self, instance: object, owner: type) -> object:
        if instance is None:
            return None  # the field's default
        if callable(value := vars(instance)[self.name]):
            value = vars(instance)[self.name] = value()
        return value


def deferrable() -> Any:
    """A field that is None by default, and may be given a function in place of its value."""
    return _Deferrable()


def deferred(names: Iterable[str], compute: Callable[[], object]) -> dict[str, Any]:
    """Such functions, for attributes of one result, which is computed at most once."""
    once = cache(compute)
    return {name: partial(lambda name: getattr(once(), name), name) for name in names}
