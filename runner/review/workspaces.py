"""Every workspace that has state, also those whose folder is gone."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from cowtask.lazy import replace
from cowtask.runner.errors import TaskError
from cowtask.runner.observer import Observer
from cowtask.runner.review.list import Overview, overview
from cowtask.runner.state import ledger, places
from cowtask.runner.state.state import State
from cowtask.runner.tasks.workspace import OpenWorkspace, clear_errors


def all_workspaces(*, observer: Observer | None = None) -> tuple[Overview, ...]:
    """The overview of every workspace that has had a task, in the order of their paths."""
    with clear_errors():
        folders = sorted(places.every_state(places.state_home()), key=places.workspace_of)
        return tuple(_overview(folder, observer or Observer()) for folder in folders)


def _overview(folder: Path, observer: Observer) -> Overview:
    root, (presence, moved_to) = places.workspace_of(folder), places.presence(folder)
    try:
        if presence == "present":
            with OpenWorkspace(root, "", folder.parent.parent, observer).reading() as state:
                return overview(state)
        with without_workspace(folder, observer) as state:
            state.hold(state.read_lock())
            found = overview(state, present=False)
    except TaskError as error:
        found = Overview(workspace="", problem=error.message)
    return replace(
        found, workspace=str(root), presence=presence, moved_to=str(moved_to) if moved_to else None
    )


@contextmanager
def without_workspace(folder: Path, observer: Observer) -> Iterator[State]:
    """The state of a workspace that is gone, only to be read.

    A folder that holds none of its paths stands in for it. A write that a crash left unfinished
    stays so, since it can be settled only in the real folder.
    """
    with (
        clear_errors(),
        ledger.naming_damage(folder / "ledger.db"),
        State(folder / "incoming", "", folder, observer) as state,
    ):
        state.make_dry()
        yield state
