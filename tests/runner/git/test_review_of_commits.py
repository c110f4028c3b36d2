"""Review shows all that git work will land: its paths, whose work they hold, and where it goes."""

import re
import subprocess
import sys

import pytest

from cowtask.runner import UsageError
from support.needs import need_program
from support.project import snapshot

A = "def a():\n    return 1\n"
B = "def b():\n    return 2\n\n\ndef c():\n    return 3\n\n\ndef d():\n    return 4\n"
MINE = B.replace("return 2", "return 'mine'")
EDIT = "sed -i s/1/11/ a.py"
ALL = "git add -A; git commit -qm work"
ON_FEAT = f"git checkout -qb feat; {EDIT}; git commit -qam Eleven; git checkout -q main"


@pytest.fixture
def shop(project):
    return project.write({"a.py": A, "b.py": B, "pic.bin": b"\0one"}).init_git()


def paths(shop):
    """Each path of the git work, and whether it is marked as the user's."""
    return {c.path: c.yours for line in shop.task().status().git for c in line.changes}


def line_of(status, name):
    return next(line for line in status.git if line.name == name)


def test_the_users_work_in_a_commit_is_named_and_asked_about(each_shadow):
    shop = each_shadow.write({"a.py": A, "b.py": B}).init_git()
    shop.write({"b.py": MINE, "notes.txt": "private\n"}).sh(f"{EDIT}; {ALL}")
    assert paths(shop) == {"a.py": False, "b.py": True, "notes.txt": True}
    status = shop.cli("status").stdout
    assert status.startswith("1 file change: ~1 · git commits change 2 more files · digest")
    assert "asks: commits your own uncommitted work in b.py, notes.txt" in status
    assert "    ~ b.py  holds your uncommitted work\n        ~ function b\n" in status
    assert "    as above: a.py\n" in status

    patch = shop.cli("diff").stdout
    assert "#   + notes.txt  (holds your uncommitted work)\n" in patch
    subprocess.run(["git", "apply", "--check"], input=patch.encode(), cwd=shop.root, check=True)
    listed = shop.json("diff")["git"][0]["changes"]
    assert [each["path"] for each in listed if each["yours"]] == ["b.py", "notes.txt"]

    shop.cli("commit", code=3)
    assert shop.git("log", "--format=%s") == "start\n"
    assert paths(shop) == {"a.py": False, "b.py": True, "notes.txt": True}
    shop.task().commit(approve=True)
    assert shop.git("log", "--format=%s") == "work\nstart\n"


@pytest.mark.parametrize(
    ("before", "script", "expected"),
    [
        ("sed -i s/2/22/ b.py", f"sed -i s/4/44/ b.py; {ALL}", {"b.py": True}),
        ("sed -i s/2/22/ b.py", f"sed -i s/22/222/ b.py; {ALL}", {"b.py": True}),
        ("sed -i 5,8d b.py", f"sed -i s/4/44/ b.py; {ALL}", {"b.py": True}),
        ("sed -i s/2/22/ b.py", f"git mv b.py c.py; {ALL}", {"c.py": True}),
        ("echo x > n", f"mv n m; {ALL}", {"m": True}),
        ("echo x > n", f"{ALL}; git rm -q --cached n; git commit -qm not", {"n": True}),
        ("sed -i s/2/22/ b.py", f"{ALL}; git revert --no-edit HEAD", {"b.py": True}),
        ("rm b.py; chmod +x a.py; : > e", ALL, {"a.py": True, "b.py": True, "e": True}),
        ("printf '\\0two' > pic.bin; ln -s a.py l", ALL, {"pic.bin": True, "l": True}),
        ("echo x > n", "git add -A", {"n": True}),
        ("echo x > n; git add n; rm n", "git commit -qm work", {"n": True}),
        ("echo n > .git/info/exclude; echo x > n", f"git add -f n; {ALL}", {"n": True}),
        ("git rm -q --cached b.py", "git commit -qm work", {"b.py": True}),
        ("git clone -q . inner", ALL, {"inner": True}),
        # What leaves the user's work out is not marked.
        ("sed -i s/2/22/ b.py", f"{EDIT}; git commit -qm work a.py", {"a.py": False}),
        (
            "sed -i s/2/22/ b.py",
            f"git stash -q; sed -i s/4/44/ b.py; {ALL}; git stash pop -q",
            {"b.py": False},
        ),
        (
            "git clone -q . inner; git add inner; git commit -qm inner",
            "git rm -q --cached inner; git commit -qm work",
            {"inner": False},
        ),
        ("sed -i s/2/22/ b.py", "git mv a.py z.py; git commit -qm work", {"z.py": False}),
        (
            "git config core.autocrlf true; sed -i 's/$/\\r/' a.py",
            f"{EDIT}; git commit -qm work a.py",
            {"a.py": False},
        ),
        (
            "git config filter.up.clean 'tr a-z A-Z'; echo 'a.py filter=up' > .gitattributes;"
            " git add --renormalize .; git add .; git commit -qm filter",
            f"{EDIT}; {ALL}",
            {"a.py": False},
        ),
    ],
)
def test_whose_work_a_commit_holds(shop, before, script, expected):
    shop.shell(before)
    shop.sh(script)
    assert paths(shop) == expected
    asked = any("your own" in why for line in shop.task().status().git for why in line.reasons)
    assert asked == any(expected.values())


