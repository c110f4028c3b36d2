"""A program that uses the API may have handlers for signals of its own."""

import signal

import pytest


@pytest.mark.timeout(method="thread")
def test_they_do_not_fail_a_write_to_the_copy(project):
    # An overlay gives up on copying a file for its rename if any signal is waiting.
    files = {f"f{number}": "x" * 200_000 for number in range(30)}
    project.write(files).sh("touch own")
    project.write({name: text + "y" for name, text in files.items()})
    former = signal.signal(signal.SIGALRM, lambda *_: None)
    signal.setitimer(signal.ITIMER_REAL, 0.0005, 0.0005)
    try:
        project.task().sync()
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, former)
    assert project.sh("tail -c1 f29") == "y"
