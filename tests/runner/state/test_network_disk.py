"""The state folder on NFS. A stand-in table of mounts says that a local folder is there."""

import _sqlite3
import sqlite3
from contextlib import closing

import pytest

from cowtask import runner
from cowtask.runner.errors import TaskError
from cowtask.runner.state import places
from cowtask.runner.state.ledger import Ledger
from cowtask.sandbox.system import mounts


@pytest.fixture
def mount_nfs(monkeypatch):
    def mount(folder, options="rw,vers=4.2,local_lock=none"):
        table = [*mounts.table(), mounts.Mount(str(folder), "nfs4", "server:/home", options)]
        monkeypatch.setattr(mounts, "table", lambda: table)

    return mount


def journal_mode(file):
    with closing(sqlite3.connect(file)) as db:
        return db.execute("PRAGMA journal_mode").fetchone()[0]


def test_a_new_ledger_has_no_log_and_flushes_each_write(tmp_path, mount_nfs, monkeypatch):
    monkeypatch.setattr(_sqlite3, "connect", sqlite3.dbapi2.connect)  # Tests skip flushes.
    mount_nfs(tmp_path)
    Ledger.create(file := tmp_path / "ledger.db")
    assert journal_mode(file) == "delete"
    with closing(Ledger(file)) as ledger, ledger.transaction():
        assert ledger.value("PRAGMA synchronous") == 3


def test_work_that_was_stored_with_a_log_goes_on_without_one(project, mount_nfs):
    project.sh("echo one > a")
    (file,) = places.state_home().glob("workspaces/*/ledger.db")
    assert journal_mode(file) == "wal"
    mount_nfs(places.state_home())
    project.task().commit()
    assert journal_mode(file) == "delete"
    project.sh("echo two > b")
    assert [change.path for change in project.task().status().changes] == ["b"]
    assert not list(file.parent.glob("*-shm"))


def test_a_log_that_is_in_use_is_left_alone(tmp_path, mount_nfs):
    Ledger.create(file := tmp_path / "ledger.db")
    with closing(Ledger(file)):
        mount_nfs(tmp_path)
        with pytest.raises(TaskError, match="another command has it open"):
            Ledger(file)
    Ledger(file).close()
    assert journal_mode(file) == "delete"


def test_locks_that_stay_on_one_machine_are_refused(project, mount_nfs):
    mount_nfs(places.state_home(), "rw,vers=3,nolock,local_lock=all")
    with pytest.raises(TaskError, match="nolock") as refusal:
        project.task().run(["true"])
    assert "COWTASK_HOME" in refusal.value.hint
    assert "nolock" in runner.diagnose(places.state_home()).disk_problem
