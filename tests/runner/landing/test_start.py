"""`task run --from`, and where a task began."""

import errno
import os
from contextlib import suppress
from functools import partial

import pytest

from cowtask.runner import TaskError, UsageError
from cowtask.runner.git.private import update
from cowtask.runner.state import journal
from support import faults
from support.needs import need_program
from support.project import snapshot
from support.team import LINES, Team, commit, edit

FEATURE = (
    f"git checkout -qb feature; {edit('a.txt', 1, 'feature')}; git rm -q c.txt; mkdir -p d/e;"
    "echo new > d/e/new; ln -s a.txt link; chmod +x m.py; git add .; git commit -qm feature;"
    "git tag -am v1 v1; git checkout -q main; mkdir only; echo x > only/main; git add .;"
    " git commit -qm main"
)
FIND = "find . -path ./.git -prune -o"
LISTING = f"{FIND} ! -type d -print | sort | xargs sha1sum; {FIND} -perm -100 -print | sort"


@pytest.mark.ordinary
@pytest.mark.parametrize("name", ["feature", "v1", "feature~0"])
def test_it_is_a_checkout_with_the_ignored_files(each_team, name):
    team = each_team
    team.user(
        f"{FEATURE}; git worktree add -q --detach ../real feature;"
        f" echo built | tee x.log > ../real/x.log"
    )
    team.user(f"{edit('b.txt', 1, 'mine')}; mkdir u; touch u/v staged; git add staged; rm m.py")
    before = team.repository()
    assert team.sh(LISTING, start_from=name) == team.user(f"cd ../real; {LISTING}")
    assert (team.copy_status(), team.copy_log()) == ([], ["feature", "start"])
    assert team.sh("git branch --show-current") == "feature\n" * (name == "feature")
    status = team.task().status()
    assert (status.changes, status.git, status.warnings) == ((), (), ())
    assert not any(step.files for step in team.task().timeline().steps)
    assert team.repository() == before


@pytest.mark.parametrize("fault", ["kill", "error"])
def test_a_checkout_that_is_cut_short_is_whole_at_the_next_run(each_team, fault):
    team = each_team
    team.user(f"{FEATURE}; git worktree add -q --detach ../real feature")
    listing = f"{LISTING}; git status --short; git log --format=%s"
    wanted = team.user(f"cd ../real; {listing}")

    def start(name):
        with suppress(TaskError):
            team.task(name).run(["true"], start_from="feature", sandbox=team.sandbox)

    start("first")
    calls = faults.calls_of(partial(start, "counted"))
    for number in faults.sample(range(len(calls)), 17):
        name = f"cut{number}"
        if fault == "kill":
            faults.killed_at(number, partial(start, name))
        else:
            with faults.at_call(number, faults.fail):
                start(name)
        assert team.sh(listing, name, start_from="feature") == wanted, (number, calls[number])
        status = team.task(name).status()
        assert (status.changes, status.git) == ((), ())


def test_a_file_of_the_commit_that_keeps_its_size_and_time_is_seen_to_change(team):
    team.user(FEATURE)
    team.sh("cp -p a.txt /tmp/a; printf F 1<> a.txt; touch -r /tmp/a a.txt", start_from="feature")
    assert team.changes() == {"a.txt": "modified"}


def test_it_starts_although_git_ends_while_it_is_read(team, tmp_path, monkeypatch):
    team.user(FEATURE)
    (tmp_path / "bin").mkdir()
    real = need_program("git")
    (tmp_path / "bin/git").write_text(f'#!/bin/sh\n[ $1 = cat-file ] || exec {real} "$@"\n')
    (tmp_path / "bin/git").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}")
    assert team.sh("cat d/e/new", start_from="feature") == "new\n"


@pytest.mark.ordinary
def test_your_index_may_be_read_only(team):
    team.user(f"{FEATURE}; chmod 444 .git/index")
    assert team.sh("git status --short; cat d/e/new", start_from="feature") == "new\n"


