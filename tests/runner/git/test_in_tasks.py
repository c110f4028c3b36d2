"""Git from end to end: a real sandbox, policy, the journal and the command line."""

import subprocess
import sys

import pytest

from cowtask.runner import BusyError, StaleReviewError, TaskError
from cowtask.runner.git.formats import locks

CART = "def total():\n    return 1\n"
EDIT = "echo more >> notes.txt; git commit -qam 'Add a note'"


def started(project, **more):
    return project.write({"cart.py": CART, "notes.txt": "one\n", **more}).init_git()


def seen(project, folder=".", ref="HEAD"):
    """The log and the status of a repository that git finds sound."""
    assert project.git("-C", folder, "fsck", "--strict", "--no-dangling") == ""
    assert not [*project.root.rglob("*.lock"), *project.root.rglob(".cowtask-*")]
    log = project.git("-C", folder, "log", "--format=%s", ref, "--")
    return log.splitlines(), project.git("-C", folder, "status", "--porcelain").splitlines()


def results(committed):
    return {line.name: line.result for line in committed.git if line.kind != "objects"}


@pytest.fixture
def shop(project):
    return started(project)


@pytest.mark.ordinary
def test_commits_arrive_and_undo_leaves_history_alone(each_level):
    shop = started(each_level)
    shop.sh(f"git checkout -qb feature; {EDIT}; git mv cart.py basket.py")
    assert seen(shop) == (["start"], [])
    assert set(results(shop.task().commit()).values()) == {"applied"}
    assert seen(shop) == (["Add a note", "start"], ["R  cart.py -> basket.py"])
    assert shop.task().status().git == ()

    repository = "for-each-ref", "ls-files --stage", "symbolic-ref HEAD"
    before = [shop.git(*command.split()) for command in repository]
    shop.task().undo()
    assert [shop.git(*command.split()) for command in repository] == before
    assert " M notes.txt" in seen(shop)[1]


def test_the_command_line_says_what_happens(shop):
    shop.sh(f"{EDIT}; echo x > .git/hooks/pre-push; echo y > cart.py; git stash -q")
    old, new = shop.git("rev-parse", "HEAD")[:7], shop.sh("git rev-parse HEAD")[:7]
    branch = f"git branch main: {old} → {new}, 1 commit"
    hook = "git hook pre-push: created  denied: a git hook runs outside the sandbox"
    status = shop.cli("status").stdout.splitlines()
    assert {branch, "      Add a note", "git objects: 3 new", hook} <= set(status)
    assert "git stash: 1 added, 0 dropped  (stays in the copy)" in status

    listing = sorted((shop.root / ".git").rglob("*"))
    assert f"would bring over:\n  {branch}\n" in shop.cli("commit", "--dry-run", code=3).stdout
    assert sorted((shop.root / ".git").rglob("*")) == listing

    shop.git("commit", "-qm", "mine", "--allow-empty")
    output = shop.cli("commit", code=3).stdout
    assert "→" not in output
    assert "git branch task/default: takes 1 commit in place of main  (main has moved" in output
    assert f"policy held 1 change back in the copy:\n  {hook}" in output
    assert seen(shop) == (["mine", "start"], [" M notes.txt"])
    assert seen(shop, ref="task/default")[0] == ["Add a note", "start"]


def test_no_diverted_line_tells_of_a_move_that_was_not_made(shop):
    shop.sh(f"git checkout -q --detach; {EDIT}; git branch side; git checkout -qb feature")
    shop.sh("echo x > new; git add new")
    shop.git("checkout", "-qb", "side")
    lines = [line.split("  (")[0].strip() for line in shop.cli("commit").stdout.splitlines()]
    assert [line for line in lines if line.startswith("git ")] == [
        f"git branch feature: created at {shop.git('rev-parse', 'feature')[:7]}, 1 commit",
        "git branch task/default-side: takes 1 commit in place of side",
        "git HEAD: not changed",
        "git index: not changed",
    ]


def test_detaching_head_asks(shop):
    shop.sh(f"git checkout -q --detach; {EDIT}")
    assert "asks: takes you off main, onto no branch" in shop.cli("commit", code=3).stdout
    assert shop.git("branch", "--show-current") == "main\n"
    shop.task().commit(approve=True)
    assert (shop.git("branch", "--show-current"), seen(shop)[0]) == ("", ["Add a note", "start"])


