"""The threads of one run. Kernels release the GIL, so plain threads use all cores."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from numbers import Integral
from typing import Self, TypeVar

from segfuse._runtime.cores import available_cores
from segfuse.errors import InputError

Item = TypeVar("Item")
Answer = TypeVar("Answer")
Other = TypeVar("Other")


class Threads:
    """A pool of `count` threads, by default one per core. With one, the caller does the work."""

    def __init__(self, count: int | None = None) -> None:
        if count is not None and (not isinstance(count, Integral) or count < 1):
            raise InputError(f"threads={count!r}: give a whole number from 1, or None for all")
        self.count = int(count or 0) or available_cores()
        self._pool = ThreadPoolExecutor(self.count, "segfuse")
        self._helpers = ThreadPoolExecutor(max(1, self.count - 1), "segfuse")  # beside the caller

    def map(self, work: Callable[[Item], Answer], items: Iterable[Item]) -> Iterator[Answer]:
        """The answers in the order of the items, each as soon as it is ready."""
        return map(work, items) if self.count == 1 else self._pool.map(work, items)

    def share(self, work: Callable[[Item], Answer], items: Sequence[Item]) -> list[Answer]:
        """The same for quick work: all threads, the caller too, take items until none are left."""
        pending = iter(list(enumerate(items)))  # a list's iterator gives each to one thread only
        answers: dict[int, Answer] = {}

        def take() -> None:
            for index, item in pending:
                answers[index] = work(item)

        others = [self._helpers.submit(take) for _ in range(min(self.count, len(items)) - 1)]
        take()
        for other in others:
            other.result()
        return [answers[index] for index in range(len(items))]

    def both(
        self, first: Callable[[], Answer], second: Callable[[], Other]
    ) -> tuple[Answer, Other]:
        """The answers to two pieces of quick work, side by side."""
        later = second if self.count == 1 else self._helpers.submit(second).result
        return first(), later()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._pool.shutdown(cancel_futures=True)
        self._helpers.shutdown(wait=False, cancel_futures=True)


ALONE = Threads(1)
