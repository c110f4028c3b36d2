"""Connections that wait between operations."""

import os
import shutil
import sqlite3

import pytest

from cowtask.runner.state import connections, ledger


@pytest.fixture
def opened(project, monkeypatch):
    project.sh("echo new > a")
    files, real = [], ledger._connect
    monkeypatch.setattr(ledger, "_connect", lambda file: files.append(file) or real(file))
    return files


def is_open(project):
    """SQLite removes the log when the last connection closes."""
    return (project.state / "ledger.db-wal").exists()


def test_a_run_opens_the_ledger_once_and_leaves_it_closed(project, opened):
    task = project.task()
    opened.clear()
    task.run(["true"], sandbox=project.sandbox)
    assert len(opened) == 1 and not is_open(project)


def test_a_dry_run_leaves_nothing_in_a_kept_connection(project, opened):
    with connections.kept_open():
        project.task().commit(dry_run=True)
        assert project.changes() == {"a": "created"}
        project.task().commit()
    assert project.changes() == {}


def test_a_ledger_that_was_replaced_is_opened_anew(project, opened, tmp_path):
    file = project.state / "ledger.db"
    with connections.kept_open():
        assert project.workspace.task_names() == ["default"]
        ledger.Ledger.create(tmp_path / "empty.db")
        shutil.move(tmp_path / "empty.db", file)
        assert project.workspace.task_names() == []


def test_a_connection_to_a_replaced_file_is_closed():
    db = sqlite3.connect(":memory:")
    with connections.kept_open():
        connections.give_back(("cache", 1), db)
        assert connections.take(("cache", 2)) is None
        with pytest.raises(sqlite3.ProgrammingError, match="closed"):
            db.execute("SELECT 1")


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_no_idle_connection_passes_through_a_fork(project, opened):
    with connections.kept_open():
        project.changes()
        assert is_open(project)
        if (child := os.fork()) == 0:
            os._exit(0)
        os.waitpid(child, 0)
        assert not is_open(project)
