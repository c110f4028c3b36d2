"""What becomes of a save in the folder of `task path`. No follower runs, so the order is known."""

import os
import shutil
from contextlib import closing
from pathlib import Path

import pytest

from cowtask.runner import ConflictError, TaskError
from cowtask.runner.operations.editor import folder as folders
from cowtask.runner.operations.editor import stale
from cowtask.runner.operations.editor.place import Place
from cowtask.runner.state import shown
from cowtask.sandbox import disk
from support.editor_folder import opened, save_by_rename

LINES = "1\n2\n3\n4\n5\n"

pytestmark = pytest.mark.usefixtures("no_follower")


@pytest.fixture
def folder(project):
    files = {"a.txt": LINES, "d/b.txt": "b\n", "photo": b"\0old", ".gitignore": "*.log\nout/\n"}
    project.write(files).sh("true")
    return opened(project)


def kept():
    drafts = Path(os.environ["COWTASK_HOME"], "drafts")
    return {file.name: file.read_text() for file in drafts.rglob("*") if file.is_file()}


def test_new_deleted_and_renamed_files_are_one_step_that_can_be_undone(project, folder):
    (folder / "a.txt").rename(folder / "c.txt")
    shutil.rmtree(folder / "d")
    (folder / "new/empty").mkdir(parents=True)
    (folder / "new" / os.fsdecode(b"\xff\n")).write_text("new")
    (folder / "photo").chmod(0o755)
    assert project.changes() == {
        "c.txt": "moved",
        "d/b.txt": "deleted",
        "new/empty": "created",
        "new/\udcff\n": "created",
        "photo": "modified",
    }
    project.sh("true")
    _, step, run = project.task().timeline().steps
    assert (step.turn, run.files) == (None, ())
    assert project.task().queued_notes()[0].startswith("the user edited a.txt, c.txt")
    project.task().undo(step=step.step)
    assert project.changes() == {}


def test_a_file_and_a_folder_change_places_on_both_sides(project, folder):
    (folder / "a.txt").unlink()
    (folder / "a.txt").mkdir()
    (folder / "a.txt/in").write_text("in")
    shutil.rmtree(folder / "d")
    (folder / "d").write_text("file")
    project.changes()
    assert (project.in_copy("a.txt/in"), project.in_copy("d")) == ("in", "file")
    project.task().rollback()
    opened(project)
    assert ((folder / "a.txt").read_text(), (folder / "d/b.txt").read_text()) == (LINES, "b\n")


def test_what_editors_and_their_tools_leave_is_no_change(project, folder):
    for name in (".a.txt.swp", "a.txt~", "#a.txt#", "4913", "__pycache__/a", ".idea/w", "out/x"):
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text("litter")
    (folder / ".#a.txt").symlink_to("me@host.1")
    assert project.changes() == {}
    assert project.task().stat("out") is None


def test_a_save_is_merged_even_after_the_store_dropped_its_base(project, folder):
    project.task().write("a.txt", b"1\n2\n3\n4\nagent\n")
    project.workspace.gc()
    (folder / "a.txt").write_text("me\n2\n3\n4\n5\n")
    assert (opened(project) / "a.txt").read_text() == "me\n2\n3\n4\nagent\n"
    assert project.in_copy("a.txt") == "me\n2\n3\n4\nagent\n"


@pytest.mark.parametrize(
    ("saved", "result"),
    [
        ("me\n2\n3\n4\n5\n", "me\n2\n3\n4\n5\ntotal = add(a)\n"),
        (LINES, LINES),
        (LINES + "total = add(b)\n", LINES + "total = add(b)\n"),
        ("me\n2\n3\n4\n5\ntotal = add(a)\n", "me\n2\n3\n4\n5\ntotal = add(a)\n"),
    ],
    ids=["from the old text", "going back", "rewording", "from the new text"],
)
def test_a_save_is_merged_from_the_version_that_the_editor_had_read(project, folder, saved, result):
    project.task().write("a.txt", (LINES + "total = add(a)\n").encode())
    save_by_rename(opened(project) / "a.txt", saved)
    assert (opened(project) / "a.txt").read_text() == project.in_copy("a.txt") == result


def test_a_line_that_both_happen_to_write_does_not_make_an_old_text_new(project, folder):
    agents = "try:\n    go()\nexcept OSError:\n    pass\n"
    project.task().write("a.txt", (LINES + agents).encode())
    mine = "class Mine:\n    pass\n" + LINES
    save_by_rename(opened(project) / "a.txt", mine)
    assert (opened(project) / "a.txt").read_text() == mine + agents


