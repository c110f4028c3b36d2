"""Carrying out a plan after the commit point: writing the user's refs, reflogs, index and config.

Every step can be done again after a kill. The writes happen under git's own locks, whose release
flushes the folders that were written to.
"""

import os
import re
import time
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from pathlib import Path

from cowtask.runner.errors import DamageError
from cowtask.runner.git import user_repository
from cowtask.runner.git.formats import config, files, refs
from cowtask.runner.git.formats.files import UNSHARED, Sharing, sharing_of
from cowtask.runner.git.formats.folder import DiskFolder, Unreadable
from cowtask.runner.git.formats.index import GitEntry, SortedIndex
from cowtask.runner.git.formats.locks import locked
from cowtask.runner.git.formats.refs import NO_OBJECT
from cowtask.runner.git.formats.state import no_repository
from cowtask.runner.git.private.record import LFS_OBJECTS, load_state, save_state
from cowtask.runner.git.private.settings import fits_base
from cowtask.runner.git.transfer.objects import ensure_pushed, install_pack
from cowtask.runner.git.transfer.plan import (
    Destination,
    LandingPlan,
    RepositoryPlan,
    TransferPlan,
    UserRefs,
    destinations,
    disturbance,
    read_user_refs,
)
from cowtask.runner.git.user_repository import GitDirs, text_of
from cowtask.runner.git.work import to_item
from cowtask.sandbox import disk
from cowtask.sandbox.tree import remove_tree
from cowtask.semantic.libgit2 import pygit2

# Trying again would not help, and a plan that never ends would block every later command.
_PERMANENT = (Unreadable, FileExistsError, IsADirectoryError, NotADirectoryError)


def finish(plan: TransferPlan) -> list[str]:
    """Move the refs, update the index and advance the base.

    Returns a note for each ref that could not land where it was meant to, as things stand now.
    """
    notes = []
    for part in plan["repositories"]:
        dirs = (
            _created(part) if part["create"] else user_repository.git_dirs(Path(part["worktree"]))
        )
        if dirs is None:
            notes.append(f"there is no repository at {part['worktree']}; its git work stays")
            continue
        try:
            landed = _write(part, dirs, plan["token"], plan["message"])
        except _PERMANENT as error:
            notes.append(f"the git work for {part['worktree']} stays in the copy: {error}")
            continue
        try:
            if "landing" in part and part["landing"]["base"] is None:
                remove_tree(Path(part["record"], "outgoing"))
            elif os.path.isdir(part["record"]):
                _advance_base(part, landed)
        except (*_PERMANENT, DamageError) as error:
            notes.append(f"the git work has arrived, but status may list it again: {error}")
        notes += [destination.note for destination in landed if destination.why]
    return notes


def files_to_lock(part: RepositoryPlan, dirs: GitDirs) -> list[Path]:
    """The index comes first, as in git's own commands."""
    paths = []
    if part["moves"] or part["index"]:
        paths += [dirs.git / "index", dirs.git / "HEAD"]
    if any(move["new"] is None for move in part["moves"]):
        paths.append(dirs.common / "packed-refs")
    if part.get("shallow"):
        paths.append(dirs.common / "shallow")
    if part["config"]:
        paths.append((dirs.common / "config").resolve())
    return paths


def _write(part: RepositoryPlan, dirs: GitDirs, token: str, message: str) -> list[Destination]:
    sharing = sharing_of(user_repository.settings(dirs))
    with ExitStack() as stack:
        stack.enter_context(locked(files_to_lock(part, dirs), token, sharing))
        held = {"HEAD"}
        # Which refs to lock depends on their values, which only a lock makes certain.
        while True:
            real = read_user_refs(dirs)
            disturbed = part["disturbed"] or disturbance(part["checkout"], real, resumed=True)
            landed = destinations(part, real, disturbed)
            wanted = {destination.ref for destination in landed if destination.ref} - held
            if not wanted:
                break
            paths = [ref_file(dirs, ref) for ref in sorted(wanted)]
            stack.enter_context(locked(paths, token, sharing))
            held |= wanted
        ensure_pushed(Path(part["record"], "outgoing"), dirs, sharing)
        # Before any ref leads to a commit whose parents are missing.
        if ends := part.get("shallow"):
            add_shallow(dirs, ends, sharing)
        _move_refs(dirs, real, landed, message, sharing)
        if part["index"] and not disturbed:
            updates = ((path, to_item(old), to_item(new)) for path, old, new in part["index"])
            update_index(dirs.git, updates, sharing)
        settings = {key: new for key, old, new in part["config"] if fits_base(dirs, key, old, new)}
        if settings:
            set_config(dirs, settings)
    return landed


