"""A file that there is no room for is named, and can be dropped with the other work kept."""

import os
import re
from contextlib import suppress

import pytest

from support.faults_mounts import FLOOD, MORE_THAN_FITS, mounted, with_own_mounts
from support.levels import CLONE, OVERLAY, at_levels, need_level
from support.project import Project

SCRIPTS = {
    "fills": f"{FLOOD} > big.log || true",
    "too large": "head -c 60% /dev/zero > big.log",
}
each_script = pytest.mark.parametrize("script", SCRIPTS)


def with_big_log(disk, level, script, ignored=""):
    os.environ["COWTASK_HOME"] = str(disk / "state")
    project = Project(disk.parent / "shop", need_level(level))
    project.write({"a": "0\n", ".gitignore": ignored}).sh("echo 1 > a")
    free = os.statvfs(disk)
    script = SCRIPTS[script].replace("60%", str(free.f_bavail * free.f_frsize * 6 // 10))
    project.shell(f"task run {' '.join(project.flags)} -- sh -c 'echo 2 > b; {script}' || true")
    return project


def fill(disk):
    """As another program would, with what little the ledger has given back."""
    with suppress(OSError), open(disk / "rest", "wb", buffering=0) as file:
        for _ in range(MORE_THAN_FITS // 1024):
            file.write(bytes(1024))


@at_levels([OVERLAY, CLONE])
@each_script
@pytest.mark.parametrize("kind", ["tmpfs", "ext4"])
@with_own_mounts
def test_the_error_names_it_and_the_hint_drops_it(tmp_path, level, script, kind):
    with mounted(kind, tmp_path / "disk") as disk:
        project = with_big_log(disk, level, script)
        if script == "fills":
            fill(disk)
        for command in ("status", "commit"):
            error = project.json(command, code=1)["error"]
            assert (error["paths"], "big.log" in error["message"]) == (["big.log"], True)
        project.shell(re.search("`(.*)`", error["hint"])[1])
        project.task().commit()
        assert (project.read("a"), project.read("b")) == ("1\n", "2\n")
        assert sorted(project.snapshot()) == [".gitignore", "a", "b"]
        assert project.workspace.check().problems == ()


@with_own_mounts
def test_the_other_work_goes_on_beside_it(tmp_path):
    with mounted("tmpfs", tmp_path / "disk") as disk:
        project = with_big_log(disk, OVERLAY, "too large")
        project.cli("commit", "--only", "a")
        assert project.read("a") == "1\n"
        assert "big.log" in project.cli("rm", "default", code=1).stderr
        project.sh("rm big.log")
        assert project.changes() == {"b": "created"}


@with_own_mounts
def test_a_run_can_remove_it(tmp_path):
    with mounted("tmpfs", tmp_path / "disk") as disk:
        project = with_big_log(disk, OVERLAY, "too large")
        project.sh("rm big.log")
        assert project.changes() == {"a": "modified", "b": "created"}


@with_own_mounts
def test_an_ignored_file_that_fills_the_disk_is_named_too(tmp_path):
    with mounted("tmpfs", tmp_path / "disk") as disk:
        project = with_big_log(disk, OVERLAY, "fills", ignored="*.log")
        fill(disk)
        error = project.json("commit", code=1)["error"]
        assert error["paths"] == ["big.log"]
        project.shell(re.search("`(.*)`", error["hint"])[1])
        assert project.changes() == {"a": "modified", "b": "created"}


@each_script
@pytest.mark.parametrize("command", ["rm default --force", "rollback"])
@with_own_mounts
def test_the_whole_task_can_go(tmp_path, script, command):
    with mounted("tmpfs", tmp_path / "disk") as disk:
        project = with_big_log(disk, OVERLAY, script)
        if script == "fills":
            fill(disk)
        project.cli(*command.split())
        assert not list(disk.glob("state/workspaces/*/tasks/*/*/files/big.log"))
        if command == "rollback":
            project.task().redo()
            assert project.changes() == {"a": "modified", "b": "created"}


def on_small_disk(disk, files):
    os.environ["COWTASK_HOME"] = str(disk / "state")
    return Project(disk.parent / "shop", need_level(OVERLAY)).write({"a": "0\n", **files})


def run_until_full(project, script):
    project.shell(f"task run {' '.join(project.flags)} -- sh -c '{script}' || true")


def follow_hint(project, command):
    error = project.json(command, code=1)["error"]
    project.shell(re.search("`(.*)`", error["hint"])[1])
    return error


@with_own_mounts
def test_a_whole_rollback_drops_only_what_fills_the_disk(tmp_path):
    with mounted("tmpfs", tmp_path / "disk") as disk:
        project = on_small_disk(disk, {".gitignore": "out\n"})
        run_until_full(project, f"echo 1 > a; echo precious > out; {FLOOD} > big.log")
        fill(disk)
        assert "no room to save big.log" in project.task().rollback().notes[0]
        project.task().redo()
        assert project.sh("cat a out; ls") == "1\nprecious\na\nout\n"


@with_own_mounts
def test_an_ignored_file_that_had_to_go_is_named(tmp_path):
    with mounted("tmpfs", tmp_path / "disk") as disk:
        project = on_small_disk(disk, {".gitignore": "out\n*.log\n"})
        run_until_full(project, f"echo 1 > a; echo precious > out; {FLOOD} > big.log")
        fill(disk)
        assert "the ignored big.log went for good" in project.task().rollback().notes[0]
        project.task().redo()
        assert project.sh("cat a out; ls") == "1\nprecious\na\nout\n"


@pytest.mark.parametrize("end", ["video", "archive"])
@with_own_mounts
def test_either_end_of_a_move_that_cannot_be_saved_takes_both(tmp_path, end):
    with mounted("tmpfs", tmp_path / "disk") as disk:
        free = os.statvfs(disk)
        project = on_small_disk(disk, {"video": "v" * (free.f_bavail * free.f_frsize * 38 // 100)})
        run_until_full(project, "echo 1 > a; mv video archive")
        project.cli("status", code=1)
        project.task().rollback(only=end)
        assert project.changes() == {"a": "modified"}


@with_own_mounts
def test_a_small_file_is_not_dropped_unrecorded(tmp_path):
    with mounted("tmpfs", tmp_path / "disk") as disk:
        project = on_small_disk(disk, {})
        project.sh("echo work > notes")
        run_until_full(project, f"{FLOOD} > big.log")
        fill(disk)
        assert "big.log" in project.cli("rollback", "--only", "notes", code=1).stderr
        project.task().rollback(only="big.log")
        assert project.changes() == {"notes": "created"}


@with_own_mounts
def test_gc_is_not_advised_for_a_small_copy_that_was_set_aside(tmp_path):
    with mounted("tmpfs", tmp_path / "disk") as disk:
        project = on_small_disk(disk, {".gitignore": "*.log\n"})
        project.sh("echo precious > a")
        project.task().rollback()
        run_until_full(project, f"touch b; {FLOOD} > big.log")
        fill(disk)
        assert follow_hint(project, "commit")["paths"] == ["big.log"]


@pytest.mark.parametrize(
    ("script", "named"),
    [
        (f"{FLOOD} > $HOME/big.log", "big.log in the home"),
        (f"mkdir -p out/x; {FLOOD} | split -a 5 -b 100k - out/x/", "out/x"),
    ],
)
@with_own_mounts
def test_whatever_fills_the_disk_is_named(tmp_path, script, named):
    with mounted("tmpfs", tmp_path / "disk") as disk:
        project = on_small_disk(disk, {})
        run_until_full(project, f"echo 1 > a; {script}")
        fill(disk)
        assert named in follow_hint(project, "commit")["message"]
        project.task().commit()
        assert project.snapshot().keys() == {"a"} and project.read("a") == "1\n"


@with_own_mounts
def test_a_disk_that_something_else_fills_is_called_full(tmp_path):
    with mounted("tmpfs", tmp_path / "disk") as disk:
        project = on_small_disk(disk, {})
        project.sh("echo 1 > a")
        fill(disk)
        assert re.search("is full|No space left", project.cli("commit", code=1).stderr)
        assert project.read("a") == "0\n"
