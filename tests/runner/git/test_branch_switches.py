"""A task that was begun on one branch, while the user is now on another."""

import os
import pty
import subprocess

import pytest

from support.needs import need_tool
from support.project import TASK

BOTH = "task default was begun on feature, but the workspace is now on main"


@pytest.fixture
def shop(project):
    project.write({"a": "one\n"}).init_git().git("checkout", "-qb", "feature")
    return project


def named(shop, name="default"):
    status = shop.task(name).status()
    return status.begun_on and (status.begun_on, status.now_on)


def on_a_terminal(shop, answer, *arguments):
    ours, theirs = pty.openpty()
    os.write(ours, f"{answer}\n".encode())
    code = subprocess.call([TASK, *arguments], cwd=shop.root, stdin=theirs, stdout=theirs)
    os.close(theirs)
    with open(ours, "rb", buffering=0) as screen:
        return code, screen.read(1 << 16).decode()


def test_run_status_and_commit_name_both_branches(shop):
    shop.sh("echo two > a")
    assert named(shop) is None
    shop.git("checkout", "-q", "main")
    told = shop.cli("run", "-q", "--", "sh", "-c", "echo working >&2").stderr
    assert told.startswith(f"task: warning: {BOTH}") and told.endswith("working\n")
    assert f"warning: {BOTH}" in shop.cli("status").stdout
    assert shop.json("commit", "--dry-run")["begun_on"] == "feature"

    shop.task().sync()
    shop.task().fork("twin")
    assert named(shop) == named(shop, "twin") == ("feature", "main")
    assert "note: task default was begun on feature" in shop.cli("commit", "default").stdout
    assert shop.read("a") == "two\n"
    assert named(shop) is None
    shop.sh("echo three > a")
    assert named(shop) is None


def test_a_conflict_names_both_branches(shop):
    shop.write({"a": "feature\n"}).git("commit", "-qam", "own")
    shop.sh("echo two > a")
    shop.git("checkout", "-q", "main")
    assert "begun on feature, but the workspace is on main" in shop.cli("commit", code=4).stderr


@pytest.mark.parametrize("flags", [(), ("--approve",)])
def test_on_a_terminal_commit_asks(shop, flags):
    shop.sh("echo two > a")
    shop.git("checkout", "-q", "main")
    code, screen = on_a_terminal(shop, "", "commit", *flags)
    assert (code, BOTH in screen, shop.read("a")) == (1, True, "one\n")
    assert (on_a_terminal(shop, "y", "commit", *flags)[0], shop.read("a")) == (0, "two\n")


@pytest.mark.parametrize("script", ["echo x > b", "git commit -qm own --allow-empty"])
def test_a_task_that_has_landed_remembers_where(shop, script):
    shop.sh(script)
    shop.task().commit()
    shop.git("checkout", "-q", "main")
    starts = []
    shop.sh("true")
    shop.sh("echo two > a", on_start=starts.append)
    assert (starts[0].begun_on, starts[0].now_on) == named(shop) == ("feature", "main")
    shop.git("checkout", "-q", "feature")
    assert named(shop) == ("main", "feature")


def test_a_task_with_nothing_done_follows_without_a_word(shop):
    shop.sh("true")
    shop.git("checkout", "-q", "main")
    shop.sh("echo two > a")
    assert named(shop) is None
    shop.task().rollback()
    shop.git("checkout", "-q", "feature")
    shop.sh("echo two > a")
    assert named(shop) is None


def test_a_branch_that_the_task_checked_out_is_no_switch(shop):
    shop.sh("git checkout -qb own; echo two > a; git commit -qam two")
    assert named(shop) is None
    shop.task().commit()
    shop.sh("echo three > a")
    assert named(shop) is None


def test_detached_heads(shop):
    def here():
        return f"a detached HEAD at {shop.git('rev-parse', 'HEAD')[:7]}"

    shop.sh("echo two > a")
    shop.git("commit", "-qm", "second", "--allow-empty")
    shop.git("checkout", "-q", "--detach")
    begun = here()
    assert named(shop) == ("feature", begun)
    shop.sh("echo x > b", name="other")
    shop.git("commit", "-qm", "third", "--allow-empty")
    assert named(shop, "other") is None
    shop.git("checkout", "-q", "--detach", "main")
    assert named(shop, "other") == (begun, here())
    shop.git("checkout", "-q", "main")
    assert named(shop, "other") == (begun, "main")


def test_a_reftable_repository(project):
    git = need_tool("git")
    project.write({"a": "one\n"}).shell(f"{git} init -q --ref-format=reftable -b feature")
    project.sh("echo two > a")
    assert named(project) is None
    project.shell(f"{git} checkout -qb main")
    assert named(project) == ("feature", "main")
