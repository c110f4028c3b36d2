"""Sharing a job among processes."""

import errno
import os
import signal

import pytest

from cowtask.sandbox.errors import SandboxError
from cowtask.sandbox.shadow.cores import on_all_cores


@pytest.fixture(autouse=True)
def three_cores(monkeypatch):
    monkeypatch.setattr(os, "cpu_count", lambda: 3)


def test_every_batch_is_done_once_in_other_processes():
    results = list(on_all_cores(lambda n: (n, os.getpid(), bytes(10_000 * n)), range(30)))
    assert sorted((n, len(data)) for n, _, data in results) == [(n, 10_000 * n) for n in range(30)]
    assert len({pid for _, pid, _ in results} - {os.getpid()}) == 3


def test_an_error_arrives_with_its_path():
    def work(number):
        if number == 17:
            raise OSError(errno.ENOSPC, "No space left on device", "some/file")

    with pytest.raises(OSError, match="some/file") as failure:
        list(on_all_cores(work, range(30)))
    assert failure.value.errno == errno.ENOSPC


def failing_with(fail, batches=30):
    """The error of a job in which one batch calls `fail`."""
    with pytest.raises(Exception) as failure:
        list(on_all_cores(lambda number: number == 2 and fail(), range(batches)))
    return failure.value


def raising(error):
    def fail():
        raise error

    return fail


@pytest.mark.parametrize(
    "error",
    [
        ValueError("embedded null byte"),
        KeyError("name"),
        MemoryError(),
        OSError("has no number"),
        OSError(errno.EXDEV, "Invalid cross-device link", b"caf\xe9", None, "other"),
        OSError(errno.EBADF, "Bad file descriptor", 7),
        SandboxError("cannot copy \udce9", "try this"),
    ],
    ids=lambda error: type(error).__name__,
)
def test_any_error_arrives_as_it_would_without_other_processes(error):
    arrived = failing_with(raising(error))
    assert (type(arrived), str(arrived)) == (type(error), str(error))
    assert vars(error).items() <= vars(arrived).items()
    assert "in fail\n" in arrived.__notes__[0]


class NeedsTwoArguments(Exception):
    def __init__(self, path, why):
        super().__init__(f"{path} {why}")


@pytest.mark.parametrize(
    ("fail", "cause"),
    [
        (raising(NeedsTwoArguments("a", "is odd")), "failed: NeedsTwoArguments: a is odd"),
        (raising(ValueError(n for n in ())), "failed: ValueError: <generator"),
        (raising(SystemExit(0)), "failed: SystemExit: 0"),
        (raising(KeyboardInterrupt()), "failed: KeyboardInterrupt"),
        (object, "could not hand over its result: unmarshallable object"),
        (lambda: os._exit(9), "ended early, with exit code 9"),
        (lambda: os._exit(0), "ended early, with exit code 0"),
        (lambda: os.kill(os.getpid(), signal.SIGKILL), "was ended by signal 9 (Killed"),
    ],
)
def test_any_other_end_of_a_process_is_a_failure_with_its_cause(fail, cause):
    error = failing_with(fail)
    assert isinstance(error, ChildProcessError)
    assert f"a process that was reading or copying files {cause}" in str(error)


@pytest.mark.parametrize("batches", [3, 30], ids=["alone", "forked"])
def test_a_stray_stop_is_not_the_end_of_the_job(batches):
    assert isinstance(failing_with(raising(StopIteration()), batches).__cause__, StopIteration)


def test_a_fork_that_fails_leaves_nothing_open(monkeypatch):
    forks = iter([os.fork, raising(BlockingIOError(errno.EAGAIN, "Try again"))])
    monkeypatch.setattr(os, "fork", lambda: next(forks)())
    before = set(os.listdir("/dev/fd"))
    with pytest.raises(BlockingIOError):
        list(on_all_cores(abs, range(30)))
    assert set(os.listdir("/dev/fd")) <= before


def test_children_that_the_kernel_reaps_are_no_error():
    previous = signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    try:
        assert sorted(on_all_cores(abs, range(30))) == list(range(30))
        assert str(failing_with(lambda: os._exit(9))).endswith("ended early")
    finally:
        signal.signal(signal.SIGCHLD, previous)