@pytest.mark.parametrize(
    ("script", "asked"),
    [
        (f"git stash -q; {EDIT}", ["cart.py"]),
        (f"git stash -qu; {EDIT}", ["cart.py", "drafts/idea"]),
        (f"git stash -q; {EDIT}; git stash pop -q; echo 'y = 2' >> cart.py", []),
        ("git rebase -q --autostash -x false --root || true", ["cart.py"]),
    ],
)
def test_a_stash_does_not_take_the_users_edits_unasked(shop, script, asked):
    shop.write({"cart.py": CART + "mine = 1\n", "drafts/idea": "mine\n"})
    shop.sh(script)
    assert [c.path for c in shop.task().status().changes if c.verdict == "ask"] == asked
    held = shop.task().commit().held
    assert [change.path for change in held if "git stash" in change.reasons[0]] == asked
    assert "mine = 1" in shop.read("cart.py") and shop.read("drafts/idea") == "mine\n"
    shop.task().commit(approve=True)
    assert ("mine = 1" in shop.read("cart.py")) == (not asked)


def test_unstaging_by_a_stash_asks(shop):
    shop.write({"cart.py": "mine = 1\n"}).git("add", "cart.py")
    shop.write({"cart.py": CART}).sh("git stash -q")
    assert results(shop.task().commit()) == {"index": "held", "stash": "left"}
    assert shop.git("show", ":cart.py") == "mine = 1\n"


@pytest.mark.parametrize("first", [{"only": ["notes.txt"]}, {"git": False}])
def test_a_partial_commit_followed_by_a_full_one(shop, monkeypatch, first):
    monkeypatch.chdir(shop.root)
    shop.sh(f"echo 'x = 1' >> cart.py; {EDIT}")
    partial = shop.task().commit(**first)
    assert results(partial) == {"main": "left"}
    assert "applies files only" in partial.git[0].note
    assert seen(shop)[0] == ["start"]
    assert shop.sh("git log -1 --format=%s") == "Add a note\n"
    with pytest.raises(TaskError, match="its git work"):
        shop.task().remove()

    assert results(shop.task().commit()) == {"main": "applied"}
    assert seen(shop) == (["Add a note", "start"], [])
    shop.task().remove()


def test_commits_wait_for_the_approval_of_their_paths(shop):
    shop.sh(f"echo '{{}}' > package.json; git add .; {EDIT}")
    assert results(shop.task().commit()) == {"main": "held"}
    assert seen(shop) == (["start"], [" M notes.txt"])
    shop.task().commit(approve=True)
    assert seen(shop) == (["Add a note", "start"], [])
    assert shop.workspace.history().entries[-1].approved == ("package.json", "git branch main")


@pytest.mark.parametrize(
    ("script", "verdict", "reason"),
    [
        (
            "echo > .cowtask.toml; git add .; git commit -qm a; git rm -q .cowtask.toml",
            "deny",
            ".cowtask.toml: ",
        ),
        (
            "echo 'def verify(): pass' >> cart.py; git commit -qam a; git checkout -q HEAD~ .",
            "deny",
            "cart.py: ",
        ),
        ("git add -f .env", "deny", ".env: holds masks"),
        (
            "git checkout -qb ci; echo > Jenkinsfile; git add .; git commit -qm a; git rm -q J*",
            "ask",
            "Jenkinsfile: ",
        ),
    ],
)
def test_policy_judges_what_only_the_commits_hold(project, script, verdict, reason):
    shop = started(
        project, **{".gitignore": ".env\n", ".env": "API_TOKEN=s3cr3t-v4lue-0123456789\n"}
    )
    shop.configure('[[rules]]\nverdict = "deny"\npath = "cart.py::verify"\n')
    shop.sh(f"{script}; git commit -qm b")
    status = shop.task().status()
    assert (status.changes, status.verdict) == ((), verdict)
    assert status.git[0].reasons[0].startswith(reason)
    assert shop.task().commit(approve=verdict == "deny").git[0].result == "held"
    assert seen(shop) == (["start"], [])


@pytest.mark.parametrize("how", ["step", "file", "symbol", "checkpoint"])
def test_commits_with_undone_changes_stay_in_the_copy(shop, monkeypatch, how):
    monkeypatch.chdir(shop.root)
    shop.sh("printf '\\n\\ndef a():\\n    pass\\n\\n\\ndef b():\\n    return 2\\n' >> cart.py")
    shop.sh(EDIT)
    if how == "step":
        shop.task().undo(step=1)
    elif how == "checkpoint":
        shop.task().commit(only=["cart.py"])
        shop.task().undo(checkpoint=1)
    else:
        shop.task().rollback(only=["cart.py" if how == "file" else "cart.py::b"])
    committed = shop.task().commit()
    assert results(committed) == {"main": "left"}
    assert committed.git[0].note == "it holds a change to cart.py that was undone in the copy"
    assert seen(shop)[0] == ["start"]


def test_a_review_covers_the_commits(shop):
    shop.sh(EDIT)
    digest = shop.task().status().digest
    shop.sh("git commit -q --amend -m other")
    with pytest.raises(StaleReviewError):
        shop.task().commit(reviewed=digest)


