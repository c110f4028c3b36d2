"""A process of the helper that fails is a failure of the sandbox, and its cause is named."""

import pytest

from cowtask.runner import UsageError
from cowtask.sandbox.confine import helper
from cowtask.sandbox.errors import SandboxError
from support.boxes import Box
from support.levels import UNCONFINED


@pytest.fixture
def box(tmp_path):
    return Box(tmp_path, UNCONFINED)


def test_a_failure_before_the_command_is_not_its_exit_code(box):
    box.env[""] = "has no name"
    with pytest.raises(SandboxError, match="could not be started: ValueError"):
        box.run("true")


@pytest.mark.parametrize(
    ("broken", "message"),
    [
        ("keeper._follow = lambda *_: 1 / 0", "ended the command: ZeroDivisionError"),
        ("keeper.keep = lambda *_: 1 / 0", "could not be started: ZeroDivisionError"),
        ("warden._watch = lambda *_: 1 / 0", "the sandbox failed: ZeroDivisionError"),
        ("warden._guard = lambda *_: 1 / 0", "could not start: ZeroDivisionError"),
        (
            "fork, first = os.fork, os.getpid();"
            " os.fork = lambda: fork() if os.getpid() == first else os.close(-1)",
            "could not be started: Bad file descriptor",
        ),
    ],
    ids=["following", "keeping", "watching", "guarding", "forking"],
)
def test_each_process_names_its_failure(box, monkeypatch, broken, message):
    start = helper.Helper.__init__

    def start_broken(self, argv):
        patch = f"import os; from inside import keeper, warden; {broken}; main()"
        start(self, [word.replace("main()", patch) for word in argv])

    monkeypatch.setattr(helper.Helper, "__init__", start_broken)
    with pytest.raises(SandboxError, match=message):
        box.run("sleep", "60")


def test_a_zero_byte_in_a_variable_is_refused(project):
    with pytest.raises(UsageError, match="the value of A holds a zero byte"):
        project.task().run(["true"], env={"A": "a\0B=b"})
