"""The private `.git`, as the git program inside a copy finds it."""

import os
import subprocess
import sys

import pytest

from cowtask.runner.git import user_repository
from cowtask.runner.git.comparison.compare import compare
from cowtask.runner.git.comparison.repositories import Views
from cowtask.runner.git.formats.folder import DiskFolder
from cowtask.runner.git.private.repository import fingerprint, fork_private, make_private

SHOW = "git for-each-ref; git log --oneline; git status -sb; git stash list"


@pytest.mark.parametrize(
    "setup",
    [
        "git tag -a v1 -m v1; git branch x/y; git gc -q; git commit -q --allow-empty -m two",
        "git checkout -q --detach",
        "echo s > b; git stash -q; echo staged > b; git add b; echo dirty > a",
        "git update-index --split-index; echo new > n; git add n",
        "git update-index --index-version 4",
        "git sparse-checkout set --sparse-index elsewhere",
        "git checkout -qb x; echo x > b; git commit -qam x; git checkout -q main; "
        "echo y > b; git commit -qam y; git merge x || true",
        "mv .git ../first; git clone -q -n --shared ../first ../c; mv ../c/.git .; git reset -q",
    ],
)
def test_git_inside_sees_what_the_user_sees(repo, setup):
    repo.user(setup)
    expected = repo.user(SHOW)
    repo.freeze()
    repo.user("rm -rf .git ../first")
    assert repo.agent(SHOW) == expected
    repo.agent("git fsck; git gc -q")
    assert repo.compare().changes == ()


def test_a_plain_folder_gets_no_git(plain):
    plain.freeze()
    assert not plain.git.exists()
    assert plain.compare() == ((), False, "")


def test_the_base_outlives_the_users_gc(pair):
    pair.user(
        "git checkout -q --orphan new; git rm -qrf .; git commit -q --allow-empty -m new; "
        "git branch -qD main; git reflog expire --expire=now --all; git gc -q --prune=now"
    )
    assert pair.agent("git fsck; git show HEAD:b") == "b"


def test_objects_are_linked_and_later_ones_are_added(pair):
    pair.user("echo more > b; git commit -qam two; git gc -q")
    make_private(pair.workspace, pair.root / "second/.git", pair.root / "record2", pair.objects)
    assert pair.user("git -C ../second show HEAD:b") == "more"
    (pack,) = (pair.workspace / ".git/objects/pack").glob("*.pack")
    assert pack.samefile(pair.objects / "pack" / pack.name)
    assert not (pair.root / "second/.git/index").samefile(pair.workspace / ".git/index")


def test_objects_are_copied_where_links_fail(repo, monkeypatch):
    def refuse(*_, **__):
        raise OSError(18, "Invalid cross-device link")

    monkeypatch.setattr(os, "link", refuse)
    repo.freeze().user("rm -rf .git")
    assert repo.agent("git fsck; git show HEAD:b") == "b"


def test_status_inside_trusts_the_copied_mtimes(repo):
    repo.user("touch -d '1 hour ago' a b d/c; git status")
    repo.freeze()
    assert repo.agent("git diff-files") == ""
    assert repo.agent("git -c core.checkStat=default diff-files") != ""


def test_credentials_and_paths_to_the_real_folder_stay_out(repo):
    repo.user(
        """
        git remote add origin https://ada:SECRET@example.org/x.git
        git remote add token 'https://SECRET@example.org/y.git?key=SECRET'
        git remote add ssh ssh://git:SECRET@example.org/z.git
        git config http.https://example.org/.extraheader 'Authorization: SECRET'
        git config url.https://SECRET@example.org/.insteadOf https://example.org/
        git config credential.helper '!echo password=SECRET'
        git config core.worktree "$PWD"
        printf '[github]\\ntoken = SECRET\\n[user]\\nname = Included\\n' > ../more
        git config include.path "$PWD/../more"
        """
    )
    repo.freeze()
    text = (repo.git / "config").read_text()
    assert "SECRET" not in text
    assert repo.agent("git rev-parse --show-toplevel") == str(repo.copy)
    assert repo.agent(
        "git config user.name; git remote get-url origin; git remote get-url ssh"
    ) == ("Included\nhttps://example.org/x.git\nssh://git@example.org/z.git")


def test_identity_and_ignore_rules_come_along_without_the_home(repo, git_home):
    repo.user(
        """
        git config --global 'includeIf.gitdir:pair/.path' work.inc
        printf '[user]\\nemail = work@example.org\\n' > ~/work.inc
        git config --global core.excludesFile '~/ignored'
        echo '*.swp' > ~/ignored; echo '*.tmp' > .git/info/exclude
        """
    )
    assert user_repository.exclude_files(repo.workspace) == (
        repo.workspace / ".git/info/exclude",
        git_home / "ignored",
    )
    shown = repo.freeze().agent(
        "export HOME=/nowhere; touch x.swp x.tmp; git status -s; "
        "git commit -q --allow-empty -m two; git log -1 --format=%ae"
    )
    assert shown == "work@example.org"


def test_top_level_skips_what_only_looks_like_a_repository(repo):
    repo.user("mkdir -p d/.git d/e; echo junk > d/e/.git; git worktree add -q ../linked")
    assert user_repository.top_level(repo.workspace / "d/e") == repo.workspace
    assert user_repository.git_dirs(repo.root / "linked") == (
        repo.workspace / ".git/worktrees/linked",
        repo.workspace / ".git",
    )


@pytest.mark.parametrize(
    "change",
    [
        "git commit -q --allow-empty -m two",
        "git tag v1",
        "git checkout -q --detach",
        "echo new > b; git add b",
        "git config --global user.name Grace",
        "echo x >> .git/info/exclude",
        "echo true > .git/hooks/pre-commit",
    ],
)
def test_the_fingerprint_follows_what_the_copy_would_get(repo, change):
    before = fingerprint(repo.workspace)
    repo.freeze().user("git log; echo edit > a")
    assert fingerprint(repo.workspace) == before
    repo.user(change)
    assert fingerprint(repo.workspace) != before


def test_a_fork_has_the_same_work_and_follows_no_link(pair):
    pair.agent("git commit -q --allow-empty -m two; ln -s ../../work .git/out; mkfifo .git/pipe")
    work = pair.compare()
    git, record = pair.root / "fork/.git", pair.root / "fork-record"
    fork_private(pair.git, pair.record, git, record)
    pair.agent("git commit -q --allow-empty -m three")
    views = Views(pair.workspace, DiskFolder(git.parent), DiskFolder(pair.base))
    assert compare(git, record, pair.objects, (), views) == work
    assert not {"out", "pipe"} & set(os.listdir(git))


def test_nothing_new_loads_no_git_library(pair):
    def libraries():
        script = (
            "import sys; from pathlib import Path\n"
            "from cowtask.runner.git.formats import index\n"
            "from cowtask.runner.git.private import repository\n"
            "from cowtask.runner.git.comparison import compare\n"
            "compare.compare(*map(Path, sys.argv[1:]), (), None)\n"
            "print(*sorted({'pygit2', 'dulwich'} & set(sys.modules)))"
        )
        command = [sys.executable, "-c", script, pair.git, pair.record, pair.objects]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()

    pair.agent("touch a; git status; git gc -q")
    assert libraries() == []
    pair.agent("git commit -q --allow-empty -m two; sleep 0.05")
    assert "pygit2" in libraries()
    assert libraries() == []
