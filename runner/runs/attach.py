"""`task attach`: showing a detached run, on a terminal or as its output."""

import os
from contextlib import suppress

from cowtask.lazy import dataclass
from cowtask.runner.errors import UsageError
from cowtask.runner.state import run_records
from cowtask.runner.state.locks import PATIENCE_SECONDS
from cowtask.runner.state.run_records import RunRecord
from cowtask.runner.tasks import latest_run
from cowtask.runner.tasks.task import OpenTask
from cowtask.runner.tasks.workspace import OpenWorkspace
from cowtask.sandbox.supervise import escapes, output, remote

_LAST_DRAWN = 1 << 20


@dataclass(frozen=True, kw_only=True)
class Attached:
    """How the run stood when `attach` left it."""

    task: str
    run: int
    running: bool
    replaced: bool
    """Whether another terminal has attached in this one's place."""
    exit_code: int | None
    """None while it runs, and if it was killed before it could tell."""
    interrupted: bool
    stopped: bool
    resume: str | None


def attach(
    workspace: OpenWorkspace, name: str, number: int | None, stdio: tuple[int, int]
) -> Attached:
    with workspace.reading() as state:
        task = OpenTask.named(state, name)
        record = detached_record(task, number)
    keys, display = stdio
    how = None
    if record.ending is None and os.isatty(keys) and os.isatty(display):
        how = remote.attach(record.folder, keys, display)
    if how is None:
        _print_output(workspace, record, display)
    if how in (None, "ended"):
        # Its last step is recorded first, so that whatever comes next finds the task ready.
        record = run_records.await_end(record, PATIENCE_SECONDS)
        run_records.let_sandbox_end(task.folder)
    with suppress(FileNotFoundError):
        for line in run_records.notices(record.folder).read_bytes().splitlines():
            workspace.observer.notice(os.fsdecode(line))
    with workspace.reading() as state:
        cut_short = record.ending in ("interrupted", "stopped")
        resume = latest_run.resume(OpenTask.named(state, name), record) if cut_short else None
    return Attached(
        task=name,
        run=record.number,
        running=record.ending is None,
        replaced=how == "replaced",
        exit_code=record.exit_code,
        interrupted=record.ending == "interrupted",
        stopped=record.ending == "stopped",
        resume=resume,
    )


def detached_record(task: OpenTask, number: int | None) -> RunRecord:
    records = run_records.every(task.folder)
    detached = [record for record in records if record.detached]
    wanted = [record for record in detached if number in (None, record.number)]
    if found := latest_run.foremost([each for each in wanted if not each.ending] or wanted):
        return found
    if detached:
        known = ", ".join(f"{record.number} ({record.title})" for record in detached)
        raise UsageError(f"task {task.name} has no detached run {number}", hint=f"it has {known}")
    hint = f"start one: `task run {task.name} --detach -- COMMAND`"
    if task.running:
        hint = f"its command runs in another terminal; `task shell {task.name}` joins it"
    raise UsageError(f"task {task.name} has no detached run", hint=hint)


def _print_output(workspace: OpenWorkspace, record: RunRecord, display: int) -> None:
    """Print the output so far, and follow it until the command ends."""
    reader, joiner, on_terminal = output.Reader(record.folder), escapes.Joiner(), os.isatty(display)
    if on_terminal and record.ending:
        last = b"".join(data for _, data in reader.news())[-_LAST_DRAWN:]
        if not escapes.is_lines(last):
            _print_last_screen(last, record, display)
            return
        reader = output.Reader(record.folder)
    held = b""
    for _ in remote.news_of_output(record.folder):
        for lost, data in reader.news():
            if lost:
                workspace.observer.notice(f"{lost:,} bytes of older output are not kept")
            # The command's terminal has put a carriage return before each newline.
            data = (held + data).replace(b"\r\n", b"\n")
            data, held = (data[:-1], b"\r") if data.endswith(b"\r") else (data, b"")
            remote.write_all(display, escapes.as_lines(joiner.whole(data)) if on_terminal else data)
    remote.write_all(display, held)


def _print_last_screen(data: bytes, record: RunRecord, display: int) -> None:
    """A full-screen program's output makes sense only as what it drew."""
    from cowtask.sandbox.supervise.screen import Screen

    screen = Screen(*output.size(record.folder), kept_lines=1000)
    screen.take(data)
    remote.write_all(display, screen.text())
