"""`task rm`."""

import click

from cowtask.runner.cli import options
from cowtask.runner.cli.commands import command, open_task
from cowtask.runner.cli.terminal import print_json, say


@command("rm", "task rm fix")
@click.argument("name", metavar="TASK", shell_complete=options.complete_tasks)
@click.option("--force", is_flag=True, help="Remove it even if uncommitted work would be lost.")
@options.dry_run
@options.as_json
def rm(name: str, force: bool, dry_run: bool, as_json: bool) -> None:
    """Remove a task. Its commits can still be undone."""
    open_task(name).remove(force=force, dry_run=dry_run)
    if as_json:
        print_json({"task": name, "removed": not dry_run, "dry_run": dry_run})
    else:
        say(f"{'would remove' if dry_run else 'removed'} task {name}")
