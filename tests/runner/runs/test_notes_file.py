"""When the notes that a command has read from their file count as told."""

import signal

import pytest


@pytest.mark.parametrize(("end", "code"), [("exit 1", 1), ("kill -9 $$", 128 + signal.SIGKILL)])
def test_a_run_that_does_not_succeed_leaves_its_notes_for_the_next(project, end, code):
    read = 'cat "$COWTASK_NOTES"'
    project.sh("true")
    project.task().tell("Be brief")
    assert project.task().run(["sh", "-c", f"{read}; {end}"]).exit_code == code
    assert project.sh(read) == "Be brief\n"
    assert project.task().queued_notes() == ()