def _move_refs(
    dirs: GitDirs, real: UserRefs, landed: list[Destination], message: str, sharing: Sharing
) -> None:
    """HEAD moves after its new branch is there, and before its old one goes."""
    due = {ref: move["new"] for move, ref, _ in landed if ref and real.refs.get(ref) != move["new"]}
    after = real.refs | {ref: value or "" for ref, value in due.items()}
    heads = [refs.resolve(values["HEAD"], values) for values in (real.refs, after)]
    if heads[1] and (heads[0] != heads[1] or "HEAD" in due):
        log_move(dirs, "HEAD", heads[0], heads[1], message, sharing)
    for ref in sorted(due, key=lambda ref: (due[ref] is None, ref == "HEAD")):
        if (value := due[ref]) is None:
            delete_ref(dirs, ref, sharing)
            continue
        if ref.startswith(refs.BRANCHES):
            old = refs.resolve(real.refs.get(ref), real.refs)
            log_move(dirs, ref, old, value, message, sharing)
        if ref == "HEAD" and (branch := refs.branch_of(value)) and branch in due:
            for folder in Path(branch).parents[:-2]:  # As far up as `refs/heads`.
                disk.flush_path(dirs.common / folder)
        set_ref(dirs, ref, value, sharing)


def _created(part: RepositoryPlan) -> GitDirs | None:
    """Make a repository that the command made. It is none to git until HEAD is written, last."""
    worktree = Path(part["worktree"])
    git = worktree / ".git"
    if git.resolve() != git and not user_repository.git_dirs(worktree):
        return None
    if not user_repository.git_dirs(worktree):
        sharing = sharing_of(user_repository.settings(GitDirs(git, git)))
        for name in ("objects/info", "objects/pack", "refs/heads", "refs/tags", "hooks", "info"):
            sharing.make_folder(git / name)
        core = {"repositoryformatversion": "0", "bare": "false", "logallrefupdates": "true"}
        settings = ((f"core.{name}", value) for name, value in core.items())
        files.replace(git / "config", config.render(settings).encode(), sharing)
        # An earlier release's plan does not list where the history ends.
        if "shallow" not in part and (ends := text_of(Path(part["record"], "store/shallow"))):
            files.replace(git / "shallow", ends.encode(), sharing)
        install_pack(part, GitDirs(git, git))
        for name in ("objects", "refs"):
            disk.flush_path(git / name)
        files.replace(git / "HEAD", os.fsencode(f"{part['checkout'][0]['new']}\n"), sharing)
        disk.flush_path(worktree)
    if dirs := user_repository.git_dirs(worktree):
        # The user may have made a repository here since the plan was made.
        install_pack(part, dirs)
    return dirs


def _advance_base(part: RepositoryPlan, landed: list[Destination]) -> None:
    record = Path(part["record"])
    set_index_entries(record, {path: to_item(new) for path, new in part["base_index"]})
    base = load_state(record)
    if base is None:
        base = no_repository()._replace(
            shallow=user_repository.text_of(record / "store/shallow").split()
        )
    values = {"HEAD": base.head, **base.refs}
    landing = part.get("landing") or LandingPlan(refs=[], base={})
    values |= {
        destination.move["ref"]: destination.move["new"] or ""
        for destination in landed
        if destination.settled and destination.move["ref"] not in landing["refs"]
    }
    values |= landing["base"] or {}
    settings = base.config | {key: new for key, _, new in part["config"]}
    head = values.pop("HEAD")
    state = base._replace(
        head=head,
        refs={ref: value for ref, value in values.items() if value},
        config={key: new for key, new in settings.items() if new},
        shallow=sorted({*base.shallow, *part.get("shallow", ())}),
        start=base.start or base.tip or NO_OBJECT,
    )
    # First, since the new state makes status take again what the remaining work needs.
    remove_tree(record / LFS_OBJECTS)
    save_state(record, state)
    remove_tree(record / "outgoing")


