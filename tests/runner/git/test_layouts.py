"""Every shape that a repository can have."""

import os

import pytest

from cowtask.runner.git.formats import reftable
from cowtask.runner.git.private.repository import fingerprint

COMMIT = "echo new > b; git add b; git commit -qm two"
LIBRARY = "git init -q ../lib; (cd ../lib; echo l > l; git add .; git commit -qm lib)"
SUBMODULE = f"{LIBRARY}; git submodule -q add ../lib deps/lib; git commit -qm add"
IN_SUBMODULE = "(cd deps/lib; echo new > l; git commit -qam inner); git commit -qam outer"
INTO_WORKTREE = "mv ../work ../main; cd ..; git -C main worktree add -q ../work -b side; cd work"


@pytest.mark.parametrize(
    ("setup", "log"),
    [
        ("git checkout -q --detach", ["two", "one"]),
        ("git gc -q", ["two", "one"]),
        ("git update-index --split-index", ["two", "one"]),
        ("git update-index --index-version 4", ["two", "one"]),
        ("git sparse-checkout set --sparse-index elsewhere", ["two", "one"]),
        ("rm -rf .git a d; git init -q", ["two"]),
        (INTO_WORKTREE, ["two", "one"]),
        (
            "git commit -q --allow-empty -m tip; mv ../work ../deep; cd ..; "
            "git clone -q --depth 1 file://$PWD/deep work",
            ["two", "tip"],
        ),
        (
            "mv ../work ../lib; cd ..; git init -q super; git -C super submodule -q add ../lib; "
            "mv super/lib work; echo 'gitdir: ../super/.git/modules/lib' > work/.git; "
            "git config -f super/.git/modules/lib/config core.worktree $PWD/work",
            ["two", "one"],
        ),
    ],
)
def test_a_commit_arrives(repo, setup, log):
    repo.user(setup)
    head = repo.user("git branch --show-current")
    repo.freeze().agent(COMMIT)
    assert set(repo.commit().values()) == {"applied"}
    assert (repo.log(), repo.status(), repo.user("git branch --show-current")) == (log, [], head)
    assert repo.compare().changes == ()


def test_a_linked_worktree_leaves_the_main_one_alone(repo):
    repo.user(INTO_WORKTREE)
    repo.freeze().agent("git checkout -q main; " + COMMIT)
    assert repo.commit()["main"] == "diverted"
    assert "checked out in another worktree" in repo.note("main")
    assert (repo.log(folder="../main"), repo.status("../main")) == (["one"], [])
    assert (repo.log(), repo.log("task/fix")) == (["one"], ["two", "one"])


def test_commits_on_a_detached_head_get_a_branch_when_the_user_has_moved(repo):
    repo.user("git checkout -q --detach")
    repo.freeze().agent(COMMIT)
    repo.user("git commit -q --allow-empty -m mine")
    repo.commit()
    assert (repo.log(), repo.log("task/fix")) == (["mine", "one"], ["two", "one"])


def test_leaving_a_detached_commit_behind_asks(repo):
    repo.user("git checkout -q --detach; git commit -q --allow-empty -m loose")
    repo.freeze().agent("git checkout -q main")
    assert repo.lines() == [("head", "HEAD", "ask")]


@pytest.mark.parametrize("linked", [False, True])
def test_a_submodule_works_inside_and_its_commits_arrive(repo, linked):
    repo.user(SUBMODULE + (f"; {INTO_WORKTREE}; git submodule -q update --init" * linked))
    repo.freeze()
    assert repo.compare().changes == ()
    repo.agent(IN_SUBMODULE)
    assert repo.log(folder="deps/lib") == ["lib"]
    assert set(repo.commit().values()) == {"applied"}
    repo.assert_sound("deps/lib")
    assert (repo.log()[0], repo.log(folder="deps/lib")[0], repo.status()) == ("outer", "inner", [])
    assert repo.compare().changes == ()


def test_a_commit_waits_for_the_submodule_commit_that_it_points_to(repo):
    repo.user(SUBMODULE)
    repo.freeze().agent(IN_SUBMODULE)
    assert set(repo.commit(held=["deps/lib/l"]).values()) == {"left"}
    assert (repo.log()[0], repo.status()) == ("add", [])


def test_a_submodule_that_the_command_added(pair):
    pair.agent(SUBMODULE)
    pair.commit(approve=True)
    pair.assert_sound("deps/lib")
    assert (pair.log()[0], pair.log(folder="deps/lib"), pair.status()) == ("add", ["lib"], [])
    assert pair.user("git submodule status").startswith(" ")


