"""`with task.step(...)`: a program records its own steps."""

import subprocess
import sys

import fsspec
import pytest

from cowtask.runner import BusyError


def outline(task):
    return [(s.turn, s.title, sorted(f.path for f in s.files)) for s in task.timeline().steps]


def test_writes_runs_and_fsspec_make_one_step_that_can_be_undone(project):
    task = project.write({"old": "old"}).task()
    with task.step("build it"):
        task.write("a", b"a")
        task.write("scratch", b"")
        project.sh("cp a b; rm scratch")
        fsspec.filesystem("cowtask", workspace=project.root).pipe("default/c", b"c")
        project.task().delete("old")
    with task.step("tidy up"):
        task.write("d", b"d")
    task.write("e", b"e")

    assert outline(task) == [
        (1, "build it", ["a", "b", "c", "old"]),
        (2, "tidy up", ["d"]),
        (None, "write e", ["e"]),
    ]
    assert all(turn.seconds is not None for turn in task.timeline().turns)
    task.undo(step=1)
    assert project.changes() == {"d": "created", "e": "created"}


def test_an_exception_closes_the_step_and_keeps_its_changes(project):
    task = project.task()
    with pytest.raises(ZeroDivisionError), task.step("half done"):
        task.write("a", b"a")
        raise ZeroDivisionError
    assert outline(task) == [(1, "half done", ["a"])]
    assert task.timeline().turns[0].seconds is not None
    assert [change.path for change in task.commit().applied] == ["a"]


def test_an_open_step_keeps_others_from_committing_or_opening_one(project):
    task = project.task()
    with task.step("thinking"):
        assert project.json("commit", code=5)["error"]["kind"] == "busy"
        with pytest.raises(BusyError, match="already has a step open"), task.step("inner"):
            pass
        with pytest.raises(BusyError):
            task.remove(force=True)
    assert outline(task) == [(1, "thinking", [])]


def test_a_clean_task_follows_the_workspace_when_a_step_opens_and_not_within_it(project):
    project.write({"a": "1"}).sh("true")
    project.write({"a": "2"})
    with project.task().step("read"):
        assert project.in_copy("a") == "2"
        project.write({"a": "3"})
        assert project.sh("cat a") == "2"


def test_a_forced_undo_within_a_step_stays_a_step_of_its_own(project):
    task = project.task()
    with task.step("work"):
        task.write("a", b"a")
        task.undo(step=1, force=True)
        task.write("b", b"b")
    assert outline(task) == [(1, "work", ["a"]), (None, "undo step 1", ["a"]), (1, "work", ["b"])]


def test_a_killed_program_leaves_its_writes_and_no_busy_task(project):
    program = (
        "import os, cowtask.runner as r\n"
        "task = r.Workspace().task(create=True)\n"
        "with task.step('cut off'):\n"
        "    task.write('a', b'a')\n"
        "    os._exit(9)\n"
    )
    assert subprocess.call([sys.executable, "-c", program], cwd=project.root) == 9
    assert outline(project.task()) == [(1, "cut off", ["a"])]
    project.task().commit()
    assert project.read("a") == "a"