def test_a_submodule_that_the_user_moved_is_theirs(shop, tmp_path):
    shop.git("clone", "-q", ".", str(tmp_path / "library"))
    shop.git("-c", "protocol.file.allow=always", "submodule", "-q", "add", f"{tmp_path}/library")
    shop.git("commit", "-qm", "add")
    shop.git("-C", "library", "commit", "-qm", "mine", "--allow-empty")
    shop.write({"library/b.py": MINE}).sh(ALL)
    assert paths(shop) == {"library": True}
    shop.sh("cd library; git -c user.name=A -c user.email=a@b commit -qam inner")
    assert paths(shop) == {"library": True, "library/b.py": True}


def test_what_the_task_landed_or_the_user_has_committed_is_not_uncommitted_work(shop):
    shop.sh(f"{EDIT}; echo x > new; rm pic.bin")
    shop.task().commit()
    shop.sh("echo more >> new")
    shop.write({"b.py": MINE}).git("commit", "-qm", "mine", "b.py")
    shop.write({"synced": "mine\n"}).task().sync()
    shop.sh(ALL)
    assert [path for path, yours in paths(shop).items() if yours] == ["synced"]
    assert sorted(paths(shop)) == ["a.py", "new", "pic.bin", "synced"]


def test_commits_on_another_branch_can_be_read(shop):
    secret = "echo API_TOKEN=s3cr3t-v4lue-0123456789 > .env"
    more = f"git checkout -q feat; {secret}; sed -i 's/[24]/0/' b.py; {ALL}; git checkout -q main"
    shop.sh(f"{ON_FEAT}; {more}")
    status = shop.cli("status").stdout
    assert status.startswith("git commits change 3 files · digest")
    assert "    ~ a.py\n        ~ function a\n" in status
    assert "#   ~ a.py\n" in shop.cli("diff").stdout

    hinted = re.search(r"`task (diff .*?)`", status)[1]
    patch = shop.cli(*hinted.split()).stdout
    assert "(branch feat): Eleven\n" in patch and "+    return 11\n" in patch
    assert "API_TOKEN" in patch and "s3cr3t" not in patch
    subprocess.run(["git", "apply", "--check"], input=patch.encode(), cwd=shop.root, check=True)

    hinted = re.search(r"`task (.*?)`", shop.cli("diff", "--only", "a.py", code=2).stderr)[1]
    assert "+    return 11\n" in shop.cli(*hinted.split()).stdout

    (only,) = shop.json("diff", "--commits", "--only", "b.py::d")["files"]
    assert (only["subject"], only["refs"]) == ("work", ["branch feat"])
    assert "-    return 4" in only["patch"] and "-    return 2" not in only["patch"]
    for wrong in ({"only": ["nothing"]}, {"only": [f"{shop.root}/b.py::c"]}, {"step": 1}):
        with pytest.raises(UsageError):
            list(shop.task().diff(commits=True, **wrong))


