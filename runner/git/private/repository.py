"""Making the copy's private `.git`: the user's refs and index, and no objects of its own."""

import hashlib
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from cowtask import lazy
from cowtask.lazy import NamedTuple
from cowtask.runner.errors import TaskError
from cowtask.runner.git import user_repository
from cowtask.runner.git.formats import config, refs
from cowtask.runner.git.formats.files import link_or_copy, link_or_copy_tree
from cowtask.runner.git.formats.folder import DiskFolder, Folder, Unreadable, walk
from cowtask.runner.git.formats.index import is_index_file
from cowtask.runner.git.formats.state import UNFINISHED, read_state
from cowtask.runner.git.private import config_file, filters, lfs, stand_in
from cowtask.runner.git.private.objects import drop_stale, share_objects
from cowtask.runner.git.private.record import folder_name, record_of, save_modules, save_state
from cowtask.runner.git.user_repository import GitDirs, text_of
from cowtask.sandbox import disk
from cowtask.sandbox.paths import join
from cowtask.sandbox.tree import Stat, Tree, remove_tree

_FROM_COMMON = ("shallow", "info/attributes", "logs/refs/stash", "hooks")
_UNDER_WAY = (
    *("MERGE_MSG", "MERGE_MODE", "REBASE_HEAD", "sequencer"),
    *(name for name in UNFINISHED if name != "BISECT_LOG"),
)
_FROM_WORKTREE = ("HEAD", "info/sparse-checkout", *_UNDER_WAY)
_KEPT_LINK = lazy.pattern(r"(?:modules/.+/)?(?:hooks/[^/]+|lfs/objects/../../[0-9a-f]{64})")


class _Source(NamedTuple):
    """A real repository. `worktree` is None for a submodule that is not checked out."""

    dirs: GitDirs
    place: str
    worktree: str | None


def make_private(
    workspace: Path,
    git: Path,
    record: Path,
    objects: Path,
    *,
    alone: bool = False,
    nested: Iterable[str] = (),
    under_way: bool = True,
) -> None:
    """Make the private `.git` at `git`, and note the base's state in `record`.

    The folder that holds `git` is the copy's root, and gains the gitfiles that must differ there.
    `objects` is shared by the tasks of a workspace, and the sandbox must see it at the same path.
    If this copy is `alone` in using it, what the user's `git gc` has dropped is dropped there too.
    `nested` are the work trees of the repositories that were frozen as plain files.
    Without `under_way`, the copy does not get the user's unfinished merge or rebase.
    """
    disk.make_folders(record)
    modules = {}
    try:
        for source in (*_sources(workspace), *_reaching_outside(workspace, nested)):
            shared = shared_folder(objects, source.place)
            if alone:
                drop_stale(source.dirs.common / "objects", shared)
            private, own = git / source.place, record_of(record, source.worktree or "")
            worktree = workspace / (source.worktree or "")
            outside = filters.outside_filters(source.dirs, worktree)
            _make_one(source, workspace, private, shared, outside)
            for name in () if under_way or source.place else _UNDER_WAY:
                remove_tree(private / name)
            if source.worktree is not None:
                _record(source.dirs, private, own)
            # After the refs and the index, so that everything they name is there.
            share_objects(source.dirs.common / "objects", shared)
            lfs.lend_objects(source.dirs, private, record, shared, alone=alone)
            if outside and source.worktree is not None:
                from cowtask.runner.git.private.plain_blobs import write_plain

                write_plain(outside, source.dirs, worktree, private, own, shared)
            if source.worktree:
                modules[source.worktree] = source.place
                _point_at(source.place, source.worktree, workspace, git.parent)
    except (Unreadable, OSError) as error:
        raise TaskError(
            f"cannot give the task its own copy of the git repository: {error}",
            hint="see whether `git fsck` passes in the workspace, and whether the disk has room",
        ) from error
    save_modules(record, modules)


