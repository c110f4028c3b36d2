"""Damaged state names its cause, and a repair leads out of it."""

import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from cowtask.runner import DamageError, diagnose

DAMAGE = {
    "missing": os.unlink,
    "empty": lambda file: os.truncate(file, 0),
    "truncated": lambda file: os.truncate(file, file.stat().st_size // 2),
    "cut to a page": lambda file: os.truncate(file, 4096),
    "overwritten": lambda file: file.write_bytes(b"not a database" * 500),
}


@pytest.fixture
def used(each_shadow):
    project = each_shadow.write({"a": "0\n", "b": "0\n", "gone": "0\n"})
    project.sh("echo 1 > a", "one")
    project.task("one").commit()
    project.sh("echo task > b; rm gone", "one")
    project.write({"b": "user\n"}).sh("echo new > c", "two")
    return project


def key_of(project):
    return project.state.parent.parent / "keys/signing.key"


@pytest.mark.parametrize("damage", DAMAGE)
def test_the_tasks_of_a_damaged_ledger_are_rescued(used, damage):
    ledger = used.state / "ledger.db"
    DAMAGE[damage](ledger)
    with pytest.raises(DamageError, match=str(ledger)) as refusal:
        used.task("one")
    assert "`task check --repair`" in refusal.value.hint
    assert str(ledger) in diagnose(used.root).state_problem
    damaged = ledger.exists() and ledger.read_bytes()
    assert used.workspace.check(repair=True, dry_run=True).lost
    assert (ledger.exists() and ledger.read_bytes()) == damaged

    result = used.workspace.check(repair=True)
    assert result.sound and "all steps and checkpoints" in result.lost[0]
    aside = Path(result.set_aside)
    assert ((aside / "ledger.db").exists() and (aside / "ledger.db").read_bytes()) == damaged
    assert used.changes("one") == {"b": "modified", "gone": "deleted"}
    assert [c.path for c in used.task("one").status().changes if c.conflicts] == ["b"]
    used.sh("echo more >> c", "two")
    used.task("two").commit()
    assert used.read("c") == "new\nmore\n"
    used.workspace.gc()
    assert b"0\n" in [blob.read_bytes() for blob in (aside / "blobs").iterdir()]
    assert [entry.action for entry in used.workspace.history().entries] == ["repair", "commit"]
    assert used.workspace.check().sound and diagnose(used.root).state_problem is None


def test_what_can_be_read_is_kept(used):
    ledger = used.state / "ledger.db"
    with closing(sqlite3.connect(ledger)) as db:
        (page,) = db.execute("SELECT rootpage FROM sqlite_master WHERE name = 'notes'").fetchone()
    with open(ledger, "r+b") as file:
        os.pwrite(file.fileno(), b"\xff" * 4096, (page - 1) * 4096)
    assert "rescued: the tasks one, two" in used.cli("check", "--repair").stdout
    used.workspace.undo(1)
    assert used.read("a") == "0\n"
    assert [entry.action for entry in used.workspace.history().entries] == ["commit", "undo"]


def test_a_copy_whose_base_is_unknown_is_set_aside_and_named(used):
    (used.state / "tasks/2/copy/about").unlink()
    (used.state / "ledger.db").unlink()
    result = used.workspace.check(repair=True)
    assert used.workspace.task_names() == ["one"]
    assert Path(result.lost[0].rpartition(" in ")[2], "c").read_text() == "new\n"


@pytest.mark.parametrize("damage", ["missing", "empty", "replaced"])
def test_a_lost_key_is_not_taken_for_tampering(project, damage):
    project.sh("echo 1 > a")
    project.task().commit()
    DAMAGE.get(damage, os.unlink)(key_of(project))
    if damage == "replaced":
        project.sh("echo 2 > b")
        project.task().commit()
        assert "was missing; made a new one" in project.notices.messages[-1]
    said = project.cli("history", code=1).stderr
    assert str(key_of(project)) in said and "task check --repair" in said
    assert "fails verification" not in said and "changed" not in said
    assert "key" in project.cli("doctor", code=1).stdout
    assert "its key was lost" in project.cli("check", "--repair").stdout
    project.workspace.undo(1)
    assert [entry.action for entry in project.workspace.history().entries] == ["repair", "undo"]
    assert project.workspace.history().verified


def test_lost_contents_and_a_lost_base_are_given_up(used):
    (blob,) = (blob for blob in used.state.glob("blobs/*") if blob.read_bytes() == b"1\n")
    blob.unlink()
    shutil.rmtree(used.state / "layers")
    (used.state / "layers").mkdir()
    result = used.workspace.check(repair=True)
    assert result.sound and "checkpoint 1 of task one" in result.lost[0]
    assert Path(result.lost[-1].rpartition(" in ")[2], "c").read_text() == "new\n"
    assert used.sh("cat a", "two") == "1\n"


def test_sound_state_is_left_alone(used):
    result = used.workspace.check(repair=True)
    assert (result.sound, result.repaired, result.lost, result.set_aside) == (True, (), (), None)


@pytest.mark.parametrize("damage", ["missing", "empty"])
def test_the_note_of_where_the_workspace_is_mends_itself(project, damage):
    project.sh("touch a")
    DAMAGE[damage](project.state / "path")
    assert project.changes() == {"a": "created"}
