"""`task check`."""

from collections.abc import Iterator

from cowtask import runner
from cowtask.runner.cli import options
from cowtask.runner.cli.commands import command, open_workspace
from cowtask.runner.cli.declaration import option
from cowtask.runner.cli.terminal import paint, print_json, safe, say
from cowtask.runner.wording import counted

REPAIR_HINT = "`task check --repair` sets the damage aside, and rescues what it can"


@command("check", "task check", "task check --repair --dry-run")
@option("--repair", is_flag=True, help="Move damaged state aside, and rescue the tasks' files.")
@options.dry_run
@options.as_json
def check(repair: bool, dry_run: bool, as_json: bool) -> int:
    """Look for damage in the stored tasks, history and undo data."""
    found = open_workspace().check(repair=repair, dry_run=dry_run)
    if as_json:
        print_json(found)
    else:
        say(*_findings(found, repair))
    return 0 if found.sound else 1


def _findings(found: "runner.Checked", repair: bool) -> Iterator[str]:
    rescued, lost = ("would rescue", "would lose") if found.dry_run else ("rescued", "lost")
    yield from (f"{paint('damaged:', 'red')} {safe(problem)}" for problem in found.problems)
    yield from (f"{rescued}: {safe(what)}" for what in found.repaired)
    yield from (f"{paint(f'{lost}:', 'yellow')} {safe(what)}" for what in found.lost)
    if found.set_aside:
        yield f"set aside in {safe(found.set_aside)}, which you may remove"
    if found.sound:
        parts = f"{counted(found.blobs, 'blob')} and {counted(found.layers, 'frozen layer')}"
        yield f"sound: the ledger, the history, {parts}"
    elif not repair:
        yield f"hint: {REPAIR_HINT}"