def test_each_commit_is_shown_once_and_what_history_keeps_is_shown(shop):
    shop.sh(
        f"{ON_FEAT}; echo x > gone; {ALL}; git merge -q --no-edit feat; git tag v1;"
        "git rm -q gone; git commit -qm tidy; echo y > staged; git add staged"
    )
    shown = [(each.path, each.change, each.subject) for each in shop.task().diff(commits=True)]
    assert shown == [
        ("a.py", "modified", "Eleven"),
        ("gone", "created", "work"),
        ("gone", "deleted", "tidy"),
        ("staged", "created", None),
    ]
    marks = {c.path: c.marks for c in line_of(shop.task().status(), "main").changes}
    assert marks == {"a.py": (), "gone": ("taken back by a later commit",)}


def test_a_fast_forward_shows_the_commits_that_the_branch_gains(shop):
    shop.shell(f"git checkout -qb feat; {EDIT}; git commit -qam Eleven")
    shop.sh("git branch -f main feat; git branch other")
    status = shop.task().status()
    line = line_of(status, "main")
    assert (line.commits, line.verdict) == (("Eleven",), "pass")
    assert line.summary.endswith("1 commit that you have elsewhere")
    assert [(c.path, c.yours) for c in line.changes] == [("a.py", False)]
    assert line_of(status, "other").changes == ()
    assert "+    return 11" in shop.cli("diff", "--commits").stdout
    shop.task().commit()
    assert shop.git("log", "--format=%s", "main") == "Eleven\nstart\n"


def test_a_merge_of_the_users_branch_asks_about_its_paths(shop):
    shop.write({".github/workflows/ci.yml": "on: push\n"}).shell(f"git checkout -qb feat; {ALL}")
    shop.sh("git checkout -q main; git merge -q --no-ff -m merge feat; git checkout -q feat")
    assert line_of(shop.task().status(), "main").commits == ("merge", "work")
    shop.sh("git branch -f main feat")
    line = line_of(shop.task().status(), "main")
    assert line.verdict == "ask" and line.reasons[0].startswith(".github/workflows/ci.yml: ")


def test_a_link_to_a_worktree_asks(shop):
    shop.sh(f"git worktree add -q .worktrees/x -b x; {ALL}")
    reasons = line_of(shop.task().status(), "main").reasons
    assert reasons == (".worktrees/x: links to a worktree that stays with the task",)
    shop.cli("commit", code=3)


def test_a_diff_that_shows_all_the_git_work_has_no_note(shop):
    shop.sh(f"{EDIT}; {ALL}")
    assert shop.cli("diff").stdout.startswith("diff --git")
    shop.sh("git checkout -q HEAD~ a.py; git reset -q; echo '# other' >> a.py")
    assert "#   ~ a.py\n" in shop.cli("diff").stdout
    assert "git commits hold another version of 1 file" in shop.cli("status").stdout


@pytest.mark.parametrize(
    ("script", "meanwhile", "result", "to", "why"),
    [
        ("", "git commit -qm mine --allow-empty", "diverted", "task/default", "main has moved"),
        ("", "git checkout -qb other", "diverted", "task/default", "you have switched branch"),
        ("git checkout -q HEAD~ a.py; git reset -q", "", "left", "", "undone in the copy"),
        ("", "sed -i s/2/22/ b.py; git add b.py", None, "", ""),
    ],
)
def test_status_foresees_what_commit_does(shop, script, meanwhile, result, to, why):
    shop.sh(f"{EDIT}; echo '# more' >> b.py; {ALL}; {script}")
    shop.task().status()
    (store,) = shop.state.glob("tasks/*/copy/git/store")
    shop.shell(meanwhile)
    before = snapshot(shop.root, skip=()), snapshot(store)
    line = line_of(shop.task().status(), "main")
    assert (line.forecast, line.diverted_to, line.result) == (result, to, None)
    assert why in line.note and why in shop.cli("status").stdout
    assert (snapshot(shop.root, skip=()), snapshot(store)) == before
    done = line_of(shop.task().commit(), "main") if result else None
    assert not done or (done.result, done.diverted_to) == (result, to)


