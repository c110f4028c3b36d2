"""Any mix of edits and operations over two tasks ends as a plain model says.

EXAMPLES=500 in the environment runs that many random ones instead of the few seeded ones.
"""

import os
import subprocess
import tarfile
import tempfile
from itertools import count

import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from cowtask.runner.errors import ConflictError, TaskError
from cowtask.sandbox.shadow import freeze
from cowtask.sandbox.tree import remove_tree
from support import faults_model as plain
from support.faults_trial import copy_of
from support.flushing import skip_flushes
from support.levels import CLONE, OVERLAY, at_levels, need_level
from support.project import Project

IGNORED = "lib/vendor"
# An overlay marks a folder when it first looks inside, which tar would report as a change.
PACK = "ls -R >/dev/null; tar c ."
TEXT = "".join(f"slot{n} VALUE\\nafter {n}\\nmore {n}\\nstill {n}\\n" for n in range(3))
EDITS = (
    *(f"test -f PATH && sed -i 's/^slot{n} .*/slot{n} VALUE/' PATH" for n in (0, 1, 2, 0, 2)),
    f"rm -rf PATH; mkdir -p $(dirname PATH); printf '{TEXT}' > PATH",
    f"test -f PATH && printf '{TEXT}' > PATH",
    "rm -rf PATH",
    "rm -rf PATH; mkdir -p PATH",
    "rm -rf PATH; ln -s VALUE PATH",
    "mv -T PATH OTHER",
    "chmod 750 PATH",
    "touch -c PATH",
)
paths = st.sampled_from(["a", "b", "d/x", "lib/f", "d", "a/x", "d/e", "d/e/z"])
edits = st.lists(st.tuples(st.sampled_from(EDITS), paths, paths), min_size=1, max_size=3)
names = st.sampled_from(["one", "two"])
picks = st.integers(0, 20)


def reviewed(tree):
    return tree and {p: entry for p, entry in tree.items() if not p.startswith(IGNORED)}


def unpacked(archive):
    tree = {}
    for member in archive:
        path = member.name.removeprefix("./")
        if member.issym():
            tree[path] = ("symlink", member.linkname)
        elif member.isfile():
            tree[path] = ("file", member.mode, archive.extractfile(member).read())
        elif path != ".":
            tree[path] = ("folder", member.mode)
    return tree


def base_of(task, folder="."):
    tree = {}
    for info in task.listdir(folder, step=0):
        if info.kind == "folder":
            tree |= {info.path: ("folder", info.mode)} | base_of(task, info.path)
        elif info.kind == "symlink":
            tree[info.path] = ("symlink", info.link)
        else:
            with task.open(info.path, step=0) as file:
                tree[info.path] = ("file", info.mode, file.read())
    return tree


