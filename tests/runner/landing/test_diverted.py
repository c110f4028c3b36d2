"""A landing finishes what a bare commit has diverted."""

import sqlite3
from contextlib import closing

import pytest

from cowtask.runner import ConflictError
from support.team import LINES, commit, edit

each_way = pytest.mark.parametrize("way", [{"rebase": True}, {"squash": True, "message": "one"}])


@pytest.mark.parametrize("between", ["", "true", "git commit -q --allow-empty -m later"])
def test_it_finishes_a_commit_that_was_diverted(team, between):
    team.sh(f"{commit('a.txt', 1, 'one')}; {commit('a.txt', 9, 'two')}; echo new > new")
    team.colleague(commit("a.txt", 20, "theirs"))
    (hint,) = (line for line in team.cli("commit").stdout.splitlines() if line.startswith("hint:"))
    assert team.dirty() == [" M a.txt", "?? new"]
    if between:
        team.sh(between)
    team.shell(hint.split("`")[1])
    later = ["later"] * ("later" in between)
    assert (team.log(), team.dirty()) == ([*later, "two", "one", "theirs", "start"], ["?? new"])
    assert team.git("branch", "--format=%(refname:short)").split() == ["main"]
    team.task().undo()
    assert (team.log(), team.log("task/default")[0]) == (["theirs", "start"], "two")
    assert team.task().commit(rebase=True).landing.commits == ("two", "one")


def test_a_diverted_commit_that_was_undone_does_not_come_back(team):
    team.sh(commit("a.txt", 1, "unwanted"))
    team.colleague(commit("b.txt", 1, "theirs"))
    team.task().commit()
    team.task().undo()
    team.sh(commit("c.txt", 1, "wanted"))
    team.task().commit(rebase=True)
    assert (team.log(), team.dirty()) == (["wanted", "theirs", "start"], [])


@each_way
@pytest.mark.parametrize("kept", [True, False], ids=["now", "by an earlier release"])
@pytest.mark.parametrize("how", ["git reset -q --hard HEAD~", "git checkout -qb other HEAD~"])
def test_commits_that_the_user_has_left_do_not_come_along(team, way, how, kept):
    team.user(commit("c.txt", 1, "left"))
    team.sh(commit("a.txt", 1, "one"))
    team.user(how)
    team.task().commit()
    if not kept:
        with closing(sqlite3.connect(team.state / "ledger.db")) as db, db:
            db.execute("UPDATE records SET git = NULL")
    team.task().commit(**way)
    assert (team.log(), team.dirty(), team.read("c.txt")) == (["one", "start"], [], LINES)


@each_way
def test_the_users_work_stays_out_after_a_sync_and_a_touch_up(team, way):
    team.user(f"{edit('a.txt', 20, 'mine')}; echo private > notes")
    team.sh(f"{edit('a.txt', 1, 'one')}; git add -A; git commit -qm one")
    team.user(commit("b.txt", 1, "moved"))
    team.task().commit(approve=True)
    team.task().sync()
    team.user(edit("a.txt", 1, "better"))
    team.workspace.gc()
    team.task().commit(**way)
    assert team.show("a.txt") == LINES.replace("line 1\n", "one\n")
    assert (team.dirty(), team.read("a.txt")[:6]) == ([" M a.txt", "?? notes"], "better")


def test_what_was_built_on_uncommitted_work_is_refused(team):
    team.user(edit("a.txt", 1, "mine"))
    team.sh(commit("a.txt", 1, "mine-improved"))
    team.user(commit("b.txt", 1, "moved"))
    team.task().commit(approve=True)
    with pytest.raises(ConflictError, match="built on your uncommitted"):
        team.task().commit(rebase=True)


def test_what_the_user_has_discarded_stays_on_the_tasks_branch(team):
    team.sh(commit("a.txt", 1, "one"))
    team.user(commit("b.txt", 1, "moved"))
    team.task().commit()
    team.user("git checkout -q .")
    team.sh(commit("c.txt", 1, "two"))
    result = team.task().commit(rebase=True)
    assert result.landing.commits == ("two",) and "task/default stay there" in result.notes[0]


def test_a_branch_has_them_too_and_names_what_it_lacks(team):
    team.sh(f"{commit('a.txt', 1, 'one')}; touch loose")
    team.user(commit("b.txt", 1, "moved"))
    team.task().commit()
    team.sh(commit("c.txt", 1, "two"))
    result = team.task().commit(branch="pr")
    assert result.landing.commits == ("two", "one")
    assert result.notes == ("not on the branch: what the task committed to your loose before",)


@pytest.mark.parametrize("take", ["task", "mine"])
def test_a_resolution_holds_for_them(team, take):
    team.sh(f"{commit('a.txt', 1, 'task')}; {commit('a.txt', 9, 'more')}")
    team.user(commit("a.txt", 1, "mine"))
    team.task().resolve(["a.txt"], take)
    team.task().commit()
    team.task().commit(rebase=True)
    assert (team.show("a.txt").split()[0], team.log()[0], team.dirty()) == (take, "more", [])