def lend_anew(
    worktree: Path, dirs: GitDirs, git: Path, record: Path, own: Path, shared: Path
) -> None:
    """Let a copy that exists read the objects that the user has gained since it was made.

    The files that its git folder needs for that are put into the empty folder `git`. `own` is the
    record of this repository, and `record` that of the whole copy.
    """
    share_objects(dirs.common / "objects", shared)
    disk.make_folders(git / "objects/info")
    lfs.lend_objects(dirs, git, record, shared, alone=False)
    known = filters.load_known(own)
    if outside := [f for f in filters.outside_filters(dirs, worktree) if f.name in known.filters]:
        from cowtask.runner.git.private.plain_blobs import write_plain

        now = git / "record"
        for folder in (now, git / stand_in.FOLDER / "plain", git / stand_in.FOLDER / "stored"):
            disk.make_folders(folder)
        save_state(now, read_state(DiskFolder(dirs.common, trusted=True)))
        for name in _index_files(dirs.git):
            link_or_copy(dirs.git / name, now / name)
        write_plain(outside, dirs, worktree, git, now, shared)
        new = filters.load_known(now)
        secret = sorted({*known.secret, *new.secret})
        paths = sorted({*known.secret_paths, *new.secret_paths})
        filters.save_known(
            own, filters.Known(known.filters, known.plain | new.plain, secret, paths)
        )
        remove_tree(now)


def shared_folder(objects: Path, place: str) -> Path:
    """Where the repository at this place in a private `.git` borrows its objects."""
    return objects / "modules" / folder_name(place) if place else objects


def fingerprint(workspace: Path) -> str:
    """A value that changes whenever a fresh private `.git` would differ."""
    facts: list[object] = []
    for dirs, place, worktree in _sources(workspace):
        paths = [dirs.git / name for name in ("index", "reftable", *_FROM_WORKTREE)]
        paths += [dirs.common / name for name in ("refs", "packed-refs", "reftable", *_FROM_COMMON)]
        paths += user_repository.exclude_files(workspace / (worktree or ""))
        outside = filters.outside_filters(dirs, workspace / (worktree or ""))
        top = None if worktree is None else workspace / worktree
        settings, _ = config_file.for_copy(dirs, top, outside)
        facts += [place, worktree, settings, outside, lfs.stamps(dirs)]
        facts += (list(_stamps(path)) for path in paths)
    return hashlib.sha256(ascii(facts).encode()).hexdigest()


def fork_private(git: Path, record: Path, new_git: Path, new_record: Path) -> None:
    """Copy a private `.git` and its record. Pipes, stray symlinks and the like stay behind."""
    if record.is_dir():
        link_or_copy_tree(record, new_record)
    if git.is_dir() and not git.is_symlink():
        try:
            with Tree(git) as links:
                _copy_untrusted(DiskFolder(git), links, "", new_git)
        except (Unreadable, RecursionError) as error:
            raise TaskError(f"cannot copy the task's .git: {error}") from error


def _sources(workspace: Path, worktree: str = "", place: str = "") -> Iterator[_Source]:
    if dirs := user_repository.git_dirs(workspace / worktree):
        yield _Source(dirs, place, worktree)
        for inner in _submodules(dirs.git, "modules", workspace.resolve()):
            yield inner._replace(place=join(place, inner.place))


def _reaching_outside(workspace: Path, nested: Iterable[str]) -> Iterator[_Source]:
    """The nested repositories that get a private `.git`, as submodules do.

    Their own may hold a filter's secret, or keep its LFS objects where the sandbox cannot look.
    """
    for worktree in sorted(nested):
        sources = list(_sources(workspace, worktree, f"modules/nested-{folder_name(worktree)}"))
        found = (filters.outside_filters(dirs, workspace / (top or "")) for dirs, _, top in sources)
        secret = any(not (each.locked or each.commands) for outside in found for each in outside)
        if secret or any(lfs.stored_elsewhere(source.dirs) for source in sources):
            yield from sources


def _submodules(top: Path, place: str, workspace: Path) -> Iterator[_Source]:
    if dirs := user_repository.dirs_at(top / place):
        named = dict(user_repository.local_settings(dirs)).get("core.worktree")
        folder = (dirs.git / named).resolve() if named else workspace
        inside = workspace in folder.parents and user_repository.git_dirs(folder) == dirs
        yield _Source(dirs, place, str(folder.relative_to(workspace)) if inside else None)
        yield from _submodules(top, f"{place}/modules", workspace)
    elif (top / place).is_dir():
        # A submodule's name may hold slashes.
        for name in sorted(os.listdir(top / place)):
            yield from _submodules(top, f"{place}/{name}", workspace)


