"""`task note`: a review note for the agent, on the whole task or on a line of a file."""

from cowtask.lazy import dataclass
from cowtask.runner.changes.selectors import workspace_path
from cowtask.runner.errors import UsageError
from cowtask.runner.state import notes
from cowtask.runner.tasks.task import OpenTask
from cowtask.runner.tasks.workspace import OpenWorkspace
from cowtask.runner.wording import counted
from cowtask.sandbox.tree import read_small

# With its place, a note must fit into what an agent takes from one hook.
LONGEST_NOTE = 7000


@dataclass(frozen=True, kw_only=True)
class Note:
    task: str
    text: str
    """As the agent gets it."""
    path: str | None
    """Relative to the workspace."""
    line: int | None
    dry_run: bool


def note(
    workspace: OpenWorkspace,
    name: str,
    text: str,
    typed: str | None,
    line: int | None,
    *,
    dry_run: bool,
) -> Note:
    if not (text := text.strip()):
        raise UsageError("the note is empty")
    if len(text) > LONGEST_NOTE:
        raise UsageError(
            f"the note has {len(text):,} characters, and an agent takes up to {LONGEST_NOTE:,}",
            hint="split it into several notes",
        )
    if line is not None and (typed is None or line < 1):
        raise UsageError("a note's line counts from 1, and needs a path")
    with workspace.reading() as state:
        task, path, place = OpenTask.named(state, name), None, ""
        if typed is not None:
            path = workspace_path(state, typed) or "."
            # The note keeps its lines, but a file's name must not add any.
            place = " in " + "".join(c if c.isprintable() else " " for c in path)
            place += _line_of(task, path, line)
        said = f"the user asked for changes{place}: {text}"
        if not dry_run:
            notes.tell(state.ledger, task.id, said, users_words=True)
    return Note(task=name, text=said, path=path, line=line, dry_run=dry_run)


def _line_of(task: OpenTask, path: str, line: int | None) -> str:
    """Refuses a place that the task does not have, since a typo would mislead the agent."""
    view = task.shadow if task.has_copy else task.state.workspace
    found = view.find("" if path == "." else path)
    if found is None:
        if not (task.has_copy and task.base(quick=True).entry(path)):
            raise UsageError(f"task {task.name} has no file {path}", paths=[path])
        return f", removed line {line}" if line else ""
    if line is None:
        return ""
    if not found.stat.is_file:
        raise UsageError(f"{path} is not a file, so it has no lines", paths=[path])
    if (data := read_small(view, path)) is not None and line > (last := len(data.splitlines())):
        message = f"{path} has {counted(last, 'line')} in task {task.name}, so no line {line}"
        raise UsageError(message, paths=[path])
    return f", line {line}"
