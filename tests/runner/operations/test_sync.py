"""Sync, and what status says ahead of a commit."""

import shutil

import pytest

from cowtask.runner import ConflictError

LINES = "".join(f"line {number}\n" for number in range(1, 21))


@pytest.mark.ordinary
def test_sync_brings_every_kind_of_edit_and_keeps_the_tasks(each_level):
    project = each_level.write({"story": LINES, "d/a": "a\n", "f": "f\n", ".gitignore": "*.log\n"})
    project.sh("sed -i 's/line 2$/task/' story; echo kept > own.log")
    shutil.rmtree(project.root / "d")
    (project.root / "f").unlink()
    project.write({"story": LINES.replace("line 19", "user"), "f/new": "n\n", "users.log": "u\n"})
    (project.root / "link").symlink_to("story")
    assert project.task().sync().paths == ("d/a", "f", "f/new", "link", "story")
    assert project.sh("ls; cat f/new; grep -v line link") == (
        "f\nlink\nown.log\nstory\nn\ntask\nuser\n"
    )
    (change,) = project.task().status().changes
    assert (change.path, change.added, change.merges) == ("story", 1, False)
    assert project.task().sync().paths == ()


def test_sync_is_all_or_nothing(each_shadow):
    project = each_shadow.write({"a": "1\n", "b": "1\n"})
    project.sh("echo task > b")
    project.write({"a": "user\n", "b": "user\n"})
    with pytest.raises(ConflictError, match=r"b \(both changed line 1\)"):
        project.task().sync()
    assert (project.in_copy("a"), project.in_copy("b")) == ("1\n", "task\n")


@pytest.mark.parametrize("script", ["echo task > a", "rm a"])
def test_commit_refuses_while_markers_remain(each_shadow, script):
    project = each_shadow.write({"a": "1\n"})
    project.sh(script)
    assert project.write({"a": "user\n"}).task().sync(markers=True).marked == ("a",)
    text = project.in_copy("a")
    assert text.startswith("<<<<<<< the task\n")
    assert text.endswith("=======\nuser\n>>>>>>> the workspace\n")
    assert "conflict markers remain" in project.cli("status").stdout
    assert "conflict markers" in project.cli("commit", code=4).stderr
    project.sh("echo resolved > a")
    project.task().commit()
    assert project.read("a") == "resolved\n"


def test_sync_brings_a_users_revert_of_a_committed_change(each_shadow):
    project = each_shadow.write({"a": "1\n"})
    project.sh("echo 2 > a; echo x > new; echo x > pending")
    project.task().commit(only=["a", "new"])
    (project.root / "new").unlink()
    project.write({"a": "1\n"}).task().sync()
    assert project.sh("cat a; ls") == "1\na\npending\n"
    assert project.changes() == {"pending": "created"}


def test_going_back_keeps_what_a_sync_brought(each_shadow):
    project = each_shadow.write({"a": "1\n"})
    project.sh("echo one > b")
    project.write({"a": "user\n"}).task().sync()
    project.sh("echo two > b")
    project.task().back(1)
    assert (project.in_copy("a"), project.in_copy("b")) == ("user\n", "one\n")
    assert project.changes() == {"b": "created"}


def test_status_foresees_merges_conflicts_and_other_tasks(project):
    project.write({"merges": LINES, "conflicts": "1\n", "shared": "1\n"})
    project.sh("sed -i 's/line 2$/x/' merges; echo task > conflicts; echo task > shared")
    project.sh("echo other > shared", "other")
    project.write({"merges": LINES + "more\n", "conflicts": "user\n"})
    assert project.cli("status", "default").stdout.splitlines()[1:4] == [
        "  ~ conflicts  conflicts: both changed line 1",
        "  ~ merges  merges with your edits",
        "  ~ shared  also changed by other",
    ]
    project.task("other").rollback()
    assert all(not change.other_tasks for change in project.task().status().changes)


def test_markers_refuse_the_whole_commit_even_after_a_rollback_and_redo(project):
    project.write({"a.py": "x = 1\n"}).sh("echo 'x = 2' > a.py; touch other")
    project.write({"a.py": "x = 3\n"}).task().sync(markers=True)
    project.task().rollback()
    project.task().redo()
    project.cli("commit", code=4)
    assert sorted(project.snapshot()) == ["a.py"]


@pytest.mark.parametrize("syncs", [False, True])
def test_the_users_edit_follows_a_file_that_the_task_moved(each_shadow, syncs):
    project = each_shadow.write({"src/story": LINES})
    project.sh("mv src lib; sed -i 's/line 2$/task/' lib/story")
    users = project.write({"src/story": LINES.replace("line 19", "user")}).snapshot()
    if syncs:
        project.task().sync()
    assert project.changes() == {"lib/story": "moved"}
    project.task().commit()
    assert sorted(project.snapshot()) == ["lib", "lib/story"]
    assert project.read("lib/story") == LINES.replace("line 2\n", "task\n").replace(
        "line 19", "user"
    )
    project.task().undo()
    assert project.snapshot() == users


def test_a_conflict_in_a_moved_file_says_where_it_went(project):
    project.write({"old": LINES}).sh("mv old new; sed -i 's/line 2$/task/' new")
    project.write({"old": LINES.replace("line 2\n", "user\n")})
    assert (
        "old (both changed line 2; the task moved it to new)"
        in project.cli("commit", code=4).stderr
    )
