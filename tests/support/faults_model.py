"""A plain model of a workspace and its tasks. A tree is a dictionary, as `snapshot` gives it.

Every file has the same lines, of which a few far apart take values. So a merge can go line by
line, and shares no code with the real one.
"""

from dataclasses import dataclass, field


class Conflict(Exception):
    pass


class NothingToDo(Exception):
    pass


class BaseMayMove(Exception):
    """Whether it is refused, or done with an earlier base, is for `test_any_order.py` to judge."""


def diff(old, new):
    return {p: (old.get(p), new.get(p)) for p in old | new if old.get(p) != new.get(p)}


def reverse(patch):
    return {path: (after, before) for path, (before, after) in patch.items()}


def under(top, patch):
    return {path: change for path, change in patch.items() if f"{path}/".startswith(f"{top}/")}


def overridden(tree, patch):
    tree = tree | {path: after for path, (_, after) in patch.items()}
    return {path: entry for path, entry in tree.items() if entry}


def is_folder(entry):
    return entry is not None and entry[0] == "folder"


def _pick(base, ours, theirs):
    if ours not in (base, theirs) and theirs != base:
        raise Conflict
    return theirs if ours == base else ours


def _merge(base, ours, theirs):
    sides = (base, ours, theirs)
    kinds = {entry and entry[0] for entry in sides}
    if kinds in ({"file"}, {"folder"}):
        mode = sum(_pick(*(entry[1] & 1 << bit for entry in sides)) for bit in range(9))
        if kinds == {"folder"}:
            return ("folder", mode)
        lines = map(_pick, *(entry[2].splitlines(keepends=True) for entry in sides))
        return ("file", mode, b"".join(lines))
    if kinds == {"folder", None} and ours != base:
        return theirs and ours
    if kinds == {"file", None} and not base and ours and theirs and ours[2] == theirs[2]:
        return ("file", ours[1] | theirs[1] & 0o111, ours[2])
    return _pick(*sides)


def merged(target, patch):
    """The target with as much of the patch as fits, and the paths that do not."""
    result, conflicts = dict(target), set()
    for path, (before, after) in patch.items():
        try:
            result = overridden(result, {path: (None, _merge(before, target.get(path), after))})
        except Conflict:
            conflicts.add(path)
    for path in sorted(target, reverse=True):
        holds = any(other.startswith(f"{path}/") for other in result)
        if holds and is_folder(target[path]) and not is_folder(result.get(path)):
            conflicts.update([path] if path in result else [])
            result[path] = target[path]
    for path in sorted(result.keys() - target.keys()):
        parts = path.split("/")
        for above in ("/".join(parts[:end]) for end in range(1, len(parts))):
            if not is_folder(result.setdefault(above, ("folder", 0o755))):
                conflicts.add(path)
                del result[path]
                break
    return result, conflicts


def applied(target, *patches):
    for patch in patches:
        target, conflicts = merged(target, patch)
        if conflicts:
            raise Conflict
    return target


@dataclass(eq=False)
class Record:
    """A checkpoint or a step."""

    patch: dict
    owner: "Task | None" = None
    is_sync: bool = False
    undone: bool = False
    is_work: bool = False
    moved_base: bool = False

    def shift(self, undo):
        if self.undone == undo:
            raise NothingToDo
        return reverse(self.patch) if undo else self.patch


@dataclass(eq=False)
class Task:
    base: dict | None = None
    copy: dict | None = None
    steps: list = field(default_factory=list)
    built: bytes | None = None
    """What the command wrote in the ignored folder."""
    discarded: tuple | None = None
    """A rollback's step, and the base, copy, ignored file and pending paths that it set aside."""
    pending_again: dict = field(default_factory=dict)

    @property
    def changes(self):
        return diff(self.base or {}, self.copy or {})

    def step_to(self, copy, **kind):
        if patch := diff(self.copy, copy):
            self.steps.append(Record(patch, **kind))
        if not kind.get("is_work"):
            self.pending_again = {p: e for p, e in self.pending_again.items() if p not in patch}
        self.copy = copy