def test_an_object_under_a_wrong_name_is_refused(team):
    team.user(FEATURE)
    paths = (team.tip(name) for name in ("main:only/main", "feature:d/e/new"))
    team.user("cp -f " + " ".join(f".git/objects/{oid[:2]}/{oid[2:]}" for oid in paths))
    with pytest.raises(TaskError, match="cannot use the git repository"):
        team.sh("true", start_from="feature")


def test_it_follows_its_origin_without_the_git_program(team, monkeypatch):
    team.user(FEATURE)
    team.sh("true", start_from="feature")
    team.write({"b.txt": "mine"})
    monkeypatch.setattr("cowtask.runner.git.program.which", lambda _: None)
    monkeypatch.setattr("cowtask.runner.git.program.subprocess", None)
    assert team.sh("cat d/e/new b.txt") == f"new\n{LINES}"


def test_it_fetches_nothing_into_a_partial_clone(team, tmp_path):
    team.user(f"{FEATURE}; git config uploadpack.allowFilter true")
    team.user(f"git clone -q --filter=blob:none file://{team.root} ../partial")
    partial_clone = Team(tmp_path / "partial")
    objects = "find .git/objects -type f | sort"
    before = partial_clone.user(objects)
    with pytest.raises(TaskError, match="is missing"):
        partial_clone.sh("true", start_from="origin/feature")
    assert partial_clone.user(objects) == before


