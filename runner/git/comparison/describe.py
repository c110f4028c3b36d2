"""The lines that status shows for one repository."""

import stat
from collections.abc import Iterator

from cowtask.runner.git.comparison import rules
from cowtask.runner.git.comparison.lfs import is_bookkeeping
from cowtask.runner.git.comparison.repositories import Repository
from cowtask.runner.git.comparison.staged import staged_changes
from cowtask.runner.git.formats import refs
from cowtask.runner.git.formats.folder import Unreadable
from cowtask.runner.git.formats.state import GitState, no_repository, read_state, unknown_format
from cowtask.runner.git.private.record import load_state
from cowtask.runner.git.work import DELETED, GitChange, GitFileChange, left_behind
from cowtask.runner.wording import counted, some


def describe(repository: Repository) -> list[GitChange]:
    base = load_state(repository.record) or no_repository()
    copy = read_state(repository.copy)
    if not copy.head:
        return [left_behind(DELETED)] if base.head else []
    settings = list(rules.config_changes(base, copy, inner=bool(repository.worktree)))
    hooks = list(rules.hook_changes(base, copy))
    settings, hooks = (
        [change for change in found if not is_bookkeeping(change, repository)]
        for found in (settings, hooks)
    )
    moved = (base.head, base.refs, base.stash) != (copy.head, copy.refs, copy.stash)
    if unknown := unknown_format(base.config) or unknown_format(copy.config):
        if not (moved or settings or staged_changes(repository, ())[0]):
            return hooks
        what = "its commits, refs, index and config"
        return [left_behind(f"has a format that cannot be read ({unknown}): {what}"), *hooks]
    changes = [] if base.head else [GitChange("repository", ".git", "created")]
    if copy.unfinished not in ("", base.unfinished):
        changes.append(left_behind(f"a {copy.unfinished} is under way"))
    if moved or any(staged_changes(repository, ())):
        changes += _with_objects(repository, base, copy)
    return [*changes, *_other_refs(base, copy), *settings, *hooks]


def _with_objects(repository: Repository, base: GitState, copy: GitState) -> list[GitChange]:
    from cowtask.runner.git.comparison.filtered import Filtered, with_objections
    from cowtask.runner.git.comparison.history import RefChanges, unverified
    from cowtask.runner.git.comparison.shallow import new_ends
    from cowtask.runner.git.store import create_store, open_store

    create_store(repository.record, repository.trusted, (base if base.head else copy).shallow)
    if base.head and (listed := set(copy.shallow) - set(base.shallow)):
        with open_store(repository.record, copy=repository.copy) as store:
            ends = new_ends(listed, store)
        # libgit2 reads this list only as it opens the store.
        create_store(repository.record, repository.trusted, [*base.shallow, *ends])
    with open_store(repository.record, copy=repository.copy) as store:
        heads = [refs.resolve(state.head, state.refs) for state in (base, copy)]
        filtered = Filtered(repository, store, heads[0])
        changes = list(RefChanges(base, copy, store, filtered).changes())
        index = GitChange("index", "index", "changed")
        try:
            files, conflicts = staged_changes(repository, store.between(heads[0], heads[1]))
            if conflicts:
                changes.append(left_behind(f"its index has conflicts in {some(conflicts)}"))
            if files:
                paths = [file.path for file in files]
                index = index._replace(summary=f"{counted(len(files), 'path')}: {some(paths)}")
                _check_modes(files)
                store.verify(files)
                index = with_objections(index, list(filtered.objections(files, heads[1])))
                changes.append(index._replace(files=tuple(files)))
        except Unreadable as error:
            changes.append(unverified(index, error))
    return changes


def _check_modes(files: list[GitFileChange]) -> None:
    for path, _, after in files:
        if after and after.mode == stat.S_IFDIR:
            raise Unreadable(f"git does not allow the entry at {path}")


def _other_refs(base: GitState, copy: GitState) -> Iterator[GitChange]:
    for name in sorted(base.refs.keys() | copy.refs.keys()):
        old, new = base.refs.get(name), copy.refs.get(name)
        if old != new and not refs.brought_over(name, old, new):
            summary = "deleted" if new is None else "moved" if old else "created"
            yield GitChange("ref", name, summary, stays=True, values=(new,) if new else ())
