"""Sharing a long job of small system calls among the cores.

Threads would hand the interpreter to each other at every call, which costs more than the calls.
"""

import os
import pickle
import select
import warnings
from collections.abc import Callable, Generator, Iterator, Sequence
from typing import NoReturn, TypeVar

T = TypeVar("T")

_BATCHES_A_PROCESS = 5
_MOST_PROCESSES = 8
_DONE, _FAILED = b".", b"!"


def on_all_cores(work: Callable[[T], None], batches: Sequence[T]) -> Generator[None, None, None]:
    """Do every batch, and yield once for each. `work` may take no lock, since it is forked."""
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
            os.waitpid(pid, 0)


def _listen(pipes: list[int], expected: int) -> Iterator[None]:
    poll = select.poll()
    for pipe in pipes:
        poll.register(pipe, select.POLLIN)
    while pipes:
        for pipe, _ in poll.poll():
            sign = os.read(pipe, 1)
            if sign == _FAILED:
                with open(pipe, "rb", closefd=False) as rest:
                    raise pickle.load(rest)
            if sign == _DONE:
                expected -= 1
                yield
            else:
                poll.unregister(pipe)
                pipes.remove(pipe)
    if expected:
        raise ChildProcessError("a process that was copying files ended early")


def _work_and_exit(
    work: Callable[[T], None], batches: Sequence[T], pipe: int, others: list[int]
) -> NoReturn:
    try:
        for other in others:
            os.close(other)
        for batch in batches:
            work(batch)
            os.write(pipe, _DONE)
    except OSError as error:
        os.write(pipe, _FAILED + pickle.dumps(error))
    finally:
        os._exit(0)