def test_no_command_runs_before_its_git_is_ready(team, monkeypatch):
    def fail(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    team.user(FEATURE)
    with monkeypatch.context() as patched, pytest.raises(TaskError, match="could not be started"):
        patched.setattr(update, "start_copy", fail)
        team.sh("true", start_from="feature")
    assert team.copy_log() == ["feature", "start"]


def test_a_repeated_start_leaves_what_a_command_has_staged(team, monkeypatch):
    """A power cut can bring back a journal that had ended."""
    team.user(FEATURE)
    with monkeypatch.context() as patched:
        patched.setattr(journal, "end", lambda *_: None)
        patched.setattr(journal, "any_unfinished", lambda *_: False)
        team.sh("git switch -qc mine; git rm -q --cached b.txt", start_from="feature")
    listing = team.sh("git branch --show-current; git status --short")
    assert listing == "mine\nD  b.txt\n?? b.txt\n"


DEEP = (
    "for d in p p/q p/q/r p.x p0 same same/deep; do mkdir -p $d; echo 1 > $d/f; done; git add .;"
    " git commit -qm deep; git checkout -qb feature; echo 2 > p/q/f; git rm -rq p0;"
    " git commit -qam feature; git checkout -q main; git worktree add -q --detach ../real feature"
)


def test_tasks_that_start_from_one_commit_get_it_whatever_you_do_in_between(team):
    team.user(DEEP)
    wanted = team.user(f"cd ../real; {LISTING}")
    for number, script in enumerate(
        [
            "true",
            "echo mine > same/deep/f; touch p/q/r/new",
            "git add same",
            "git add -N p/q/r/new; git rm -q p.x/f",
            "git commit -qam all; rm -r same",
        ]
    ):
        team.user(script)
        for name in (f"first{number}", f"second{number}"):
            listing = f"{LISTING}; git status --short"
            assert team.sh(listing, name, start_from="feature") == wanted, script


def test_a_repository_within_the_workspace_keeps_its_files(team):
    team.user(f"{FEATURE}; git init -q inner; mkdir inner/sub; echo x > inner/sub/own")
    assert team.sh("cat inner/sub/own", start_from="feature") == "x\n"


def test_the_copy_holds_only_the_difference(team):
    team.user(FEATURE)
    team.sh("true", start_from="feature")
    if team.task().status().shadow == "overlay":
        written = snapshot(team.state / "tasks/1/copy/files/d") | {
            name.name: None for name in (team.state / "tasks/1/copy/files").iterdir()
        }
        assert "b.txt" not in written and "a.txt" in written


def test_status_and_list_say_how_far_it_has_moved(team):
    team.user(FEATURE)
    team.sh("touch x", "from", start_from="feature")
    team.sh("touch y", "plain")
    team.user(
        "git checkout -q feature; for n in 1 2 3; do git commit -q --allow-empty -m $n; done;"
        " git checkout -q main"
    )
    team.user(commit("b.txt", 1, "one"))
    assert "feature, 3 behind" in team.cli("status", "from").stdout
    listed = team.cli("list").stdout
    assert "feature, 3 behind" in listed and "main, 1 behind" in listed
    assert [(t["branch"], t["behind"]) for t in team.json("list")["tasks"]] == [
        ("feature", 3),
        ("main", 1),
    ]


def test_it_follows_its_branch_and_lands_there(each_team):
    team = each_team
    team.user(FEATURE)
    team.sh(commit("a.txt", 9, "one"), start_from="feature")
    team.user(
        f"git checkout -q feature; git rm -qr d; git commit -qm gone;"
        f" {commit('a.txt', 20, 'two')}; git checkout -q main"
    )
    team.user(edit("b.txt", 1, "mine"))
    assert team.task().sync().commits == 2
    assert (team.copy_log(), team.copy_status()) == (["one", "two", "gone", "feature", "start"], [])
    assert team.changes() == {"a.txt": "modified"} and team.task().stat("d") is None
    assert team.in_copy("b.txt") == LINES
    team.task().commit(branch="feature")
    assert team.log("feature")[:2] == ["one", "two"]
    team.task().sync()
    assert (team.changes(), team.task().status().git) == ({}, ())


def test_only_its_own_commits_land_on_another_branch(team):
    team.user(FEATURE)
    team.sh(commit("a.txt", 9, "one"), start_from="feature")
    result = team.task().commit(rebase=True)
    assert (result.begun_on, result.now_on) == ("feature", "main")
    assert (team.log(), team.dirty()) == (["one", "main", "start"], [])


def test_the_origin_lasts_until_another_is_given(team):
    team.user(FEATURE)
    team.sh("touch x", start_from="feature")
    team.sh("test -e x", start_from="feature")
    for other in ("main", ""):
        with pytest.raises(UsageError, match="cannot start anew"):
            team.sh("true", start_from=other)
    team.task().rollback()
    team.task().write("y", b"")
    team.sh("test -e link; test ! -e x")
    team.task().rollback()
    team.sh("test ! -e link", start_from="")


def test_it_starts_while_the_user_is_in_a_conflict(team):
    team.user(f"{FEATURE}; {commit('a.txt', 1, 'clash')}; ! git merge feature")
    team.sh("test ! -e .git/MERGE_HEAD", start_from="main~1")
    assert (team.copy_status(), team.in_copy("a.txt")) == ([], LINES)


def test_files_are_as_git_checks_them_out(team):
    need_program("git-lfs")
    team.user(
        "git lfs install >/dev/null; git checkout -qb feature; git lfs track '*.bin' >/dev/null;"
        "echo '*.bat text eol=crlf' >> .gitattributes; echo large > a.bin; echo run > a.bat;"
        "git add . 2>/dev/null; git commit -qm x; git checkout -q main"
    )
    team.sh("true", start_from="feature")
    assert (team.in_copy("a.bin"), team.in_copy("a.bat"), team.copy_status()) == (
        "large\n",
        "run\r\n",
        [],
    )


def test_a_wrong_name_makes_no_task(team):
    team.user("git push -q origin main:theirs")
    assert (
        "--from origin/theirs" in team.cli("run", "--from", "theirs", "--", "true", code=2).stderr
    )
    team.cli("run", "--from", "HEAD:a.txt", "--", "true", code=2)
    assert team.workspace.task_names() == []
    team.cli("run", "--from", "origin/theirs", "--", "true")
