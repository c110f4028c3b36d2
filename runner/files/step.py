"""A step that a program holds open. Whatever changes the copy meanwhile is added to it."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from cowtask.runner.errors import BusyError, TaskError, UsageError
from cowtask.runner.operations.apply import Apply
from cowtask.runner.state import task_rows
from cowtask.runner.state.records import WORK
from cowtask.runner.tasks import freeze, steps
from cowtask.runner.tasks.task import OpenTask
from cowtask.runner.tasks.workspace import OpenWorkspace

_held_here: set[Path] = set()
"""The folders of the tasks in which this process has a step open."""


def writable_task(apply: Apply, name: str, *, force: bool, follow: bool = False) -> OpenTask:
    """A task, made if it is new, with a copy and with all its changes recorded.

    Only a caller that has read nothing yet may `follow` the workspace. Text that was derived from
    the old base and written over a new one would take back the user's edits in between.
    """
    state = apply.state
    if not task_rows.named(state.ledger, name):
        task_rows.add(state.ledger, name)
    task = OpenTask.named(state, name)
    task.let_run_finish()
    task.refuse_open_turn(force or task.folder in _held_here)
    if not task.has_copy:
        task = apply.with_copy(task)
    elif follow and not task.running:
        task = freeze.ready_copy(task, task.row.shadow)
    apply.catch_up(task)
    return task


@contextmanager
def open_step(workspace: OpenWorkspace, name: str, title: str, force: bool) -> Iterator[None]:
    if not title.strip():
        raise UsageError("a step needs a title")
    with ExitStack() as held:
        with Apply(workspace) as apply:
            task = writable_task(apply, name, force=force, follow=True)
            if task.in_step:
                raise BusyError(
                    f"task {name} already has a step open",
                    hint="steps do not nest; end that one, or use another task",
                )
            turn = steps.begin_turn(task, title)
            held.enter_context(task.turn_lock().take())
            _held_here.add(task.folder)
            held.callback(_held_here.discard, task.folder)
        try:
            yield
        except BaseException:
            with suppress(TaskError):  # The caller's own error says more.
                _close(workspace, name, title, turn, held)
            raise
        _close(workspace, name, title, turn, held)


def _close(workspace: OpenWorkspace, name: str, title: str, turn: int, held: ExitStack) -> None:
    with workspace.recording(name) as task:
        try:
            steps.record(task, WORK, title, turn=turn, even_if_empty=True)
        finally:
            held.close()
            steps.end_turn(task)
