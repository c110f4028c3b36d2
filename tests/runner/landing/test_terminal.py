"""What commit asks on a terminal."""

import pytest

from support.team import commit, edit
from support.terminals import on_terminal


@pytest.mark.parametrize(("answer", "branch"), [("\n", "main"), ("n\n", "task/default")])
def test_a_bare_commit_offers_the_rebase(team, answer, branch):
    team.sh(commit("a.txt", 1, "one"))
    team.colleague(commit("b.txt", 1, "theirs"))
    assert "rebase the task's 1 commit on it?" in on_terminal(team, answer, "commit")
    assert team.log(branch)[0] == "one"
    assert team.dirty() == ([] if branch == "main" else [" M a.txt"])


def test_a_squash_opens_gits_editor_on_the_default_message(team):
    team.sh(edit("a.txt", 1, "one"), title="First line")
    team.git("config", "core.editor", "sed -i '/^[^#]/d'")
    assert "cancelled" in on_terminal(team, "", "commit", "--squash", code=1)
    assert team.log() == ["start"]
    team.git("config", "core.editor", "sed -i s/First/Better/")
    on_terminal(team, "", "commit", "--squash")
    assert team.git("log", "-1", "--format=%B") == "Better line\n\na.txt: change\n\n"
