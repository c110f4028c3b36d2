"""Undoing and redoing checkpoints, beside whatever the user has done since."""

import os
import shutil

import pytest

from cowtask.runner import ConflictError, DamageError, TaskError
from support.needs import need_ordinary_user

LINES = "".join(f"line {number}\n" for number in range(1, 21))


def commit(project, script, name="default"):
    project.sh(script, name)
    return project.task(name).commit(approve=True)


def test_only_what_the_task_added_goes(each_shadow):
    commit(each_shadow, "mkdir out; echo x > out/x")
    each_shadow.write({"notes.md": "mine\n", "out/mine.csv": "1,2\n"})
    assert each_shadow.task().undo().notes == ("out/ stays, since it holds other files",)
    assert sorted(each_shadow.snapshot()) == ["notes.md", "out", "out/mine.csv"]


def test_undo_over_the_users_later_work_names_every_path_and_changes_nothing(project):
    project.write({"edited": LINES, "deleted": "old\n", "fine": "1\n"})
    commit(project, "sed -i s/line.5/task/ edited; echo new > created; rm deleted; echo 2 > fine")
    project.write(
        {"edited": LINES.replace("line 5", "user"), "created": "user\n", "deleted": "again\n"}
    )
    before = project.snapshot()
    with pytest.raises(ConflictError) as refusal:
        project.task().undo()
    assert refusal.value.paths == ("created", "deleted", "edited")
    assert project.snapshot() == before
    project.task().undo(only=["fine"])
    assert project.read("fine") == "1\n"


def test_a_200_mb_file_gets_its_old_bytes_back(project):
    with open(project.root / "big.bin", "wb") as file:
        for number in range(200):
            file.write(bytes([number]) * 2**20)
    commit(project, "echo more >> big.bin")
    assert (project.root / "big.bin").stat().st_size == 200 * 2**20 + 5
    project.task().undo()
    with open(project.root / "big.bin", "rb") as file:
        assert all(file.read(2**20) == bytes([number]) * 2**20 for number in range(200))
        assert file.read() == b""
    (project.root / "big.bin").unlink()


@pytest.mark.ordinary
@pytest.mark.parametrize("path", ["d/secret", "d"])
def test_an_unreadable_path_fails_loudly(each_shadow, path):
    need_ordinary_user("be kept from reading a file")
    project = each_shadow.write({"d/secret": "old\n"})
    project.sh("echo one > a")
    with pytest.raises(TaskError, match=f"cannot read {path}"):
        project.sh(f"echo new > d/secret; echo two > a; chmod 000 {path}")
    assert f"cannot read {path}" in project.cli("status", code=1).stderr
    project.cli("commit", code=1)
    assert [step.step for step in project.task().timeline().steps] == [1]
    project.sh("chmod -R u+rX .")
    assert project.in_copy("d/secret", step=2) == "new\n"


@pytest.mark.ordinary
def test_rollback_works_despite_an_unreadable_path(each_shadow):
    need_ordinary_user("be kept from reading a file")
    each_shadow.cli(
        "run", *each_shadow.flags, "--", "sh", "-c", "mkdir d; touch d/x; chmod 0 d", code=125
    )
    assert each_shadow.task().rollback().paths == ("d/x",)
    assert each_shadow.sh("ls") == ""


@pytest.mark.parametrize("damage", [os.unlink, lambda blob: os.truncate(blob, 3)])
def test_a_damaged_blob_refuses_before_any_write(project, damage):
    project.write({"a": "old a\n", "z": "old z\n"})
    commit(project, "echo new > a; echo new > z")
    (blob,) = (blob for blob in project.state.glob("blobs/*") if blob.read_bytes() == b"old z\n")
    damage(blob)
    with pytest.raises(DamageError, match="contents of z"):
        project.task().undo()
    assert project.read("a") == "new\n"
    assert commit(project, "echo other > b", "other").checkpoint == 2
    assert "checkpoint 1 of task default: the saved contents of z" in (
        project.cli("check", code=1).stdout
    )


def test_awkward_names_are_listed_safely_and_restored_exactly(each_shadow):
    names = ["漢字.txt", "a b", "new\nline", "-rf", os.fsdecode(b"latin\xe9"), "\x1b[2Jx", "a::b*"]
    project = each_shadow.write({name: f"old {number}\n" for number, name in enumerate(names)})
    original = project.snapshot()
    project.sh('for name in ./*; do echo more >> "$name"; done')
    assert {change["path"] for change in project.json("status")["changes"]} == set(names)
    text = project.cli("status").stdout
    assert "\x1b" not in text
    assert {"  ~ new\\nline", "  ~ latin\\xe9", "  ~ 漢字.txt"} <= set(text.splitlines())
    selectors = project.cli("status", "--selectors").stdout.splitlines()
    picked = " ".join(f"--only={word}" for word in selectors if not word.endswith("::"))
    project.shell(f"task commit {picked}")
    assert project.changes() == {}
    project.cli("history")
    project.cli("undo")
    assert project.snapshot() == original


