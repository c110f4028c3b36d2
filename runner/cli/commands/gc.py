"""`task gc`."""

from cowtask.runner.cli import options
from cowtask.runner.cli.commands import command, open_workspace
from cowtask.runner.cli.terminal import print_json, say
from cowtask.runner.wording import size, some


@command("gc", "task gc --dry-run")
@options.dry_run
@options.as_json
def gc(dry_run: bool, as_json: bool) -> None:
    """Free disk space, including the copies that rollbacks set aside."""
    result = open_workspace().gc(dry_run=dry_run)
    if as_json:
        print_json(result)
        return
    freed, kept = size(result.freed_bytes), size(result.kept_bytes)
    say(f"{'would free' if dry_run else 'freed'} {freed}; {kept} of undo data stays")
    if result.discarded:
        say(f"that includes the rolled-back copy of {some(result.discarded)}")
    if result.trimmed:
        say(f"{'could' if dry_run else 'can'} no longer be undone: {some(result.trimmed, 20)}")