def test_status_foresees_commits_that_wait_for_an_approval(shop):
    shop.sh(f"{EDIT}; {ALL}; chmod +x a.py; echo 'def verify(): pass' >> a.py")
    shop.configure('[[rules]]\nverdict = "ask"\npath = "a.py::verify"\n')
    line = line_of(shop.task().status(), "main")
    assert line.note == "it changes a.py, which is held without `--approve`"
    assert line.forecast == line_of(shop.task().commit(), "main").result == "left"


def test_no_git_library_loads_without_git_work(shop):
    shop.sh(EDIT)
    shop.git("checkout", "-qb", "other")
    shop.settle().task().status()
    script = (
        "import sys; from cowtask.runner import Workspace;"
        "assert Workspace().task().status().begun_on and 'pygit2' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], cwd=shop.root, check=True)


def test_the_hint_for_diverted_commits_loses_nothing(shop, tmp_path):
    shop.git("clone", "-q", "--bare", ".", str(tmp_path / "origin"))
    shop.git("remote", "add", "origin", str(tmp_path / "origin"))
    shop.sh(f"{EDIT}; {ALL}; echo x > loose")
    shop.git("commit", "-qm", "mine", "--allow-empty")
    output = shop.write({"b.py": MINE}).cli("commit").stdout
    files, status = shop.snapshot(), " M b.py\n?? loose\n"
    shop.shell(*re.findall(r"`(task .*?)`", output))
    assert shop.git("log", "--format=%s", "-2").split() == ["work", "mine"]
    shop.git("pull", "-q", "--rebase", "--autostash", "origin", "main")
    assert (shop.snapshot(), shop.git("status", "--short")) == (files, status)


@pytest.mark.parametrize("command", [("commit", "--no-git"), ("rollback",)])
def test_the_ways_out_of_a_damaged_record_of_git(shop, command):
    shop.sh(f"{EDIT}; {ALL}")
    next(shop.state.glob("tasks/*/copy/git/state.json")).write_text("{")
    assert "record of it is damaged" in shop.cli("status").stdout
    assert f"`task {' '.join(command)}" in shop.cli("commit", code=1).stderr.replace(" default", "")
    shop.cli(*command)
    assert shop.changes() == {}
    assert ("11" in shop.read("a.py")) == (command[0] == "commit")


def test_a_shallow_branch_lists_only_what_differs(shop):
    shop.git("clone", "-q", ".", "up")
    shop.write({"up/a.py": "x = 1\n", ".git/info/exclude": "up\n"})
    shop.git("-C", "up", "commit", "-qam", "one")
    shop.git("-C", "up", "commit", "-qm", "two", "--allow-empty")
    shop.sh('git fetch -q --depth 1 "file://$PWD/up" main:theirs')
    assert paths(shop) == {"a.py": False}
    assert [each.path for each in shop.task().diff(commits=True)] == ["a.py"]


def test_files_in_lfs_are_known_by_their_contents(shop):
    need_program("git-lfs")
    shop.write({"two.bin": b"\0two"}).shell(
        "git lfs install --local; git lfs track '*.bin'; git add .; git add --renormalize .;"
        "git commit -qm lfs; touch pic.bin; echo mine >> two.bin"
    )
    shop.sh("echo new >> pic.bin; git commit -qm work pic.bin")
    assert shop.cli("status").stdout.startswith("1 file change: ~1 · digest")
    shop.sh(ALL)
    assert paths(shop) == {"pic.bin": False, "two.bin": True}
