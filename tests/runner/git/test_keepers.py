"""No commit takes away, unasked, work of the user's that is in none of their commits."""

import pytest

from support.needs import need_program, need_tool

TEXT = "one\ntwo\nthree\nfour\nfive\n"
MINE = TEXT.replace("two", "mine")
SAVE = "git add -A; git commit -qm wip"
AWAY = f"git checkout -qb f; {SAVE}; git checkout -q main"
BOTH = {"b": "ask", "notes": "ask"}


@pytest.fixture
def shop(project):
    project.write({"a": TEXT, "b": TEXT}).init_git()
    return project.write({"b": MINE, "notes": "private\n"})


def held(changes):
    return {change.path: change.verdict for change in changes if change.verdict != "pass"}


def is_whole(shop):
    return (shop.read("b"), shop.read("notes")) == (MINE, "private\n")


def test_work_that_moved_to_a_branch_goes_only_with_that_branch(shop):
    shop.sh(f"{AWAY}; echo new > a")
    why = "notes  asks: takes away your uncommitted work, which is then only in git branch f"
    assert why in shop.cli("status").stdout
    assert held(shop.task().commit().held) == BOTH
    assert shop.read("a") == "new\n"
    for narrowed in ({"git": False}, {"only": [str(shop.root / "notes")]}):
        assert held(shop.task().commit(approve=True, **narrowed).held)["notes"] == "deny"
    assert is_whole(shop)
    assert shop.task().commit(approve=True).held == ()
    assert not (shop.root / "notes").exists()
    assert shop.git("show", "f:b", "f:notes") == MINE + "private\n"


def test_approval_does_not_part_the_work_from_a_denied_branch(shop):
    shop.write({".env": "K_PASSWORD=Zq7hunter22\n"}).git("add", "b")
    shop.sh(AWAY)
    result = shop.task().commit(approve=True)
    assert held(result.held) == dict.fromkeys((".env", "b", "notes"), "deny")
    assert "git branch f, which holds it, stays in the copy" in result.held[-1].reasons[0]
    assert is_whole(shop) and shop.git("show", ":b") == MINE


def test_work_that_is_only_staged_stays_staged(shop):
    shop.shell("rm notes; git add b; git show HEAD:b > b")
    shop.sh("git checkout -qb f; git commit -qm wip; git checkout -qf main")
    shop.cli("commit", code=3)
    assert shop.git("show", ":b") == MINE


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        (f"{AWAY}; sed -i s/two/other/ b", BOTH),
        (f"mv notes moved; {AWAY}", BOTH),
        (f"git checkout -q --detach; {SAVE}; git tag t; git checkout -q main", BOTH),
        (f"{SAVE}; git update-ref refs/wip HEAD; git reset -q --hard HEAD~", BOTH),
        (f"{SAVE}; git worktree add -q --detach /tmp/wt; git reset -q --hard HEAD~", BOTH),
        (f"{SAVE}; git revert --no-edit HEAD", BOTH),
        ("git add notes; rm notes", {"notes": "deny"}),
        ("git reset -q --hard", {"b": "ask"}),
        ("git checkout -q b", {"b": "ask"}),
        # These are ordinary edits.
        (f"{SAVE}; sed -i s/mine/better/ b; echo more >> notes", {}),
        ("git worktree add -q /tmp/wt; sed -i s/mine/better/ b; rm a", {}),
        ("rm notes; sed -i s/one/1/ a; git commit -qm work a", {}),
    ],
)
def test_which_changes_take_work_away(shop, script, expected):
    shop.sh(script)
    assert held(shop.task().status().changes) == expected


def test_the_tasks_own_landed_edit_is_not_the_users_work(shop):
    shop.sh("sed -i s/one/1/ a; git branch keep")
    shop.task().commit(git=False)
    shop.sh("git checkout -q a")
    assert held(shop.task().status().changes) == {}


JJ = "JJ_USER=A JJ_EMAIL=a@example.org jj"
GIT = "git -c user.name=A -c user.email=a@example.org"
FIRST = f"git add -A; {GIT} commit -qm one"
HG = "hg --config extensions.shelve= --config ui.username=A"


@pytest.mark.parametrize(
    ("start", "set_aside", "ordinary"),
    [
        (f"git init -q --ref-format=reftable; {FIRST}", f"{GIT} stash -uq", f"{GIT} commit -qam x"),
        (
            f"git init -q --object-format=sha256; {FIRST}",
            f"{GIT} stash -uq",
            f"{GIT} commit -qam x",
        ),
        (f"hg init; {HG} commit -qAm one", f"{HG} shelve -qA", f"{HG} commit -qm x"),
        (f"{JJ} git init --colocate; {JJ} new", f"{JJ} new @-", f"{JJ} new"),
        (f"{JJ} git init --no-colocate; {JJ} new", f"{JJ} new @-", f"{JJ} new"),
    ],
    ids=["reftable", "sha256", "hg", "jj and git", "jj"],
)
def test_version_control_that_stays_in_the_copy(project, new_git, start, set_aside, ordinary):
    need_program("hg")
    need_tool("jj")
    project.write({"Src_1/.a": "old\n", "b": TEXT}).shell(start)
    project.write({"b": MINE, "notes": "private\n"}).sh(set_aside)
    project.sh(f"echo new > Src_1/.a; {ordinary}")
    result = project.task().commit()
    assert held(result.held) == BOTH
    assert is_whole(project) and project.read("Src_1/.a") == "new\n"
    assert not [line for line in result.git if line.name.startswith("refs/jj/")]
