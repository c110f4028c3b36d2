"""Sharing a job among processes."""

import errno
import os
import signal

import pytest

from cowtask.sandbox.shadow.sharing import on_all_cores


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


def test_a_process_that_dies_is_no_success():
    with pytest.raises(ChildProcessError):
        list(on_all_cores(lambda number: number == 17 and os._exit(9), range(30)))


def test_children_that_the_kernel_reaps_are_no_error():
    previous = signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    try:
        assert sorted(on_all_cores(abs, range(30))) == list(range(30))
    finally:
        signal.signal(signal.SIGCHLD, previous)
