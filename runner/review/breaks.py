"""Breaks: one side takes away or alters a definition, while the other writes a new use of it.

The other side is the user, or another open task. Only files that a side has changed are parsed.
"""

import hashlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from cowtask.lazy import dataclass
from cowtask.runner.changes.code import Code
from cowtask.runner.changes.labels import unlabelled
from cowtask.runner.errors import TaskError
from cowtask.runner.patch import Change, Patch
from cowtask.runner.state import bases
from cowtask.runner.tasks.task import OpenTask
from cowtask.runner.wording import some
from cowtask.sandbox.paths import join, parent
from cowtask.sandbox.shadow.frozen import about
from cowtask.semantic import references

_FEW, _STATS_A_PARSE = 20, 500


@dataclass(frozen=True, kw_only=True)
class Break:
    """A new use of something that the other side has taken away or altered."""

    path: str
    """The caller's file."""
    symbol: str
    """The caller. The top level has the name ""."""
    line: int
    """In the version of the side that wrote the call."""
    name: str
    """What it uses, by its old name."""
    defined_in: str
    change: str
    """renamed, deleted, moved or parameters; or import, if only its import or export went."""
    reason: str
    """A phrase, such as "was renamed to sum"."""
    used_by: str | None
    """The task that wrote the call, or None if that is in the workspace."""
    changed_by: str | None
    """The same for the change to the definition."""


def with_workspace(task: OpenTask, code: Code) -> list[Break]:
    """Between this code and what the user has changed since the task's base."""
    # A warning that cannot be worked out must not stop a status or a commit.
    with suppress(OSError, TaskError):
        if _walk_is_quicker(task, code) or _may_meet_the_user(task, code):
            from cowtask.runner.tasks.edits import workspace_edits

            return with_edits(task, code, workspace_edits(task, references.knows))
    return []


def with_edits(task: OpenTask, code: Code, edits: Patch) -> list[Break]:
    """The same, for a caller that has the user's edits at hand."""
    theirs = {path: change for path, change in edits.items() if references.knows(path)}
    return list(_described(_between(task, code, theirs), task.name, None))


def _walk_is_quicker(task: OpenTask, code: Code) -> bool:
    """Than parsing the code, which is needless if the walk finds no edit of the user's."""
    if len(code.patch) < _FEW or not task.has_copy:
        return False
    unparsed = len(unlabelled(task.state, code.items))
    return bool(unparsed * _STATS_A_PARSE > about(task.frozen.mirror).get("count", 0))


def _may_meet_the_user(task: OpenTask, code: Code) -> bool:
    """Only a walk finds all of the user's edits, so this first looks for a reason to make one."""
    _, can_break, (files, folders) = code.summary
    if can_break:
        return True
    paths = set(files)
    for folder in folders:
        paths.update(join(folder, name) for name in task.frozen.names(folder))
    paths.update(path for path in task.overrides if parent(path) in folders)
    if not (edited := [path for path in paths if _looks_edited(task, path)]):
        return False
    from cowtask.runner.tasks.edits import workspace_edits

    return Code(task.state, workspace_edits(task, references.knows, edited)).summary.can_break


def _looks_edited(task: OpenTask, path: str) -> bool:
    """A frozen file has the time of the one that it was copied from."""
    if path in task.overrides:
        return True
    if (frozen := task.frozen.find(path)) is None:
        return False
    real = task.state.workspace.find(path)
    return not real or (real.stat.size, real.stat.mtime) != (frozen.stat.size, frozen.stat.mtime)


def with_other_tasks(task: OpenTask, code: Code, changed: Iterable[tuple[str, str]]) -> list[Break]:
    """`changed` has pairs of another task and a path that it has changed, as of its newest step."""
    paths: dict[str, list[str]] = {}
    for name, path in changed:
        paths.setdefault(name, []).append(path)
    found: list[Break] = []
    for name, own in paths.items():
        with suppress(OSError, TaskError):
            # Theirs is less to read, and meets nothing if it alters no definition and adds no use.
            if len(code.patch) > max(_FEW, 2 * len(own)):
                theirs = Code(task.state, _patch_of(OpenTask.named(task.state, name), own)).summary
                if not (theirs.can_break or any(theirs.sources)):
                    continue
            if _may_meet(code, own):
                rows = _with_task(task, code, OpenTask.named(task.state, name), own)
                found += _described(rows, task.name, name)
    return found


def _patch_of(other: OpenTask, paths: list[str]) -> Patch:
    recorded, base = bases.recorded(other.state.ledger, other.id), other.base(quick=True)
    known = filter(references.knows, paths)
    return {path: Change(base.entry(path), recorded.get(path)) for path in known}


def _may_meet(code: Code, paths: list[str]) -> bool:
    _, can_break, (files, folders) = code.summary
    return can_break or any(path in files or parent(path) in folders for path in paths)


Rows = list[list[dict[str, Any]]]
"""The fields of the breaks where this task changed the definition, and of those where it calls."""


def _with_task(task: OpenTask, code: Code, other: OpenTask, paths: list[str]) -> Rows:
    recorded = bases.recorded(task.state.ledger, other.id)
    # The ledger alone tells whether the other task is as it was, so its layers need not be opened.
    entries = [(path, other.overrides.get(path, ""), recorded.get(path)) for path in sorted(paths)]
    sign = hashlib.sha256(ascii((other.id, other.row.delta, entries)).encode()).hexdigest()
    rows: Rows = code.remembered(
        f"breaks {sign}", lambda: _between(task, code, _patch_of(other, paths))
    )
    return rows


def _between(task: OpenTask, code: Code, edits: Patch) -> Rows:
    # A file that both have made the same, as a fork has, says nothing of one against the other.
    patch = code.patch
    shared = {p for p in patch.keys() & edits.keys() if patch[p].after == edits[p].after}
    ours = Code(task.state, {p: patch[p] for p in patch.keys() - shared}) if shared else code
    theirs = Code(task.state, {p: c for p, c in edits.items() if p not in shared and c[0] != c[1]})

    def work_out() -> Rows:
        return [
            [
                {field: getattr(each, field) for field in _FIELDS}
                for each in references.find_breaks(changer.files, caller.files, changer.moved)
            ]
            for changer, caller in ((ours, theirs), (theirs, ours))
        ]

    return ours.remembered("breaks", work_out, theirs) if theirs.patch else [[], []]


_FIELDS = ("path", "symbol", "line", "name", "defined_in", "change", "reason")


def _described(rows: Rows, task: str, other: str | None) -> Iterator[Break]:
    yield from (Break(**row, changed_by=task, used_by=other) for row in rows[0])
    yield from (Break(**row, changed_by=other, used_by=task) for row in rows[1])


def objections(task: OpenTask, found: Iterable[Break]) -> list[str]:
    """Why policy asks about the whole commit. A break with another task harms no workspace yet."""
    callers = dict.fromkeys(
        f"{each.path}::{each.symbol}" if each.symbol else each.path
        for each in found
        if None in (each.used_by, each.changed_by)
    )
    holds = callers and task.state.settings.breaks == "ask"
    return [f"the commit would break {some(callers, 3)}"] if holds else []
