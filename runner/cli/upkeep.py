"""`task history`, `check`, `gc` and `doctor`."""

import os
import time
from collections.abc import Iterator

import click

from cowtask import runner
from cowtask.runner.cli import options
from cowtask.runner.cli.terminal import jsonable, paint, print_json, safe, say, tell
from cowtask.runner.wording import counted, size, some

_REPAIR = "`task check --repair` sets the damage aside, and rescues what it can"


@options.command("history", "task history", "task history --json")
@options.task_name
@options.as_json
def history(name: str | None, as_json: bool) -> int:
    """List every commit, undo and redo, and verify their signatures."""
    workspace = options.open_workspace()
    found = workspace.history()
    entries = [entry for entry in found.entries if name in (None, entry.task)]
    if name and not entries and found.verified:
        workspace.task(name)
    if as_json:
        # Only the whole chain can be verified, so with a task its entries are named, not cut out.
        print_json(jsonable(found) | {"selected": [entry.number for entry in entries]})
        return 0 if found.verified else 1
    for entry in entries:
        when = time.strftime("%Y-%m-%d %H:%M", time.localtime(min(max(entry.time, 0), 2**33)))
        what = f"{entry.action:<6}" + (
            f" checkpoint {entry.checkpoint}" if entry.checkpoint else ""
        )
        # Folders go without saying, as in status.
        folders = {os.path.dirname(path) for path in entry.paths}
        paths = some((path for path in entry.paths if path not in folders), 3) or "no files"
        about = f"task {entry.task} · {paths}" if entry.task else "the history was begun anew"
        line = f"{entry.number:>3}  {when}  {what} · {about}"
        say(safe(line + (f" · approved: {some(entry.approved, 3)}" if entry.approved else "")))
    if not found.verified:
        what = (
            "history" if found.key_lost else f"history entry {found.first_bad} fails verification"
        )
        tell(f"task: {what}: {safe(found.problem or '')}")
        if found.key_lost:
            tell(f"hint: restore the key from a backup, or {_REPAIR}")
        return 1
    if name and found.entries and not entries:
        say(f"task {name} has committed nothing")
    total = len(found.entries)
    verified = f"verified {total:,} {'entry' if total == 1 else 'entries'}"
    say(paint(verified, "green") if total else "no history yet")
    return 0


@options.command("check", "task check", "task check --repair --dry-run")
@click.option("--repair", is_flag=True, help="Set the damage aside, and rescue the tasks' files.")
@options.dry_run
@options.as_json
def check(repair: bool, dry_run: bool, as_json: bool) -> int:
    """Verify the ledger, the saved contents and the mirror."""
    found = options.open_workspace().check(repair=repair, dry_run=dry_run)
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
        yield f"hint: {_REPAIR}"


@options.command("gc", "task gc --dry-run")
@options.dry_run
@options.as_json
def gc(dry_run: bool, as_json: bool) -> None:
    """Free the space that nothing needs."""
    result = options.open_workspace().gc(dry_run=dry_run)
    if as_json:
        print_json(result)
        return
    freed, kept = size(result.freed_bytes), size(result.kept_bytes)
    say(f"{'would free' if dry_run else 'freed'} {freed}; {kept} of undo data stays")
    if result.discarded:
        say(f"that includes the rolled-back copy of {some(result.discarded)}")
    if result.trimmed:
        say(f"{'could' if dry_run else 'can'} no longer be undone: {some(result.trimmed, 20)}")


@options.command("doctor", "task doctor")
@options.as_json
def doctor(as_json: bool) -> int:
    """Say which sandbox works here, and how to get a better one."""
    found = runner.diagnose()
    if as_json:
        print_json(found)
    else:
        say(*_diagnosis(found))
    return 0 if found.isolation and not (found.settings_problem or found.state_problem) else 1


def _diagnosis(found: "runner.Diagnosis") -> Iterator[str]:
    in_force = f"{found.shadow} + {found.isolation}" if found.isolation else None
    yield paint(f"level in force: {in_force}" if in_force else "no sandbox works here", "bold")
    for level in found.levels:
        name = f"{level.shadow} + {level.isolation}"
        if level.isolation == "none":
            yield f"  {paint('·', 'dim')} clone, unconfined: only with --no-sandbox"
        elif level.works:
            yield f"  {paint('✓', 'green')} {name}"
        else:
            yield f"  {paint('✗', 'red')} {name}: {safe(level.why or '')}"
            if level.fix:
                yield f"      fix: {safe(level.fix)}"
        if level.works and level.isolation != "none":
            yield from (paint(f"      limit: {limit}", "dim") for limit in level.limits)
    if found.settings_problem:
        yield f"{paint('settings:', 'red')} {safe(found.settings_problem)}"
    yield f"state: {safe(found.state_folder)}"
    if found.state_problem:
        yield f"{paint('damaged:', 'red')} {safe(found.state_problem)}"
        yield f"hint: {_REPAIR}"
    for folder, state in found.orphans:
        yield safe(f"{folder} was moved or removed; if for good, its state can go too: {state}")
