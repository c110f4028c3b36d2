"""`task commit --squash` and `--branch`, and what all landings do with the user's git settings."""

import os
import subprocess

import pytest

from cowtask.runner import ConflictError, TaskError
from support.needs import need_program
from support.team import CODE, Team, commit, edit

WAYS = [{"rebase": True, "message": "m"}, {"squash": True}, {"branch": "pr", "message": "m"}]
each_way = pytest.mark.parametrize("way", WAYS, ids=lambda way: next(iter(way)))


def test_an_agent_that_never_used_git(each_team):
    team = each_team
    team.sh(
        "sed -i 's/return 1/return 3/' m.py; printf 'def h():\\n    pass\\n' > n.py", title="Add h"
    )
    team.sh(
        "rm c.txt; mkdir d; mv b.txt d/b.txt; ln -s a.txt link; echo x > x.log", title="Tidy up"
    )
    team.colleague(commit("m.py", 6, "    return 4"))
    team.task().commit(squash=True, approve=True, include_ignored=True)
    assert team.git("log", "-1", "--format=%an%n%B") == (
        "Tester\nAdd h\n\n- Tidy up\n\nc.txt: remove\nd/b.txt: move from b.txt\nlink: add\n"
        "m.py: change f\nn.py: add h\n\n"
    )
    assert team.dirty() == [] and team.read("x.log") == "x\n"
    assert team.show("m.py") == CODE.replace("return 1", "return 3").replace("return 2", "return 4")
    team.assert_sound()


def test_commits_and_files_become_one_commit(team):
    team.sh(
        f"{commit('a.txt', 1, 'one')}; {commit('a.txt', 1, 'two')}; {edit('b.txt', 1, 'three')}"
    )
    team.task().commit(squash=True, message="All of it  \n\n")
    assert (team.log(), team.dirty(), team.task().status().git) == (["All of it", "start"], [], ())


def test_only_a_symbol_and_then_the_rest(team):
    team.sh("sed -i 's/return/return -/' m.py; git commit -qam both")
    team.task().commit(squash=True, only=["m.py::g"], message="g")
    assert team.show("m.py") == CODE.replace("return 2", "return - 2") and team.dirty() == []
    team.task().commit(squash=True, message="f")
    assert (team.log(), team.dirty(), team.changes()) == (["f", "g", "start"], [], {})


def test_what_policy_holds_stays_in_the_task(team):
    team.sh(f"{edit('a.txt', 1, 'x')}; echo '{{}}' > package.json; git add .; git commit -qm x")
    team.cli("commit", "--squash", "-m", "first", code=3)
    assert team.git("diff", "--name-only", "HEAD~1").split() == ["a.txt"]
    team.cli("commit", "--squash", "-m", "second", "--approve")
    assert team.git("diff", "--name-only", "HEAD~1").split() == ["package.json"]


@each_way
def test_neither_secrets_nor_masks_enter_a_commit(team, way):
    team.write({".env": "TOKEN=very-secret-value\n"})
    team.sh(f"echo PORT=1 >> .env; {edit('a.txt', 1, 'x')}")
    landing = team.task().commit(approve=True, **way).landing
    assert ".env" not in team.git("ls-tree", "--name-only", landing.new)


def test_a_branch_leaves_the_workspace_alone_and_only_gains(team):
    def pushed():
        team.user("git push -q origin pr")
        assert team.repository()[0] == files and team.tip() == head
        assert team.dirty() == [" M c.txt"]
        team.assert_sound()
        return team.log("pr")

    team.user(edit("c.txt", 1, "mine"))
    files, head = team.snapshot(), team.tip()
    team.sh(f"{commit('a.txt', 1, 'one')}; {edit('b.txt', 1, 'loose')}")
    assert "b.txt" in team.task().commit(branch="pr").notes[0]
    assert pushed() == ["one", "start"]
    assert team.task().commit(branch="pr").landing is None
    team.task().commit(branch="pr", message="loose")
    team.sh(f"{commit('b.txt', 1, 'tight')}; {commit('a.txt', 9, 'three')}")
    team.task().commit(branch="pr")
    assert pushed() == ["three", "tight", "loose", "one", "start"]
    team.sh(f"{edit('a.txt', 9, 'amended')}; git commit -q --amend --no-edit a.txt")
    team.task().commit(branch="pr", message="amend")
    assert pushed()[0] == "amend"
    assert all(team.show(name, "pr") == team.in_copy(name) for name in ("a.txt", "b.txt"))
    assert team.changes() == {"a.txt": "modified", "b.txt": "modified"}


