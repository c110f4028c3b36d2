"""Undoing and redoing a landing."""

import pytest

from cowtask.runner import TaskError
from support.team import LINES, commit, edit


@pytest.mark.parametrize("way", [{"rebase": True}, {"squash": True}, {"branch": "pr"}])
def test_ref_index_and_files_go_back_and_forth(team, way):
    team.sh(f"{commit('a.txt', 1, 'one')}; touch new; git add new; git commit -qm two")
    team.colleague(commit("b.txt", 1, "theirs"))
    team.user(f"{edit('a.txt', 15, 'staged')}; git add a.txt; {edit('c.txt', 1, 'unstaged')}")
    before = team.repository()
    team.task().commit(**way)
    after = team.repository()
    for _ in range(2):
        assert team.task().undo().commits == (1 if "squash" in way else 2)
        assert team.repository() == before
        assert team.workspace.checkpoints()[0].state == "undone"
        team.task().redo()
        assert team.repository() == after
    team.task().remove(force=True)
    team.workspace.undo(dry_run=True)
    assert team.repository() == after
    team.workspace.undo()
    assert team.repository() == before
    with pytest.raises(TaskError, match="no commit to undo"):
        team.workspace.undo()
    team.assert_sound()
    assert team.workspace.history().verified


@pytest.mark.parametrize(
    ("since", "why"),
    [
        ("git push -q", "they were pushed to origin/main"),
        ("git push -q origin HEAD~1:refs/heads/part", "they were pushed to origin/part"),
        (commit("b.txt", 1, "later"), "main has moved since"),
    ],
)
def test_history_that_others_may_have_stays(team, since, why):
    team.sh(f"{commit('a.txt', 1, 'one')}; {commit('a.txt', 9, 'two')}")
    team.task().commit(rebase=True)
    team.user(since)
    tip = team.tip()
    assert team.task().undo().notes == (f"the commits stay on main, because {why}",)
    assert (team.tip(), team.read("a.txt"), team.dirty()) == (tip, LINES, [" M a.txt"])
    team.task().redo()
    assert (team.tip(), team.dirty()) == (tip, [])


def test_a_part_leaves_the_commits_and_the_rest_takes_them(team):
    team.sh(f"{commit('a.txt', 1, 'one')}; {commit('b.txt', 1, 'two')}")
    before = team.repository()
    team.task().commit(rebase=True)
    team.task().undo(only=["a.txt"])
    assert (team.log()[0], team.dirty()) == ("two", [" M a.txt"])
    team.task().undo()
    assert team.repository() == before


def test_landings_go_back_one_by_one(team):
    for name in "ab":
        team.sh(commit(f"{name}.txt", 1, name), name)
    for name in "ab":
        team.task(name).commit(rebase=True)
    team.workspace.undo()
    team.workspace.undo()
    assert (team.log(), team.dirty()) == (["start"], [])


def test_a_branch_takes_again_what_was_undone(team):
    team.sh(commit("a.txt", 1, "one"))
    team.task().commit(branch="pr")
    team.sh(commit("a.txt", 9, "two"))
    team.task().commit(branch="pr")
    team.task().undo()
    assert team.log("pr") == ["one", "start"]
    team.task().commit(branch="pr")
    assert team.log("pr") == ["two", "one", "start"]


def test_a_branch_is_not_taken_from_under_the_user(team):
    team.sh(commit("a.txt", 1, "one"))
    team.task().commit(branch="pr")
    team.user("git checkout -q pr")
    before = team.repository()
    with pytest.raises(TaskError, match="now checked out"):
        team.task().undo()
    assert team.repository() == before