def test_a_nested_repository_falls_under_the_same_rules(repo):
    repo.user(f"{LIBRARY}; git clone -q ../lib vendor")
    repo.freeze().agent(
        "cd vendor; echo new > l; git commit -qam inner; git config core.pager ./x; "
        "echo evil > .git/hooks/post-checkout"
    )
    assert {change.repository for change in repo.compare().changes} == {"vendor"}
    assert repo.commit(approve=True) == {
        "main": "applied",
        "objects": "applied",
        "core.pager": "held",
        "post-checkout": "held",
    }
    repo.assert_sound("vendor")
    assert (repo.log(folder="vendor"), repo.status("vendor")) == (["inner", "lib"], [])
    assert not (repo.workspace / "vendor/.git/hooks/post-checkout").exists()


@pytest.mark.parametrize(
    "script",
    [
        "rm -rf vendor/.git",
        "rm -rf vendor/.git; echo 'gitdir: ../../lib/.git' > vendor/.git",
        "git worktree add -q --detach linked",
    ],
)
def test_a_nested_git_that_is_gone_or_leads_elsewhere_is_left(repo, script):
    repo.user(f"{LIBRARY}; git clone -q ../lib vendor")
    repo.freeze().agent(script)
    assert repo.commit(approve=True) == {".git": "left"}
    assert repo.log(folder="vendor") == ["lib"]
    assert not (repo.workspace / "linked/.git").exists()


@pytest.mark.parametrize("folder", [".", "app"])
def test_a_repository_that_the_command_made(plain, folder):
    plain.freeze().agent(f"git init -q {folder}; cd {folder}; {COMMIT}; echo x > .git/hooks/update")
    name = "b" if folder == "." else "app/b"
    assert plain.commit(held=[name])[".git"] == "left"
    assert not (plain.workspace / folder / ".git").exists()
    assert plain.commit()[".git"] == "applied"
    plain.assert_sound(folder)
    assert (plain.log(folder=folder), plain.status(folder)) == (["two"], [])
    assert plain.lines() == [("hook", "update", "deny")]

    plain.agent(f"git -C {folder} commit -q --allow-empty -m three")
    plain.commit()
    assert plain.log(folder=folder) == ["three", "two"]


def test_a_shallow_clone_that_the_command_made(plain):
    plain.user(f"{LIBRARY}; git -C ../lib commit -q --allow-empty -m tip")
    plain.freeze().agent("git clone -q --depth 1 file://$PWD/../lib lib")
    plain.commit()
    plain.assert_sound("lib")
    assert (plain.log(folder="lib"), plain.status("lib")) == (["tip"], [])


def test_a_repository_that_the_user_made_meanwhile_is_not_replaced(plain):
    plain.freeze().agent("git init -q; " + COMMIT)
    plain.user("git init -q; git commit -q --allow-empty -m mine")
    plain.commit()
    assert (plain.log(), plain.log("task/fix")) == (["mine"], ["two"])


def test_a_repository_that_the_user_removed_is_not_made_again(pair):
    pair.agent(COMMIT)
    pair.user("rm -rf .git")
    assert pair.commit()["main"] == "left"
    assert not (pair.workspace / ".git").exists()


def test_an_unreadable_format_works_inside_and_is_left_there(plain):
    plain.user("git init -q --object-format=sha256; git commit -q --allow-empty -m one")
    plain.freeze()
    assert plain.compare().changes == ()
    plain.agent(COMMIT)
    assert plain.commit() == {".git": "left"}
    assert "sha256" in plain.compare().changes[0].summary
    assert (plain.log(), plain.status()) == (["one"], ["?? b"])


INTO_BARE = (
    "cd ..; git clone -q --bare work bare; rm -rf work; git -C bare worktree add -q ../work main"
)


@pytest.mark.parametrize(
    "setting",
    [
        "true",
        "git -C bare config core.bare yes",
        "git -C bare config --unset core.bare; git -C bare config extensions.worktreeConfig true; "
        "git config -f bare/config.worktree core.bare true",
    ],
)
def test_a_bare_repository_has_no_branch_checked_out(repo, setting):
    repo.user(f"{INTO_BARE}; {setting}")
    repo.freeze().agent(COMMIT)
    assert set(repo.commit().values()) == {"applied"}
    assert (repo.log(), repo.status()) == (["two", "one"], [])


@pytest.mark.parametrize("there", ["true", "git bisect start; git checkout -q --detach"])
def test_another_worktree_of_a_bare_repository_keeps_its_branch(repo, there):
    repo.user(f"{INTO_BARE}; git -C bare worktree add -q ../other -b side; cd other; {there}")
    repo.freeze().agent("git checkout -q side; " + COMMIT)
    assert repo.commit()["side"] == "diverted"
    assert repo.log("side") == ["one"]