def test_contents_are_never_decoded(project):
    contents = {
        "a.png": b"\x89PNG\r\n\x1a\n\0\0",
        "gbk.py": "名 = '字'\n".encode("gbk"),
        "crlf.md": b"# A\r\n\r\nb\r\n",
        "last.txt": b"no newline",
    }
    original = project.write(contents).snapshot()
    commit(project, "for name in *; do cp $name copy-$name; printf x >> $name; done")
    for name, data in contents.items():
        assert (project.root / f"copy-{name}").read_bytes() == data
        assert (project.root / name).read_bytes() == data + b"x"
    project.task().undo()
    assert project.snapshot() == original


def test_undo_leaves_git_history_and_the_index_alone(project):
    project.write({"a": "1\n"}).init_git()
    commit(project, "echo 2 > a")
    project.git("commit", "-qam", "the user's commit")
    project.write({"staged": "x\n"}).git("add", "staged")
    before = project.git("show-ref", "--head"), (project.root / ".git/index").read_bytes()
    project.task().undo()
    assert project.read("a") == "1\n"
    assert (project.git("show-ref", "--head"), (project.root / ".git/index").read_bytes()) == before


def test_any_checkpoint_can_be_undone_keeping_later_commits_and_edits(each_shadow):
    project = each_shadow.write({"story": LINES})
    commit(project, "sed -i 's/line 2$/first/' story")
    commit(project, "sed -i 's/line 10/second/' story")
    project.write({"story": project.read("story").replace("line 18", "user")})
    project.workspace.undo(1)
    assert project.read("story") == LINES.replace("line 10", "second").replace("line 18", "user")
    assert project.changes() == {}
    project.workspace.redo(1)
    assert "first" in project.read("story")
    assert "first" in project.in_copy("story")


def test_a_conflict_names_the_later_checkpoint(project):
    project.write({"a": "0\n"})
    commit(project, "echo 1 > a")
    commit(project, "echo 2 > a")
    assert (
        "checkpoint 2 changed the same" in project.cli("undo", "--checkpoint", "1", code=4).stderr
    )


def test_undo_in_parts_ends_by_removing_the_folder(project):
    commit(project, "mkdir d; echo a > d/a; echo b > d/b")
    project.task().undo(only=["d/a"])
    assert project.workspace.checkpoints()[0].state == "partly undone"
    project.task().undo(only=["d/b"])
    assert project.snapshot() == {}
    assert project.workspace.checkpoints()[0].state == "undone"
    project.task().redo()
    assert sorted(project.snapshot()) == ["d", "d/b"]


def test_checkpoints_outlive_their_task(project):
    commit(project, "echo x > a")
    project.cli("rm", "default")
    project.cli("gc")
    assert project.cli("undo").stdout.startswith("undid checkpoint 1 (1 change)\n")
    assert project.snapshot() == {}
    project.cli("redo")
    assert project.read("a") == "x\n"


def test_undo_does_not_depend_on_the_tasks_copy(project):
    commit(project, "echo x > a")
    shutil.rmtree(project.state / "layers")
    (project.state / "layers").mkdir()
    project.workspace.undo(1)
    assert project.snapshot() == {}


def test_with_newer_turns_a_bare_undo_asks_which(project):
    project.write({"a": "0\n"})
    commit(project, "echo 1 > a")
    project.sh("echo 2 > a")
    refusal = project.cli("undo", code=2).stderr
    assert "task undo default --turn 2" in refusal
    assert "task undo default --checkpoint 1" in refusal
    result = project.task().undo(checkpoint=1)
    assert "has moved on, so these changes are pending there again" in result.notes[0]
    assert (project.read("a"), project.in_copy("a")) == ("0\n", "2\n")
    project.task().commit()
    assert project.read("a") == "2\n"


@pytest.mark.ordinary
def test_setuid_never_arrives_from_the_copy_and_returns_with_undo(project):
    project.write({"tool": "old\n"})
    (project.root / "tool").chmod(0o4755)
    commit(project, "echo new > tool; cp tool second; chmod 6755 tool second")
    assert {entry[1] for entry in project.snapshot().values()} == {0o755}
    project.task().undo()
    assert project.snapshot() == {"tool": ("file", 0o4755, b"old\n")}
