"""No lock is held while a caller or a pipe has control."""

import io
import subprocess

import pytest

from cowtask.runner import Observer, Workspace
from cowtask.runner.state import locks
from support.project import TASK


@pytest.fixture(autouse=True)
def no_patience(monkeypatch):
    """To wait for a lock is to fail."""
    monkeypatch.setattr(locks, "PATIENCE_SECONDS", 0)


def test_a_diff_outlasts_all_that_its_reader_does(project):
    project.sh("echo 1 > a; echo 2 > b")
    diffs = project.task().diff()
    first = next(diffs)
    project.task().rollback()
    project.task().remove()
    project.workspace.gc()
    assert [each.hunks[0].lines for each in (first, *diffs)] == [(b"+1\n",), (b"+2\n",)]


def test_so_does_that_of_a_checkpoint(project):
    project.sh("echo 1 > a; echo 2 > b")
    project.task().commit()
    assert [project.workspace.gc() and each.path for each in project.workspace.diff(1)] == [
        "a",
        "b",
    ]


@pytest.mark.parametrize("command", [["diff"], ["diff", "--json"], ["show", "--file", "long"]])
def test_a_pipe_that_nobody_reads_blocks_no_other_task(project, command, monkeypatch):
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    project.sh("seq 40000 > long; touch z", "one")
    project.sh("touch b", "two")
    with subprocess.Popen(
        [TASK, *command, "one"], cwd=project.root, stdout=subprocess.PIPE
    ) as pager:
        pager.stdout.read(1)
        assert project.task("two").rollback().paths == ("b",)
        assert pager.poll() is None
        pager.stdout.close()
        assert pager.wait() == 141


def test_a_stream_that_is_being_written_blocks_nobody(project):
    project.sh("touch b", "two")

    class Slow(io.BytesIO):
        def read(self, size=-1):
            project.task("two").rollback()
            return super().read(size)

    project.task("one").write("a", Slow(b"text"))
    assert (project.in_copy("a", "one"), project.changes("two")) == ("text", {})


def test_whoever_hears_a_notice_may_run_a_command(project):
    project.configure('keep = "1 B"')
    project.sh("echo 1 > a")
    heard = []

    class Listener(Observer):
        def notice(self, message):
            heard.append((message, project.workspace.gc()))

    for text in (b"2", b"3"):
        Workspace(project.root, observer=Listener()).task().write("a", text)
    assert "can no longer be undone" in heard[0][0]
