"""Starting a task from a commit: `task run --from`.

The task is frozen as usual, which gives it the ignored files. Then the files in which the commit
differs from the workspace are written into its copy and its base, so the cost follows those.
"""

import os
from collections.abc import Iterator, Mapping
from stat import S_ISDIR

from cowtask.runner.apply.merge import SYNC_SIDES
from cowtask.runner.apply.plan import Part, plan, plan_parts
from cowtask.runner.errors import TaskError, UsageError
from cowtask.runner.git import program, user_repository
from cowtask.runner.git.formats import fsck, refs
from cowtask.runner.git.formats.folder import DiskFolder
from cowtask.runner.git.formats.index import GITLINK, SortedIndex, item
from cowtask.runner.git.private.update import IndexMoves, Start, index_moves
from cowtask.runner.other_vcs import system_of
from cowtask.runner.patch import FOLDER, Change, Entry, is_file, is_folder
from cowtask.runner.state.secret_files import holds_secrets
from cowtask.runner.state.state import State
from cowtask.runner.state.task_rows import Origin
from cowtask.runner.tasks import private_git, writes
from cowtask.runner.tasks.commits.repository import Repository, reading_git
from cowtask.runner.tasks.commits.versions import Version
from cowtask.runner.tasks.ignores import base_ignores, is_git
from cowtask.runner.tasks.scan import note_written
from cowtask.runner.tasks.task import OpenTask
from cowtask.runner.wording import some
from cowtask.sandbox.paths import ancestors
from cowtask.sandbox.shadow.index import raw_entries

_FOLLOWED = (refs.BRANCHES, "refs/remotes/")
_COMPARED = "base and index"


def origin_named(state: State, name: str) -> Origin:
    """Git itself says what a name means, so every spelling that it knows works."""
    dirs = user_repository.git_dirs(state.root)
    if dirs is None:
        raise UsageError("--from needs a git repository, and this workspace is a plain folder")
    if why := private_git.unknown_format_of(dirs):
        raise TaskError(f"--from cannot read this repository, which has {why}")
    if name.startswith("-") or not name.isprintable():
        raise UsageError(f"{name!r} names no commit, branch or tag")
    found = program.parsed_name(state.root, name)
    if found is None:
        remote = [r for r in refs.real_refs(dirs) if r.startswith("refs/remotes/")]
        near = [r.removeprefix("refs/remotes/") for r in remote if r.endswith(f"/{name}")]
        hint = f"did you mean `--from {near[0]}`?" if near else "`git branch --all` lists them"
        raise UsageError(f"there is no commit, branch or tag {name}", hint=hint)
    ref, commit = found
    shown = refs.short(ref).removeprefix("refs/remotes/") if ref.startswith("refs/") else commit[:7]
    return Origin(shown, ref if ref.startswith(_FOLLOWED) else "", commit)


def head_for(origin: Origin, values: Mapping[str, str]) -> tuple[str, str]:
    """What HEAD is in a task with this origin, and the commit. A deleted branch stays as it was."""
    tip = refs.resolve(values.get(origin.ref), values)
    on_branch = tip and origin.ref.startswith(refs.BRANCHES)
    return refs.SYMBOLIC + origin.ref if on_branch else tip or origin.commit, tip or origin.commit


def start(task: OpenTask, origin: Origin) -> None:
    """Turn a copy that was just frozen into a checkout of its origin."""
    dirs, base = private_git.repository_of(task)
    with reading_git(), Repository(task, dirs, base, checkout=True) as repository:
        index = SortedIndex.read(DiskFolder(repository.record))
        if index.sparse_folders():
            hint = "`git sparse-checkout reapply --no-sparse-index` turns it off"
            raise TaskError("--from does not work with a sparse index", hint=hint)
        head, commit = head_for(origin, base.refs)
        moves = _index_moves(repository, index, commit)
        versions = {path: new for path, (_, new) in moves.items()}
        for name in _unlike_the_index(repository, index, commit):
            versions.setdefault(os.fsdecode(name), index.entry(name))
        for name in index.skipped():
            versions.pop(os.fsdecode(name), None)
        patch = files_of(repository, versions, commit)
        parts = [Part(patch, patch)]
        planned = plan_parts(task.state, parts, task.copy(), task.base(), SYNC_SIDES, markers=False)
        planned.refuse_conflicts(
            f"{origin.name} has files where the task has ignored ones",
            f"`task rollback {task.name}` drops those",
        )
        links = sorted(p for p, (old, new) in moves.items() if old and new and new.mode == GITLINK)
    if links:
        task.state.observer.notice(
            f"the submodule {some(links)} is at your commit, not at that of {origin.name}"
        )
    writes.to_new_copy(task, planned, Start(head, commit, moves))
    # The follow-up may have been put off. Recovery would then overwrite a command's git work.
    if not private_git.repository_of(task)[1].start:
        hint = "run it again once that cause is gone"
        raise TaskError(f"task {task.name} could not be started from {origin.name}", hint=hint)
    note_written(task.again(), planned.patch)


