"""`task gc`."""

from cowtask import runner
from cowtask.runner.cli import options
from cowtask.runner.cli.commands import command, misuse, open_workspace
from cowtask.runner.cli.declaration import argument, option
from cowtask.runner.cli.terminal import Reporter, paint, print_json, safe, say
from cowtask.runner.wording import counted, size, some


@command("gc", "task gc --dry-run", "task gc --deleted ~/old-project")
@argument("folders", metavar="[FOLDER]...", nargs=-1)
@option(
    "--deleted",
    is_flag=True,
    help="Free deleted workspaces' state instead: those named, or all with no task or commit.",
)
@option("--force", is_flag=True, help="With --deleted: also their tasks and uncommitted work.")
@options.dry_run
@options.as_json
def gc(folders: tuple[str, ...], deleted: bool, force: bool, dry_run: bool, as_json: bool) -> None:
    """Free disk space, including the copies that rollbacks set aside."""
    if deleted:
        _free_deleted(folders, force, dry_run, as_json)
        return
    if folders or force:
        raise misuse("gc", "a FOLDER and --force need --deleted")
    try:
        workspace = open_workspace()
    except runner.UsageError as error:
        # This is where a user stands who has just deleted a workspace.
        other = "`task gc --deleted` frees the state of deleted workspaces, from anywhere"
        error.hint = "; ".join(filter(None, (error.hint, other)))
        raise
    result = workspace.gc(dry_run=dry_run)
    if as_json:
        print_json(result)
        return
    freed, kept = size(result.freed_bytes), size(result.kept_bytes)
    say(f"{'would free' if dry_run else 'freed'} {freed}; {kept} of undo data stays")
    if result.discarded:
        say(f"that includes the rolled-back copy of {some(result.discarded)}")
    if result.trimmed:
        say(f"{'could' if dry_run else 'can'} no longer be undone: {some(result.trimmed, 20)}")
    if gone := runner.gc_deleted(dry_run=True):
        taken = size(sum(each.disk_bytes for each in gone))
        whose = counted(len(gone), "deleted or moved workspace")
        say(paint(f"{taken} of {whose} stays; `task gc --deleted` says how to free it", "dim"))


def _free_deleted(folders: tuple[str, ...], force: bool, dry_run: bool, as_json: bool) -> None:
    found = runner.gc_deleted(folders, force=force, dry_run=dry_run, observer=Reporter())
    if as_json:
        print_json({"workspaces": found, "dry_run": dry_run})
        return
    for each in found:
        what = f"{size(each.disk_bytes)} of {safe(each.workspace)}"
        if each.freed:
            say(f"{'would free' if dry_run else 'freed'} {what}")
        else:
            say(f"kept {what}: {safe(each.reason or '')}")
            if each.hint:
                say(paint(f"  {safe(each.hint)}", "dim"))
    if not found:
        say("no workspace is gone")
