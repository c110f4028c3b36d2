"""Run, status, commit, rollback and undo, at every level of sandbox."""

import os
import shutil
import subprocess
import threading

import anyio
import pytest

from cowtask.runner import ConflictError
from support.project import snapshot

pytestmark = [pytest.mark.ordinary, pytest.mark.root_too]

LINES = "".join(f"line {number}\n" for number in range(1, 21))
FILES = {
    "cart.py": "class Cart:\n    def total(self):\n        return 1\n",
    "gone.txt": "gone\n",
    "mode.sh": "echo hi\n",
    "photos/a.jpg": b"\xff\xd8\0a",
    "photos/deep/b.jpg": b"\xff\xd8\0b",
    "photos/empty/": "",
    "was-file": "a file\n",
    "was-folder/inner.txt": "inner\n",
    "to-link": "soon a link\n",
    "empty/": "",
    "redone/old.txt": "old\n",
}
EVERY_KIND = """
sed -i s/1/2/ cart.py; rm gone.txt; echo new > new.txt; chmod 700 mode.sh
mv photos 2026; rmdir empty; mkdir -p made/empty
rm was-file; mkdir was-file; echo x > was-file/x
rm -r was-folder; echo now a file > was-folder
rm to-link; ln -s cart.py to-link; ln -sfn new.txt link
rm -r redone; mkdir redone; echo fresh > redone/new.txt
mkdir locked; echo kept > locked/file; chmod 555 locked
"""


def fill(project):
    project.write(FILES)
    (project.root / "link").symlink_to("gone.txt")
    return project.snapshot()


def test_commit_gives_what_a_plain_copy_gets_and_undo_gives_back_the_original(each_level, tmp_path):
    project = each_level
    original = fill(project)
    plain = shutil.copytree(project.root, tmp_path / "plain", symlinks=True)
    subprocess.run(["sh", "-ec", EVERY_KIND], cwd=plain, check=True)

    project.sh(EVERY_KIND)
    assert project.snapshot() == original
    assert project.changes() == {
        "2026/a.jpg": "moved",
        "2026/deep/b.jpg": "moved",
        "2026/empty": "moved",
        "cart.py": "modified",
        "empty": "deleted",
        "gone.txt": "deleted",
        "link": "modified",
        "locked/file": "created",
        "made/empty": "created",
        "mode.sh": "modified",
        "new.txt": "created",
        "redone/new.txt": "created",
        "redone/old.txt": "deleted",
        "to-link": "modified",
        "was-file": "modified",
        "was-file/x": "created",
        "was-folder": "modified",
        "was-folder/inner.txt": "deleted",
    }
    task = project.task()
    assert task.commit(approve=True).checkpoint == 1
    assert project.snapshot() == snapshot(plain)
    assert project.changes() == {}

    assert task.undo().targets == ("workspace", "copy")
    assert project.snapshot() == original
    assert project.changes() == {}
    task.redo()
    assert project.snapshot() == snapshot(plain)
    assert project.sh("cat was-folder redone/*") == "now a file\nfresh\n"


def test_rollback_discards_everything_and_redo_brings_the_reviewed_changes_back(each_level):
    project = each_level.write({".gitignore": "cache/\n"})
    original = fill(project)
    project.sh(EVERY_KIND + "mkdir cache; touch cache/x")
    before = project.changes()
    assert len(project.task().rollback().paths) == len(before)
    assert project.changes() == {}
    assert project.snapshot() == original
    project.sh("test ! -e cache; test -f gone.txt")
    project.task().redo()
    assert project.changes() == before


def edit_during_a_run(project, script, user_edit):
    """The user saves a file, as an editor does, after the command has started."""
    into, gate = os.pipe()

    def save(_):
        (project.root / "draft").write_text(user_edit)
        (project.root / "draft").replace(project.root / "story.txt")
        os.close(gate)

    project.write({"story.txt": LINES})
    arguments = {"sandbox": project.sandbox, "stdio": (into, 1, 2), "on_start": save}
    result = project.task().run(["sh", "-ec", f"cat; {script}"], **arguments)
    os.close(into)
    assert result.exit_code == 0


def test_the_users_save_during_a_run_and_the_commands_edit_both_stay(each_level):
    edit_during_a_run(
        each_level,
        "grep -q 'line 2$' story.txt; sed -i 's/line 19/agent/' story.txt",
        LINES.replace("line 2\n", "user\n"),
    )
    (change,) = each_level.task().status().changes
    assert (change.merges, change.added) == (True, 1)
    assert each_level.task().commit().merged == ("story.txt",)
    assert each_level.read("story.txt") == (
        LINES.replace("line 2\n", "user\n").replace("line 19", "agent")
    )
    each_level.task().undo()
    assert each_level.read("story.txt") == LINES.replace("line 2\n", "user\n")


def test_edits_of_the_same_lines_refuse_and_change_nothing(each_level):
    script = "sed -i 's/line 2$/agent/' story.txt; echo new > other.txt"
    edit_during_a_run(each_level, script, LINES.replace("line 2\n", "user\n"))
    before = each_level.snapshot()
    result = each_level.cli("commit", code=4)
    assert "story.txt (both changed line 2)" in result.stderr
    assert each_level.snapshot() == before
    assert each_level.changes() == {"other.txt": "created", "story.txt": "modified"}


