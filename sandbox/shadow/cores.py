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
_WORKER = "a process that was reading or copying files"


def in_batches(items: Sequence[T], size: int) -> list[Sequence[T]]:
    return [items[start : start + size] for start in range(0, len(items), size)]


def on_all_cores(
    work: Callable[[T], Result], batches: Sequence[T]
) -> Generator[Result, None, None]:
    """Each batch's result, in any order.

    `work` may be forked, so it takes no lock and returns plain values. What it raises is raised
    here. Any other end of a process is a `ChildProcessError` that names the cause.
    """
    count = min(os.cpu_count() or 1, len(batches) // _BATCHES_A_PROCESS, _MOST_PROCESSES)
    if count < 2:
        for batch in batches:  # `map` would take a StopIteration from `work` for its own end.
            yield work(batch)
        return
    children: dict[int, int] = {}
    owed: dict[int, int] = {}
    try:
        for number in range(count):
            share = batches[number::count]
            reading, writing = os.pipe()
            owed[reading] = len(share)
            try:
                with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
                    pid = os.fork()
                if pid == 0:
                    _work_and_exit(work, share, writing, list(owed))
                children[reading] = pid
            finally:
                os.close(writing)
        yield from _listen(children, owed)
    finally:
        # A child ends at its next report once nobody listens, as it does if we are killed.
        for reading in owed:
            os.close(reading)
        for pid in children.values():
            _wait(pid)


def _listen(children: dict[int, int], owed: dict[int, int]) -> Iterator[Any]:
    """Each pipe has a child, which owes so many results."""
    poll = select.poll()
    for pipe in children:
        poll.register(pipe, select.POLLIN)
    while any(owed.values()):
        for pipe, _ in poll.poll():
            if not (report := _read(pipe, int.from_bytes(_read(pipe, _LENGTH)))):
                raise ChildProcessError(f"{_WORKER} {_early_end(_wait(children.pop(pipe)))}")
            failure, result = marshal.loads(report)
            if failure:
                raise _restored(*failure)
            owed[pipe] -= 1
            if not owed[pipe]:
                poll.unregister(pipe)
            yield result


def _wait(pid: int) -> int | None:
    try:
        return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    except ChildProcessError:  # Whoever started us may have had SIGCHLD ignored.
        return None


def _early_end(code: int | None) -> str:
    import signal

    if code is None:
        return "ended early"
    if code < 0:
        return f"was ended by signal {-code} ({signal.strsignal(-code)})"
    return f"ended early, with exit code {code}"


def _read(pipe: int, size: int) -> bytes:
    """Read exactly this many bytes, or return none if the pipe closes first."""
    data = b""
    while len(data) < size:
        if not (more := os.read(pipe, size - len(data))):
            return b""
        data += more
    return data


def _work_and_exit(
    work: Callable[[T], object], batches: Sequence[T], pipe: int, others: list[int]
) -> NoReturn:
    def report(failure: object, result: Any) -> None:
        try:
            data = marshal.dumps((failure, result))  # type: ignore[arg-type]
        except ValueError as error:
            raise ChildProcessError(f"{_WORKER} could not hand over its result: {error}") from None
        with open(pipe, "wb", closefd=False) as out:
            out.write(len(data).to_bytes(_LENGTH) + data)

    try:
        for other in others:
            os.close(other)
        for batch in batches:
            report(None, work(batch))
        os._exit(0)
    except BaseException as error:
        report(_described(error), None)
    finally:
        os._exit(1)


def _described(error: BaseException) -> tuple[bytes, str, str]:
    """An error as itself if it can be pickled, as one line, and as its traceback."""
    import pickle
    import traceback

    pickled = b""
    # A child's SystemExit would end the whole program, perhaps as a success.
    if isinstance(error, Exception):
        with suppress(Exception):
            pickled = pickle.dumps(error)
    summary = ": ".join(filter(None, (type(error).__name__, str(error))))
    return pickled, summary, "".join(traceback.format_exception(error))


def _restored(pickled: bytes, summary: str, trace: str) -> Exception:
    import pickle

    try:
        error: Exception = pickle.loads(pickled)
    except Exception:
        error = ChildProcessError(f"{_WORKER} failed: {summary}")
    error.add_note(f"In {_WORKER}:\n{trace.rstrip()}")
    return error
