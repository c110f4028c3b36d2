"""`task merge-file`, which git can use as a merge driver. It needs no workspace."""

import os
import re
import stat
from pathlib import Path
from typing import Literal

from cowtask import semantic
from cowtask.runner import TaskError, UsageError
from cowtask.runner.cli import editor, options, terminal
from cowtask.runner.cli.commands import command
from cowtask.runner.cli.declaration import argument, option
from cowtask.sandbox import disk

_MOST_CONFLICTS = 127
_LABELS = ("ours", "base", "theirs")
# Git before 2.44 has no labels for a driver, and passes these on as they are.
_PLACEHOLDERS = ("%X", "%S", "%Y")
_STYLES: dict[str, Literal["diff3", "zdiff3", "zealous"]] = {"diff3": "diff3", "zdiff3": "zdiff3"}


class _FileError(TaskError):
    """A lower code would be read as a number of conflicts."""

    exit_code = 255


@command(
    "merge-file",
    "task merge-file mine.py base.py theirs.py",
    "git config merge.cowtask.driver 'task merge-file %A %O %B --path %P --marker-size %L'",
    "echo '* merge=cowtask' >> .git/info/attributes",
)
@argument("ours", path={"readable": False})
@argument("base", path={"readable": False})
@argument("theirs", path={"readable": False})
@option("--path", metavar="NAME", help="The name that tells the language. OURS by default.")
@option("-L", "labels", multiple=True, metavar="LABEL", help="Label OURS, then BASE, then THEIRS.")
@option(
    "--marker-size",
    between=(1, 1000),
    default=7,
    metavar="N",
    help="The length of a conflict marker.",
)
@option("--diff3", "style", flag_value="diff3", help="Show the base in a conflict.")
@option("--zdiff3", "style", flag_value="zdiff3", help="The same, with shared lines outside.")
@option(
    "--no-diff3", "style", flag_value="merge", help="Show no base, whatever git's settings say."
)
@option("-p", "--stdout", is_flag=True, help="Print the result; leave OURS as it is.")
@option("-q", "--quiet", is_flag=True, help="Do not name the conflicts.")
@options.dry_run
@options.as_json
def merge_file(
    ours: str,
    base: str,
    theirs: str,
    path: str | None,
    labels: tuple[str, ...],
    marker_size: int,
    style: str | None,
    stdout: bool,
    quiet: bool,
    dry_run: bool,
    as_json: bool,
) -> int:
    """Merge three versions of one file, as a merge driver for git.

    What THEIRS did to BASE is merged into OURS. The exit code is the number of conflicts.
    """
    if len(labels) > len(_LABELS):
        raise UsageError(
            "there are only three files to label", hint="pass `-L` at most three times"
        )
    if stdout and as_json:
        raise UsageError("`--stdout` and `--json` both need the output", hint="pass one of them")
    names = list(_LABELS)
    for index, label in enumerate(labels):
        names[index] = names[index] if label in _PLACEHOLDERS else label
    path = path or ours
    old, mine, other = map(_read, (base, ours, theirs))
    style = style or editor.git_setting(Path(), "config", "merge.conflictStyle")
    result = semantic.merge_partly(
        path,
        old,
        mine,
        other,
        names=(names[0], names[2], names[1]),
        style=_STYLES.get(style, "zealous"),
        marker_size=marker_size,
    )
    # As in git, a binary file in conflict stays as we have it.
    data = next(each for each in (result.content, result.marked, mine) if each is not None)
    if stdout:
        terminal.write_bytes(data)
    elif data != mine and not dry_run:
        _replace(ours, data)
    if as_json:
        facts = {"path": path, "merged": result.content is not None, "conflicts": result.conflicts}
        terminal.print_json(facts | {"by_symbol": result.by_symbol, "dry_run": dry_run})
    elif not quiet:
        for conflict in result.conflicts:
            terminal.tell(terminal.safe(f"task: conflict in {path}: {conflict}"))
        if dry_run and not stdout and result.content is not None:
            terminal.say(terminal.safe(f"would merge {path}"))
    if result.content is not None:
        return 0
    opening = rb"(?m)^%b " % (b"<" * marker_size)
    count = len(re.findall(opening, data)) - len(re.findall(opening, mine))
    return min(max(count, 1), _MOST_CONFLICTS)


def _read(file: str) -> bytes:
    try:
        return Path(file).read_bytes()
    except OSError as error:
        raise _FileError(f"could not read {file}: {error.strerror}", paths=[file]) from error


def _replace(file: str, data: bytes) -> None:
    """All or nothing, since the file may be the only copy of our side."""
    target = Path(os.path.realpath(file))
    spare = target.with_name(f".cowtask-merge-{os.urandom(4).hex()}")
    try:
        mode = target.stat().st_mode
        if not stat.S_ISREG(mode):
            hint = "pass `--stdout` to print the result"
            raise _FileError(f"{file} is no regular file", hint=hint, paths=[file])
        try:
            disk.write_file(spare, data, 0o600, os.O_EXCL)
            disk.flush_path(spare)
            disk.set_mode(spare, stat.S_IMODE(mode))
            disk.rename(spare, target)
        except BaseException:
            disk.discard(spare)
            raise
    except OSError as error:
        raise _FileError(f"could not write {file}: {error.strerror}", paths=[file]) from error
