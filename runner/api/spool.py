"""Values that are worked out under a lock, and handed to the caller once it is free."""

import pickle
from collections.abc import Iterable, Iterator
from typing import Generic, Self, TypeVar

from cowtask.sandbox import disk

T = TypeVar("T")

_IN_MEMORY = 16 << 20


class Spool(Generic[T]):
    """The caller may take any time over each value, or run another command in between."""

    def __init__(self) -> None:
        self._file = disk.scratch_file(in_memory=_IN_MEMORY)
        self._count = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def extend(self, values: Iterable[T]) -> None:
        for value in values:
            pickle.dump(value, self._file)
            self._count += 1

    def __iter__(self) -> Iterator[T]:
        self._file.seek(0)
        return (pickle.load(self._file) for _ in range(self._count))
