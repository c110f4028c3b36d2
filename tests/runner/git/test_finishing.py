"""After the commit point: kills, races with the user, and git's locks."""

import itertools
import os
import re
import shutil

import pytest

from cowtask.runner.errors import BusyError, TaskError
from cowtask.runner.git.formats import locks
from cowtask.runner.git.transfer import finish
from support import faults

WORK = (
    "echo two > b; git add b; git commit -qm two; git checkout -qb feature; git tag -a v1 -m v1; "
    "echo three > b; git commit -qam three; git config pull.ff only; git branch -D old || true"
)
STATE = "git show-ref --head; git status -sb; git config pull.ff; git reflog --format=%H"


def killed_at(number, names, plan):
    """Run `finish` in a process that dies just before its Nth write. False if it got through."""
    if child := os.fork():
        code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        assert code in (0, 9)
        return code == 9
    calls = itertools.count()

    def dying(call):
        return lambda *args, **more: os._exit(9) if next(calls) == number else call(*args, **more)

    try:
        for name in names:
            setattr(os, name, dying(getattr(os, name)))
        finish.finish(plan)
        os._exit(0)
    finally:
        os._exit(1)


@pytest.mark.parametrize(
    ("start", "calls"),
    [("existing", ["rename", "symlink", "unlink"]), ("moved", ["rename"]), ("new", ["rename"])],
)
def test_finish_can_be_run_again_after_a_kill_at_any_write(repo, start, calls):
    repo.user("rm -rf .git" if start == "new" else "git branch old; git pack-refs --all")
    repo.freeze().agent(f"git init -q; {WORK}")
    if start == "moved":
        repo.user("git commit -q --allow-empty -m mine")
    plan = repo.up_to_commit_point(approve=True)
    saved = repo.root.with_name("saved")
    for folder in (repo.workspace, repo.record):
        shutil.copytree(folder, saved / folder.name)
    finish.finish(plan)
    expected = repo.user(STATE)
    assert repo.log("feature")[:2] == ["three", "two"]

    for number in itertools.count():
        for folder in (repo.workspace, repo.record):
            shutil.rmtree(folder)
            shutil.copytree(saved / folder.name, folder)
        killed = killed_at(number, calls, plan)
        finish.finish(plan)
        repo.assert_sound()
        assert repo.user(STATE) == expected
        assert repo.compare().changes == ()
        if not killed:
            break
    assert number > 4


def test_a_branch_that_moves_after_the_plan_is_made_is_not_overwritten(pair):
    pair.agent("echo two > b; git commit -qam two")
    plan = pair.up_to_commit_point()
    pair.user("git commit -q --allow-empty -m mine")
    assert finish.finish(plan) == [
        "main has moved in the workspace, so the commits are on task/fix"
    ]
    assert (pair.log(), pair.log("task/fix")) == (["mine", "one"], ["two", "one"])
    assert pair.status() == [" M b"]


@pytest.mark.parametrize("name", ["index", "state.json"])
def test_a_damaged_record_does_not_keep_a_plan_from_ending(pair, name):
    pair.agent("echo two > b; git commit -qam two")
    plan = pair.up_to_commit_point()
    (pair.record / name).unlink()
    (pair.record / name).write_bytes(b"damaged")
    (note,) = finish.finish(plan)
    assert note.startswith("the git work has arrived") and "damaged" in note
    assert (pair.log(), pair.status()) == (["two", "one"], [])


@pytest.mark.parametrize(("trouble", "which"), [("record", 0), ("record", 1), ("disk", 0)])
def test_the_hints_of_a_commit_that_cannot_bring_git_work_can_be_pasted(project, trouble, which):
    project.write({"a": "old\n"}).init_git()
    project.sh("echo new > a; git commit -qam two", "fix")
    project.task("fix").status()
    record = next(project.state.glob("tasks/*/copy/git"))
    if trouble == "record":
        (record / "state.json").write_text("{")

    def fail_to_pack(name, arguments):
        if name == "make_folder" and arguments[0] == record / "outgoing":
            faults.fail(name)

    with faults.intercepted(fail_to_pack), pytest.raises(TaskError) as raised:
        project.task("fix").commit()
    command = re.findall("`(.*?)`", raised.value.hint)[which]
    assert command == ("task commit fix --no-git", "task rollback fix")[which]
    project.shell(command)
    assert (project.read("a"), project.changes("fix")) == (("new\n", "old\n")[which], {})


def test_the_lock_of_a_running_git_is_respected(pair, monkeypatch):
    monkeypatch.setattr(locks, "_PATIENCE", 0)
    lock = pair.workspace / ".git/refs/heads/main.lock"
    pair.agent("echo two > b; git commit -qam two")
    lock.touch()
    with pytest.raises(BusyError, match=r"main\.lock"):
        pair.up_to_commit_point()
    lock.unlink()
    plan = pair.up_to_commit_point()
    lock.touch()
    with pytest.raises(BusyError):
        finish.finish(plan)
    assert (list(pair.root.rglob("*.lock")), pair.log()) == ([lock], ["one"])
    lock.unlink()
    finish.finish(plan)
    assert (pair.log(), pair.status()) == (["two", "one"], [])


def test_a_lock_is_never_without_its_mark_where_there_are_no_symlinks(tmp_path, monkeypatch):
    def lock_and_unlock():
        with locks.locked([tmp_path / "index"], "token"):
            assert (tmp_path / "index.lock").read_text() == "cowtask-token"

    monkeypatch.setattr(os, "symlink", lambda *_, **__: faults.fail("make_link"))
    for number in range(len(faults.calls_of(lock_and_unlock))):
        assert faults.killed_at(number, lock_and_unlock)
        lock_and_unlock()
        assert not os.listdir(tmp_path)


def test_git_respects_our_lock(pair):
    with locks.locked([pair.workspace / ".git/index"], "token"):
        assert "index.lock" in pair.user("echo new > b; git add b 2>&1 || true")
