"""Undo, redo and rollback hold in any order, with the user's edits and a busy copy in between.

The model is a value for each of a few lines, and the set of values that the task wrote.
EXAMPLES=500 in the environment runs that many random sequences instead of the few seeded ones.
"""

import os
from contextlib import ExitStack
from itertools import count, product

import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from cowtask.runner import ConflictError, TaskError
from cowtask.sandbox.tree import remove_tree
from support.flushing import skip_flushes
from support.levels import CLONE, OVERLAY, at_levels, need_level
from support.project import Project

FILES = ("a", "b")
LINES = list(product(FILES, (0, 4)))
lines = st.sampled_from(LINES)
idle = precondition(lambda self: not self.busy)


def text(values, file):
    return "".join(f"{values.get((file, n), f'line {n}')}\n" for n in range(5))


def values_of(read):
    return {(file, n): read(file).splitlines()[n] for file, n in LINES}


def merged(old, new, target):
    """The target with the change from old to new, or None for a conflict."""
    changed = {line: new[line] for line in LINES if old[line] != new[line]}
    fits = all(target[line] in (old[line], new[line]) for line in changed)
    return target | changed if fits else None


class Machine(RuleBasedStateMachine):
    def __init__(self, top, level):
        super().__init__()
        self.project, self.numbers, self.busy = Project(top / "shop", level), count(), None
        self.real = {line: f"start {line}" for line in LINES}
        self.project.write({file: text(self.real, file) for file in FILES})
        self.task, self.written, self.checkpoints = self.project.task(), set(), []
        self.task_edits(LINES[0])

    def teardown(self):
        if self.busy:
            self.busy.close()
        home = self.project.state.parent.parent
        for folder in (self.project.root, home / "workspaces", home / "keys"):
            remove_tree(folder)

    def base(self):
        return values_of(lambda file: self.project.in_copy(file, step=0))

    def copy(self):
        return values_of(self.project.in_copy)

    def whole_task(self):
        return self.base(), self.copy(), self.task.status().digest

    def agree(self, expected, do):
        """`expected` is the workspace that must come of it, or None for a conflict."""
        if expected is None:
            with pytest.raises(ConflictError):
                do()
        else:
            do()
            self.real = expected
        return expected is not None

    @rule(line=lines)
    def user_edits(self, line):
        self.real = self.real | {line: f"user {next(self.numbers)}"}
        self.project.write({line[0]: text(self.real, line[0])})

    @rule(line=lines)
    def task_edits(self, line):
        self.written.add(value := f"task {next(self.numbers)}")
        if self.busy:
            self.task.write(line[0], text(self.copy() | {line: value}, line[0]).encode())
        else:
            self.project.sh(f"sed -i '{line[1] + 1}s/.*/{value}/' {line[0]}")

    @rule()
    def a_turn_opens_or_ends(self):
        if self.busy:
            self.busy.close()
            self.busy = None
        else:
            self.busy = ExitStack()
            self.busy.enter_context(self.task.step("a long turn"))

    @idle
    @rule(line=st.none() | lines)
    def commit(self, line):
        if line:
            self.task_edits(line)
        before = self.real
        self.agree(merged(self.base(), self.copy(), before), self.task.commit)
        if self.real != before:
            self.checkpoints.append({"sides": (before, self.real), "undone": False})

    @precondition(lambda self: self.checkpoints)
    @rule(pick=st.integers(0, 2), between=st.none() | lines)
    def undo_or_redo_a_checkpoint(self, pick, between):
        number = len(self.checkpoints) - pick % len(self.checkpoints)
        checkpoint, workspace = self.checkpoints[number - 1], self.project.workspace
        redo = checkpoint["undone"]
        old, new = checkpoint["sides"] if redo else reversed(checkpoint["sides"])
        command = workspace.redo if redo else workspace.undo
        if self.agree(merged(old, new, self.real), lambda: command(number)):
            checkpoint["undone"] = not redo
            if between and not redo:
                self.task_edits(between)
                self.undo_or_redo_a_checkpoint(pick, None)

    @idle
    @rule(edit=st.none() | lines, then=st.sampled_from(["redo", "look", "gc", "back", "stay"]))
    def rollback(self, edit, then):
        before = self.whole_task()
        base, copy, _ = before
        step = self.task.rollback().step
        if edit:
            self.user_edits(edit)
        if then == "stay" or not step:
            return
        if then == "look":
            self.project.sh("true")
        if then in ("redo", "look"):
            self.task.redo()
            assert self.whole_task() == before
            return
        if then == "gc":
            self.project.workspace.gc()
            self.task.redo()
        else:
            self.task.back(step - 1)
        # The base may be newer now, but a commit must come to the same.
        assert merged(self.base(), self.copy(), self.real) == merged(base, copy, self.real)

    @idle
    @rule(regret=st.booleans())
    def sync(self, regret):
        before, steps = self.whole_task(), self.task.timeline().steps
        base, copy, _ = before
        if expected := merged(base, self.real, copy):
            self.task.sync()
            assert (self.base(), self.copy()) == (self.real, expected)
            return
        assert self.task.sync(markers=True).marked
        if regret:
            fork = self.task.fork("other", step=steps[-1].step)
            assert fork.status().digest == before[2]
            fork.remove(force=True)
        self.task.back(steps[-1].step)
        assert self.copy() == copy
        assert merged(self.base(), copy, self.real) is None

    @idle
    @rule(line=lines, roll_back=st.booleans())
    def undo_and_redo_a_turn(self, line, roll_back):
        self.task_edits(line)
        turn, after = self.task.timeline().turns[-1].turn, self.whole_task()
        if roll_back:
            self.task.rollback()
            with pytest.raises(TaskError, match="nothing to undo"):
                self.task.undo(turn=turn)
        else:
            self.task.undo(turn=turn)
            assert self.copy()[line] != after[1][line]
        self.task.redo()
        assert self.whole_task() == after
        own = [step for step in self.task.timeline().steps if step.turn == turn]
        assert not any(file.undone for step in own for file in step.files)

    @invariant()
    def the_workspace_is_as_in_the_model(self):
        assert values_of(self.project.read) == self.real

    @invariant()
    def status_lists_only_what_the_task_did(self):
        listed = set(self.project.changes())
        if listed:  # Reading a task that has no copy would give it one.
            base, copy = self.base(), self.copy()
            changed = {line for line in LINES if base[line] != copy[line]}
            assert listed == {file for file, _ in changed}
            assert {copy[line] for line in changed} <= self.written


@pytest.mark.timeout(0 if "EXAMPLES" in os.environ else 300)
@at_levels([OVERLAY, CLONE])
def test_against_the_model(level, tmp_path, monkeypatch):
    need_level(level)
    skip_flushes(monkeypatch)  # Nothing crashes here.
    run_state_machine_as_test(
        lambda: Machine(tmp_path, level),
        settings=settings(
            max_examples=int(os.environ.get("EXAMPLES", 5)),
            stateful_step_count=25,
            derandomize="EXAMPLES" not in os.environ,
            database=None,
            deadline=None,
            phases=[Phase.generate, *[Phase.shrink] * ("SHRINK" in os.environ)],
            report_multiple_bugs=False,
            suppress_health_check=list(HealthCheck),
        ),
    )