def ref_file(dirs: GitDirs, ref: str) -> Path:
    return (dirs.git if ref == "HEAD" else dirs.common) / ref


def set_ref(dirs: GitDirs, ref: str, value: str, sharing: Sharing) -> None:
    file = ref_file(dirs, ref)
    _remove_empty(file)
    files.replace(file, os.fsencode(f"{value}\n"), sharing, flush=False)


def delete_ref(dirs: GitDirs, ref: str, sharing: Sharing) -> None:
    """The reflog goes first, since nothing comes back to a ref that is gone.

    The packed value goes next, or it would show through once the file is gone.
    """
    disk.discard(dirs.common / "logs" / ref)
    packed = dirs.common / "packed-refs"
    text = text_of(packed)
    rest = re.sub(rf"(?m)^[0-9a-f]+ {re.escape(ref)}\n(?:\^.*\n)?", "", text)
    if rest != text:
        files.replace(packed, os.fsencode(rest), sharing)
    disk.discard(ref_file(dirs, ref))


def log_move(
    dirs: GitDirs, ref: str, old: str | None, new: str, message: str, sharing: Sharing
) -> None:
    """Add to the reflog, by which the user can go back. Done twice, it adds one line."""
    file = (dirs.git if ref == "HEAD" else dirs.common) / "logs" / ref
    step = f"{old or NO_OBJECT} {new} "
    last = text_of(file).removesuffix("\n").rpartition("\n")[2]
    if last[41:81] == new and last.endswith(message):
        return
    settings = dict(user_repository.settings(dirs))
    name, email = (
        re.sub(r"[<>\n]", "", settings.get(f"user.{key}", "")) for key in ("name", "email")
    )
    when = f"{int(time.time())} {time.strftime('%z')}"
    sharing.make_folder(file.parent)
    _remove_empty(file)
    is_new = not file.exists()
    with disk.create(file, 0o666, os.O_APPEND) as log:
        if is_new:
            sharing.adjust(file)
        disk.write(log, os.fsencode(f"{step}{name or 'cowtask'} <{email}> {when}\t{message}\n"))


def add_shallow(dirs: GitDirs, oids: Iterable[str], sharing: Sharing) -> None:
    ends = sorted({*text_of(dirs.common / "shallow").split(), *oids})
    files.replace(dirs.common / "shallow", "".join(f"{oid}\n" for oid in ends).encode(), sharing)


def update_index(
    git: Path, updates: Iterable[tuple[str, GitEntry | None, GitEntry | None]], sharing: Sharing
) -> None:
    """Replace each entry that is still what the plan found."""
    index = SortedIndex.read(DiskFolder(git, trusted=True))
    due = {path: new for path, old, new in updates if index.entry(os.fsencode(path)) == old}
    set_index_entries(git, due, sharing, index)


def set_index_entries(
    git: Path,
    entries: dict[str, GitEntry | None],
    sharing: Sharing = UNSHARED,
    index: SortedIndex | None = None,
) -> None:
    if entries:
        written = int((git / "index").stat().st_mtime) if (git / "index").exists() else 0
        index = index or SortedIndex.read(DiskFolder(git, trusted=True))
        files.replace(git / "index", index.updated(entries, written), sharing, flush=False)


def set_config(dirs: GitDirs, settings: dict[str, list[str]]) -> None:
    """libgit2 takes the old values out of a draft, keeping the user's comments and layout.

    It does not add the new ones, because it would write a multi-valued key without quoting.
    """
    file = (dirs.common / "config").resolve()
    draft = file.with_name("config.cowtask")
    try:
        disk.discard(draft.with_name(f"{draft.name}.lock"))
        disk.copy_file(file, draft)
        edited = pygit2.Config(str(draft))
        for key in settings:
            with suppress(KeyError):
                disk.delegate(edited.delete_multivar, key, ".*")
        kept = draft.read_bytes().removesuffix(b"\n")
    finally:
        disk.discard(draft)
    added = config.render((key, value) for key, values in settings.items() for value in values)
    files.replace(file, kept + b"\n" + os.fsencode(added), flush=False)


def _remove_empty(path: Path) -> None:
    """Git leaves empty folders behind when a ref under them is deleted."""
    for folder, _, _ in os.walk(path, topdown=False):
        disk.remove_folder(folder)
