"""The part of a rollback that no step holds: ignored paths, and files too large to save.

These are dropped from the copy directly, before the ledger is written, since that may be what makes
room for it. No redo brings them back, so each is named.
"""

import glob
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase

from cowtask.runner.apply.merge import SYNC_SIDES
from cowtask.runner.apply.plan import Part
from cowtask.runner.apply.targets import entry_at
from cowtask.runner.changes import selectors
from cowtask.runner.errors import BusyError, UsageError
from cowtask.runner.operations.apply import Apply, ToCopy
from cowtask.runner.patch import Change, is_file
from cowtask.runner.state import bases
from cowtask.runner.state.records import ROLLBACK
from cowtask.runner.tasks import hidden_files, private_git, space, steps, writes
from cowtask.runner.tasks.scan import Scan, anywhere, scan
from cowtask.runner.tasks.task import OpenTask
from cowtask.runner.wording import some
from cowtask.sandbox.paths import ancestors, base_name, parent, within
from cowtask.sandbox.shadow.copier import copy_items
from cowtask.sandbox.tree import Found, remove_from, walk


class Drop:
    """Drops what the selectors take. `task` and `found` follow the copy as it changes."""

    def __init__(self, apply: Apply, task: OpenTask, found: Scan, only: Sequence[str]) -> None:
        self._apply, self.task, self.found = apply, task, found
        self._only = list(only)
        self._only += [task.state.typed(path) for path in self._other_ends_of_moves()]
        self.ignored = [path for selector in only for path in self._ignored_named_by(selector)]
        self.large: list[str] = []
        """Changes that were dropped to make room."""
        self._unsaved: list[str] = []
        self._saved: dict[str, Change] = {}
        self._worktrees: list[str] = []

    @property
    def paths(self) -> tuple[str, ...]:
        return (*self.large, *self.ignored)

    @property
    def made_a_step(self) -> bool:
        return bool(self._saved)

    @property
    def lost(self) -> tuple[str, ...]:
        return ("ignored files",) * bool(self.ignored) + ("git work",) * bool(self._worktrees)

    def notes(self) -> Iterator[str]:
        went = "would go" if self._apply.dry_run else "went"
        if self._unsaved:
            yield f"there was no room to save {some(self._unsaved)}, so no redo brings that back"
        if self.ignored:
            yield f"the ignored {some(self.ignored)} {went} for good; no redo brings that back"
        if self._worktrees:
            yield f"with it {went} the uncommitted work in the worktree {some(self._worktrees)}"

    def other_selectors(self, dropped: Sequence[str]) -> list[str]:
        """The selectors that are left for the changes that steps hold."""
        return [
            selector
            for selector in self._only
            if not any(self._selects(selector, path) for path in dropped)
            or any(self._selects(selector, path) for path in self.found.patch)
        ]

    def run(self) -> None:
        task, found = self.task, self.found
        unsaved = [path for path in found.unsaved if self._is_selected(path)]
        if self._only and (self.ignored or unsaved or space.is_full(task.state)):
            # A wrong selector is refused before anything goes.
            rest = self.other_selectors([*self.ignored, *unsaved])
            selectors.choose(task.state, found.patch, rest)
        if self.ignored:
            lines = private_git.compare(task, found).changes
            names = (line.name for line in lines if line.kind in ("worktree", "clone"))
            self._worktrees = [name for name in names if _under(name, self.ignored)]
        if self._apply.dry_run:
            # The room that the largest file makes is often enough to save the smaller ones.
            largest = self._largest()
            self._note([*largest, *(path for path in unsaved if path not in largest)])
            return
        named = list(self.ignored)
        hidden = hidden_files.hidden_paths(task, found) if named else []
        self._remove(named)
        while paths := self._largest():
            self._note(paths)
            self._remove(paths)
        if self.large:
            self._record()
        if named:
            self._follow_workspace([path for path in hidden if _under(path, named)])

    def _selects(self, selector: str, path: str) -> bool:
        """Whether a selector takes all of a path."""
        wanted = selectors.workspace_path(self.task.state, selector)
        names = (path, *ancestors(path)) if glob.has_magic(selector) else ()
        return within(path, wanted) or any(fnmatchcase(name, wanted) for name in names)

    def _is_selected(self, path: str) -> bool:
        return not self._only or any(self._selects(each, path) for each in self._only)

    def _ignored_named_by(self, selector: str) -> list[str]:
        """An ignored path goes only if it is named, not for being in a folder or a glob."""
        task, found = self.task, self.found
        wanted = selectors.workspace_path(task.state, selector)
        if wanted in found.only_ignored:
            return [wanted]
        if _under(wanted, list(found.ignored)):
            return [wanted] if base_name(wanted) in task.shadow.touched(parent(wanted)) else []
        matched = [path for path in found.ignored if self._selects(selector, path)]
        changed = (*found.patch, *found.unsaved)
        if matched and not any(self._selects(selector, path) for path in changed):
            raise UsageError(
                f"{selector} matches only the ignored {some(matched)}",
                hint="an ignored path goes for good, so it must be named:"
                f" `{space.rollback_command(task, matched)}`",
                paths=matched,
            )
        return []

    def _other_ends_of_moves(self) -> list[str]:
        """Either end of a move takes both, also if the file was too large to save."""
        task, found = self.task, self.found
        if not (self._only and found.unsaved):
            return []
        made: dict[str, Found] = {}
        gone: dict[str, Found] = {}
        for path in (*found.unsaved, *found.patch):
            before, now = task.frozen.find(path), task.shadow.find(path)
            if now and now.stat.is_file and not before:
                made[path] = now
            elif before and before.stat.is_file and not now:
                gone[path] = before
        return [
            old if self._is_selected(new) else new
            for new in made
            for old in (gone if new in found.unsaved else gone.keys() & found.unsaved.keys())
            if made[new].stat.size == gone[old].stat.size
            and self._is_selected(new) != self._is_selected(old)
            and entry_at(new, made[new], None).digest == entry_at(old, gone[old], None).digest
        ]

    def _largest(self) -> list[str]:
        """What to drop next. The room that it makes may be enough to save all the rest."""
        task, found = self.task, self.found
        sizes = dict(found.unsaved)
        if task.has_copy and space.is_full(task.state):
            saved = {p: new.size for p, (_, new) in found.patch.items() if new and is_file(new)}
            saved = {path: size for path, size in saved.items() if self._is_selected(path)}
            if self._only and sum(saved.values()) < space.LARGE_BYTES:
                saved = {}  # Dropping these would make no room to record that they were dropped.
            if not (self._only or task.running):
                sizes |= {path: space.taken_by(task, path) for path in found.ignored}
            sizes |= saved
        dropped = set(self.paths)
        left = [path for path in sizes if path not in dropped and self._is_selected(path)]
        left.sort(key=sizes.__getitem__, reverse=True)
        # Each round scans the copy, so many files of like size go in ever larger batches.
        return [path for path in left[: len(dropped) or 1] if 2 * sizes[path] >= sizes[left[0]]]

    def _note(self, paths: Sequence[str]) -> None:
        for path in paths:
            if path in self.found.ignored:
                self.ignored.append(path)
                continue
            self.large.append(path)
            if path in self.found.unsaved:
                self._unsaved.append(path)
            elif path in self.found.touched:
                self._saved[path] = self.found.touched[path]

    def _remove(self, paths: Sequence[str]) -> None:
        for path in paths:
            _reset(self.task, path)
        if paths:
            self.task = self.task.again()
            self.found = scan(self.task, unsaved=anywhere)

    def _record(self) -> None:
        """First the copy as it was, as far as it was saved, so that a redo has that to restore."""
        found = self.found
        unsaved = found.unsaved | dict.fromkeys(self._unsaved, 0)
        before = found._replace(touched=found.touched | self._saved, unsaved=unsaved)
        self._apply.catch_up(self.task, before)
        steps.record(self.task, ROLLBACK, f"rollback {some(self.large)}", found=found)

    def _follow_workspace(self, newer: Sequence[str]) -> None:
        """The frozen version of a dropped file may also be older than the user's."""
        dropped = [path for path in self.task.overrides if _under(path, self.ignored)]
        bases.forget_overrides(self.task.state.ledger, self.task.id, dropped)
        task = self.task.again()
        from cowtask.runner.tasks.freeze import MaskedWorkspace

        workspace, copy = MaskedWorkspace(task.state), task.copy()
        patch = {path: Change(copy.entry(path), workspace.entry(path)) for path in newer}
        refusal = "cannot bring in your ignored files"
        proposal = ToCopy(ROLLBACK, "rollback", [Part(patch, patch)], SYNC_SIDES, refusal)
        self._apply.to_copy(task, proposal)
        self.task = task.again()


def _under(path: str, tops: Sequence[str]) -> bool:
    return any(within(path, top) for top in tops)


def _reset(task: OpenTask, path: str) -> None:
    """Let the copy show what was frozen at a path."""
    frozen = task.frozen.find(path)
    if task.mounted and task.row.shadow == "overlay":
        if frozen:
            raise BusyError(
                f"{path} cannot be dropped while a command runs in task {task.name}",
                hint="end that command first",
                paths=[path],
            )
        with writes.copy_tree(task) as tree:
            remove_from(tree, path)
        return
    remove_from(task.shadow.files, path)
    shadow = task.again().shadow
    # A clone has nothing beneath it, and neither has a folder that the command made anew.
    above = shadow.find(parent(path))
    if frozen and not shadow.find(path) and above and above.stat.is_folder:
        copy_items([(path, frozen), *walk(task.frozen, path)], task.copy_folder / "files")
