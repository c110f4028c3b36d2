"""Starting a task from a commit: `task run --from`.

The task is frozen as usual, which gives it the ignored files. Then the files in which the commit
differs from the workspace are written into its copy and its base, so the cost follows those.
"""

import os
import struct
from collections.abc import Iterator, Mapping
from stat import S_ISDIR

from cowtask.runner.apply.merge import SYNC_SIDES
from cowtask.runner.apply.plan import Part, plan, plan_parts
from cowtask.runner.errors import TaskError, UsageError
from cowtask.runner.git import program, user_repository
from cowtask.runner.git.formats import fsck, refs
from cowtask.runner.git.formats.folder import DiskFolder
from cowtask.runner.git.formats.index import GITLINK, SortedIndex, item
from cowtask.runner.git.private.update import GitUpdate, index_moves, ref_moves
from cowtask.runner.other_vcs import system_of
from cowtask.runner.patch import FOLDER, Change, Entry, is_file, is_folder
from cowtask.runner.state.secret_files import holds_secrets
from cowtask.runner.state.state import State
from cowtask.runner.state.task_rows import Origin
from cowtask.runner.tasks import private_git, writes
from cowtask.runner.tasks.commits.repository import Repository, reading_git
from cowtask.runner.tasks.commits.versions import Version
from cowtask.runner.tasks.ignores import base_ignores, is_git
from cowtask.runner.tasks.task import OpenTask
from cowtask.runner.wording import some
from cowtask.sandbox.paths import ancestors
from cowtask.sandbox.shadow.index import raw_entries, unpack

_FOLLOWED = (refs.BRANCHES, "refs/remotes/")
_RECORDED = struct.Struct(">IIII20xI")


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
    with reading_git(), Repository(task, *private_git.repository_of(task)) as repository:
        base, index = repository.base, SortedIndex.read(DiskFolder(repository.record))
        if index.sparse_folders():
            hint = "`git sparse-checkout reapply --no-sparse-index` turns it off"
            raise TaskError("--from does not work with a sparse index", hint=hint)
        head, commit = head_for(origin, base.refs)
        wanted, staged = repository.store.as_staged(commit), index.staged()
        rows = index.rows()
        moves = index_moves(staged, wanted)
        # These are in conflict, or only meant to be added.
        for name in rows.keys() - staged.keys():
            moves[os.fsdecode(name)] = None, item(wanted.get(name))
        differing = {*map(os.fsencode, moves), *_unlike_the_index(task, rows, wanted)}
        versions = {os.fsdecode(n): item(wanted.get(n)) for n in differing - index.skipped()}
        patch = files_of(repository, versions, commit)
        parts = [Part(patch, patch)]
        planned = plan_parts(task.state, parts, task.copy(), task.base(), SYNC_SIDES, markers=False)
        planned.refuse_conflicts(
            f"{origin.name} has files where the task has ignored ones",
            f"`task rollback {task.name}` drops those",
        )
        moved = ref_moves({"HEAD": base.head}, {"HEAD": head})
        update = GitUpdate("", "", moved, moves, moved, moves, ("", commit), (base.tip, commit), [])
        links = sorted(p for p, (old, new) in moves.items() if old and new and new.mode == GITLINK)
    if links:
        task.state.observer.notice(
            f"the submodule {some(links)} is at your commit, not at that of {origin.name}"
        )
    writes.to_new_copy(task, planned, private_git.GitWrite([update]))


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


def _unlike_the_index(
    task: OpenTask, rows: Mapping[bytes, bytes], wanted: Mapping[bytes, bytes]
) -> Iterator[bytes]:
    """The tracked files that the user may have edited or deleted, and the untracked ones."""
    unseen = set(wanted)
    written = DiskFolder(private_git.record_folder(task)).entries("").get("index")
    frozen, folders = task.frozen.index(), [""]
    holding = {os.fsdecode(folder) for folder in {name.rpartition(b"/")[0] for name in wanted}}
    holding.update([above for folder in holding for above in ancestors(folder)])
    with base_ignores(task, "checkout") as ignores:
        while folders:
            folder = folders.pop()
            above = os.fsencode(folder) + b"/" if folder else b""
            for last, (_, size, mtime, ctime, mode) in raw_entries(frozen.get(folder)):
                row = rows.get(name := above + last)
                # As git judges it. A file that is as young as the index may have changed unseen.
                if row and written and mtime < written.mtime:
                    changed, changed_ns, modified, modified_ns, length = _RECORDED.unpack_from(row)
                    times = changed * 10**9 + changed_ns, modified * 10**9 + modified_ns
                    if times == (ctime, mtime) and length == size % 2**32 and not S_ISDIR(mode):
                        unseen.discard(name)
                        continue
                if is_git(path := os.fsdecode(name)) or system_of(path):
                    continue
                if S_ISDIR(mode):
                    if path in holding or not (
                        ".git" in unpack(frozen.get(path)) or ignores.ignored(path, True)
                    ):
                        folders.append(path)
                elif row or not (ignores.ignored(path, False) or holds_secrets(task.state, path)):
                    yield name
    yield from unseen