class Model:
    def __init__(self, workspace):
        self.workspace, self.tasks, self.checkpoints = workspace, {}, []
        self.history = []

    def with_copy(self, task):
        if task.copy is None:
            task.base = task.copy = self.workspace

    def begin_run(self, name):
        task = self.tasks.setdefault(name, Task())
        if not task.changes:
            task.base = task.copy = self.workspace
            task.pending_again = {}
        return task

    def commit(self, task, part):
        before, self.workspace = self.workspace, applied(self.workspace, part)
        task.base = task.base and overridden(task.base, part)
        if patch := diff(before, self.workspace):
            self.checkpoints.append(Record(patch, task))
            self.history.append("commit")
            task.discarded = None

    def rollback(self, task):
        if task.copy is not None:
            kept, changed = (task.base, task.copy, task.built, task.pending_again), task.changes
            task.step_to(task.base)
            if changed or task.built:
                task.discarded = (task.steps[-1] if changed else None, *kept)
        task.pending_again = {}
        task.base = task.copy = task.built = None

    def rollback_part(self, task, part):
        task.step_to(applied(task.copy, reverse(part)))

    def sync(self, task):
        if task.copy is not None:
            patch = diff(task.base, self.workspace)
            copy = applied(task.copy, patch)
            # A folder that stays for the task's files is not the task's change.
            stays = {p for p, (_, new) in patch.items() if not new and is_folder(copy.get(p))}
            task.base = overridden(task.base, {p: patch[p] for p in patch.keys() - stays})
            task.step_to(copy, is_sync=True)

    def shift_checkpoint(self, record, undo):
        before, self.workspace = self.workspace, applied(self.workspace, record.shift(undo))
        record.undone, task = undo, record.owner
        self.history.append("undo" if undo else "redo")
        if task.copy is None:
            return
        base, conflicts = merged(task.base, diff(before, self.workspace))
        patch, again = diff(task.base, base), task.pending_again
        if undo and not conflicts:
            task.base, task.pending_again = base, again | {p: c[0] for p, c in patch.items()}
        lacking = {p: c for p, c in patch.items() if undo or again.get(p, "") != c[1]}
        copy, conflicts = merged(task.copy, lacking)
        if not conflicts:
            task.base = base
            task.pending_again = {p: e for p, e in task.pending_again.items() if p not in patch}
            task.step_to(copy)

    def shift_step(self, task, record, undo, paths=None):
        """`paths` are those that the timeline marks as standing, or for a redo as undone."""
        patch = {path: record.patch[path] for path in (record.patch if paths is None else paths)}
        if not patch or record.is_sync:
            raise NothingToDo
        whole = undo and patch == record.patch and not task.changes
        if whole and task.discarded and task.discarded[0] is record:
            _, task.base, task.copy, task.built, task.pending_again = task.discarded
            task.discarded = None
            task.steps.append(Record(reverse(patch)))
            return
        later = [step for step in task.steps[task.steps.index(record) + 1 :] if not step.is_work]
        if record.moved_base or any(patch.keys() & step.patch.keys() for step in later if undo):
            raise BaseMayMove
        before = self.workspace if task.copy is None else task.copy
        copy, conflicts = merged(before, reverse(patch) if undo else patch)
        if conflicts:
            raise Conflict if undo and record.is_work else BaseMayMove
        if undo and copy == before:
            raise NothingToDo
        self.with_copy(task)
        task.step_to(copy)

    def as_at(self, task, kept):
        """The copy with only the first `kept` steps, and all that was synced."""
        later = task.steps[kept:]
        copy = self.workspace if task.copy is None else task.copy
        try:
            if kept and any(step.moved_base for step in later):
                raise BaseMayMove
            patches = [reverse(step.patch) for step in later if kept and not step.is_sync]
            copy = applied(copy, *reversed(patches))
        except Conflict:
            raise (Conflict if all(step.is_work for step in later) else BaseMayMove) from None
        self.with_copy(task)
        return copy if kept else task.base

    def fork(self, task, name, kept):
        copy = None if kept is None else self.as_at(task, kept)
        self.with_copy(task)
        copy = task.copy if kept is None else copy
        self.tasks[name] = new = Task(task.base, task.base, built=task.built)
        new.step_to(copy, is_work=True)
