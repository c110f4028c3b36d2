"""Adding the objects that a plan needs to the user's repository, as one pack."""

import shutil
from collections.abc import Iterator
from pathlib import Path

import pygit2

from cowtask.runner.git.formats import files, refs
from cowtask.runner.git.formats.index import GITLINK
from cowtask.runner.git.formats.shared_modes import sharing_of
from cowtask.runner.git.locate import GitDirs
from cowtask.runner.git.private.record import folder_name
from cowtask.runner.git.store import ObjectStore
from cowtask.runner.git.transfer import lfs
from cowtask.runner.git.transfer.plan import RepositoryPlan


def write_pack(plan: RepositoryPlan, dirs: GitDirs | None, store: ObjectStore) -> None:
    """Pack what the user's repository lacks, into the record."""
    outgoing = _outgoing(plan)
    shutil.rmtree(outgoing, ignore_errors=True)
    outgoing.mkdir()
    real = pygit2.Odb(str(dirs.common / "objects")) if dirs else pygit2.Odb()
    known = set()
    if dirs:
        # Going by the user's refs as they are now also restores what their `git gc` has dropped.
        known = {value for value in refs.real_refs(dirs).values() if not refs.branch_of(value)}
    builder = pygit2.PackBuilder(store.repository)
    needed = dict.fromkeys(_needed(plan, known, store))
    plan["shallow"] = [
        oid
        for oid in sorted(store.shallow & needed.keys())
        if not all(map(real.exists, store.recorded_parents(oid)))
    ]
    for oid in needed:
        if not real.exists(oid):
            builder.add(pygit2.Oid(hex=oid))
    if len(builder):
        builder.write(outgoing)
    lfs.gather(needed, store, Path(plan["record"]), dirs, outgoing)
    for path in (*outgoing.iterdir(), outgoing, outgoing.parent):
        files.flush_path(path)


def install_pack(plan: RepositoryPlan, dirs: GitDirs) -> None:
    folder = dirs.common / "objects/pack"
    sharing = sharing_of(dirs)
    sharing.make_folder(folder)
    # Git's own gc sweeps up names that begin like this.
    staged = folder / f"tmp_pack_{folder_name(plan['record'])}"
    lfs.install(_outgoing(plan), dirs, staged.name, sharing)
    # Git finds a pack by its index, so that must appear last.
    for source in sorted(_outgoing(plan).glob("pack-*"), key=lambda path: path.suffix == ".idx"):
        if not (folder / source.name).exists():
            files.install(source, staged, folder / source.name, 0o444, sharing)
    files.flush_path(folder)


def _outgoing(plan: RepositoryPlan) -> Path:
    return Path(plan["record"], "outgoing")


def _needed(plan: RepositoryPlan, known: set[str], store: ObjectStore) -> Iterator[str]:
    for move in plan["moves"]:
        if move["new"] is None or refs.branch_of(move["new"]):
            continue
        *annotations, tip = store.peel(move["new"])
        yield from annotations
        for commit in store.commits(tip, known):
            trees: set[str] = set()
            changes = store.changes_of(commit, trees)
            yield from (commit, *trees)
            yield from (new.oid for _, _, new in changes if new and new.mode != GITLINK)
        known = known | {tip}
    yield from (new[1] for _, _, new in plan["index"] if new and new[0] != GITLINK)