def test_a_branch_for_an_agent_that_never_used_git(team):
    team.sh(edit("a.txt", 1, "one"), title="First")
    team.task().commit(branch="pr")
    team.sh(edit("a.txt", 1, "two"), title="Second")
    team.task().commit(branch="pr")
    team.task().undo(turn=2)
    team.task().commit(branch="pr", message="Back")
    assert team.log("pr") == ["Back", "Second", "First", "start"]
    assert team.show("a.txt", "pr") == team.in_copy("a.txt")


def test_a_branch_keeps_a_reviewers_commit_and_follows_a_sync(team):
    team.sh(commit("a.txt", 1, "one"))
    team.task().commit(branch="pr")
    team.user(
        f"git push -q origin pr; git checkout -q pr; {commit('a.txt', 29, 'review')};"
        f" git checkout -q main"
    )
    team.colleague(commit("a.txt", 15, "theirs"))
    team.task().sync()
    team.sh(commit("a.txt", 15, "two"))
    team.task().commit(branch="pr")
    team.user("git push -q origin pr")
    first_parents = team.git("log", "--first-parent", "--format=%s", "pr").splitlines()
    assert first_parents == ["two", "Merge main into pr", "review", "one", "start"]
    assert team.show("a.txt", "pr") == team.in_copy("a.txt").replace("line 29", "review")
    team.assert_sound()


def test_a_branch_that_cannot_take_it(team):
    team.user(
        f"git worktree add -q ../other -b busy; git checkout -qb old; {commit('a.txt', 1, 'x')};"
        f" git checkout -q main"
    )
    team.sh(commit("a.txt", 1, "one"))
    before = team.repository()
    for name, error in (("busy", TaskError), ("old/x", TaskError), ("old", ConflictError)):
        with pytest.raises(error):
            team.task().commit(branch=name)
    assert team.repository() == before


@each_way
def test_line_ends_and_filters_are_those_of_git_add(tmp_path, way):
    team = Team(tmp_path / "shop").begin(
        {
            ".gitattributes": "*.txt text eol=crlf\n*.up filter=up\n*.raw text=auto\n",
            "tools/up": "tr a-z A-Z\n",
        }
    )
    team.user(
        "git config filter.up.clean 'sh tools/up'; git config filter.up.smudge 'tr A-Z a-z';"
        "seq 20 | sed 's/$/\\r/' > a.txt; git add .; git commit -qm a;"
        "printf 'a\\r\\n' > old.raw; git update-index --add --cacheinfo"
        " 100644,$(git hash-object -w --no-filters old.raw),old.raw; git commit -qm raw"
    )
    team.sh("sed -i 1s/1/x/ a.txt; echo quiet > b.up; printf 'b\\r\\n' | tee new.raw >> old.raw")
    team.user("sed -i 20s/20/y/ a.txt; git commit -qam y")
    tip = team.task().commit(**way).landing.new
    blob = lambda path: subprocess.check_output(["git", "show", f"{tip}:{path}"], cwd=team.root)  # noqa: E731
    assert blob("a.txt").startswith(b"x\n2\n")
    assert (blob("b.up"), blob("new.raw"), blob("old.raw")) == (b"QUIET\n", b"b\n", b"a\r\nb\r\n")
    assert team.dirty() == []
    if "branch" not in way:
        assert team.read("a.txt").startswith("x\r\n") and team.read("a.txt").endswith("y\r\n")


@each_way
def test_large_files_go_to_lfs(team, way):
    need_program("git-lfs")
    team.user(
        "git lfs install >/dev/null; git lfs track '*.bin' >/dev/null; git add .;"
        " git commit -qm lfs"
    )
    team.sh("echo one > a.bin; git add a.bin; git commit -qm one; echo two > b.bin")
    team.user(commit("a.txt", 1, "mine"))
    result = team.task().commit(**way)
    assert not [note for note in result.notes if "hooks" in note]
    assert team.show("b.bin", result.landing.new).startswith("version https://git-lfs")
    team.user(f"git lfs fsck {result.landing.new}; git checkout -q {result.landing.new}")
    assert (team.read("a.bin"), team.read("b.bin"), team.dirty()) == ("one\n", "two\n", [])


