"""`task sync` brings history, and can be undone."""

import pytest

from cowtask.runner import ConflictError
from support.needs import need_program
from support.team import LINES, commit, edit

IN_COPY = "git show-ref --head; git ls-files -s; git status --porcelain; cat .git/HEAD *.txt"


@pytest.mark.ordinary
def test_commits_and_remote_refs_arrive_and_the_tasks_go_on_top(each_team):
    team = each_team
    team.sh(
        f"{commit('a.txt', 1, 'one')}; {edit('a.txt', 9, 'loose')}; touch staged; git add staged"
    )
    team.colleague(f"{commit('a.txt', 20, 'theirs')}; git rm -q c.txt; git commit -qm gone")
    team.user(f"git branch other; git tag v1; {edit('b.txt', 1, 'mine')}")
    result = team.task().sync()
    assert (result.commits, result.replayed, result.notes) == (2, 1, ())
    assert team.copy_log() == ["one", "gone", "theirs", "start"]
    assert team.copy_status() == [" M a.txt", " M b.txt", "A  staged"]
    assert team.sh("git rev-parse origin/main other v1").split() == [team.tip()] * 3
    status = team.task().status()
    assert (status.git[0].kind, status.git[0].commits) == ("branch", ("one",))
    assert status.behind == 0 and team.task().sync().sync_step is None
    team.task().commit()
    assert team.log() == ["one", "gone", "theirs", "start"]
    team.assert_sound()


def test_git_in_the_copy_neither_authors_nor_reverts_a_colleagues_work(team):
    team.sh("touch new")
    team.colleague(commit("a.txt", 1, "theirs"))
    team.task().sync()
    team.sh("git checkout .; git add -A; git commit -qm mine")
    assert team.changes() == {"new": "created"}
    assert team.sh("git show --name-only --format=").split() == ["new"]


@pytest.mark.parametrize(
    "theirs", [commit("a.txt", 20, "theirs"), "git commit -q --allow-empty -m x"]
)
def test_a_sync_goes_back_and_forth(each_team, theirs):
    team = each_team
    team.sh(f"{commit('a.txt', 1, 'one')}; {edit('b.txt', 1, 'loose')}")
    team.colleague(theirs)
    before, digest = team.sh(IN_COPY), team.task().status().digest
    step = team.task().sync().sync_step
    after, files = team.sh(IN_COPY), team.repository()
    team.task().undo(step=step)
    assert (team.sh(IN_COPY), team.task().status().digest) == (before, digest)
    team.task().redo()
    assert team.sh(IN_COPY) == after
    undone = team.task().undo(step=step).step
    team.task().sync()
    assert undone != step and team.copy_log() == ["one", *team.log()]
    assert team.repository() == files


def test_a_bare_undo_takes_a_sync_back_in_a_plain_folder(project):
    project.write({"a": "old\n", "b": "old\n"}).sh("echo task > a")
    project.write({"b": "user\n"}).task().sync()
    project.task().undo()
    assert (project.in_copy("b"), project.changes()) == ("old\n", {"a": "modified"})
    project.task().commit()
    assert project.read("b") == "user\n"


def test_a_sync_stays_once_the_task_has_committed_on_it(team):
    team.sh("touch new")
    team.colleague(commit("a.txt", 20, "theirs"))
    step = team.task().sync().sync_step
    team.sh(commit("b.txt", 1, "later"))
    with pytest.raises(ConflictError, match="moved its git branch"):
        team.task().undo(step=step)


def test_the_agents_own_branch_is_rebased(team):
    team.sh(f"git checkout -qb feat; {commit('a.txt', 1, 'one')}")
    team.colleague(commit("b.txt", 1, "theirs"))
    team.task().sync()
    assert (
        team.sh("git branch --show-current; git log --format=%s main..; git status -s")
        == "feat\none\n"
    )


def test_it_follows_a_rewritten_branch_and_a_switch(team):
    team.user(commit("c.txt", 1, "local"))
    team.sh(commit("a.txt", 1, "one"))
    team.colleague(commit("b.txt", 1, "theirs"))
    team.task().sync()
    assert team.copy_log() == ["one", "local", "theirs", "start"]
    team.user("git checkout -qb old HEAD~2")
    team.task().sync()
    assert (team.copy_log(), team.copy_status()) == (["one", "start"], [])
    assert team.sh("git rev-parse main").strip() == team.tip("main")