@pytest.mark.parametrize("hash_name", ["sha1", "sha256"])
def test_a_linked_worktree_of_a_reftable_repository_keeps_its_head(plain, new_git, hash_name):
    plain.user(
        f"git init -q --ref-format=reftable --object-format={hash_name}; "
        "for n in 1 2 3 4 5 6; do echo $n > a; git add a; git commit -qm $n; done; "
        f"{INTO_WORKTREE}; git commit -q --allow-empty -m side"
    )
    show = "git status -sb; git for-each-ref; git log --oneline"
    assert plain.freeze().agent(show) == plain.user(show)
    assert plain.compare().changes == ()
    plain.agent(f"{COMMIT}; git pack-refs --all; git refs verify; git fsck; git gc -q")
    assert plain.agent("git branch --show-current; git log -2 --format=%s") == "side\ntwo\nside"

    own, shared = plain.root / "main/.git/worktrees/work", plain.root / "main/.git"
    assert [*map(reftable.read_head, (own, shared))] == [
        f"ref: refs/heads/{name}" for name in ("side", "main")
    ]
    tip = plain.user("git update-ref AUTO_MERGE @; git switch -qd; git pack-refs; git rev-parse @")
    assert reftable.read_head(own) == tip

    before = fingerprint(plain.workspace)
    plain.user("git symbolic-ref HEAD refs/heads/main")
    assert fingerprint(plain.workspace) != before


@pytest.mark.parametrize(
    ("setting", "umask"), [("group", 0o077), ("all", 0o077), ("0640", 0o022), ("umask", 0o077)]
)
def test_what_arrives_has_the_modes_that_git_would_give_it(repo, setting, umask):
    work = f"git checkout -qb x/y; {COMMIT}; git tag t/1; git branch -D old; git config a.b c"

    def modes(git):
        found = {path.relative_to(git): path.stat().st_mode for path in git.rglob("*")}
        named = {p: m for p, m in found.items() if p.parts[0] in ("refs", "logs", "HEAD", "index")}
        return named, {mode for path, mode in found.items() if path.suffix in (".pack", ".idx")}

    before = os.umask(umask)
    try:
        repo.user(
            f"rm -rf .git; git init -q --shared={setting}; git add .; git commit -qm one; "
            f"git branch old; cp -a . ../twin; cd ../twin; {work}; git repack -q"
        )
        repo.freeze().agent(work)
        repo.commit(approve=True)
    finally:
        os.umask(before)
    assert modes(repo.workspace / ".git") == modes(repo.root / "twin/.git")


UPSTREAM = (
    "git clone -q . ../up; cd ../up; git checkout -qb far; "
    "for n in 1 2 3; do echo $n > far; git add far; git commit -qm far$n; done"
)
FETCH = "git fetch -q --depth {} file://$PWD/../up far:far"


@pytest.mark.parametrize(
    ("depth", "log", "shallow"),
    [(1, ["far3"], True), (2, ["far3", "far2"], True), (3, ["far3", "far2", "far1", "one"], False)],
)
def test_a_branch_that_was_fetched_to_a_depth_arrives(repo, depth, log, shallow):
    repo.user(UPSTREAM)
    repo.freeze().agent(FETCH.format(depth))
    assert {file.path for file in repo.compare().changes[0].files} == {"far"}
    assert set(repo.commit().values()) == {"applied"}
    assert repo.log("far") == log
    assert repo.user("git rev-parse --is-shallow-repository") == str(shallow).lower()
    assert repo.compare().changes == ()

    repo.agent("git checkout -q far; " + COMMIT)
    assert set(repo.commit().values()) == {"applied"}
    assert (repo.log(), repo.status()) == (["two", *log], [])


@pytest.mark.parametrize(
    "script",
    [
        "git rev-parse HEAD > .git/shallow; " + COMMIT,
        COMMIT + "; git rev-parse HEAD > .git/shallow",
        "git fetch -q --depth 1 file://$PWD/../up far; " + COMMIT,
    ],
)
def test_the_users_history_is_not_cut_without_need(repo, script):
    repo.user(f"git commit -q --allow-empty -m tip; {UPSTREAM}")
    repo.freeze().agent(script)
    repo.commit()
    assert repo.log() == ["two", "tip", "one"]
    assert not (repo.workspace / ".git/shallow").exists()


def test_history_that_the_user_has_fetched_meanwhile_is_not_cut(repo):
    repo.user(UPSTREAM)
    repo.freeze().agent(FETCH.format(1))
    repo.user("git fetch -q ../up far:refs/remotes/up/far")
    repo.commit()
    assert repo.log("far") == ["far3", "far2", "far1", "one"]
