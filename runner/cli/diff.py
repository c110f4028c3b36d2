"""`task diff` and `task show`."""

import os
import shutil
import sys
from collections.abc import Iterable, Iterator
from itertools import chain, count, islice
from typing import TYPE_CHECKING

import click

from cowtask.runner import UsageError
from cowtask.runner.cli import options
from cowtask.runner.cli.changes import sign
from cowtask.runner.cli.terminal import has_colour, jsonable, paint, print_json, safe, say

if TYPE_CHECKING:
    from cowtask.runner import FileDiff
    from cowtask.runner.cli.highlighting import Palette


@options.command("diff", "task diff --only cart.py::Cart.total", "task diff > fix.patch")
@options.task_name
@options.only
@options.step
@options.turn
@options.checkpoint
@options.include_ignored
@options.as_json
def diff(
    name: str | None,
    only: tuple[str, ...],
    step: int | None,
    turn: int | None,
    checkpoint: int | None,
    include_ignored: bool,
    as_json: bool,
) -> None:
    """Show the changes line by line. Piped, it is a patch for `git apply`."""
    if checkpoint is None:
        task = options.open_task(name)
        diffs = task.diff(only=only, step=step, turn=turn, include_ignored=include_ignored)
    elif step or turn:
        raise UsageError("give only one of --checkpoint, --step and --turn")
    else:
        diffs = options.open_workspace().diff(checkpoint, only=only)
    if as_json:
        print_json({"files": [jsonable(each) for each in diffs]})
    elif sys.stdout.isatty():
        # All is read first, so that an open pager keeps no writer waiting.
        page(_for_people(list(diffs)))
    else:
        sys.stdout.buffer.writelines(each.patch for each in diffs)


def _for_people(diffs: list["FileDiff"]) -> Iterator[str]:
    palette = None
    if has_colour() and any(each.hunks for each in diffs):
        from cowtask.runner.cli.highlighting import Palette

        palette = Palette()
    for each in diffs:
        yield from _heading(each)
        yield from _hunks(each, palette)
        yield ""


def _heading(each: "FileDiff") -> Iterator[str]:
    slash = "/" if (each.kind or each.old_kind) == "folder" else ""
    name = f"{each.origin} → {each.path}" if each.origin else each.path
    yield f"{sign(each.change)} {paint(safe(name + slash), 'bold')}"
    if each.kind and each.old_kind not in (None, each.kind):
        yield paint(f"a {each.old_kind} became a {each.kind}", "dim")
    elif each.mode is not None and each.old_mode not in (None, each.mode):
        yield paint(f"mode {each.old_mode:o} → {each.mode:o}", "dim")
    if each.omitted:
        yield paint(f"not shown: {each.omitted}", "dim")


def _hunks(each: "FileDiff", palette: "Palette | None") -> Iterator[str]:
    spans = palette.spans(each.path, each.hunks) if palette else {}
    for hunk in each.hunks:
        new_lines = count(hunk.new_start)
        lines = f"@@ -{hunk.old_start},{hunk.old_count} +{hunk.new_start},{hunk.new_count} @@"
        number = paint(f"#{hunk.number}", "dim")
        yield " ".join(filter(None, (paint(lines, "cyan"), safe(hunk.symbol), number)))
        crlf = all(line.endswith(b"\r\n") or not line.endswith(b"\n") for line in hunk.lines)
        for line in hunk.lines:
            text = os.fsdecode(line.removesuffix(b"\r\n" if crlf else b"\n"))
            own = [] if text.startswith("-") else spans.get(next(new_lines), [])
            yield palette.line(text, own) if palette else safe(text, keep="\t")
            if not line.endswith(b"\n"):
                yield paint("\\ No newline at end of file", "dim")


def page(lines: Iterable[str]) -> None:
    """On a terminal, what does not fit on the screen goes through the pager."""
    lines = iter(lines)
    rows = shutil.get_terminal_size().lines
    first = list(islice(lines, rows))
    if len(first) < rows or not sys.stdout.isatty():
        say(*first, *lines)
    else:
        os.environ.setdefault("LESS", "FRX")
        click.echo_via_pager((f"{line}\n" for line in chain(first, lines)), color=has_colour())


@options.command("show", "task show --file cart.py", "task show --file cart.py --step 0")
@options.task_name
@options.file("The file to print.")
@options.at_step
def show(name: str | None, path: str, step: int | None) -> None:
    """Print a file of the copy."""
    with options.open_task(name).open(path, step=step) as file:
        if sys.stdout.isatty():
            page(safe(os.fsdecode(line).rstrip("\r\n"), keep="\t") for line in file)
        else:
            shutil.copyfileobj(file, sys.stdout.buffer)
