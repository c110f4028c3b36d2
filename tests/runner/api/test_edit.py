"""`task edit`, with shell scripts as the editor."""

import os
import re
import shlex
from pathlib import Path

import pytest

from cowtask.runner import BusyError
from support.needs import need_program
from support.project import TASK
from support.waiting_run import running

LINES = "1\n2\n3\n4\n5\n"


@pytest.fixture
def project(project):
    project.write({"a.txt": LINES}).task().write("other", b"")
    return project


def edit(project, script, *more, path="a.txt", code=0):
    env = os.environ | {"VISUAL": f"sh -ec {shlex.quote(script)} editor", "EDITOR": "false"}
    return project.cli("edit", "--file", path, *more, env=env, code=code)


def drafts():
    return list(Path(os.environ["COWTASK_HOME"]).glob("drafts/*/*"))


def kept(text):
    return Path(re.search(r"your text is kept in ([^;\n]+)", text)[1]).read_text()


def test_a_real_editor_makes_a_step_tied_to_no_turn(project):
    env = os.environ | {"VISUAL": "", "EDITOR": f"{need_program('vim')} -u NONE -es +2d +wq"}
    assert project.cli("edit", "--file", "a.txt", env=env).stdout.startswith("edited a.txt")
    assert (project.in_copy("a.txt"), project.read("a.txt")) == ("1\n3\n4\n5\n", LINES)
    step = project.task().timeline().steps[-1]
    assert (step.turn, step.title) == (None, "edit a.txt")
    assert project.task().queued_notes() == ("the user edited a.txt",)
    assert drafts() == []


def test_the_editor_sees_nothing_else_of_the_copy(project):
    project.task().write(".editorconfig", b"")
    assert edit(project, 'ls -A "${1%/*}"').stdout == "a.txt\na.txt is unchanged\n"
    assert len(project.task().timeline().steps) == 2


def test_a_new_file_is_made_only_if_it_has_text(project):
    edit(project, "true", path="new/empty")
    edit(project, 'echo hi > "$1"', path="new/it's $here")
    assert project.changes().keys() == {"other", "new/it's $here"}


def test_what_changed_meanwhile_is_merged(project):
    edit(project, f'sed -i s/1/me/ "$1"; {TASK} run -q -- sed -i s/5/agent/ a.txt; {TASK} gc')
    assert project.in_copy("a.txt") == "me\n2\n3\n4\nagent\n"


def test_a_conflict_keeps_the_text(project):
    result = edit(project, f'sed -i s/1/me/ "$1"; {TASK} run -q -- sed -i s/1/it/ a.txt', code=4)
    assert kept(result.stderr) == "me\n2\n3\n4\n5\n"
    assert project.in_copy("a.txt").startswith("it\n")


def test_an_editor_that_fails_changes_nothing_and_keeps_the_text(project):
    assert kept(edit(project, 'echo mine > "$1"; exit 3', code=1).stderr) == "mine\n"
    assert project.in_copy("a.txt") == LINES


def test_a_removed_task_is_not_made_again(project):
    result = edit(project, f'echo mine > "$1"; {TASK} rm default --force', code=2)
    assert kept(result.stderr) == "mine\n"
    assert project.workspace.task_names() == []


def test_a_busy_task_is_refused_before_the_editor_starts_unless_forced(project):
    with running(project, "cp a.txt seen"):
        assert edit(project, "echo started", code=5).stdout == ""
        edit(project, 'echo forced > "$1"', "--force")
    assert project.in_copy("seen") == "forced\n"


def test_a_task_that_becomes_busy_keeps_the_text(project):
    editing = project.task().edit("a.txt")
    editing.__enter__().write_text("mine")
    with running(project), pytest.raises(BusyError) as caught:
        editing.__exit__(None, None, None)
    assert kept(caught.value.hint) == "mine"


def test_a_clean_task_shows_the_file_as_the_workspace_has_it(project):
    project.task().commit()
    project.write({"a.txt": "newer\n"})
    assert edit(project, 'cat "$1"').stdout.startswith("newer\n")
