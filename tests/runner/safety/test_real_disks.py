"""Real filesystems: ones that fill up, differ, share blocks or ignore case."""

import os
import subprocess
from itertools import count

import pytest

from cowtask.runner.errors import TaskError
from cowtask.sandbox import disk
from cowtask.sandbox.tree import Tree
from support import faults
from support.faults_mounts import free_bytes, mounted, nearly_full, with_own_mounts
from support.faults_scenes import EVERY_KIND, START, as_user
from support.faults_trial import copy_of
from support.levels import CLONE, OVERLAY, at_levels, need_level
from support.project import Project

PAGE = 4096


def edited(root, level=None):
    project = Project(root, level)
    as_user(project, START)
    project.sh(EVERY_KIND)
    return project


def flushed(folder):
    with Tree(folder) as tree:
        disk.flush_filesystem(tree.folder(""))
    return free_bytes(folder)


@pytest.mark.parametrize(
    ("kind", "holds", "step"),
    [
        ("tmpfs", "workspace", 4),
        ("ext4", "workspace", 3),
        ("tmpfs", "state", 5),
        ("tmpfs", "both", 7),
    ],
)
@with_own_mounts
def test_a_disk_that_fills_up_at_any_point_of_a_commit(tmp_path, kind, holds, step):
    with mounted(kind, tmp_path / "small") as small:
        if holds != "workspace":
            os.environ["COWTASK_HOME"] = str(small / "state")
        project = edited((tmp_path if holds == "state" else small) / "shop")
        old, new, task = project.snapshot(), copy_of(project), project.task()
        midway = 0
        for pages in count(0, step):
            calls = []
            with nearly_full(small, pages * PAGE):
                try:
                    with faults.intercepted(lambda name, _, calls=calls: calls.append(name)):
                        task.commit(approve=True)
                    break
                except TaskError as error:
                    assert "free some space" in error.hint, error
                assert project.snapshot() == old
            midway += "copy" in calls
            assert project.workspace.history().entries == ()
            assert (project.snapshot(), copy_of(project)) == (old, new)
        assert midway > 1
        assert (project.snapshot(), project.changes()) == (new, {})
        assert project.workspace.check().problems == ()
        task.undo()
        assert project.snapshot() == old


@with_own_mounts
def test_the_command_line_names_a_full_disk_and_a_read_only_one(tmp_path):
    with mounted("tmpfs", tmp_path / "small") as small:
        project = Project(small / "shop").write({"a": "old"})
        project.sh("echo new > a; seq 200000 > large")
        with nearly_full(small, 8 * PAGE):
            failed = project.cli("commit", "--approve", code=1)
        assert "large: No space left on device" in failed.stderr
        subprocess.run(["mount", "-o", "remount,ro", small], check=True)
        assert "a: Read-only file system" in project.cli("commit", "--approve", code=1).stderr
        assert os.listdir(project.root) == ["a"] and project.read("a") == "old"
        subprocess.run(["mount", "-o", "remount,rw", small], check=True)
        assert project.task().commit(approve=True).checkpoint == 1
        assert project.read("large").endswith("\n200000\n")


@at_levels([OVERLAY, CLONE])
@with_own_mounts
def test_a_freeze_that_would_not_fit_is_refused_before_it_copies(tmp_path, level):
    project = Project(tmp_path / "shop", need_level(level)).write({"large": bytes(9 << 20)})
    with mounted("tmpfs", tmp_path / "small") as small:
        os.environ["COWTASK_HOME"] = str(small / "state")

        def run():
            with pytest.raises(TaskError, match=r"Not enough disk space.*needs 9 MiB"):
                project.sh("true")

        assert "copy" not in faults.calls_of(run)
        project.write({"large": "small"})
        assert project.sh("cat large") == "small"


@at_levels([OVERLAY, CLONE])
@with_own_mounts
def test_state_and_workspace_on_different_filesystems(tmp_path, level):
    with mounted("ext4", tmp_path / "other") as other:
        project = edited(other / "shop", need_level(level))
        old, new = project.snapshot(), copy_of(project)
        with open(project.root / "edited") as reader:
            project.task().commit(approve=True)
            assert reader.read() == "old edited\n"  # It was replaced, not overwritten.
        assert project.snapshot() == new
        project.task().undo()
        assert project.snapshot() == copy_of(project) == old


@pytest.mark.parametrize(("kind", "old_libc"), [("btrfs", False), ("xfs", False), ("btrfs", True)])
@with_own_mounts
def test_copies_share_their_blocks_where_the_filesystem_can(tmp_path, kind, old_libc):
    if old_libc:
        vars(os).pop("copy_file_range", None)  # The test has a process of its own.
    contents = os.urandom(12 << 20)
    with mounted(kind, tmp_path / "sharing") as sharing:
        os.environ["COWTASK_HOME"] = str(sharing / "state")
        project = Project(sharing / "shop", need_level(CLONE)).write({"large": contents})
        before = flushed(sharing)
        project.sh("echo more >> large")
        project.task().commit(approve=True)
        assert (project.root / "large").read_bytes() == contents + b"more\n"
        project.task().undo()
        assert (project.root / "large").read_bytes() == contents
        # The mirror, the clone and two blobs would be four more copies.
        assert before - flushed(sharing) < len(contents)


@pytest.mark.parametrize("edit", ["", "; echo more >> util.py"], ids=["moved", "edited"])
@with_own_mounts
def test_a_name_that_changes_case_on_a_disk_that_ignores_it(tmp_path, edit):
    """exFAT also lacks the rename flags, hard links and modes."""
    with mounted("exfat", tmp_path / "stick") as stick:
        project = Project(stick / "shop").write({"Util.py": "x = 1\n", "Docs/a": "a", "b": "b"})
        assert (project.root / "UTIL.PY").exists()
        old = project.snapshot()
        project.sh(f"mv Util.py util.py; mv Docs docs; echo new > b{edit}")
        new = copy_of(project)

        def commit():
            project.task().commit(approve=True)

        for number in count(0, 7):
            faults.killed_at(number, commit)
            if project.workspace.history().entries:
                break
            assert project.snapshot() == old, number
        assert {p: e[2:] for p, e in project.snapshot().items()} == {
            p: e[2:] for p, e in new.items()
        }
        project.task().undo()
        assert project.snapshot() == old


@with_own_mounts
def test_two_names_that_such_a_disk_cannot_tell_apart_are_refused(tmp_path):
    with mounted("exfat", tmp_path / "stick") as stick:
        project = Project(stick / "shop").write({"Util.py": "mine\n"})
        old = project.snapshot()
        project.sh("echo other > util.py")
        with pytest.raises(TaskError, match=r"util\.py"):
            project.task().commit(approve=True)
        assert project.snapshot() == old
