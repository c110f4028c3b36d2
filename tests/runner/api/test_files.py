"""Listing, writing and deleting single paths of a copy."""

import hashlib
import io
import os
import tracemalloc

import pytest

from cowtask.runner import BusyError, ConflictError, UsageError
from support.waiting_run import running


def test_a_write_makes_the_task_and_a_step_tied_to_no_turn(each_shadow):
    project = each_shadow.write({"run.sh": "old\n", "gone/deep/a": "a"})
    project.configure(f'shadow = "{project.level.shadow}"')
    (project.root / "run.sh").chmod(0o755)
    before, task = project.snapshot(), project.task()
    task.write("run.sh", b"new\n")
    task.write("src/deep/b.bin", io.BytesIO(b"\0\xff"), mode=0o600)
    task.mkdir("empty/inner")
    task.delete("gone", recursive=True)

    assert project.snapshot() == before
    assert task.status().shadow == project.level.shadow
    assert [(step.turn, step.title) for step in task.timeline().steps] == [
        (None, "write run.sh"),
        (None, "write src/deep/b.bin"),
        (None, "make empty/inner/"),
        (None, "delete gone"),
    ]
    assert project.sh("cat run.sh; ls") == "new\nempty\nrun.sh\nsrc\n"
    task.commit(approve=True)
    after = project.snapshot()
    assert after["run.sh"] == ("file", 0o755, b"new\n")
    assert after["src/deep/b.bin"] == ("file", 0o600, b"\0\xff")
    assert "gone" not in after and "empty/inner" in after


def test_stat_and_listdir_show_the_copy_the_base_and_a_step(project):
    project.write({"a.txt": "base", "src/b.py": ""}).init_git()
    project.sh("echo first > a.txt; ln -s a.txt link")
    project.sh("rm a.txt link; mkfifo pipe")
    task = project.task()

    def listed(step):
        return {info.path: info.kind for info in task.listdir(step=step)}

    assert listed(0) == {"a.txt": "file", "src": "folder"}
    assert listed(1) == {"a.txt": "file", "link": "symlink", "src": "folder"}
    assert listed(None) == {"pipe": "special", "src": "folder"}
    assert (task.stat("a.txt", step=0).size, task.stat("a.txt", step=1).size) == (4, 6)
    assert task.stat("link", step=1).link == "a.txt"
    assert task.stat("a.txt") is None
    assert [info.path for info in task.listdir("src")] == ["src/b.py"]
    with pytest.raises(UsageError, match="a file, not a folder"):
        task.listdir("src/b.py")


def test_ignored_paths_can_be_written_and_stay_in_the_copy(project):
    project.write({".gitignore": "cache/\n", "cache/old": "old", "cache/keep": "keep"})
    task = project.task()
    task.write("cache/new", b"new")
    task.write("cache/keep", b"changed")
    task.delete("cache/old")
    assert project.sh("cd cache; grep -r '' . | sort") == "./keep:changed\n./new:new\n"
    assert (task.status().changes, task.status().ignored) == ((), ("cache/",))
    assert project.read("cache/keep") == "keep"


@pytest.mark.parametrize(
    "path", ["../out", "a/../../out", "/out", ".git/config", "sub/.GIT/hooks/x", "git~1/x", "a\0b"]
)
def test_a_path_outside_or_in_git_is_refused_and_makes_no_task(project, path):
    task = project.task()
    for write in (lambda p: task.write(p, b"x"), task.mkdir, task.delete):
        with pytest.raises(UsageError):
            write(path)
    assert project.workspace.task_names() == []


def test_no_symlink_is_followed(project, tmp_path):
    (tmp_path / "outside").mkdir()
    (tmp_path / "outside/file").write_text("mine")
    project.sh(f"ln -s {tmp_path}/outside folder; ln -s {tmp_path}/outside/file file")
    task = project.task()
    with pytest.raises(ConflictError, match="folder is not a folder"):
        task.write("folder/file", b"x")
    with pytest.raises(UsageError, match="is a symlink"):
        task.write("file", b"x")
    assert task.stat("folder/file") is None
    task.delete("folder", recursive=True)
    assert (tmp_path / "outside/file").read_text() == "mine"


def test_requests_that_make_no_sense_change_nothing(project):
    project.write({"src/a": "a"}).sh("mkdir -p lib/.git; touch lib/.git/HEAD")
    task = project.task()
    refused = {
        "not empty": lambda: task.delete("src"),
        "has no missing": lambda: task.delete("missing"),
        "top of a copy": lambda: task.delete(".", recursive=True),
        "belongs to git": lambda: task.delete("lib", recursive=True),
        "is a folder": lambda: task.write("src", b""),
        "must be bytes": lambda: task.write("b", io.StringIO("text")),
        "let the owner read": lambda: task.write("b", b"", mode=0o4755),
        "already exists": lambda: task.write("src/a", b"", exclusive=True),
        "is a file": lambda: task.mkdir("src/a"),
    }
    for message, call in refused.items():
        with pytest.raises((UsageError, ConflictError), match=message):
            call()
    assert len(task.timeline().steps) == 1


def test_a_write_does_not_take_back_what_the_user_did_since_the_read(project):
    project.write({"a.txt": "1\n2\n3\n4\n5\n"}).sh("true")
    text = project.in_copy("a.txt")
    project.write({"a.txt": "user\n2\n3\n4\n5\n"})
    project.task().write("a.txt", text.replace("5", "agent").encode())
    project.task().commit()
    assert project.read("a.txt") == "user\n2\n3\n4\nagent\n"


def test_a_running_sandbox_refuses_a_write_or_with_force_sees_it(project):
    task = project.task()
    with running(project, "cp given taken"):
        with pytest.raises(BusyError):
            task.write("given", b"hello")
        task.write("given", b"hello", force=True)
    assert project.in_copy("taken") == "hello"


def test_a_large_file_is_streamed(project, tmp_path):
    with open(tmp_path / "large", "w+b") as source:
        source.write(os.urandom(1 << 20) * 48)
        source.seek(0)
        task = project.task()
        task.mkdir(".")
        tracemalloc.start()
        task.write("large", source)
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        source.seek(0)
        with task.open("large") as copy:
            digests = {hashlib.file_digest(file, "sha256").digest() for file in (source, copy)}
    assert len(digests) == 1
    assert peak < 16 << 20


def test_a_move_is_one_step_and_replaces_only_a_file(project):
    task = project.write({"src/a": "a", "src/deep/b": "b", "c": "c", "d": "d"}).task()
    task.move("src", "lib/src")
    task.move("c", "d")
    for path, to in [("lib", "lib/inner"), ("d", "lib"), ("d", ".git/d"), ("gone", "e")]:
        with pytest.raises((UsageError, ConflictError)):
            task.move(path, to)
    assert project.sh("grep -r '' . | sort") == "./d:c\n./lib/src/a:a\n./lib/src/deep/b:b\n"
    assert task.timeline().steps[0].title == "move src to lib/src"
