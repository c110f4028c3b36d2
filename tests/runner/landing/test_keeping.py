"""A task's commits outlast a rollback, and travel in a bundle."""

import gzip
import json

import pytest

from cowtask.runner import TaskError
from support.needs import need_program
from support.project import Project
from support.team import Team, commit, edit

WORK = (
    f"{commit('a.txt', 1, 'one')}; git tag -am v1 v1; git checkout -qb side;"
    f" {commit('b.txt', 1, 'side')};"
    "git checkout -qb feat main; ln -s a.txt link; git mv m.py n.py; chmod +x n.py; git add .;"
    f"git commit -qm two; git checkout -q main; git merge -q feat; git branch -qd feat;"
    f" {edit('c.txt', 1, 'loose')}"
)
STATE = "git show-ref --head --heads --tags; git status --porcelain; git fsck --no-dangling 2>&1"


@pytest.fixture
def laptop(team):
    team.user(
        "git clone -q ../remote.git ../laptop; cd ../laptop; git config user.name L;"
        " git config user.email l@e"
    )
    return Team(team.root.parent / "laptop")


@pytest.mark.parametrize("between", ["nothing", "gc", "new work"])
def test_redo_after_a_rollback(each_team, between):
    team = each_team
    before = team.sh(f"{WORK}; {STATE}")
    team.task().rollback()
    if between == "gc":
        team.workspace.gc()
    elif between == "new work":
        team.sh("touch new; git add new; git commit -qm new")
    team.task().redo()
    if between == "new work":
        assert (team.copy_log(), team.copy_status()) == (
            ["two", "one", "new", "start"],
            [" M c.txt"],
        )
        assert team.sh("git log -1 --format=%s side") == "side\n"
    else:
        assert team.sh(STATE) == before
    with pytest.raises(TaskError, match="no undo or rollback"):
        team.task().redo()
    assert team.workspace.check().problems == ()
    team.task().commit(rebase=True, approve=True)
    assert team.log()[:2] == ["two", "one"]


def test_a_commit_that_changes_no_file_comes_back(team):
    team.sh("git commit -q --allow-empty -m empty")
    team.task().rollback()
    team.workspace.gc()
    team.task().redo()
    assert team.copy_log() == ["empty", "start"]


def test_a_bundle_carries_commits_with_their_ids(team, laptop):
    before = team.sh(f"{WORK}; {STATE}")
    sent = team.task().export(team.root.parent / "t.task")
    assert (sent.commits, sent.left_behind) == (3, ())
    assert (team.root.parent / "t.task").read_bytes().startswith(b"cowtask bundle 2\n")
    assert laptop.workspace.import_task(team.root.parent / "t.task").commits == 3
    assert laptop.sh(STATE) == before
    laptop.task().commit(approve=True)
    assert (laptop.log(), laptop.dirty()) == (["two", "one", "start"], [" M c.txt"])
    assert laptop.user("git fsck --strict --no-dangling 2>&1") == ""


@pytest.mark.parametrize("differs", ["ahead", "behind"])
def test_commits_are_replayed_where_the_checkout_differs(team, laptop, differs):
    (laptop if differs == "ahead" else team).user(commit("a.txt", 20, "other"))
    team.user("echo mine > notes.txt")
    team.sh(f"git checkout -qb feat; {edit('a.txt', 1, 'one')}; git add -A; git commit -qm one")
    team.task().export(team.root.parent / "t.task")
    laptop.workspace.import_task(team.root.parent / "t.task")
    assert (laptop.copy_log(), laptop.copy_status()) == (["one", *laptop.log()], [])
    assert laptop.sh("git branch --show-current; git show --name-only --format=") == "feat\na.txt\n"


def test_large_files_travel_with_their_commits(team, laptop):
    need_program("git-lfs")
    team.user("git lfs install >/dev/null")
    team.sh(
        "git lfs track '*.bin'; for n in 1 2; do echo $n > a.bin; git add .; git commit -qm $n;"
        " done"
    )
    team.task().export(team.root.parent / "t.task")
    laptop.workspace.import_task(team.root.parent / "t.task")
    laptop.task().commit(rebase=True, approve=True)
    assert laptop.user("git checkout -q HEAD~1; cat a.bin") == "1\n"


def test_commits_that_hold_a_secret_stay_behind(team):
    team.write({".env": "TOKEN=very-secret-value\n", ".git/info/exclude": ".env\n"})
    team.sh(
        "echo very-secret-value > k; git add k; git commit -qm k; git rm -q k; git commit -qm l",
        title="t",
    )
    sent = team.task().export(team.root.parent / "t.task")
    assert sent.commits == 0 and "commits that hold real secrets: k" in sent.left_behind
    data = (team.root.parent / "t.task").read_bytes().partition(b"\n")
    assert data[0] == b"cowtask bundle 1" and b"very-secret" not in gzip.decompress(data[2])


def test_a_plain_folder_takes_the_files_and_says_so(team, tmp_path):
    team.sh("touch new; git add new; git commit -qm new")
    team.task().export(tmp_path / "t.task")
    plain = Project(tmp_path / "plain")
    taken = plain.workspace.import_task(tmp_path / "t.task")
    assert (taken.commits, taken.paths) == (0, ("new",))
    assert taken.left_behind == ("git commits, since this workspace is no git repository",)


@pytest.mark.parametrize(
    ("old", "new", "refused"),
    [
        ('["new", null', '[".git/hooks/x", null', True),
        ('"own": ["', '"own": ["zz', True),
        ('"text": "tree', '"text": "\\ud800', True),
        ('"text": "tree', '"text": "nonsense', False),
        ('"refs": {}', '"refs": {"refs/replace/x": "' + "1" * 40 + '"}', False),
    ],
)
def test_a_malformed_commit_does_not_get_in(team, laptop, tmp_path, old, new, refused):
    team.sh("touch new; git add new; git commit -qm new")
    team.task().export(tmp_path / "t.task")
    head, _, packed = (tmp_path / "t.task").read_bytes().partition(b"\n")
    manifest, _, blobs = gzip.decompress(packed).partition(b"\n")
    text = json.dumps(json.loads(manifest))
    assert old in text
    changed = text.replace(old, new).encode()
    (tmp_path / "t.task").write_bytes(head + b"\n" + gzip.compress(changed + b"\n" + blobs))
    if refused:
        with pytest.raises(TaskError, match="cannot import"):
            laptop.workspace.import_task(tmp_path / "t.task")
    else:
        assert laptop.workspace.import_task(tmp_path / "t.task").left_behind
        assert "replace" not in laptop.sh("git show-ref; git fsck")
