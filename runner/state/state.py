"""One operation's hold on a workspace's state."""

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


class State(ExitStack):
    """Open for the length of one operation, and used by one thread at a time."""

    def __init__(self, root: Path, subfolder: str, folder: Path, observer: Observer) -> None:
        super().__init__()
        self.root = root
        self.subfolder = subfolder
        """Where in the workspace the user is. Typed paths start here."""
        self.folder = folder
        self.home = folder.parent.parent
        self.observer = observer
        self.ledger = self.enter_context(closing(Ledger(folder / "ledger.db")))
        self.store = self.enter_context(closing(Store(folder)))
        self.cache = self.enter_context(closing(Cache(folder)))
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

    def write_lock(self) -> Lock:
        """Writers take turns."""
        return Lock(self.folder / "write.lock")

    def read_lock(self, *, alone: bool = False) -> Lock:
        """Readers share this; whoever removes blobs or replaces a copy needs it alone."""
        return Lock(self.folder / "read.lock", shared=not alone)

    def hold(self, lock: Lock) -> None:
        """Take a lock until the operation ends. What was learnt is saved while it is held."""
        if lock.file not in self._held:
            self.enter_context(lock if lock.is_mine else lock.take(self.observer.notice))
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
