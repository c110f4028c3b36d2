"""`task resolve`: settling a conflict, in the copy.

A conflict is between the task's change to a file and the user's. It ends when the task's base takes
the user's lines, as in a sync of that file, and the copy keeps or drops the task's. So it is a step
that can be undone, and the workspace stays as it is until the task is committed.
"""

from collections.abc import Sequence

from cowtask import semantic
from cowtask.lazy import dataclass, replace
from cowtask.runner.apply.merge import (
    COMMIT_SIDES,
    SYNC_SIDES,
    Sides,
    in_users_style,
    markers,
    merge,
)
from cowtask.runner.apply.plan import Part, Plan, along_moves, moved_files, plan
from cowtask.runner.changes import selectors
from cowtask.runner.errors import ConflictError, TaskError, UsageError
from cowtask.runner.operations.apply import Apply, ToCopy
from cowtask.runner.operations.outcome import Outcome
from cowtask.runner.operations.sync import followed_edits, related_edits
from cowtask.runner.patch import FILE, Change, Entry, is_file, reverse
from cowtask.runner.review.conflicts import marked_paths
from cowtask.runner.state import task_rows
from cowtask.runner.state.cache import remembering_failures
from cowtask.runner.state.notes import tell
from cowtask.runner.state.records import OUTSIDE, SYNC
from cowtask.runner.tasks import private_git
from cowtask.runner.tasks.edits import workspace_edits
from cowtask.runner.tasks.scan import scan
from cowtask.runner.tasks.task import OpenTask
from cowtask.runner.tasks.workspace import OpenWorkspace
from cowtask.runner.wording import some
from cowtask.sandbox.paths import ancestors, within
from cowtask.semantic import resolution

_SIDES = ("task", "mine")


@dataclass(frozen=True, kw_only=True)
class ConflictVersions:
    """A file in conflict, with its secrets masked. None stands for no file."""

    path: str
    base: bytes | None
    task: bytes | None
    mine: bytes | None
    marked: bytes | None
    """Both sides between markers. None for a binary file."""


def resolve(
    workspace: OpenWorkspace,
    name: str,
    only: Sequence[str],
    take: str,
    *,
    dry_run: bool,
    force: bool,
) -> Outcome:
    if take not in _SIDES:
        raise UsageError(f"the side to take is `task` or `mine`, not {take!r}")
    with Apply(workspace, dry_run=dry_run) as apply:
        proposal = _Resolve(apply.task(name, force=force), take)
        for path, parts in proposal.chosen(only).items():
            proposal.take_side(path, parts)
        return proposal.carry_out(apply)


def conflict_versions(workspace: OpenWorkspace, name: str, typed: str) -> ConflictVersions:
    with workspace.reading() as state:
        state.make_dry()
        proposal = _Resolve(OpenTask.named(state, name), "task")
        (path, parts), *more = proposal.chosen([typed]).items()
        if more or parts:
            raise UsageError("a merge tool takes one whole file", hint="name one, or pass `--take`")
        return proposal.versions(path)


def resolve_with(
    workspace: OpenWorkspace,
    name: str,
    conflict: ConflictVersions,
    data: bytes,
    *,
    dry_run: bool,
    force: bool,
) -> Outcome:
    with Apply(workspace, dry_run=dry_run) as apply:
        proposal, path = _Resolve(apply.task(name, force=force), "task"), conflict.path
        if path not in proposal.paths or proposal.versions(path) != conflict:
            raise ConflictError(f"{path} has changed while it was being resolved", paths=[path])
        if _marker_names(data):
            raise TaskError(f"conflict markers remain in {path}", paths=[path])
        proposal.take_text(path, data)
        return proposal.carry_out(apply)


