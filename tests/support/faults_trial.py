"""One scene, played again and again from the same start, and the verdict on each ending."""

import os
import sqlite3
import stat
import time
from contextlib import closing
from typing import NamedTuple
from unittest.mock import patch

from cowtask.runner.errors import TaskError
from cowtask.sandbox.tree import Stat, read_small, walk
from support import faults, faults_image
from support.faults_git import repository_of

_LEDGER = (
    "SELECT number, json_extract(body, '$.action', '$.changes') FROM history",
    "SELECT number, path, before, after, standing FROM changes JOIN records ON record = id"
    " WHERE kind = 'checkpoint'",
    "SELECT path, entry FROM overrides",
    "SELECT title, value FROM reversals, json_each(standings) ORDER BY 1, 2",
    "SELECT count(*) FROM notes",
    "SELECT number, checkpoint FROM turns",
)
_BASE = _LEDGER.index("SELECT path, entry FROM overrides")
_STEPS = (
    "SELECT number, kind, path, before, after, standing FROM changes JOIN records ON record = id"
    " WHERE kind != 'checkpoint'"
)


class Seen(NamedTuple):
    workspace: dict
    ledger: list
    copy: dict | None
    steps: list
    rights: dict


def copy_of(project, name="default"):
    """A task's copy in the form of `snapshot`, or None if it has none."""
    with project.task(name)._reading() as task:
        if not task.has_copy:
            return None
        found = {}
        for path, (tree, about) in walk(task.shadow):
            mode = stat.S_IMODE(about.mode)
            if about.is_link:
                found[path] = ("symlink", os.fsdecode(tree.link_target(path)))
            elif about.is_folder:
                found[path] = ("folder", mode)
            else:
                found[path] = ("file", mode, read_small(task.shadow, path))
        return found


def _steady_clock(hurried):
    """Which stats are trusted decides which calls are made, so speed must have no say in it."""
    settled = Stat.settled

    def in_the_end(found, now=None):
        while not settled(found):
            time.sleep(0.002)
        return True

    return patch.object(Stat, "settled", (lambda *_: False) if hurried else in_the_end)


class Trial:
    def __init__(self, project, scene):
        self.project, self.scene, self.top = project, scene, project.root.parent
        with _steady_clock(scene.hurried):
            scene.prepare(project)
            self.ledger_file = project.state / "ledger.db"
            self.start = faults_image.take(self.top)
            self.old = self.see()
            self.old_git = repository_of(project)
            if self.old_git:
                self.reset()
            self.calls = faults.calls_of(self.act)
        self.ledger_commits = [at for at, name in enumerate(self.calls) if name == "commit"]
        """Those of a commit: the intent, the stage `writing`, the commit point, the end."""
        self.new = self.see()
        self.new_git = repository_of(project)
        assert self.old != self.new
        self._followed = set()

    def act(self):
        self.scene.act(self.project)

    def reset(self, image=None):
        faults_image.restore(self.top, image or self.start)
        self.project.notices.messages.clear()

    def _query(self, *queries):
        with closing(sqlite3.connect(self.ledger_file)) as db:
            return [db.execute(query).fetchall() for query in queries]

    def see(self):
        *ledger, steps = self._query(*_LEDGER, _STEPS)
        return Seen(self.project.snapshot(), ledger, copy_of(self.project), steps, self.rights())

    def rights(self):
        found = faults_image.entries(self.project.root)
        files = ((path, about) for path, about in found if "/.git/" not in f"{path}/")
        return {path: faults_image.read_rights(path, about) for path, about in files}

    def journals(self):
        return self._query("SELECT action, task, stage FROM journal")[0]

    def next_command(self):
        return self.project.workspace.history()

    def recover(self):
        """The next command mends all, and says so in one line."""
        journals, said = self.journals(), self.project.notices.messages
        said.clear()
        history = self.next_command()
        assert history.verified, history.problem
        assert not self.journals()
        assert not os.listdir(self.ledger_file.with_name("incoming"))
        for action, _, stage in journals[-1:]:
            verb = "finished" if stage == "done" else "reversed"
            assert said[-1].startswith(f"{verb} an interrupted {action}")
        # The head names the newest entry, or cutting that one off would go unnoticed.
        assert (history.head or {"number": 0})["number"] == len(history.entries)
        return len(journals)

    def verdict(self, *, power_cut=False):
        """Recover, and say whether all is "old" or all is "new"."""
        lines = self.recover()
        assert len(self.project.notices.messages) == lines <= 1
        seen = self.see()
        # An undo or redo writes the workspace, and then the copy if it can.
        lagging = self.new._replace(copy=self.old.copy, steps=self.old.steps)
        # A redo moves the base only with the copy.
        ledger = [*self.new.ledger[:_BASE], self.old.ledger[_BASE], *self.new.ledger[_BASE + 1 :]]
        if self.scene.base_lags:
            lagging = lagging._replace(ledger=ledger)
        both = self.old.workspace != self.new.workspace
        if seen != self.old and not (both and seen == lagging):
            nearest = self.old if seen[:2] == self.old[:2] else self.new
            for part, expected in zip(seen, nearest, strict=True):
                assert part == expected
        outcome = "old" if seen == self.old else "new"
        self._check_git(self.old_git if outcome == "old" else self.new_git, power_cut)
        self._follow_up(outcome, seen == lagging)
        return outcome

    def _check_git(self, expected, power_cut):
        found = repository_of(self.project)
        if found and expected and power_cut:
            # Like git, cowtask does not flush a reflog, so a cut can take its newest line.
            # Recovery may write that line anew, starting from the value that the ref has by then.
            for name, lines in expected.reflogs.items():
                left = found.reflogs.get(name, [])
                assert left == lines[:-1] or (left[:-1], left[-1][41:]) == (
                    lines[:-1],
                    lines[-1][41:],
                )
            found = found._replace(reflogs=expected.reflogs)
        assert found == expected

    def _follow_up(self, outcome, lagging):
        """What did not happen can be done now, and what did can be reversed."""
        store = faults_image.take(self.ledger_file.with_name("blobs"))
        key = (outcome, lagging, frozenset(store.items()) if outcome == "new" else None)
        if key in self._followed and not faults.THOROUGH:
            return
        if outcome == "old":
            self.act()
            assert self.see() == self.new
            assert repository_of(self.project) == self.new_git
        if self.scene.reverse:
            self.scene.reverse(self.project)
            assert self.project.snapshot() == self.old.workspace
            assert self.rights() == self.old.rights
        assert self.project.workspace.check().problems == ()
        self._followed.add(key)

    def fail_at(self, number, *, onwards=False):
        """An error must leave the old state, and success the new one."""
        self.reset()
        try:
            with faults.at_call(number, faults.fail, onwards=onwards):
                self.act()
            claimed = "new"
        except TaskError as error:
            assert "Input/output error" in error.message or "I/O error" in error.message
            said = self.project.notices.messages
            claimed = "new" if any("will finish" in message for message in said) else "old"
            if not onwards:
                assert self.project.snapshot() == self.old.workspace
        assert self.verdict() == claimed
        return claimed

    def kill_at(self, number):
        self.reset()
        faults.killed_at(number, self.act)
        return self.verdict()