def test_after_a_landing_the_copy_catches_up(team):
    team.sh(f"git checkout -qb feat; {commit('a.txt', 1, 'one')}; echo '{{}}' > package.json")
    team.colleague(commit("b.txt", 1, "theirs"))
    team.task().commit(rebase=True)
    team.task().sync()
    assert (team.copy_log(), team.copy_status()) == (team.log(), ["?? package.json"])


@pytest.mark.ordinary
def test_it_reaches_a_sandbox_that_is_running(each_team):
    team = each_team
    with team.running(commit("a.txt", 1, "one")):
        team.colleague(commit("b.txt", 1, "theirs"))
        team.task().sync(force=True)
        assert (team.copy_log(), team.copy_status()) == (["one", "theirs", "start"], [])


def test_new_large_and_encrypted_files_are_clean_in_the_copy(team):
    need_program("git-lfs")
    need_program("git-crypt")
    team.user(
        "git lfs install >/dev/null; git-crypt init; git lfs track '*.bin' >/dev/null;"
        "echo '*.sec filter=git-crypt' >> .gitattributes; git add .; git commit -qm filters"
    )
    team.sh("touch new")
    team.user("echo large > a.bin; echo secret > a.sec; git add .; git commit -qm more")
    team.task().sync()
    assert team.copy_status() == ["?? new"]
    assert team.sh("rm a.bin a.sec; git checkout -q .; cat a.bin a.sec") == "large\nsecret\n"


def test_a_submodule_follows_too(team):
    team.user(
        "git -c protocol.file.allow=always submodule -q add ../remote.git inner;"
        " git commit -qm inner"
    )
    team.sh("touch new")
    team.user(
        f"cd inner; git config user.name T; git config user.email t@e; {commit('a.txt', 1, 'x')};"
        f" cd ..; git commit -qam moved"
    )
    team.task().sync()
    assert team.copy_status() == ["?? new"]
    assert team.task().status().git == ()


@pytest.mark.parametrize(
    ("task", "why"),
    [
        ("git rev-parse HEAD > .git/MERGE_HEAD", "a merge is under way"),
        ("git commit -q --amend -m x", "rewritten"),
        (
            f"{commit('a.txt', 20, 'x')}; git revert --no-edit HEAD",
            "its commits conflict with yours in a.txt",
        ),
    ],
)
def test_where_history_cannot_follow_the_files_do_and_it_says_why(team, task, why):
    team.sh(f"{task}; touch new")
    team.colleague(commit("a.txt", 20, "theirs"))
    log = team.copy_log()
    (note,) = team.task().sync().notes
    assert why in note and team.copy_log() == log
    assert team.in_copy("a.txt") == LINES.replace("line 20", "theirs")


def test_a_link_in_the_copys_git_is_not_followed(team, tmp_path):
    (tmp_path / "outside").write_text("kept")
    team.sh(f"touch new; rm .git/packed-refs; ln -s {tmp_path}/outside .git/packed-refs")
    team.colleague(commit("a.txt", 20, "theirs"))
    assert "packed-refs" in team.task().sync().notes[0]
    assert (tmp_path / "outside").read_text() == "kept"


def test_the_tasks_edit_follows_a_file_that_the_user_moved(team):
    team.sh(edit("a.txt", 1, "task"))
    team.colleague(f"git mv a.txt z.txt; {edit('z.txt', 20, 'theirs')}; git commit -qam moved")
    step = team.task().sync().sync_step
    assert (team.changes(), team.task().stat("a.txt")) == ({"z.txt": "modified"}, None)
    assert {"task", "theirs"} <= set(team.in_copy("z.txt").split())
    team.task().undo(step=step)
    assert team.changes() == {"a.txt": "modified"}


def test_it_goes_on_after_its_first_commit_was_merged(team):
    team.sh(commit("a.txt", 1, "one"))
    team.task().commit(branch="pr")
    team.sh(f"{commit('a.txt', 1, 'two')}; {edit('a.txt', 9, 'loose')}")
    team.user("git merge -q --squash pr; git commit -qm merged")
    team.task().sync()
    assert (team.copy_log(), team.copy_status()) == (["two", "merged", "start"], [" M a.txt"])
    assert team.in_copy("a.txt") == LINES.replace("line 1\n", "two\n").replace("line 9", "loose")
