"""`task allow`."""

import os
from typing import TYPE_CHECKING

from cowtask import runner
from cowtask.runner.cli import options
from cowtask.runner.cli.commands import command, open_workspace
from cowtask.runner.cli.declaration import argument, option
from cowtask.runner.cli.terminal import print_json, say
from cowtask.runner.wording import some

if TYPE_CHECKING:
    import click


def _complete(ctx: "click.Context", param: "click.Parameter", typed: str) -> list[str]:
    words = options.complete_tasks(ctx, param, typed)
    try:
        workspace = runner.Workspace()
        asked = (workspace.task(name).questions() for name in workspace.task_names())
        words += [q.target for each in asked for q in each if q.target.startswith(typed)]
    except (runner.TaskError, OSError):
        return []
    return words


@command("allow", "task allow fix example.com", "task allow fix ads.example.com --deny --always")
@argument("words", metavar="[TASK] HOST", nargs=-1, shell_complete=_complete)
@option("--deny", is_flag=True, help="Refuse the host instead.")
@option("--always", is_flag=True, help="Answer for every task of every workspace.")
@options.dry_run
@options.as_json
def allow(words: tuple[str, ...], deny: bool, always: bool, dry_run: bool, as_json: bool) -> None:
    """Answer whether a task with --net ask may reach a host."""
    workspace = open_workspace()
    # `task allow fix` lacks its host. A host of that name is given with its task or its port.
    tries = workspace.tries()
    if len(words) not in (1, 2) or (
        len(words) == 1 and words[0] in (*workspace.task_names(), *tries)
    ):
        raise runner.UsageError("name one host: `task allow [TASK] HOST`", hint=_asked(workspace))
    *named, host = words
    how = {"deny": deny, "always": always, "dry_run": dry_run}
    if named and named[0] in tries and named[0] not in workspace.task_names():
        answer = workspace.allow_attempts(named[0], host, **how)
    else:
        task = workspace.task(named[0]) if named else _meant(workspace, host, always)
        answer = task.allow(host, **how)
    if as_json:
        print_json(answer)
        return
    verb = ("would deny" if deny else "would allow") if dry_run else "denied" if deny else "allowed"
    say(f"{verb} {answer.host} for {'every task with --net ask' if always else answer.task}")
    if private := [each.target for each in answer.answered if each.private and not deny]:
        say(f"on your own machine or network: {some(private)}")
    if not dry_run and (rest := _asked(workspace)):
        say(rest)


def _meant(workspace: "runner.Workspace", host: str, always: bool) -> "runner.Task":
    """Of several tasks, the only one that waits for this host need not be named."""
    names = workspace.task_names()
    if len(names) > 1 and not os.environ.get("COWTASK_TASK"):
        asking = [
            name
            for name in names
            if workspace.task(name).allow(host, always=True, dry_run=True).answered
        ]
        if len(asking) == 1 or always:
            return workspace.task((asking or names)[0])
    return workspace.task(create=always and not os.environ.get("COWTASK_INSIDE"))


def _asked(workspace: "runner.Workspace") -> str | None:
    asked = [
        f"{name} waits for {question.target}"
        for name in workspace.task_names()
        for question in workspace.task(name).questions()
    ]
    return some(asked) if asked else None