def files_of(
    repository: Repository, wanted: Mapping[str, Version], commit: str
) -> dict[str, Change]:
    """The patch that gives the task's base these versions of a commit, with their folders."""
    task, base = repository.task, repository.task.base(quick=True)
    for path, version in wanted.items():
        if version:
            fsck.check_entry(path, version)
    files = repository.to_files(wanted, repository.attributes_at(commit))
    patch = {}
    for path, new in files.items():
        old, version = base.entry(path), wanted[path]
        if version and version.mode == GITLINK:
            new = old if is_folder(old) else Entry(FOLDER, 0o755)
        elif is_folder(old) and new is None:
            continue  # A submodule, or a folder whose files decide.
        elif old and new and is_file(old) and is_file(new):
            executable = (old.mode & 0o444) >> 2 if new.mode & 0o100 else 0
            same = bool(old.mode & 0o100) == bool(new.mode & 0o100)
            new = new._replace(mode=old.mode if same else old.mode & ~0o111 | executable)
        if old != new and not system_of(path):
            patch[path] = Change(old, new)
    # Git takes a folder away with its last file. One that still holds something stays.
    for above in {a for path, change in patch.items() if not change.after for a in ancestors(path)}:
        if above not in patch and is_folder(old := base.entry(above)):
            patch[above] = Change(old, None)
    planned = plan(task.state, [patch], base, SYNC_SIDES)
    planned.refuse_conflicts("the commit has files where the workspace has ignored ones")
    return planned.patch


def _index_moves(repository: Repository, index: SortedIndex, commit: str) -> IndexMoves:
    wanted, same = repository.store.as_staged(commit, index.known_trees())
    rest = index.without(same)
    staged = rest.staged()
    moves = index_moves(staged, wanted)
    # These are in conflict, or only meant to be added.
    for name in rest.rows().keys() - staged.keys():
        moves[os.fsdecode(name)] = None, item(wanted.get(name))
    return moves


def _unlike_the_index(repository: Repository, index: SortedIndex, commit: str) -> Iterator[bytes]:
    """The tracked files that the user may have edited or deleted, and the untracked ones."""
    task = repository.task
    written = DiskFolder(repository.record).entries("").get("index")
    # Tasks that start together have the same base and index, so the first compares them for all.
    stamp = written and (written.inode, written.size, written.mtime)
    sign = task.row.delta, (task.frozen.mirror / "index").stat().st_ctime_ns, stamp
    known = task.state.cache.get(_COMPARED)
    if not known or known[0] != sign:
        known = sign, _compare(task, index, written.mtime if written else 0)
        task.state.cache.put(_COMPARED, known)
    doubtful, untracked, nested = known[1]
    yield from doubtful
    # A repository within the workspace keeps its files, unless the commit has some there too.
    apart = {path for path in nested if not repository.store.has_folder(commit, path)}
    with base_ignores(task, "checkout") as ignores:
        for folder, paths in untracked.items():
            if not apart.isdisjoint((folder, *ancestors(folder))):
                continue
            for path in () if folder and ignores.ignored(folder, True) else paths:
                if not (ignores.ignored(path, False) or holds_secrets(task.state, path)):
                    yield os.fsencode(path)


def _compare(
    task: OpenTask, index: SortedIndex, written: int
) -> tuple[list[bytes], dict[str, list[str]], list[str]]:
    """The entries whose stats differ, each folder's untracked files, and nested repositories."""
    recorded, frozen, folders = index.stats(), task.frozen.index(), [""]
    untracked: dict[str, list[str]] = {}
    nested = []
    while folders:
        folder = folders.pop()
        above = os.fsencode(folder) + b"/" if folder else b""
        for last, (_, size, mtime, ctime, mode) in raw_entries(frozen.get(folder)):
            stat = recorded.get(name := above + last)
            # As git judges it. A file that is as young as the index may have changed unseen.
            if stat == (size & 0xFFFFFFFF, mtime, ctime) and mtime < written and not S_ISDIR(mode):
                del recorded[name]
            elif is_git(path := os.fsdecode(name)) or system_of(path):
                if folder and last == b".git":
                    nested.append(folder)
            elif S_ISDIR(mode):
                folders.append(path)
            elif stat is None:
                untracked.setdefault(folder, []).append(path)
    return list(recorded), untracked, nested