class _Resolve(ToCopy):
    """Finds the task's conflicts, and gathers the parts that settle some of them."""

    def __init__(self, task: OpenTask, take: str) -> None:
        self._task, self._state, self._take = task, task.state, take
        self._found = found = scan(task)
        self._parts: list[Part] = []
        self._settled: list[str] = []
        self._marked = marked_paths(task, found.patch)
        self._edits: dict[str, Change] = {}
        self._conflicts: dict[str, tuple[str, ...]] = {}
        # A task with an origin can conflict with that, and with the workspace as well.
        for source in (followed_edits, workspace_edits)[: 2 if task.row.origin else 1]:
            if task.has_copy and not self._conflicts:
                self._edits = source(task)
                self._in_copy = along_moves(self._state, self._edits, found.patch)
                self._conflicts = plan(
                    self._state, [self._in_copy], task.copy(), SYNC_SIDES
                ).conflicts
        self._work = private_git.compare(task, found)
        self._origins = {new: old for old, new in moved_files(self._state, found.patch).items()}
        super().__init__(SYNC, "resolve", self._parts, SYNC_SIDES, "cannot resolve that on its own")

    @property
    def paths(self) -> set[str]:
        return {*self._marked, *self._conflicts}

    def chosen(self, only: Sequence[str]) -> dict[str, list[str]]:
        """The paths that these selectors name, each with its symbols and hunks, if any."""
        # A commit can conflict at a path where the files no longer do.
        in_commits = {
            f.path for c in self._work.changes if c.oids and not c.repository for f in c.files
        }
        chosen: dict[str, list[str]] = {}
        whole: set[str] = set()
        for selector in only:
            text, separator, part = selector.partition("::")
            if selectors.workspace_path(self._state, selector) in self.paths:
                text, separator = selector, ""
            top = selectors.workspace_path(self._state, text)
            paths = [
                path
                for path in sorted(self.paths)
                if within(path, top) or within(top, path) or self._origins.get(path) == top
            ]
            if not paths and top in in_commits and not separator:
                paths = [top]
            if not paths:
                listed = some(map(self._state.typed, sorted(self.paths)))
                hint = f"the conflicts are in: {listed}" if listed else "the task has none"
                raise UsageError(f"there is no conflict in {text}", hint=hint, paths=[top])
            for path in paths:
                chosen.setdefault(path, []).extend([part] if separator else [])
            whole.update(() if separator else paths)
        if not chosen:
            raise UsageError("name the file to resolve")
        return {path: [] if path in whole else parts for path, parts in chosen.items()}

    def versions(self, path: str) -> ConflictVersions:
        now = self._task.copy().entry(path)
        if path in self._marked:
            data = self._read(path, now) or b""
            names = _marker_names(data) or SYNC_SIDES
            base, *sides = resolution.marked_versions(data, names[:2])
            own, mine = sides if names == SYNC_SIDES else sides[::-1]
            return ConflictVersions(path=path, base=base, task=own, mine=mine, marked=data)
        change = self._in_copy.get(path)
        if change is None or not all(self._is_readable(each) for each in (*change, now) if each):
            raise UsageError(
                f"the conflict at {path} is not between the contents of files",
                hint="pass `--take task` or `--take mine`",
            )
        marked = merge(self._state, path, change, now, in_users_style(self._state, SYNC_SIDES))
        return ConflictVersions(
            path=path,
            base=self._read(path, change.before),
            task=self._read(path, now),
            mine=self._read(path, change.after),
            marked=self._read(path, marked.entry),
        )

    def take_side(self, path: str, parts: list[str]) -> None:
        self._settled.append(path)
        try:
            with remembering_failures(self._state.cache):
                if path in self._marked:
                    self._in_markers(path, parts)
                elif path in self._conflicts and not self._by_lines(path, parts):
                    self._as_a_whole(path, parts)
        except semantic.SelectionError as error:
            raise UsageError(str(error), paths=[path]) from None

    def take_text(self, path: str, data: bytes) -> None:
        self._settled.append(path)
        now = self._task.copy().entry(path)
        model = now or self._in_copy[path].after
        base = {} if path in self._marked else self._causes(path)
        self._parts.append(Part({path: Change(now, self._entry(model, data))}, base))

    def _in_markers(self, path: str, parts: list[str]) -> None:
        now, base = self._task.copy().entry(path), self._task.base().entry(path)
        data = self._read(path, now) or b""
        names = _marker_names(data) or SYNC_SIDES
        keep_first = (self._take == "task") == (names == SYNC_SIDES)
        old = self._read(path, base) or b""
        new = resolution.resolve_markers(path, old, data, names[:2], keep_first, parts)
        # Where one side had deleted the file, its half of the markers is empty.
        self._parts.append(Part({path: Change(now, self._entry(now, new) if new else None)}))

    def _by_lines(self, path: str, parts: list[str]) -> bool:
        """Keep all of both sides that is not in conflict. False unless all versions are text."""
        now, change = self._task.copy().entry(path), self._in_copy.get(path)
        sides = (*(change or (None,)), now)
        if not all(each and self._is_readable(each) for each in sides) or change is None:
            return False
        base, mine, own = (self._read(path, each) or b"" for each in sides)
        if any(map(semantic.is_binary, (base, mine, own))):
            return False
        result = resolution.resolve(path, base, own, mine, self._take == "task", parts)
        if result == (base, own):
            raise UsageError(f"there is no conflict in that part of {path}", paths=[path])
        new_base: Entry | None = self._entry(change.before, result.base)
        new: Entry | None = self._entry(now, result.ours)
        rest = merge(self._state, path, Change(new_base, change.after), new, SYNC_SIDES)
        if not rest.conflicts:
            new_base, new = change.after, rest.entry
        source = self._origins[path] if path not in self._edits else path
        self._parts.append(
            Part({path: Change(now, new)}, {source: Change(change.before, new_base)})
        )
        return True

    def _as_a_whole(self, path: str, parts: list[str]) -> None:
        if parts:
            raise UsageError(f"{path} has no symbols or hunks to choose from", hint="name the file")
        causes = self._causes(path)
        if self._take == "task":
            self._parts.append(Part({}, causes))
            return
        tops = {path, *causes}
        own = {
            p: c for p, c in self._found.patch.items() if not tops.isdisjoint((p, *ancestors(p)))
        }
        # The other half of a move goes back too, or the file would be there twice.
        own |= {new: self._found.patch[new] for new, old in self._origins.items() if old in own}
        self._parts += [Part(reverse(own)), Part(causes, causes)]

    def _causes(self, path: str) -> dict[str, Change]:
        """The user's edits that conflict at a path, with the folders that they need."""
        taken = {p for part in self._parts for p in part.base}
        paths = related_edits(self._state, self._edits, self._found.patch, [path]) - taken
        made = {
            a for p in paths for a in ancestors(p) if a in self._edits and not self._edits[a].before
        }
        return {p: self._edits[p] for p in paths | (made - taken)}

    def _is_readable(self, entry: Entry) -> bool:
        return is_file(entry) and self._state.store.fits(entry)

    def _read(self, path: str, entry: Entry | None) -> bytes | None:
        return self._state.store.read(entry, path) if entry and self._is_readable(entry) else None

    def _entry(self, model: Entry | None, data: bytes) -> Entry:
        return Entry(FILE, model.mode if model else 0o644, self._state.store.put(data), len(data))

    def carry_out(self, apply: Apply) -> Outcome:
        task, paths = self._task, self._settled
        self.title = f"resolve {some(paths, 3)}"
        self.kind = SYNC if any(part.base for part in self._parts) else OUTSIDE
        self._resolved = dict(task.row.resolved)
        if (private_git.record_folder(task) / "state.json").exists():
            from cowtask.runner.tasks.commits.own_work import resolutions

            self._resolved |= resolutions(task, self._work, self._found.patch, paths, self._take)
        apply.catch_up(task, self._found)
        last_step = task.again().row.last_step
        apply.to_copy(task, self)
        result = Outcome(action="resolve", subject="", task=task.name, paths=tuple(paths))
        step = task.again().row.last_step
        return replace(result, step=step if step != last_step else None, dry_run=apply.dry_run)

    def is_empty(self, plan: Plan) -> bool:
        return False  # Even with no file to change, the commits land with this resolution.

    def git(self, task: OpenTask, plan: Plan) -> private_git.GitWrite | None:
        """With only the base to change, there would otherwise be no step to undo."""
        return private_git.GitWrite([]) if plan.base and not plan.patch else None

    def record(self, task: OpenTask, plan: Plan) -> None:
        task_rows.update(task.state.ledger, task.id, resolved=self._resolved)
        tell(
            task.state.ledger, task.id, f"the user resolved the conflicts in {some(self._settled)}"
        )


def _marker_names(data: bytes) -> Sides | None:
    """A sync writes the task's side first, and an import the workspace's."""
    return next((each for each in (SYNC_SIDES, COMMIT_SIDES) if markers(each)[0] in data), None)