def test_undo_walks_back_through_checkpoints(each_shadow):
    project = each_shadow.write({"count": "0\n"})
    for number in (1, 2, 3):
        project.sh(f"echo {number} > count")
        project.task().commit()
    for number in (2, 1, 0):
        assert project.task().undo().subject == f"checkpoint {number + 1}"
        assert project.read("count") == project.in_copy("count") == f"{number}\n"
    assert "no commit to undo" in project.cli("undo", code=1).stderr


def test_a_clean_task_follows_the_workspace_and_any_other_keeps_its_base(each_shadow):
    project = each_shadow.write({"a": "1\n"})
    project.sh("true")
    project.write({"a": "2\n"})
    assert project.sh("cat a; echo x > b") == "2\n"
    project.write({"a": "3\n"})
    assert project.sh("cat a") == "2\n"
    assert project.changes() == {"b": "created"}


def test_a_second_task_starts_from_the_workspace_as_it_is_now(each_shadow):
    project = each_shadow.write({"a": "1\n", "d/b": "b\n", "f": "file\n", "g/x": "x\n"})
    project.sh("echo first > first", "first")
    shutil.rmtree(project.root / "d")
    shutil.rmtree(project.root / "g")
    (project.root / "f").unlink()
    project.write({"a": "2\n", "f/inside": "in\n", "g": "file\n"})
    listing = "find . -type f | sort | xargs cat"
    assert project.sh(listing, "second") == "2\nin\nfile\n"
    assert project.sh(listing, "first") == "1\nb\nfile\nfirst\nx\n"
    assert project.changes("second") == {}


def test_a_task_with_changes_can_become_a_clone(project):
    project.write({"a": "1\n", "d/b": "b\n", "d/c": "c\n"}).init_git()
    project.sh("echo 2 > a; rm d/b; git branch kept")
    project.cli("run", "--shadow", "clone", "--", "git", "rev-parse", "--verify", "kept")
    assert project.task().status().shadow == "clone"
    assert project.changes() == {"a": "modified", "d/b": "deleted"}


def test_policy_holds_what_it_asks_about_until_it_is_approved(project):
    project.write({f"old/{number}.txt": f"{number}\n" for number in range(21)})
    project.sh("""
        rm -r old; echo ok > fine.txt; echo '{}' > package.json; echo x > run; chmod +x run
        mkdir -p .github/workflows; echo 'on: push' > .github/workflows/ci.yml
    """)
    first = project.json("commit", code=3)
    assert [change["path"] for change in first["applied"]] == ["fine.txt"]
    assert len(first["held"]) == 24
    assert sorted(os.listdir(project.root)) == ["fine.txt", "old"]
    assert "stayed in the copy" in project.cli("commit", "--approve").stdout
    assert sorted(os.listdir(project.root)) == [".github", "fine.txt", "package.json", "run"]
    assert len(project.workspace.history().entries[-1].approved) == 24


def test_a_change_of_kind_waits_for_what_it_needs(project):
    project.write({"tools/package.json": "{}\n"})
    project.sh("rm -r tools; echo file > tools")
    assert {change.path for change in project.task().commit().held} == {
        "tools",
        "tools/package.json",
    }
    assert project.read("tools/package.json") == "{}\n"


def test_everything_works_with_no_git_program(project, tmp_path, monkeypatch):
    project.write({"a.py": "def f():\n    return 1\n"}).init_git()
    for program in ("sh", "sed", "bwrap"):
        if found := shutil.which(program):
            (tmp_path / "bin").mkdir(exist_ok=True)
            (tmp_path / "bin" / program).symlink_to(found)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    project.cli("run", "--", "sed", "-i", "s/1/2/", "a.py")
    assert "function f" in project.cli("status").stdout
    project.cli("commit")
    assert "return 2" in project.read("a.py")


def test_commits_from_many_threads_take_turns(project):
    project.write({"shared.txt": LINES})
    names = [f"t{number}" for number in (2, 8, 14, 20)]
    for name in names:
        project.sh(f"sed -i 's/line {name[1:]}$/{name}/' shared.txt", name)
    threads = [threading.Thread(target=project.task(name).commit) for name in names]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert [line for line in project.read("shared.txt").split("\n") if line in names] == names
    assert [entry.checkpoint for entry in project.workspace.history().entries] == [1, 2, 3, 4]


def test_reviewed_refuses_other_changes(project):
    project.sh("echo 1 > a")
    digest = project.task().status().digest
    project.sh("echo 2 > a")
    with pytest.raises(ConflictError, match="no longer those"):
        project.task().commit(reviewed=digest[:12])
    assert project.snapshot() == {}
    assert project.task().commit(reviewed=project.task().status().digest[:12]).checkpoint == 1


def test_blocking_calls_work_under_an_event_loop(project):
    project.configure('checks = ["test -f a"]\n')

    async def program():
        project.sh("touch a")
        return project.task().commit()

    assert [check.passed for check in anyio.run(program).checks] == [True]