class Machine(RuleBasedStateMachine):
    def __init__(self, top, level):
        super().__init__()
        self.values = count()
        self.project = Project(top / "shop", level)
        self.workspace = self.project.workspace

    def teardown(self):
        home = self.project.state.parent.parent
        for folder in (self.project.root, home / "workspaces", home / "keys"):
            remove_tree(folder)

    def script(self, steps):
        lines = (
            text.replace("PATH", path)
            .replace("OTHER", other)
            .replace("VALUE", f"v{next(self.values)}")
            for text, path, other in steps
        )
        return "".join(f"({line}) 2>/dev/null || true\n" for line in lines)

    def agree(self, expect, do, name=None):
        """Do one thing in the model and for real. Returns whether it was possible."""
        try:
            expect()
        except plain.Conflict:
            with pytest.raises(ConflictError):
                do()
        except plain.BaseMayMove:
            return self.follow(do, name)
        except plain.NothingToDo:
            with pytest.raises(TaskError, match=r"already|is not undone|is a sync"):
                do()
        else:
            do()
            return True
        return False

    def follow(self, do, name):
        """Take the real task's base and copy into the model, which goes on from there."""
        try:
            do()
        except TaskError as error:
            assert isinstance(error, ConflictError) or "nothing to undo" in error.message
            return False
        if name not in self.model.tasks:
            self.workspace.task(name).remove(force=True)
            return False
        task, real = self.both(name)
        self.model.with_copy(task)
        base, task.base = task.base, reviewed(base_of(real))
        task.step_to(reviewed(copy_of(self.project, name)), moved_base=base != task.base)
        return True

    def both(self, name):
        return self.model.tasks[name], self.workspace.task(name)

    def step_numbers(self, name):
        """Those of the steps that changed a file, which are all that the model has."""
        with self.workspace.task(name)._reading() as task:
            query = (
                "SELECT DISTINCT number FROM records JOIN changes ON record = id"
                " WHERE task = ? AND kind != 'checkpoint' ORDER BY number"
            )
            return [number for (number,) in task.state.ledger.rows(query, task.id)]

    def undone_paths(self, name, number):
        with self.workspace.task(name)._reading() as task:
            query = (
                "SELECT path FROM records JOIN changes ON record = id"
                " WHERE task = ? AND kind != 'checkpoint' AND number = ? AND standing IS before"
            )
            return {path for (path,) in task.state.ledger.rows(query, task.id, number)}

    def a_part(self, task, pick):
        """The changes under one top name, unless a move might tie them to others."""
        tops = sorted({path.partition("/")[0] for path in task.changes})
        for top in tops[pick % (len(tops) or 1) :]:
            part = plain.under(top, task.changes)
            ends = [p for p, sides in task.changes.items() if len({s and s[0] for s in sides}) > 1]
            if len({path in part for path in ends}) < 2:
                return top, part
        return None, None

    @initialize(live=st.booleans(), first=edits, second=edits)
    def start(self, live, first, second):
        self.project.write({".gitignore": "vendor\n"})
        self.project.write({f"{IGNORED}/{n}": "dependency" for n in range(3 if live else 1)})
        files = [(EDITS[5], path, "") for path in ("a", "b", "d/x", "d/e/z", "lib/f")]
        self.model = plain.Model({})
        self.user_edits(files, vendor=False)
        self.command_edits("one", first, build=False)
        self.command_edits("two", second, build=False)

    @rule(steps=edits, vendor=st.booleans())
    def user_edits(self, steps, vendor):
        script = self.script(steps) + f"echo more >> {IGNORED}/0" * vendor
        subprocess.run(["sh", "-ec", script], cwd=self.project.root, check=True)
        self.real = self.project.snapshot()
        self.model.workspace = reviewed(self.real)

    @rule(name=names, steps=edits, build=st.booleans())
    def command_edits(self, name, steps, build):
        """The command itself tells what it sees, before and after its edits."""
        task, built = self.model.begin_run(name), f"{IGNORED}/built"
        script = self.script(steps) + f"echo {next(self.values)} > {built}\n" * build
        with tempfile.TemporaryFile() as before, tempfile.TemporaryFile() as after:
            stdio = (after.fileno(), before.fileno(), 2)
            self.project.sh(f"{PACK}\n{script}{PACK} >&0", name, stdio=stdio)
            seen = []
            for file in (before, after):
                file.seek(0)
                with tarfile.open(fileobj=file) as archive:
                    seen.append(unpacked(archive))
        assert reviewed(seen[0]) == task.copy
        assert seen[0].get(built) == task.built
        assert f"{IGNORED}/0" in seen[0]
        task.step_to(reviewed(seen[1]), is_work=True)
        task.built = seen[1].get(built)

    @rule(name=names, steps=edits, commit=st.booleans())
    def command_edits_again(self, name, steps, commit):
        self.command_edits(name, steps, build=False)
        if commit:
            self.commit(name, None)

    @rule(name=names, pick=st.none() | picks)
    def commit(self, name, pick):
        task, real = self.both(name)
        top, part = (None, None) if pick is None else self.a_part(task, pick)
        self.agree(
            lambda: self.model.commit(task, part or task.changes),
            lambda: real.commit(approve=True, only=[top] if top else []),
        )

    @rule(name=names, pick=st.none() | picks, regret=st.booleans())
    def rollback(self, name, pick, regret):
        task, real = self.both(name)
        top, part = (None, None) if pick is None else self.a_part(task, pick)
        regret = regret and task.changes
        if top:
            self.agree(
                lambda: self.model.rollback_part(task, part), lambda: real.rollback(only=top)
            )
        else:
            self.agree(lambda: self.model.rollback(task), real.rollback)
        if regret:
            self.agree(lambda: self.model.shift_step(task, task.steps[-1], True), real.redo, name)

    @rule(name=names)
    def sync(self, name):
        task, real = self.both(name)
        self.agree(lambda: self.model.sync(task), real.sync)

    @precondition(lambda self: self.model.checkpoints)
    @rule(pick=picks, regret=st.booleans())
    def undo_or_redo_a_checkpoint(self, pick, regret):
        number = len(self.model.checkpoints) - pick % len(self.model.checkpoints)
        record = self.model.checkpoints[number - 1]
        undo = not record.undone
        shift = self.workspace.undo if undo else self.workspace.redo
        done = self.agree(lambda: self.model.shift_checkpoint(record, undo), lambda: shift(number))
        if done and undo and regret:
            self.agree(lambda: self.model.shift_checkpoint(record, False), self.workspace.redo)

    @rule(name=names, pick=picks, undo=st.booleans())
    def undo_or_redo_a_step(self, name, pick, undo):
        task, real = self.both(name)
        steps = list(zip(self.step_numbers(name), task.steps, strict=True))[::-1]
        undone = {number: self.undone_paths(name, number) for number, _ in steps}
        if steps := [each for each in steps if undo or undone[each[0]]] or steps:
            number, record = steps[pick % len(steps)]
            undo = undo or not undone[number]
            shift = real.undo if undo else real.redo
            paths = record.patch.keys() - undone[number] if undo else undone[number]
            self.agree(
                lambda: self.model.shift_step(task, record, undo, paths),
                lambda: shift(step=number),
                name,
            )

    @rule(name=names, pick=picks)
    def back(self, name, pick):
        task, real = self.both(name)
        kept = (pick + 1) % (len(task.steps) + 1)
        number = [0, *self.step_numbers(name)][kept]
        self.agree(
            lambda: task.step_to(self.model.as_at(task, kept)), lambda: real.back(number), name
        )

    @rule(name=names, pick=st.none() | picks)
    def fork(self, name, pick):
        task, real = self.both(name)
        other = "one" if name == "two" else "two"
        kept = None if pick is None else pick % (len(task.steps) + 1)
        number = None if kept is None else [0, *self.step_numbers(name)][kept]
        self.workspace.task(other).remove(force=True)
        del self.model.tasks[other]
        if not self.agree(
            lambda: self.model.fork(task, other, kept), lambda: real.fork(other, step=number), other
        ):
            if copy_of(self.project, name) is not None:
                self.model.with_copy(task)
            self.command_edits(other, [], build=False)

    @rule()
    def collect_garbage(self):
        self.workspace.gc()
        for task in self.model.tasks.values():
            task.discarded = None
        assert self.workspace.check().problems == ()
        assert [entry.action for entry in self.workspace.history().entries] == self.model.history

    @invariant()
    def all_is_as_in_the_model(self):
        ignored = {path: self.real[path] for path in self.real.keys() - reviewed(self.real).keys()}
        assert self.project.snapshot() == self.model.workspace | ignored
        for name, task in self.model.tasks.items():
            assert reviewed(copy_of(self.project, name)) == task.copy, name
            assert len(self.step_numbers(name)) == len(task.steps), name
            listed = {p for c in self.workspace.task(name).status().changes for p in c.paths}
            # Folders that are made or removed for what they hold go without saying.
            silent = {p for p in task.changes if len(plain.under(p, task.changes)) > 1}
            assert task.changes.keys() - silent <= listed <= task.changes.keys(), name


@pytest.mark.timeout(0 if "EXAMPLES" in os.environ else 300)
@at_levels([OVERLAY, CLONE])
def test_against_the_model(level, tmp_path, monkeypatch):
    need_level(level)
    monkeypatch.setattr(freeze, "LARGE_COUNT", 3)
    skip_flushes(monkeypatch)  # Nothing crashes here.
    long = "EXAMPLES" in os.environ
    run_state_machine_as_test(
        lambda: Machine(tmp_path, level),
        settings=settings(
            max_examples=int(os.environ.get("EXAMPLES", 5)),
            stateful_step_count=25,
            derandomize=not long,
            database=None,
            deadline=None,
            phases=[Phase.generate, *[Phase.shrink] * ("SHRINK" in os.environ)],
            report_multiple_bugs=False,
            suppress_health_check=list(HealthCheck),
        ),
    )
