"""A release's ledger is migrated all or nothing, and a ledger from the future is left alone."""

import _sqlite3
import itertools
import os
import sqlite3
import warnings
from contextlib import closing

import pytest
from release import saving
from release.releases import each_pinned, load
from release.visit import Visit

from cowtask.runner import Workspace

pytestmark = pytest.mark.ordinary
KILLED = 9


@pytest.fixture
def ledger(pin, top):
    saving.unpack(pin.with_suffix(".tar.gz"), top)
    (file,) = top.glob("state/workspaces/*/ledger.db")
    return file


def contents(ledger):
    with closing(sqlite3.connect(ledger)) as db:
        return db.execute("PRAGMA user_version").fetchone()[0], list(db.iterdump())


def is_killed_while_opening(root, statement):
    """Open the state in a process that ends without warning before that SQL statement."""
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        pid = os.fork()
    if pid == 0:
        connect, numbers = _sqlite3.connect, itertools.count(1)

        def traced(*arguments, **keywords):
            db = connect(*arguments, **keywords)
            db.set_trace_callback(lambda _: next(numbers) == statement and os._exit(KILLED))
            return db

        try:
            _sqlite3.connect = traced
            Workspace(root).task_names()
            os._exit(0)
        finally:
            os._exit(1)
    code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    assert code in (0, KILLED)
    return code == KILLED


@each_pinned("state/past.json")
def test_a_kill_at_any_statement_leaves_the_old_format_or_the_new(pin, top, ledger):
    old, left = contents(ledger), []
    while is_killed_while_opening(top / "shop", len(left) + 1):
        left.append(contents(ledger))
        if left[-1] != old:
            break
    Workspace(top / "shop").task_names()
    assert left[0] == old
    assert left[-1] in (old, contents(ledger))
    assert left[-1] == old or left[-1][0] > old[0]
    visit = Visit(top, load(pin))
    saving.read_everything(visit)
    visit.assert_as_released()


@pytest.mark.parametrize("command", ["status fix", "commit agent", "gc", "check --repair"])
@each_pinned("state/past.json")
def test_a_newer_format_is_refused_and_left_untouched(top, ledger, command):
    def stored():
        return {path: path.read_bytes() for path in top.rglob("*") if path.is_file()}

    with closing(sqlite3.connect(ledger)) as db:
        db.execute("PRAGMA user_version = 1000")
    before, visit = stored(), Visit(top)
    error = visit.ask(f"task {command} --json")["error"]
    assert "has format 1000" in error["message"]
    assert [answer["exit"] for answer in visit.answers.values()] == [1]
    assert stored() == before
