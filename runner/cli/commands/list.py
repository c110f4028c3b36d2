"""`task list`."""

import os
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING
from unicodedata import combining, east_asian_width

from cowtask import runner
from cowtask.runner.cli import options, terminal
from cowtask.runner.cli.commands import command, open_workspace
from cowtask.runner.cli.declaration import option
from cowtask.runner.cli.terminal import one_line, paint, print_json, safe, say
from cowtask.runner.wording import counted, duration, position, shell_word, size

if TYPE_CHECKING:
    from cowtask.runner import HostQuestion, Overview, TaskSummary

Line = list[tuple[str, str | None]]
"""Pieces of text, each with its style."""

_WATCH_SECONDS = 1.0
_WORDS = {"waiting": "waiting for you", "conflict": "in conflict"}
_STYLES = {
    "working": "cyan",
    "serving": "cyan",
    "waiting": "yellow",
    "failed": "red",
    "interrupted": "red",
    "conflict": "red",
    "finished": "green",
    "committed": "dim",
}
_COLUMNS = ("TASK", "STATE", "BRANCH", "CHANGES", "TURNS", "AGE", "PORTS", "DISK", "ABOUT")
_MOST_RESUMES = 5


@command("list", "task list", "task list --all --watch")
@option("--all", "everywhere", is_flag=True, help="Cover every workspace, deleted ones too.")
@option("--watch", is_flag=True, help="Keep the list current, until Ctrl-C.")
@options.as_json
def list_tasks(everywhere: bool, watch: bool, as_json: bool) -> None:
    """List the tasks: who works, who waits for you, and what has ended how."""
    try:
        workspace = None if everywhere else open_workspace()
    except runner.UsageError as error:
        error.hint = "; ".join(filter(None, (error.hint, "`task list --all` works anywhere")))
        raise

    def read() -> Sequence["Overview"]:
        if workspace:
            return [workspace.overview()]
        return runner.all_workspaces(observer=terminal.Reporter())

    def show(found: Sequence["Overview"]) -> None:
        if as_json:
            print_json({"workspaces": found} if everywhere else found[0])
        else:
            say(*map(_painted, _lines(found, everywhere)))

    if not watch:
        show(read())
        return
    with suppress(KeyboardInterrupt):
        if sys.stdout.isatty() and os.environ.get("TERM") != "dumb" and not as_json:
            _watch_on_screen(lambda: list(_lines(read(), everywhere)))
        else:
            _watch_in_stream(read, show)


def _watch_on_screen(read: Callable[[], list[Line]]) -> None:
    from rich.console import Console
    from rich.live import Live
    from rich.text import Text

    console, shown = Console(), None
    with Live(console=console, screen=True, auto_refresh=False) as live:
        while True:
            lines, height = read(), console.height
            if len(lines) > height:
                more = counted(len(lines) - height + 1, "more line")
                lines[height - 1 :] = [[(f"… and {more}", "dim")]]
            if (lines, console.size) != shown:
                shown = lines, console.size
                text = "\n".join(map(_painted, lines))
                live.update(Text.from_ansi(text, no_wrap=True, overflow="ellipsis"), refresh=True)
            time.sleep(_WATCH_SECONDS)


def _watch_in_stream(
    read: Callable[[], Sequence["Overview"]], show: Callable[[Sequence["Overview"]], None]
) -> None:
    """Print the list anew whenever more than the use of disk has changed."""
    import select

    shown, closing = None, select.poll()
    closing.register(sys.stdout, 0)
    while not terminal.output_errors:
        found = read()
        facts = [
            (each.workspace, each.presence, [vars(task) | {"disk_bytes": 0} for task in each.tasks])
            for each in found
        ]
        if facts != shown:
            show(found)
            shown = facts
        # A reader that has gone is noticed even if there is nothing new to write.
        if closing.poll(_WATCH_SECONDS * 1000):
            return


