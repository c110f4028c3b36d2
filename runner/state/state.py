"""One operation's hold on a workspace's state."""

import os
from contextlib import ExitStack, closing
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

from cowtask.runner.observer import Observer
from cowtask.runner.state.cache import Cache
from cowtask.runner.state.ledger import Ledger
from cowtask.runner.state.locks import Lock
from cowtask.runner.state.store import Store
from cowtask.sandbox.tree import Tree

if TYPE_CHECKING:
    from cowtask.runner.settings import Settings


class _Postponed(Observer):
    """Keeps notices until the locks are free, since whoever hears them may take any time."""

    def __init__(self, observer: Observer) -> None:
        self._observer = observer
        self._notices: list[str] = []

    def notice(self, message: str) -> None:
        self._notices.append(message)

    def progress(self, activity: str, done: int, total: int) -> None:
        self._observer.progress(activity, done, total)

    def deliver(self) -> None:
        while self._notices:
            self._observer.notice(self._notices.pop(0))


class State(ExitStack):
    """Open for the length of one operation, and used by one thread at a time."""

    def __init__(self, root: Path, subfolder: str, folder: Path, observer: Observer) -> None:
        super().__init__()
        self.root = root
        self.subfolder = subfolder
        """Where in the workspace the user is. Typed paths start here."""
        self.folder = folder
        self.home = folder.parent.parent
        self.observer = _Postponed(observer)
        self.callback(self.observer.deliver)
        self.waiting = observer.notice
        """Says at once that a lock is being waited for."""
        self.dry_run = False
        self.ledger = self.enter_context(closing(Ledger(folder / "ledger.db")))
        self.cache = self.enter_context(closing(Cache(folder)))
        self.store = self.enter_context(closing(Store(folder, self.cache)))
        self.secrets: object = None
        """What `secret_files` has found out in this operation."""
        self._held: set[Path] = set()

    def __enter__(self) -> Self:
        return self

    @cached_property
    def settings(self) -> "Settings":
        from cowtask.runner.settings import load_settings

        return load_settings(self.root)

    @cached_property
    def workspace(self) -> Tree:
        return self.enter_context(Tree(self.root))

    def apart(self) -> "State":
        """Another hold under this one's locks, for one of many tasks.

        What is opened for that task closes with it, so no number of tasks runs out of descriptors.
        """
        other = State(self.root, self.subfolder, self.folder, self.observer)
        other.callback(other._remember)
        if self.dry_run:
            other.make_dry()
        return other

    def make_dry(self) -> None:
        """The rest of this operation is a dry run. It cannot change the ledger."""
        self.dry_run = True
        self.ledger.make_dry()

    def typed(self, path: str) -> str:
        """A path of the workspace as the user would type it, from the current folder."""
        return os.path.relpath(self.root / path, self.root / self.subfolder)

    def write_lock(self) -> Lock:
        """Writers take turns."""
        return Lock(self.folder / "write.lock")

    def read_lock(self, *, alone: bool = False) -> Lock:
        """Readers share this; whoever removes blobs or replaces a copy needs it alone."""
        return Lock(self.folder / "read.lock", shared=not alone)

    def hold(self, lock: Lock) -> None:
        """Take a lock until the operation ends. What was learnt is saved while it is held."""
        if lock.file not in self._held:
            self.enter_context(lock if lock.is_mine else lock.take(self.waiting))
            self._held.add(lock.file)
            self.ledger.refresh()
            self.callback(self._remember)

    def stored_bytes(self) -> int:
        """About the size of the store, without a walk of it each time."""
        known: int | None = self.cache.get("stored bytes")
        size = sum(self.store.sizes().values()) if known is None else known + self.store.added_bytes
        if size != known:
            self.cache.put("stored bytes", size)
        self.store.added_bytes = 0
        return size

    def _remember(self) -> None:
        if self.store.added_bytes:
            self.stored_bytes()
        self.cache.save()
