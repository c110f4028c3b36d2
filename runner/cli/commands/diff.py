"""`task diff`."""

import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, count
from typing import TYPE_CHECKING

from cowtask.runner import UsageError
from cowtask.runner.cli import options
from cowtask.runner.cli.changes import SIGNS, YOURS, file_name, git_name, identity, sign
from cowtask.runner.cli.commands import command, open_task, open_workspace
from cowtask.runner.cli.declaration import argument, option
from cowtask.runner.cli.terminal import (
    has_colour,
    jsonable,
    page,
    paint,
    print_json,
    safe,
    write_bytes,
)
from cowtask.runner.wording import shell_word

if TYPE_CHECKING:
    from cowtask.runner import FileDiff, GitLine, Task
    from cowtask.runner.cli.palette import Palette


@command(
    "diff", "task diff --only cart.py::Cart.total", "task diff > fix.patch", "task diff fix-1 fix-2"
)
@options.task_name
@argument("other", metavar="[OTHER]", required=False, shell_complete=options.complete_tasks)
@options.only
@options.step
@options.turn
@options.checkpoint
@option("--commits", is_flag=True, help="Show the task's git commits, and what it staged.")
@options.include_ignored
@options.as_json
def diff(
    name: str | None,
    other: str | None,
    only: tuple[str, ...],
    step: int | None,
    turn: int | None,
    checkpoint: int | None,
    commits: bool,
    include_ignored: bool,
    as_json: bool,
) -> None:
    """Show the changes line by line. Piped, it is a patch for `git apply`.

    With two tasks, it shows what leads from the files of the first to those of the second.
    """
    git: Sequence[GitLine] = ()
    if other is not None:
        if checkpoint is not None:
            raise UsageError("a diff of two tasks takes no option but --only")
        diffs = open_task(name).diff(
            only=only,
            step=step,
            turn=turn,
            commits=commits,
            include_ignored=include_ignored,
            to=other,
        )
    elif checkpoint is None:
        task = open_task(name)
        if not (commits or only or step or turn):
            git = task.git_work()
        if only and not (commits or step or turn):
            diffs = _diff_with_commits_hint(task, only, include_ignored)
        else:
            diffs = task.diff(
                only=only, step=step, turn=turn, commits=commits, include_ignored=include_ignored
            )
    elif step or turn or commits:
        raise UsageError("give only one of --checkpoint, --commits, --step and --turn")
    else:
        diffs = open_workspace().diff(checkpoint, only=only)
    if as_json:
        print_json({"files": [jsonable(each) for each in diffs], "git": git})
        return
    # The note leaves out what the patch shows, so that must be known first.
    shown = list(diffs) if git or sys.stdout.isatty() else []
    note = list(_git_note(task.name, git, shown)) if git else []
    if other is not None and sys.stdout.isatty():
        note = [
            f"- {name}  + {other}"
            if shown
            else f"{name} and {other} do not differ{' there' * bool(only)}"
        ]
    if sys.stdout.isatty():
        page(
            chain((paint(line, "yellow") for line in note), [""] * bool(note), _for_terminal(shown))
        )
    else:
        write_bytes(_comment(note))
        for each, heading in _with_headings(chain(shown, diffs)):
            write_bytes(_comment(heading) + each.patch)


def _diff_with_commits_hint(
    task: "Task", only: Sequence[str], include_ignored: bool
) -> Iterator["FileDiff"]:
    """Status also lists the paths in git commits. If only those match, the hint says so."""
    try:
        yield from task.diff(only=only, include_ignored=include_ignored)
    except UsageError as error:
        with suppress(UsageError):
            if next(task.diff(only=only, commits=True), None):
                chosen = " ".join(f"--only {shell_word(each)}" for each in only)
                error.hint = f"it is in the git work: `task diff {task.name} --commits {chosen}`"
        raise


def _comment(lines: Iterable[str]) -> bytes:
    """`git apply` and `patch` pass over such lines between files."""
    return "".join(f"# {line}\n" for line in lines).encode()


def _git_note(task: str, git: Sequence["GitLine"], shown: Sequence["FileDiff"]) -> Iterator[str]:
    """List the paths of the git work, unless the diff shows them all and none is the user's."""
    known = set(map(identity, shown))
    changes = [change for line in git for change in line.changes]
    if all(identity(change) in known and not change.yours for change in changes):
        return
    yield f"A commit also brings over git work; `task diff {task} --commits` shows it line by line."
    for line in git:
        if line.changes:
            where = f" in {line.repository}" if line.repository else ""
            yield safe(f"git {git_name(line)}{where}: {line.summary}")
        for change in line.changes:
            notes = "".join(f"  ({note})" for note in (*change.marks, *[YOURS] * change.yours))
            yield f"  {SIGNS[change.change]} {file_name(change)}{safe(notes)}"


def _with_headings(diffs: Iterable["FileDiff"]) -> Iterator[tuple["FileDiff", list[str]]]:
    """Pair each diff with its heading: the git commit that starts there, and notes on the file."""
    last = None
    for each in diffs:
        heading = []
        if each.refs and last != (each.commit, each.refs):
            last = (each.commit, each.refs)
            what = f"commit {each.commit[:7]}" if each.commit else "staged"
            subject = f": {each.subject}" if each.commit else ""
            heading.append(safe(f"{what} ({', '.join(each.refs)}){subject}"))
        if each.yours:
            heading.append(f"{safe(each.path)} {YOURS}")
        if each.refs and not each.patch and not sys.stdout.isatty():
            heading.append(f"{safe(each.path)} is not shown: {each.omitted or 'no line changed'}")
        yield each, heading


def _for_terminal(diffs: list["FileDiff"]) -> Iterator[str]:
    palette = None
    if has_colour() and any(each.hunks for each in diffs):
        from cowtask.runner.cli.palette import Palette

        palette = Palette()
    for each, heading in _with_headings(diffs):
        yield from (paint(line, "yellow") for line in heading)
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
