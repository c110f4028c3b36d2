"""Sharing a long job of small system calls among the cores.

Threads would hand the interpreter to each other at every call, which costs more than the calls.
"""

import marshal
import os
import select
import warnings
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import suppress
from typing import Any, NoReturn, TypeVar

T = TypeVar("T")
Result = TypeVar("Result")

_BATCHES_A_PROCESS = 5
_MOST_PROCESSES = 8
_LENGTH = 4


def in_batches(items: Sequence[T], size: int) -> list[Sequence[T]]:
    return [items[start : start + size] for start in range(0, len(items), size)]


def on_all_cores(
    work: Callable[[T], Result], batches: Sequence[T]
) -> Generator[Result, None, None]:
    """Each batch's result, in any order.

    `work` may be forked, so it takes no lock and returns plain values.
    """
    count = min(os.cpu_count() or 1, len(batches) // _BATCHES_A_PROCESS, _MOST_PROCESSES)
    if count < 2:
        yield from map(work, batches)
        return
    children: dict[int, int] = {}
    try:
        for share in range(count):
            reading, writing = os.pipe()
            with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
                pid = os.fork()
            if pid == 0:
                _work_and_exit(work, batches[share::count], writing, [reading, *children])
            os.close(writing)
            children[reading] = pid
        yield from _listen(list(children), len(batches))
    finally:
        # A child ends at its next report once nobody listens, as it does if we are killed.
        for reading in children:
            os.close(reading)
        for pid in children.values():
            with suppress(ChildProcessError):  # Whoever started us may have had SIGCHLD ignored.
                os.waitpid(pid, 0)


def _listen(pipes: list[int], expected: int) -> Iterator[Any]:
    poll = select.poll()
    for pipe in pipes:
        poll.register(pipe, select.POLLIN)
    while expected:
        for pipe, _ in poll.poll():
            if not (report := _read(pipe, int.from_bytes(_read(pipe, _LENGTH)))):
                poll.unregister(pipe)
                pipes.remove(pipe)
                continue
            error, result = marshal.loads(report)
            if error:
                raise OSError(*error)
            expected -= 1
            yield result
        if expected and not pipes:
            raise ChildProcessError("a process that was reading or copying files ended early")


def _read(pipe: int, size: int) -> bytes:
    """Nothing, unless all of it comes."""
    data = b""
    while len(data) < size:
        if not (more := os.read(pipe, size - len(data))):
            return b""
        data += more
    return data


def _work_and_exit(
    work: Callable[[T], object], batches: Sequence[T], pipe: int, others: list[int]
) -> NoReturn:
    def report(error: object, result: Any) -> None:
        data = marshal.dumps((error, result))  # type: ignore[arg-type]
        with open(pipe, "wb", closefd=False) as out:
            out.write(len(data).to_bytes(_LENGTH) + data)

    try:
        for other in others:
            os.close(other)
        for batch in batches:
            report(None, work(batch))
    except OSError as error:
        name = error.filename and os.fspath(error.filename)
        report((error.errno, error.strerror, name), None)
    finally:
        os._exit(0)