def _lines(found: Sequence["Overview"], everywhere: bool) -> Iterator[Line]:
    if not found:
        yield [("no tasks", None)]
    for number, overview in enumerate(found):
        if everywhere:
            if number:
                yield []
            yield [(safe(overview.workspace), "bold"), (safe(_whereabouts(overview)), "yellow")]
        if overview.problem:
            yield [(safe(overview.problem), "red")]
            continue
        yield from _table(overview.tasks)
        program = f"task -C {shell_word(overview.workspace)}" if everywhere else "task"
        for task in overview.tasks:
            yield from (_question(program, task.task, each) for each in task.questions)
        interrupted = [t for t in overview.tasks if t.state == "interrupted" and t.resume]
        for task in interrupted[:_MOST_RESUMES] if overview.presence == "present" else ():
            resume = program + (task.resume or "").removeprefix("task")
            yield [(f"to resume {task.task}: {safe(resume)}", "dim")]
        if overview.mirror_bytes or overview.store_bytes:
            mirror, store = size(overview.mirror_bytes), size(overview.store_bytes)
            yield [(f"shared on disk: mirror {mirror}, undo data {store}", "dim")]


def _question(program: str, task: str, question: "HostQuestion") -> Line:
    where = ", on your own machine or network" * question.private
    until = time.strftime("%H:%M:%S", time.localtime(question.expires))
    # A host's name may start with a dash, and must not pass for an option when it is pasted.
    words = [program, "allow", task, *["--"] * question.target.startswith("-")]
    answer = " ".join([*words, shell_word(question.target)])
    return [
        (safe(f"{task} asks to reach {question.target}{where}"), "yellow"),
        (safe(f"; refused at {until} unless you run: {answer}"), "dim"),
    ]


def _whereabouts(overview: "Overview") -> str:
    frees = f"`task gc --deleted {shell_word(overview.workspace)}` frees its state"
    return {
        "present": "",
        "moved": f"  moved to {overview.moved_to}; its tasks follow with the first command there",
        "unreachable": f"  deleted, or on a disk that is not mounted; {frees}",
        "deleted": f"  deleted, or moved far; {frees}",
    }[overview.presence]


def _table(tasks: Sequence["TaskSummary"]) -> list[Line]:
    if not tasks:
        return [[("no tasks", None)]]
    rows = [_row(task) for task in tasks]
    columns = [name for at, name in enumerate(_COLUMNS) if any(row[at] for row in rows)]
    cells = [dict(zip(_COLUMNS, row, strict=True)) for row in (_COLUMNS, *rows)]
    widths = {name: max(_width(row[name]) for row in cells) + 2 for name in columns}
    styles = [
        dict.fromkeys(columns, "dim"),
        *({"STATE": _STYLES.get(task.state, "")} for task in tasks),
    ]
    return [
        [
            (
                row[name] + " " * (widths[name] - _width(row[name])) * (name != columns[-1]),
                style.get(name),
            )
            for name in columns
        ]
        for row, style in zip(cells, styles, strict=True)
    ]


def _row(task: "TaskSummary") -> tuple[str, ...]:
    state = _WORDS.get(task.state, task.state)
    if task.state == "failed":
        state += f" ({task.limit} limit)" if task.limit else f" ({task.exit_code})"
    if task.conflicts and task.state != "conflict":
        state += ", in conflict"
    if task.landed_on:
        state += f", commits on {safe(task.landed_on)}"
    lines = f" +{task.added:,} -{task.removed:,}" if task.added or task.removed else ""
    ports = (
        str(each.port) if each.port == each.host_port else f"{each.host_port}:{each.port}"
        for each in task.ports
    )
    return (
        task.task,
        state,
        safe(position(task.branch or "", 0 if task.state == "committed" else task.behind)),
        "?" if task.problem else counted(task.changes, "file") + lines if task.changes else "none",
        str(task.turns),
        duration(max(0, round(time.time() - task.created))).replace(".0", ""),
        ",".join(ports),
        size(task.disk_bytes),
        safe(task.problem) if task.problem else one_line(task.latest_title or "", 50),
    )


def _width(text: str) -> int:
    """In a terminal's cells."""
    if text.isascii():
        return len(text)
    return sum(0 if combining(c) else 2 if east_asian_width(c) in "WF" else 1 for c in text)


def _painted(line: Line) -> str:
    return "".join(paint(text, style) for text, style in line if text).rstrip()
