"""Checking and trimming the state, its locks, and which folder it belongs to."""

import os
import re
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from cowtask.runner import BusyError, DamageError, TaskError, UsageError, Workspace
from cowtask.runner.state import locks, places
from support.project import TASK, Project, snapshot

MEGABYTE = "head -c 1000000 /dev/urandom"


def stored(project):
    return sum(blob.stat().st_size for blob in project.state.glob("blobs/*"))


def test_gc_drops_only_what_nothing_refers_to(project):
    project.write({"a": "old\n"}).sh("echo new > a", "kept")
    project.task("kept").commit()
    project.sh(f"{MEGABYTE} > junk", "dropped")
    project.task("dropped").remove(force=True)
    assert project.workspace.gc(dry_run=True).freed_bytes == 1_000_000 < stored(project)
    assert project.workspace.gc().trimmed == ()
    assert stored(project) == len("old\nnew\n")
    project.task("kept").undo()
    assert project.read("a") == "old\n"
    assert project.workspace.check().sound


def test_past_the_limit_the_oldest_steps_go_and_then_the_oldest_checkpoints(project):
    for _ in range(3):
        project.sh(f"{MEGABYTE} > data")
        project.task().commit()
    project.configure('keep = "2.5 MB"\n')
    assert project.workspace.gc().trimmed == (
        "step 1 of default",
        "step 2 of default",
        "checkpoint 1",
        "checkpoint 2",
    )
    with pytest.raises(TaskError, match="dropped to save space"):
        project.workspace.undo(2)
    assert project.workspace.history().verified


def test_trimming_happens_by_itself_says_so_and_spares_the_newest(project):
    project.configure('keep = "1 MB"\n')
    for _ in range(3):
        first = project.snapshot()
        project.sh(f"{MEGABYTE} > data")
        project.task().commit()
    assert re.search("can no longer be undone: .*checkpoint 1", "\n".join(project.notices.messages))
    project.task().undo()
    assert project.snapshot() == first


def test_many_small_steps_beside_large_assets_store_only_the_changes(project):
    with open(project.root / "assets.bin", "wb") as file:
        file.truncate(64 << 20)
    for number in range(8):
        project.sh(f"echo {number} >> log")
    (project.state / "incoming/left-by-a-killed-step").write_text("half")
    project.task().status()
    assert stored(project) < 100
    assert os.listdir(project.state / "incoming") == []


def test_a_damaged_mirror_is_found_and_not_used_again(project):
    project.write({"a": "right\n"})
    project.settle().sh("touch pending")
    (file,) = project.state.glob("layers/mirror-*/files/a")
    file.write_text("wrong\n")
    assert "mirror is damaged at a" in project.cli("check", code=1).stdout
    assert project.sh("cat a", "fresh") == "right\n"
    with pytest.raises(DamageError, match="base of task default"):
        project.sh("cat a")
    project.task().commit()
    assert project.sh("cat a") == "right\n"
    assert project.workspace.check().sound


@pytest.mark.parametrize(("content", "mirrors"), [("", ["mirror-2"]), (None, ["mirror-1"])])
def test_a_mirror_from_before_a_reboot_is_checked(project, content, mirrors):
    project.write({"a": "right\n"}).settle().sh("true")
    (mirror,) = project.state.glob("layers/mirror-*")
    (mirror / "boot").write_text("an earlier boot")
    if content is not None:
        (mirror / "files/a").write_text(content)
    assert project.sh("cat a") == "right\n"
    assert [path.name for path in project.state.glob("layers/mirror-*")] == mirrors


def test_a_large_delta_gives_a_new_mirror_and_old_tasks_keep_theirs(project):
    project.write({"a": "1\n"}).sh("touch pending", "old")
    project.write({f"many/{number}": "" for number in range(1100)} | {"a": "2\n"})
    assert project.sh("cat a", "new") == "2\n"
    assert project.sh("cat a", "old") == "1\n"
    project.task("old").remove(force=True)
    assert [path.name for path in project.state.glob("layers/mirror-*")] == ["mirror-2"]


