"""Carrying out a plan after the commit point. Every step can be done again after a kill."""

import os
import shutil
from contextlib import ExitStack
from pathlib import Path

from cowtask.runner.git import locate
from cowtask.runner.git.formats import config, files, refs
from cowtask.runner.git.formats.folder import Unreadable
from cowtask.runner.git.formats.locks import locked
from cowtask.runner.git.formats.shared_modes import Sharing, sharing_of
from cowtask.runner.git.formats.state import no_repository
from cowtask.runner.git.locate import GitDirs
from cowtask.runner.git.private.record import LFS_OBJECTS, load_state, save_state
from cowtask.runner.git.private.settings import fits_base
from cowtask.runner.git.transfer import writes
from cowtask.runner.git.transfer.destinations import (
    Destination,
    UserRefs,
    destinations,
    disturbance,
    read_real,
)
from cowtask.runner.git.transfer.lfs import ensure_pushed
from cowtask.runner.git.transfer.plan import RepositoryPlan, TransferPlan
from cowtask.runner.git.work import to_item

# Trying again would not help, and a plan that never ends would block every later command.
_LASTING = (Unreadable, FileExistsError, IsADirectoryError, NotADirectoryError)


def finish(plan: TransferPlan) -> list[str]:
    """Move the refs, update the index and advance the base.

    Returns a note for each ref that could not land where it was meant to, as things stand now.
    """
    notes = []
    for part in plan["repositories"]:
        dirs = _created(part) if part["create"] else locate.git_dirs(Path(part["worktree"]))
        if dirs is None:
            notes.append(f"there is no repository at {part['worktree']}; its git work stays")
            continue
        try:
            landed = _write(part, dirs, plan["token"], plan["message"])
        except _LASTING as error:
            notes.append(f"the git work for {part['worktree']} stays in the copy: {error}")
            continue
        if os.path.isdir(part["record"]):
            _advance_base(part, landed)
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
    sharing = sharing_of(dirs)
    with ExitStack() as stack:
        stack.enter_context(locked(files_to_lock(part, dirs), token, sharing))
        held = {"HEAD"}
        # Which refs to lock depends on their values, which only a lock makes certain.
        while True:
            real = read_real(dirs)
            disturbed = part["disturbed"] or disturbance(part["checkout"], real, resumed=True)
            landed = destinations(part, real, disturbed)
            wanted = {destination.ref for destination in landed if destination.ref} - held
            if not wanted:
                break
            paths = [writes.ref_file(dirs, ref) for ref in sorted(wanted)]
            stack.enter_context(locked(paths, token, sharing))
            held |= wanted
        ensure_pushed(Path(part["record"], "outgoing"), dirs, sharing)
        # Before any ref leads to a commit whose parents are missing.
        if ends := part.get("shallow"):
            writes.add_shallow(dirs, ends, sharing)
        _move_refs(dirs, real, landed, message, sharing)
        if part["index"] and not disturbed:
            updates = ((path, to_item(old), to_item(new)) for path, old, new in part["index"])
            writes.update_index(dirs.git, updates, sharing)
        settings = {key: new for key, old, new in part["config"] if fits_base(dirs, key, old, new)}
        if settings:
            writes.set_config(dirs, settings)
    return landed


def _move_refs(
    dirs: GitDirs, real: UserRefs, landed: list[Destination], message: str, sharing: Sharing
) -> None:
    """HEAD moves after its new branch is there, and before its old one goes."""
    due = {ref: move["new"] for move, ref, _ in landed if ref and real.refs.get(ref) != move["new"]}
    after = real.refs | {ref: value or "" for ref, value in due.items()}
    heads = [refs.resolve(values["HEAD"], values) for values in (real.refs, after)]
    if heads[1] and (heads[0] != heads[1] or "HEAD" in due):
        writes.log_move(dirs, "HEAD", heads[0], heads[1], message, sharing)
    for ref in sorted(due, key=lambda ref: (due[ref] is None, ref == "HEAD")):
        if (value := due[ref]) is None:
            writes.delete_ref(dirs, ref, sharing)
            continue
        if ref.startswith(refs.BRANCHES):
            old = refs.resolve(real.refs.get(ref), real.refs)
            writes.log_move(dirs, ref, old, value, message, sharing)
        writes.set_ref(dirs, ref, value, sharing)


def _created(part: RepositoryPlan) -> GitDirs | None:
    """Make a repository that the command made. It is none to git until HEAD is written, last."""
    from cowtask.runner.git.transfer.pack import install_pack

    worktree = Path(part["worktree"])
    git = worktree / ".git"
    if git.resolve() != git and not locate.git_dirs(worktree):
        return None
    if not locate.git_dirs(worktree):
        sharing = sharing_of(GitDirs(git, git))
        for name in ("objects/info", "objects/pack", "refs/heads", "refs/tags", "hooks", "info"):
            sharing.make_folder(git / name)
        core = {"repositoryformatversion": "0", "bare": "false", "logallrefupdates": "true"}
        settings = ((f"core.{name}", value) for name, value in core.items())
        files.replace(git / "config", config.render(settings).encode(), sharing)
        if shallow := Path(part["record"], "store/shallow").read_bytes():
            files.replace(git / "shallow", shallow, sharing)
        install_pack(part, GitDirs(git, git))
        files.replace(git / "HEAD", os.fsencode(f"{part['checkout'][0]['new']}\n"), sharing)
        files.flush_path(worktree)
    if dirs := locate.git_dirs(worktree):
        # The user may have made a repository here since the plan was made.
        install_pack(part, dirs)
    return dirs


def _advance_base(part: RepositoryPlan, landed: list[Destination]) -> None:
    record = Path(part["record"])
    writes.set_index_entries(record, {path: to_item(new) for path, new in part["base_index"]})
    base = load_state(record)
    if base is None:
        base = no_repository()._replace(shallow=locate.text_of(record / "store/shallow").split())
    values = {"HEAD": base.head, **base.refs}
    values |= {
        destination.move["ref"]: destination.move["new"] or ""
        for destination in landed
        if destination.settled
    }
    settings = base.config | {key: new for key, _, new in part["config"]}
    head = values.pop("HEAD")
    state = base._replace(
        head=head,
        refs={ref: value for ref, value in values.items() if value},
        config={key: new for key, new in settings.items() if new},
        shallow=sorted({*base.shallow, *part.get("shallow", ())}),
    )
    # First, since the new state makes status take again what the remaining work needs.
    shutil.rmtree(record / LFS_OBJECTS, ignore_errors=True)
    save_state(record, state)
    shutil.rmtree(record / "outgoing", ignore_errors=True)