@pytest.mark.parametrize(
    "saved", [LINES + "one()\nmine()\n", "one()\ntwo()\nthree()\n" + LINES], ids=["cut", "moved"]
)
def test_the_agents_lines_can_be_cut_down_or_moved(project, folder, saved):
    project.task().write("a.txt", (LINES + "one()\ntwo()\nthree()\n").encode())
    save_by_rename(opened(project) / "a.txt", saved)
    assert (opened(project) / "a.txt").read_text() == saved


def test_a_save_from_a_version_that_is_no_longer_kept_undoes_nothing(project, folder, monkeypatch):
    for module in (shown, stale):
        monkeypatch.setattr(module, "VERSIONS_KEPT", 2)
    lines, held = [f"line {number}\n" for number in range(30)], None
    for at in (29, 5, 10, 15, 20, 25):
        lines[at] = f"agent {at}\n"
        project.task().write("long", "".join(lines).encode())
        text = (opened(project) / "long").read_text()
        held = text if at == 5 else held
    save_by_rename(folder / "long", "me\n" + held)
    assert (opened(project) / "long").read_text() == "me\n" + "".join(lines)


def test_an_old_text_is_merged_with_a_file_that_was_gone_meanwhile(project, folder, monkeypatch):
    monkeypatch.setattr(folders, "GRACE_NS", 0)
    project.task().move("a.txt", "away")
    opened(project)
    with folders.opened(Place(folder.parent, folder.name)) as files:
        assert not files.sweep()
    project.task().write("a.txt", (LINES + "it\n").encode())
    save_by_rename(opened(project) / "a.txt", "me\n" + LINES)
    assert (opened(project) / "a.txt").read_text() == "me\n" + LINES + "it\n"


def test_only_the_latest_removed_files_keep_their_versions(tmp_path, monkeypatch):
    monkeypatch.setattr(shown, "_REMOVED_KEPT", 2)
    with closing(shown.Shown(tmp_path / "shown")) as record:
        for path in "abc":
            record.add_version(path, "digest", b"text")
            record.note_removed(path)
        assert [path for path in "abc" if record.versions(path)] == ["b", "c"]


def test_a_save_that_no_follower_took_keeps_a_task_from_counting_as_committed(project, folder):
    (folder / "a.txt").write_text("committed")
    project.task().commit()
    (folder / "a.txt").write_text("later")
    assert project.workspace.remove_tasks(committed=True, force=True).tasks == ()
    assert project.in_copy("a.txt") == "later"


def test_a_conflict_puts_markers_in_the_copy_which_commit_refuses(project, folder):
    project.task().write("a.txt", b"it\n2\n3\n4\n5\n")
    (folder / "a.txt").write_text("me\n2\n3\n4\n5\n")
    with pytest.raises(ConflictError, match="markers"):
        project.task().commit()
    assert "it\n=======\nme\n" in (opened(project) / "a.txt").read_text()
    project.task().resolve("a.txt", "mine")
    assert project.in_copy("a.txt") == "me\n2\n3\n4\n5\n"


def test_markers_are_resolved_by_saving_either_side(project, folder):
    project.task().write("a.txt", b"it\n2\n3\n4\n5\n")
    (folder / "a.txt").write_text("me\n2\n3\n4\n5\n")
    (opened(project) / "a.txt").write_text("both of us\n2\n3\n4\n5\n")
    project.task().commit()
    assert project.read("a.txt") == "both of us\n2\n3\n4\n5\n"


def test_what_cannot_hold_markers_is_kept_beside_the_tasks(project, folder):
    project.sh(r"printf '\0it' > photo; rm -r d; echo file > d")
    (folder / "photo").write_bytes(b"\0me")
    (folder / "d/b.txt").write_text("me")
    opened(project)
    wanted = {"photo": "\0it", "photo.cowtask-kept": "\0me", "d.cowtask-kept/b.txt": "me"}
    for path, text in (wanted | {"d": "file\n"}).items():
        assert project.in_copy(path) == (folder / path).read_text() == text


def test_a_change_wins_over_a_deletion_and_follows_a_rename(project, folder):
    project.sh(r"sed -i s/5/it/ a.txt; rm -r d; printf '\0it' > photo")
    (folder / "a.txt").rename(folder / "c.txt")
    (folder / "d/b.txt").write_text("me")
    (folder / "photo").unlink()
    opened(project)
    for path, text in {"c.txt": "1\n2\n3\n4\nit\n", "d/b.txt": "me", "photo": "\0it"}.items():
        assert project.in_copy(path) == (folder / path).read_text() == text
    assert not (folder / "a.txt").exists()


