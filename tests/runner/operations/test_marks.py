"""What the timeline marks as undone stays true."""

import pytest


def undone(project):
    steps = project.task().timeline().steps
    return [(step.step, file.path) for step in steps for file in step.files if file.undone]


@pytest.mark.parametrize("later", ["rm tmp", "mv tmp other"])
def test_redo_does_not_bring_back_what_a_later_step_removed(project, later):
    project.sh("echo t > tmp; echo k > keep")
    project.sh(later)
    before = project.changes()
    assert project.task().undo(step=1).notes[0] == "tmp: stays as step 2 left it"
    assert undone(project) == [(1, "keep")]
    project.task().redo()
    assert project.changes() == before


def test_undoing_an_undo_clears_its_marks(project):
    project.sh("echo 1 > a")
    project.task().undo(step=1)
    project.task().undo(step=2)
    assert undone(project) == [(2, "a")]
    project.task().undo(turn=1)
    assert project.changes() == {}


def test_going_back_marks_the_later_steps_until_it_is_undone(project):
    for number in (1, 2, 3):
        project.sh(f"echo {number} > a")
    back = project.task().back(1)
    assert undone(project) == [(2, "a"), (3, "a")]
    project.task().undo(step=back.step)
    assert (undone(project), project.in_copy("a")) == ([(4, "a")], "3\n")
    project.task().back(0)
    assert {(1, "a"), (2, "a"), (3, "a")} <= set(undone(project))


def test_the_command_that_reverses_a_partial_redo_takes_only_that_part(project):
    project.sh("echo 1 > a; echo 1 > b")
    project.task().undo(step=1, only=["a"])
    hint = project.cli("redo").stdout.split("`")[1]
    project.cli(*hint.split()[1:])
    assert project.changes() == {"b": "created"}
    assert (1, "a") in undone(project)