def test_a_newer_format_is_refused_untouched(project):
    project.sh("echo x > a")
    with closing(sqlite3.connect(project.state / "ledger.db")) as db:
        db.execute("PRAGMA user_version = 99")
    before = {path.name: path.read_bytes() for path in project.state.iterdir() if path.is_file()}
    for command in (["status"], ["commit"], ["gc"], ["run", "--", "true"]):
        code = 125 if command[0] == "run" else 1
        assert "format 99" in project.cli(*command, code=code).stderr
    assert {p.name: p.read_bytes() for p in project.state.iterdir() if p.is_file()} == before


def test_a_damaged_ledger_gives_a_clear_error(project):
    project.sh("true")
    (project.state / "ledger.db").write_bytes(b"junk" * 2000)
    assert project.json("check", code=1)["error"]["kind"] == "damaged"


def test_readers_do_not_wait_for_a_writer_and_its_lock_dies_with_it(project, monkeypatch):
    project.sh("echo x > a")
    holds = (
        "import fcntl, sys; f = open(sys.argv[1]); fcntl.flock(f, 2); print(flush=True); input()"
    )
    command = [sys.executable, "-c", holds, project.state / "write.lock"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as writer:
        writer.stdout.readline()
        monkeypatch.setattr(locks, "PATIENCE_SECONDS", 0.05)
        assert project.changes() == {"a": "created"}
        assert project.workspace.history().verified
        with pytest.raises(BusyError):
            project.task().commit()
        writer.kill()
    assert project.task().commit().checkpoint == 1


def test_several_processes_start_and_commit_tasks_at_once(project):
    script = '"$0" run -q "$1" -- touch "$1" && "$0" status "$1" && "$0" commit "$1"'
    names = ["a", "b", "c", "d"]
    jobs = [subprocess.Popen(["sh", "-c", script, TASK, n], cwd=project.root) for n in names]
    assert [job.wait() for job in jobs] == [0] * 4
    assert sorted(project.snapshot()) == names
    assert project.workspace.check().sound


def has_generations(folder):
    return places.identity(folder) == places.identity(folder / ".." / folder.name)


def test_the_state_follows_a_moved_folder_and_not_its_successor(project, tmp_path):
    if not has_generations(project.root):
        pytest.skip("this filesystem has no inode generations, so a folder is known by its path")
    project.sh("echo x > a")
    moved = Project(project.root.rename(tmp_path / "moved"))
    successor = Project(project.root)
    assert successor.workspace.task_names() == []
    moved.task().commit()
    assert (snapshot(moved.root), successor.snapshot()) == ({"a": ("file", 0o644, b"x\n")}, {})
    shutil.rmtree(moved.root)
    assert Project(moved.root).workspace.checkpoints() == ()


def test_which_folder_is_the_workspace(project, scratch_home, tmp_path):
    project.write({"src/deep/a": "", "build/b": "", ".gitignore": "build/\n"})
    assert Workspace(project.root / "src").root == project.root / "src"
    project.sh("true")
    assert Workspace(project.root / "src/deep").root == project.root
    project.init_git()
    assert Workspace(project.root / "src/deep").root == project.root
    assert Workspace(project.root / "build").root == project.root / "build"
    marked = Project(tmp_path / "marked").write({".cowtask.toml": "", "sub/": ""})
    assert Workspace(marked.root / "sub").root == marked.root
    Project(scratch_home).write({"notes/a": ""}).init_git()
    assert Workspace(scratch_home / "notes").root == scratch_home / "notes"
    for folder in (scratch_home, "/", os.environ["COWTASK_HOME"]):
        with pytest.raises(UsageError):
            Workspace(folder)


def test_the_state_may_lie_under_a_name_that_a_uri_would_misread(project, tmp_path, monkeypatch):
    monkeypatch.setenv("COWTASK_HOME", str(tmp_path / "a%41 b?mode=x#é\udce9"))
    project.write({"a": "old\n"}).sh("echo new > a", "one")
    project.sh("true", "two")
    project.task("one").commit()
    assert project.read("a") == "new\n"
