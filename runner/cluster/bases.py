"""What a worker keeps between attempts, in `cluster/` of its state folder.

    blobs/            the contents of the kept bases, by digest
    bases/ID/files/   the workspace that was made of one base
    bases/ID/state/   the state folder of that workspace, with its tasks
    bases/ID/needs    the digests of its contents, written last
    bases/ID/used     written at each use

Several workers and their threads may share it. Bases come and go under one lock, and each attempt
holds a shared lock on its base.
"""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from cowtask.runner.cluster import checkout, messages
from cowtask.runner.cluster.messages import Base
from cowtask.runner.observer import Observer
from cowtask.runner.operations import rm
from cowtask.runner.operations.apply import Apply
from cowtask.runner.state import places, task_rows
from cowtask.runner.state.cache import Cache
from cowtask.runner.state.locks import Lock
from cowtask.runner.state.store import Store
from cowtask.runner.tasks.task import OpenTask
from cowtask.runner.tasks.workspace import OpenWorkspace
from cowtask.sandbox import disk
from cowtask.sandbox.tree import Tree, remove_tree

KEPT = 4
"""So many of the latest bases stay, and any others that are in use."""

Pause = Callable[[], None]
"""Waits a moment, or raises if the attempt must stop."""


def top_folder() -> Path:
    disk.make_folders(places.state_home(), 0o700)
    disk.make_folders(top := places.state_home() / "cluster", 0o700)
    for name in ("blobs", "incoming", "bases"):
        disk.make_folders(top / name)
    return top


def await_lock(file: Path, pause: Pause) -> Lock:
    """With no limit, since its holder may be installing dependencies."""
    lock = Lock(file)
    while not lock.attempt():
        pause()
    return lock


@contextmanager
def using(base: Base, ask: checkout.Ask, pause: Pause) -> Iterator[OpenWorkspace]:
    """The workspace of a base, which is fetched and made if the worker lacks it."""
    top = top_folder()
    folder = top / "bases" / hashlib.sha256(messages.encode(base)).hexdigest()[:16]
    workspace = OpenWorkspace(folder / "files" / base.name, "", folder / "state", Observer())
    with Lock(folder / "use.lock", shared=True) as in_use:
        with await_lock(top / "lock", pause):
            if (folder / "needs").exists():
                _remove_abandoned(folder, workspace)
            else:
                _make(top, folder, workspace.root, base, ask)
            in_use.take()
            disk.write_file(folder / "used", b"\n")
        yield workspace


def _make(top: Path, folder: Path, root: Path, base: Base, ask: checkout.Ask) -> None:
    with closing(Cache(top)) as cache, closing(Store(top, cache)) as store:
        store.sweep()
        items = checkout.fetch(base, store, ask)
        needed = {item.digest for _, item in items}
        for other in _make_room(top):
            needed.update((other / "needs").read_text().split())
        for digest in store.sizes().keys() - needed:
            store.drop(digest)
        checkout.check_out(root, base, items, store)
    # Files that a power cut had emptied would be taken for the base.
    with Tree(folder) as tree:
        disk.flush_filesystem(tree.folder(""))
    disk.save(folder / "needs", "\n".join({item.digest for _, item in items}).encode())


def _make_room(top: Path) -> list[Path]:
    """Remove the oldest bases, and those that were left half made. Returns the rest."""

    def last_use(folder: Path) -> float:
        whole = (folder / "needs").exists() and (folder / "used").exists()
        return (folder / "used").stat().st_mtime if whole else 0

    kept: list[Path] = []
    for folder in sorted((top / "bases").iterdir(), key=last_use, reverse=True):
        with Lock(folder / "use.lock") as alone:
            if (last_use(folder) and len(kept) < KEPT - 1) or not alone.attempt():
                kept.append(folder)
            else:
                disk.discard(folder / "needs")
                remove_tree(folder)
    return kept


def _remove_abandoned(folder: Path, workspace: OpenWorkspace) -> None:
    """A killed worker leaves its tasks behind. They are known as such while the base is idle."""
    with Lock(folder / "use.lock") as alone:
        if alone.attempt():
            with Apply(workspace, trim=False) as apply:
                for row in task_rows.every(apply.state.ledger):
                    task = OpenTask(apply.state, row)
                    if row.name.startswith(task_rows.THROWAWAY) and not task.mounted:
                        rm.remove_task(task)
