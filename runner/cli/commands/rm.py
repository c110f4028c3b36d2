"""`task rm`."""

import re

from cowtask.runner.cli import options
from cowtask.runner.cli.commands import command, misuse, open_workspace
from cowtask.runner.cli.declaration import argument, option
from cowtask.runner.cli.terminal import jsonable, print_json, safe, say

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}


def _seconds(text: str) -> float:
    if not (age := re.fullmatch(r"([0-9]{1,9}(?:\.[0-9]+)?)([smhdw])", text)):
        why = f"{text!r} is not a number with s, m, h, d or w, such as 7d"
        raise misuse("rm", f"invalid value for '--older-than': {why}")
    return float(age[1]) * _SECONDS[age[2]]


@command("rm", "task rm fix docs", "task rm --committed", "task rm --older-than 7d --dry-run")
@argument("names", metavar="[TASK]...", nargs=-1, shell_complete=options.complete_tasks)
@option("--committed", is_flag=True, help="Remove those that are listed as committed.")
@option(
    "--older-than",
    metavar="AGE",
    help="Remove those that were not used for this long, such as 12h, 7d or 2w.",
)
@option("--force", is_flag=True, help="Remove them even if uncommitted work would be lost.")
@options.dry_run
@options.as_json
def rm(
    names: tuple[str, ...],
    committed: bool,
    older_than: str | None,
    force: bool,
    dry_run: bool,
    as_json: bool,
) -> None:
    """Remove tasks. Their commits can still be undone.

    The name of a try stands for all its attempts. Named tasks go all or none. With --committed or
    --older-than, a task that runs or would lose work is kept, and the others go.
    """
    age = None if older_than is None else _seconds(older_than)
    filtered = committed or age is not None
    if not (names or filtered):
        raise misuse("rm", "name the tasks to remove, or pass --committed or --older-than")
    result = open_workspace().remove_tasks(
        names or None, committed=committed, older_than=age, force=force, dry_run=dry_run
    )
    if as_json:
        one = {"task": names[0]} if len(names) == 1 and not filtered else {}
        print_json(one | {"removed": bool(result.tasks) and not dry_run} | jsonable(result))
        return
    say(*(f"{'would remove' if dry_run else 'removed'} task {name}" for name in result.tasks))
    say(*(f"kept task {each.task}: {safe(each.reason)}" for each in result.kept))
    if not (result.tasks or result.kept):
        say("no task matches")
