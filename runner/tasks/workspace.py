"""Opening a workspace: finding its root, taking its locks, recovering, and naming what failed."""

import errno
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from cowtask.lazy import NamedTuple
from cowtask.runner import errors
from cowtask.runner.errors import UsageError
from cowtask.runner.git import user_repository
from cowtask.runner.observer import Observer
from cowtask.runner.state import journal, ledger, places
from cowtask.runner.state.cache import Cache
from cowtask.runner.state.places import find_state
from cowtask.runner.state.state import State
from cowtask.runner.tasks.ignores import workspace_ignores
from cowtask.runner.tasks.task import OpenTask
from cowtask.runner.wording import shell_word
from cowtask.sandbox.errors import SandboxError
from cowtask.sandbox.tree import Tree

_NO_SPACE = "free some space and try again; `task list` shows what the tasks take"
_HINTS = {
    errno.ENOSPC: _NO_SPACE,
    errno.EDQUOT: _NO_SPACE,
    errno.EACCES: "check the permissions of that path and its folder, and try again",
    errno.EROFS: "make the filesystem writable and try again",
}


@contextmanager
def clear_errors() -> Iterator[None]:
    try:
        yield
    except SandboxError as error:
        raise errors.SandboxError(error.message, hint=error.hint) from error
    except OSError as error:
        paths = [str(error.filename)] if error.filename else []
        message = ": ".join([*paths, error.strerror or str(error)])
        raise errors.TaskError(message, hint=_HINTS.get(error.errno or 0), paths=paths) from error
    except ledger.LedgerError as error:
        hint = _NO_SPACE if ledger.lacks_space(error) else None
        raise errors.TaskError(f"cannot use the ledger: {error}", hint=hint) from error


class OpenWorkspace(NamedTuple):
    """A workspace, as one caller has opened it. Holds nothing open, so threads may share it."""

    root: Path
    subfolder: str
    home: Path
    observer: Observer

    @property
    def known(self) -> bool:
        with clear_errors():
            return places.find_state(self.root, self.home) is not None

    def open(self) -> State:
        folder = places.find_state(self.root, self.home) or places.make_state(self.root, self.home)
        with ledger.naming_damage(folder / "ledger.db"):
            return State(self.root, self.subfolder, folder, self.observer)

    @contextmanager
    def _operation(self) -> Iterator[State]:
        with clear_errors(), self.open() as state, ledger.naming_damage(state.ledger.file):
            try:
                yield state
            except (OSError, ledger.LedgerError, SandboxError) as error:
                from cowtask.runner.tasks import space

                if cause := space.explain(state):
                    raise cause from error
                if isinstance(error, ledger.LedgerError) and space.is_full(state):
                    message = f"the disk of {state.home} is full"
                    raise errors.TaskError(message, hint=_NO_SPACE) from error
                raise

    @contextmanager
    def reading(self) -> Iterator[State]:
        """Readers do not wait for writers."""
        with self._operation() as state:
            self._recover_if_free(state)
            state.hold(state.read_lock())
            yield state

    @contextmanager
    def recording(self, name: str) -> Iterator[OpenTask]:
        """To record steps, which waits only for writers to that task."""
        with self._operation() as state:
            self._recover_if_free(state)
            OpenTask.named(state, name).lock_steps()
            state.hold(state.read_lock())
            yield OpenTask.named(state, name)

    @contextmanager
    def writing(
        self, *, trim: bool = True, once_locked: Callable[[], None] = lambda: None
    ) -> Iterator[State]:
        """`once_locked` runs while no lock but the writers' is held, so it can read anything."""
        from cowtask.runner.tasks import writes

        with self._operation() as state:
            state.hold(state.write_lock())
            once_locked()
            writes.recover(state)
            yield state
            if trim:
                from cowtask.runner.state.garbage import trim_if_large

                trim_if_large(state)

    def _recover_if_free(self, state: State) -> None:
        if journal.any_unfinished(state.ledger) or state.store.leftovers():
            from cowtask.runner.tasks import writes

            # Recover in a second State, so that its locks are released before the read begins.
            with self.open() as other, other.write_lock() as lock:
                if lock.attempt():
                    other.hold(lock)
                    try:
                        writes.recover(other)
                    except errors.BusyError as error:
                        # Only git's refs are left to move, and reading need not wait for that.
                        self.observer.notice(error.message)


def find_root(start: Path, home: Path) -> Path:
    """The workspace that a folder belongs to."""
    if (home / "editor") in start.parents:
        state = home / "workspaces" / start.relative_to(home / "editor").parts[0]
        raise UsageError(
            "this is the folder of `task path`, and no workspace",
            hint=f"use `task -C {shell_word(str(places.workspace_of(state)))} COMMAND`",
        )
    too_wide = {Path.home().resolve(), Path("/")}
    root = user_repository.top_level(start)
    if root is None or root in too_wide or (root != start and _ignores(root, start, home)):
        marked = (
            folder
            for folder in (start, *start.parents)
            if folder not in too_wide and folder != root
            if (folder / ".cowtask.toml").exists() or find_state(folder, home)
        )
        root = next(marked, start)
    if root in too_wide:
        raise UsageError(
            f"{root} is your home or the root folder, which cannot be a workspace",
            hint="change to a project's folder, or name one with `task -C DIR`",
        )
    if home.is_relative_to(root) or root.is_relative_to(home):
        raise UsageError(
            f"the workspace {root} and the state folder {home} overlap",
            hint="set COWTASK_HOME to a folder outside the workspace",
        )
    return root


def _ignores(root: Path, folder: Path, home: Path) -> bool:
    state = find_state(root, home)
    cache = Cache(state) if state else None
    try:
        with Tree(root) as tree, workspace_ignores(root, tree, cache, "root") as ignores:
            return ignores.ignored(str(folder.relative_to(root)), True)
    finally:
        if cache:
            cache.close()