def _make_one(
    source: _Source, workspace: Path, git: Path, shared: Path, outside: list[filters.Filter]
) -> None:
    dirs = source.dirs
    for folder in ("objects/info", "objects/pack", "refs/heads", "refs/tags", "info", "hooks"):
        disk.make_folders(git / folder)
    _write(git / "objects/info/alternates", f"{shared}\n")
    top = None if source.worktree is None else workspace / source.worktree
    settings, included = config_file.for_copy(dirs, top, outside)
    for name, text in included.items():
        _write(git / name, text)
    if source.worktree:
        up = "../" * (source.place.count("/") + 2)
        settings.append(("core.worktree", up + source.worktree))
    _write(git / "config", config.render(settings))
    excludes = user_repository.exclude_files(workspace / (source.worktree or ""))
    _write(git / "info/exclude", f"{text_of(excludes.user)}\n{text_of(excludes.repository)}")
    for name in _FROM_COMMON:
        _copy_trusted(dirs.common / name, git / name)
    for name in _FROM_WORKTREE:
        _copy_trusted(dirs.git / name, git / name)
    if outside:
        filters.write_stand_ins(outside, git, shared)
    if (dirs.common / "reftable").is_dir():
        from cowtask.runner.git.formats import reftable

        disk.make_folders(git / "reftable")
        for name, data in reftable.as_one_stack(dirs).items():
            disk.write_file(git / "reftable" / name, data)
    else:
        for name, data in refs.as_files(refs.real_refs(dirs)).items():
            disk.make_folders((git / name).parent)
            disk.write_file(git / name, data)
    if source.worktree is None:
        for name in _index_files(dirs.git):
            disk.copy_file(dirs.git / name, git / name)


def _point_at(place: str, worktree: str, workspace: Path, copy: Path) -> None:
    """In a linked worktree or a submodule, a submodule's gitfile leads out of the workspace."""
    pointer = f"gitdir: {'../' * (worktree.count('/') + 1)}.git/{place}\n"
    if text_of(workspace / worktree / ".git") != pointer:
        for folder in reversed([Path(worktree), *Path(worktree).parents]):
            if not (copy / folder).exists():
                disk.make_folder(copy / folder, 0o777)
                disk.set_mode(copy / folder, (workspace / folder).stat().st_mode & 0o7777)
        remove_tree(copy / worktree / ".git")
        _write(copy / worktree / ".git", pointer)


def _record(dirs: GitDirs, git: Path, record: Path) -> None:
    save_state(record, read_state(DiskFolder(git)))
    for name in _index_files(dirs.git):
        link_or_copy(dirs.git / name, record / name)
        # From the link, which the user's git can no longer replace. The mtime must come along:
        # by it git knows which entries are too young to trust.
        disk.copy_file(record / name, git / name)


def _index_files(git: Path) -> list[str]:
    return list(filter(is_index_file, os.listdir(git)))


def _write(path: Path, text: str) -> None:
    disk.write_file(path, os.fsencode(text))


def _copy_trusted(source: Path, target: Path) -> None:
    if source.is_dir():
        for name in os.listdir(source):
            if not name.endswith(".sample"):
                _copy_trusted(source / name, target / name)
    elif source.is_file():
        disk.make_folders(target.parent)
        if source.is_symlink() and target.parent.name == "hooks":
            # Such a hook finds its neighbours by the link; and its target may not be for the task.
            disk.make_link(target, os.readlink(source))
        else:
            disk.copy_file(source, target)


def _copy_untrusted(folder: Folder, links: Tree, path: str, target: Path) -> None:
    disk.make_folders(target)
    for name, status in folder.entries(path).items():
        if status.is_folder:
            _copy_untrusted(folder, links, join(path, name), target / name)
        elif status.is_link and _KEPT_LINK.fullmatch(join(path, name)):
            disk.make_link(target / name, links.link_target(join(path, name)))
        elif status.is_file and (source := folder.open(join(path, name))):
            with source, disk.create(target / name) as copy:
                disk.copy(source.fileno(), copy)
                disk.set_mode(copy, status.mode & 0o777)
                disk.set_times(copy, status.mtime, status.mtime)


def _stamps(path: Path) -> Iterator[tuple[object, ...]]:
    # No ctime: linking the index into a record changes that.
    with suppress(OSError, Unreadable):
        top = Stat.of(path.stat())
        for name, status in (
            walk(DiskFolder(path, trusted=True), "") if top.is_folder else [("", top)]
        ):
            yield name, status._replace(ctime=0)