def test_an_encrypted_file_lands_encrypted_or_not_at_all(team):
    need_program("git-crypt")
    team.user(
        "git-crypt init; echo '*.sec filter=git-crypt' > .gitattributes; git add .;"
        " git commit -qm a"
    )
    team.sh("echo plain-text > new.sec", "one")
    team.sh("echo plain-text > other.sec", "two")
    team.task("one").commit(squash=True)
    assert (
        subprocess.check_output(["git", "show", "HEAD:new.sec"], cwd=team.root)[:9] == b"\0GITCRYPT"
    )
    assert team.dirty() == []
    team.user("git-crypt lock")
    with pytest.raises(TaskError, match="must be encrypted"):
        team.task("two").commit(squash=True)


@each_way
def test_commits_are_signed_if_the_config_says_so(team, way, tmp_path):
    need_program("ssh-keygen")
    team.user(
        f"ssh-keygen -q -t ed25519 -N '' -f {tmp_path}/key; git config commit.gpgsign true;"
        f"git config gpg.format ssh; git config user.signingkey {tmp_path}/missing;"
        f'echo "tester@example.com $(cat {tmp_path}/key.pub)" > {tmp_path}/signers;'
        f"git config gpg.ssh.allowedSignersFile {tmp_path}/signers"
    )
    team.sh(f"{edit('a.txt', 1, 'x')}; git commit -qam one --author 'Agent <a@b.c>'; touch new")
    before = team.repository()
    assert team.task().commit(dry_run=True, **way).landing.signed
    with pytest.raises(TaskError, match="could not sign"):
        team.task().commit(**way)
    assert team.repository() == before
    team.git("config", "user.signingkey", f"{tmp_path}/key")
    landing = team.task().commit(**way).landing
    signed = team.git("log", "--format=%G? %an", f"{before[1][:40]}..{landing.new}").splitlines()
    assert signed == ["G Tester", "G Agent"][: len(landing.commits)]
    team.assert_sound()


@each_way
def test_hooks_do_not_run_and_the_output_says_so(team, way):
    for name in ("pre-commit", "commit-msg", "post-index-change", "reference-transaction"):
        team.write({f".git/hooks/{name}": f"#!/bin/sh\ntouch {team.root.parent}/ran\n"})
        os.chmod(team.root / ".git/hooks" / name, 0o755)
    team.write({".git/info/attributes": "* text\n"})
    team.task().write("a.txt", b"new\r\n")
    assert "your git hooks did not run: pre-commit, commit-msg" in team.task().commit(**way).notes
    assert not (team.root.parent / "ran").exists()


@pytest.mark.parametrize("script", ["true", "git add .; git commit -qm x"])
def test_a_branch_keeps_what_was_approved_before(team, script):
    team.sh(f"echo '{{}}' > package.json; {script}")
    team.task().commit(branch="pr", approve=True)
    team.sh(f"{edit('a.txt', 1, 'one')}; {script}")
    assert team.task().commit(branch="pr").landing
    assert (team.show("package.json", "pr"), team.show("a.txt", "pr")[:3]) == ("{}\n", "one")


def test_a_branch_gets_the_files_of_a_task_that_amended_the_users_commit(team):
    team.user(f"{edit('a.txt', 9, 'dropped')}; {commit('a.txt', 1, 'kept')}")
    team.sh(f"{edit('a.txt', 9, 'line 9')}; git commit -qa --amend --no-edit")
    team.task().commit(branch="pr")
    assert team.show("a.txt", "pr") == team.in_copy("a.txt")


def test_a_part_that_was_reverted_does_not_come_back(team):
    team.sh(f"{commit('a.txt', 1, 'one')}; {commit('b.txt', 1, 'two')}")
    team.task().commit(squash=True, only=["a.txt"])
    team.user("git revert --no-edit HEAD")
    team.task().commit(squash=True)
    assert (team.git("diff", "--name-only", "HEAD~1").split(), team.dirty()) == (["b.txt"], [])


def test_an_older_branch_gains_only_the_tasks_commits(team):
    team.user(f"git branch release; {commit('b.txt', 1, 'newer')}")
    team.sh(commit("a.txt", 1, "one"))
    team.task().commit(branch="release")
    team.sh(commit("a.txt", 9, "two"))
    team.task().commit(branch="release")
    assert team.log("release") == ["two", "one", "start"]