def test_a_running_git_stops_the_commit_before_any_file(shop, monkeypatch):
    monkeypatch.setattr(locks, "_PATIENCE", 0)
    shop.sh(EDIT)
    (shop.root / ".git/index.lock").touch()
    with pytest.raises(BusyError):
        shop.task().commit()
    assert shop.read("notes.txt") == "one\n"


def test_a_task_follows_the_repository_until_it_has_work_of_its_own(each_shadow):
    shop = started(each_shadow)
    shop.sh("git status; git gc -q; rm -rf .git")
    assert shop.sh("git log -1 --format=%s") == "start\n"
    shop.git("commit", "-qm", "second", "--allow-empty")
    shop.git("gc", "-q")
    shop.sh("git commit -qm own --allow-empty")
    assert list(shop.state.glob("objects/??")) == []
    shop.git("commit", "-qm", "third", "--allow-empty", "--amend")
    shop.git("reflog", "expire", "--expire=now", "--all")
    shop.git("gc", "-q", "--prune=now")
    shop.sh("true", name="other")
    assert shop.sh("git log --format=%s").split() == ["own", "second", "start"]

    shop.task().fork("twin").commit()
    assert seen(shop, ref="task/twin")[0] == ["own", "second", "start"]
    shop.task().rollback()
    assert shop.sh("git log -1 --format=%s") == "third\n"


@pytest.mark.ordinary
def test_submodules_and_nested_repositories_in_a_linked_worktree(each_shadow, tmp_path):
    shop = started(each_shadow)
    main, library = tmp_path / "main", tmp_path / "library"
    local = ("-c", "protocol.file.allow=always")
    shop.git("clone", "-q", ".", str(library))
    shop.git(*local, "submodule", "-q", "add", str(library), "deps/lib")
    shop.git("commit", "-qm", "add")
    shop.root.rename(main)
    shop.root.mkdir()
    shop.git("-C", str(main), "worktree", "add", "-q", "-b", "side", str(shop.root))
    shop.git(*local, "submodule", "-q", "update", "--init")
    shop.git("clone", "-q", str(library), "vendor")
    shop.sh("git status; git -C vendor status")
    assert (shop.changes(), shop.task().status().git) == ({}, ())

    shop.sh(
        "export GIT_AUTHOR_NAME=A GIT_COMMITTER_NAME=A EMAIL=a@example.org; "
        f"(cd deps/lib; {EDIT}); git commit -qam outer; "
        f"(cd vendor; {EDIT}; git config core.pager x); "
        "git init -q app; cd app; echo x > x; git add x; git commit -qm first"
    )
    held = [line for line in shop.task().commit().git if line.result != "applied"]
    assert [(line.repository, line.name, line.result) for line in held] == [
        ("vendor", "core.pager", "held")
    ]
    assert seen(shop) == (["outer", "add", "start"], ["?? app/", "?? vendor/"])
    assert seen(shop, "deps/lib") == seen(shop, "vendor") == (["Add a note", "start"], [])
    assert seen(shop, "app") == (["first"], [])
    assert seen(shop, str(main)) == (["add", "start"], [])
    assert [line.name for line in shop.task().status().git] == ["core.pager"]


def test_a_repository_that_the_command_made_needs_no_git_program(project, monkeypatch):
    project.write({"notes.txt": "one\n"})
    project.sh("git init -q; git add .; git -c user.name=A -c user.email=a@b commit -qm first")
    with monkeypatch.context() as patch:
        patch.setenv("PATH", "")
        assert project.task().commit().checkpoint is None
    assert seen(project) == (["first"], [])


DYING = """
import importlib, os, sys
from cowtask.runner import Workspace

module, _, name = sys.argv[1].rpartition(".")
setattr(importlib.import_module(f"cowtask.{module}"), name, lambda *_, **__: os._exit(9))
Workspace(".").task("default").commit()
"""


@pytest.mark.parametrize(
    ("call", "stands"),
    [
        ("sandbox.disk.exchange", False),
        ("runner.state.history.append", False),
        ("runner.git.transfer.finish.set_ref", True),
        ("runner.git.transfer.finish.update_index", True),
        ("runner.git.private.record.save_state", True),
    ],
)
def test_after_a_kill_files_and_git_are_wholly_old_or_wholly_new(shop, call, stands):
    shop.sh(EDIT)
    assert subprocess.run([sys.executable, "-c", DYING, call], cwd=shop.root).returncode == 9
    status = shop.task().status()
    if not stands:
        assert (seen(shop), len(status.changes), len(status.git)) == ((["start"], []), 1, 2)
        shop.task().commit()
        status = shop.task().status()
    assert (seen(shop), status.changes, status.git) == ((["Add a note", "start"], []), (), ())
