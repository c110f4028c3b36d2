"""Previews, what an approval covers, and the states that the page reads from the API."""

import pytest

from cowtask.runner import StaleReviewError, TaskError, UsageError, as_previewed, preview
from cowtask.runner.state.locks import Lock
from support.terminals import on_terminal

FAILING = 'checks = ["echo 3 tests failed; exit 7"]'
CHECK = "echo 3 tests failed; exit 7"
CODE = "def f():\n    return 1\n\n\ndef g():\n    return 2\n"


def write(project, **files):
    with (task := project.task()).step("edit"):
        for name, text in files.items():
            task.write(name, text.encode())
    return task


@pytest.mark.parametrize(
    "action",
    [
        lambda task: (task.commit,),
        lambda task: (task.rollback,),
        lambda task: (task.back, 1),
    ],
    ids=["commit", "rollback", "back"],
)
def test_other_contents_at_the_same_path_end_a_preview(project, action):
    write(project, a="one")
    call = action(write(project, a="two"))
    shown = preview(*call)
    write(project, a="three")
    with pytest.raises(StaleReviewError):
        as_previewed(shown.digest, *call)
    assert (project.in_copy("a"), project.snapshot()) == ("three", {})
    assert not as_previewed(preview(*call).digest, *call).dry_run


def test_what_has_no_bearing_on_an_action_leaves_its_preview(project):
    task = write(project, a="one")
    shown = preview(task.undo, step=1)
    write(project, b="other")
    as_previewed(shown.digest, task.undo, step=1)
    assert project.changes() == {"b": "created"}


def test_a_command_that_got_the_lock_first_ends_a_preview(project, monkeypatch):
    write(project, a="one")
    task = write(project, a="two")
    shown, take = preview(task.back, 1), Lock.take

    def after_another(lock, *arguments):
        if lock.file.name == "write.lock":
            monkeypatch.setattr(Lock, "take", take)
            project.cli("run", "--", "sh", "-c", "printf three > a")
        return take(lock, *arguments)

    monkeypatch.setattr(Lock, "take", after_another)
    with pytest.raises(StaleReviewError):
        as_previewed(shown.digest, task.back, 1)
    assert project.in_copy("a") == "three"


def test_a_branch_that_moves_while_the_checks_run_ends_a_preview(project):
    project.configure('checks = ["true"]')
    project.init_git().sh("echo a > a; git add a; git commit -qm Theirs")
    project.notices.notice = lambda _: project.git("commit", "-qm", "Mine", "--allow-empty")
    task = project.task()
    with pytest.raises(StaleReviewError):
        as_previewed(preview(task.commit).digest, task.commit)
    assert (project.snapshot(), project.workspace.task_names()) == ({}, ["default"])


def test_an_approval_covers_only_the_checks_that_it_names(project):
    project.configure(FAILING)
    task = write(project, **{"a": "a", "package.json": "{}"})
    result = task.commit(approve=True, despite=["another"])
    assert (result.applied, len(result.held), project.snapshot()) == ((), 2, {})
    result = task.commit(despite=CHECK)
    assert [[c.path for c in part] for part in (result.applied, result.held)] == [
        ["a"],
        ["package.json"],
    ]
    assert project.workspace.history().entries[0].approved == (f"check {CHECK}",)


@pytest.mark.parametrize(
    ("typed", "code", "files", "approved"),
    [
        ("a\nn\n", 3, [], []),
        pytest.param(
            "a\ny\n",
            0,
            ["a", "package.json"],
            [("package.json", f"check {CHECK}")],
            marks=pytest.mark.slow,
        ),
        pytest.param("r\ny\n", 3, ["a"], [(f"check {CHECK}",)], marks=pytest.mark.slow),
    ],
)
def test_the_terminal_asks_again_when_a_check_fails(project, typed, code, files, approved):
    project.configure(FAILING)
    write(project, **{"a": "a", "package.json": "{}"})
    said = on_terminal(project, typed, "commit", code=code, NO_COLOR="1")
    assert "+ a" in said.partition("  3 tests failed")[2].partition("commit that?")[0]
    assert sorted(project.snapshot()) == files
    assert [entry.approved for entry in project.workspace.history().entries] == approved


@pytest.mark.parametrize("diverted", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_a_squash_that_a_check_holds_changes_nothing(project, diverted):
    project.init_git().sh("touch a; git add a; git commit -qm Theirs")
    project.git("commit", "-qm", "Mine", "--allow-empty")
    task = project.task()
    if diverted:
        task.commit()
    project.configure(FAILING)
    before = task.status().digest, project.git("show-ref")
    assert not task.commit(squash=True).checks[0].passed
    assert (task.status().digest, project.git("show-ref")) == before


def fates(task):
    steps = (step for step in task.timeline().steps if step.kind == "work")
    return [(file.rolled_back, file.partly_rolled_back) for step in steps for file in step.files]


def test_a_rollback_marks_the_steps_whose_work_it_took(project):
    project.write({"a.py": CODE})
    write(project, **{"a.py": CODE.replace("1", "10")})
    task = write(project, **{"a.py": CODE.replace("1", "10").replace("2", "20")})
    for only, marks in (
        ("a.py::g", [(None, False), (3, False)]),
        ("a.py::f", [(None, True), (None, False)]),
        ("a.py", [(7, False), (7, False)]),
    ):
        step = task.rollback(only=only).step
        assert fates(task) == marks
        task.undo(step=step)
        assert fates(task) == [(None, False)] * 2
    task.commit(only="a.py::f")
    task.rollback()
    assert [fate != (None, False) for fate in fates(task)] == [False, True]


def test_a_note_is_replaced_or_withdrawn_only_while_it_is_queued(project):
    task = write(project, a="a")
    task.tell("first")
    (number,) = task.notes()
    assert task.withdraw_note(number, dry_run=True) == "first"
    task.tell("second", replacing=number)
    with pytest.raises(TaskError, match="not queued"):
        task.tell("third", replacing=number)
    assert task.queued_notes() == ("second",)
    assert task.withdraw_note(*task.notes()) == "second"
    assert project.sh('cat "$COWTASK_NOTES"') == ""


def test_the_command_line_lists_and_withdraws_notes_and_excuses_one_check(project):
    project.configure(FAILING)
    write(project, a="a").tell("Be brief")
    assert project.json("note", "--list")["notes"] == [{"number": 1, "text": "Be brief"}]
    assert project.cli("note", "--withdraw", "1").stdout == "withdrew note 1: Be brief\n"
    said = project.cli("commit", "--approve", "--despite", "true", code=3).stdout
    assert (f"adding `--despite '{CHECK}'`" in said, project.snapshot()) == (True, {})


def test_one_git_commit_is_read_by_its_id(project):
    project.init_git().sh("for n in a b; do touch $n; git add $n; git commit -qm Same; done")
    task = project.task()
    (line,) = (line for line in task.git_work() if line.commits)
    assert [[each.path for each in task.diff(commits=id)] for id in line.commit_ids] == [
        ["b"],
        ["a"],
    ]
    with pytest.raises(UsageError, match="no git commit"):
        list(task.diff(commits="0" * 40))