def test_a_write_to_a_file_that_was_replaced_while_open_is_a_save(project, folder, monkeypatch):
    monkeypatch.setattr(folders, "GRACE_NS", 0)
    with (folder / "a.txt").open("a") as file:
        project.task().write("a.txt", b"it\n2\n3\n4\n5\n")
        opened(project)
        with folders.opened(Place(folder.parent, folder.name)) as files:
            assert files.sweep()
        file.write("late\n")
    assert (opened(project) / "a.txt").read_text() == "it\n2\n3\n4\n5\nlate\n"


def test_a_save_in_the_very_moment_of_a_swap_is_taken(project, folder, monkeypatch):
    project.task().write("a.txt", b"it\n2\n3\n4\n5\n")
    exchange = disk.exchange

    def after_a_save(spare, target):
        monkeypatch.setattr(disk, "exchange", exchange)
        save_by_rename(folder / "a.txt", LINES + "me\n")
        exchange(spare, target)

    monkeypatch.setattr(disk, "exchange", after_a_save)
    opened(project)
    assert (opened(project) / "a.txt").read_text() == "it\n2\n3\n4\n5\nme\n"


class Killed(BaseException):
    pass


def test_a_refresh_that_stops_at_any_write_makes_no_false_save(project, folder, monkeypatch):
    task, left = project.task(), None

    def counted(call):
        def counting(*arguments, **more):
            nonlocal left
            if left is not None and (left := left - 1) < 0:
                raise Killed
            return call(*arguments, **more)

        return counting

    for name in ("create", "copy", "rename", "rename_flagged", "make_folder", "remove_folder"):
        monkeypatch.setattr(disk, name, counted(getattr(disk, name)))
    old = "d"
    for number in range(100):
        task.write("a.txt", b"%d\n" % number)
        task.move(old, old := f"d{number}")
        before, left = task.timeline().steps, number
        try:
            opened(project)
            break
        except Killed:
            left = None
        opened(project)
        assert task.timeline().steps == before
        assert {each.name for each in folder.iterdir()} == {"a.txt", old, "photo", ".gitignore"}
        assert (folder / "a.txt").read_text() == f"{number}\n"
    left = None
    assert 5 < number < 99


def test_close_takes_the_last_save_and_keeps_what_is_not_in_the_copy(project, folder):
    (folder / "a.txt").write_text("me")
    (folder / ".a.txt.swp").write_text("unsaved")
    closed = project.task().close_path()
    assert (closed.was_open, closed.open, project.in_copy("a.txt")) == (True, False, "me")
    assert kept() == {".a.txt.swp": "unsaved"} and Path(closed.kept).is_dir()
    assert not project.task().close_path().was_open


def test_a_rollback_sets_a_pending_save_aside_with_the_rest(project, folder):
    (folder / "a.txt").write_text("me")
    project.task().rollback()
    assert (opened(project) / "a.txt").read_text() == LINES
    project.task().redo()
    assert project.in_copy("a.txt") == "me"


def test_a_saved_file_that_no_step_holds_outlasts_a_rollback(project, folder):
    (folder / "notes.log").write_text("me")
    project.task().rollback()
    assert not (opened(project) / "notes.log").exists()
    project.task().close_path()
    assert kept() == {"notes.log": "me"}


def test_rm_refuses_to_lose_a_save_and_keeps_it_if_forced(project, folder):
    (folder / "d/b.txt").write_text("committed")
    project.task().commit()
    (folder / "a.txt").write_text("taken")
    with pytest.raises(TaskError, match=r"would lose.*a\.txt"):
        project.task().remove()
    (folder / "new").write_text("pending")
    project.task().remove(force=True)
    assert kept() == {"a.txt": "taken", "new": "pending"}
    assert "are kept in" in project.notices.messages[-1]


def test_a_save_outlasts_a_write_after_closing(project, folder):
    project.task().close_path()
    folder.mkdir(parents=True)  # As an editor does that still has the file open.
    (folder / "a.txt").write_text("late\n")
    assert "late\n" in (opened(project) / "a.txt").read_text()
    assert "late\n" in project.in_copy("a.txt")


def test_a_command_in_the_editors_terminal_is_shown_the_way(project, folder):
    assert f"task -C {project.root} " in project.cli("status", cwd=folder / "d", code=2).stderr


def test_a_dry_run_changes_nothing(project):
    project.sh("true")
    planned = project.task().path(dry_run=True)
    assert not planned.open and not Path(planned).exists()
    assert opened(project) == Path(planned)
    (Path(planned) / "new").write_text("me")
    assert project.task().close_path(dry_run=True).open
    project.task().commit(dry_run=True)
    assert project.task().stat("new") is None
    assert "latest saves" in project.notices.messages[-1]
