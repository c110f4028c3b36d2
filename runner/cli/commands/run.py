"""`task run`."""

import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Any

from cowtask import runner
from cowtask.runner import SandboxError, TaskError, UsageError, kept_open
from cowtask.runner.cli import changes, options
from cowtask.runner.cli.commands import command, open_workspace
from cowtask.runner.cli.declaration import option
from cowtask.runner.cli.terminal import paint, print_json, safe, tell
from cowtask.runner.wording import duration, shell_word, some
from cowtask.sandbox.confine import isolation

_LIMITS = ("memory", "cpus", "processes", "disk", "idle", "budget")
_OPTIONS = (
    option("-m", "title", metavar="TEXT", help="A title for this run, as `task steps` shows it."),
    option(
        "--from",
        "start_from",
        metavar="REF",
        help="Start from this commit, branch or tag, without your uncommitted work.",
    ),
    option(
        "--shadow",
        choices=["auto", "overlay", "clone"],
        help="How the copy of the workspace is made.",
    ),
    option(
        "--isolation",
        choices=isolation.CHOICES,
        help="Which sandbox confines the command.",
    ),
    option("--no-sandbox", is_flag=True, help="Run in the copy, but with no sandbox around it."),
    option(
        "--net",
        choices=["public", "ask", "listed", "none", "host"],
        help="Which hosts the command may reach. By default, any public host.",
    ),
    option(
        "--allow-host",
        "allow_hosts",
        multiple=True,
        metavar="HOST[:PORT]",
        help="Let the command reach this host too.",
    ),
    option(
        "--publish",
        multiple=True,
        metavar="[HOSTPORT:]PORT",
        help="Make a port of the sandbox reachable from this machine, also while it runs.",
    ),
    option("--read", multiple=True, metavar="PATH", help="Let the command read this path."),
    option(
        "--env",
        multiple=True,
        metavar="NAME[=VALUE]",
        help="Set a variable, or pass on one that is withheld as a secret.",
    ),
    option(
        "--secret",
        "secrets",
        multiple=True,
        metavar="NAME=HOST[,HOST]",
        help="Let the command send this key to these hosts, but not read it.",
    ),
    option(
        "--agent",
        metavar="NAME",
        help="Bring this agent's login and settings, for a shell or script that starts it.",
    ),
    option(
        "--timeout",
        above=0,
        metavar="SECONDS",
        help="End the run after this long, and keep its changes.",
    ),
    option("--memory", metavar="SIZE", help="End the run if it takes more, such as 4G."),
    option("--cpus", metavar="N", help="Hold the run to this many processors."),
    option("--processes", metavar="N", help="End the run if it has more processes and threads."),
    option("--disk", metavar="SIZE", help="End the run if it adds more to the disk."),
    option("--idle", metavar="SECONDS", help="End the run if it does nothing for this long."),
    option(
        "--budget", metavar="TOKENS", help="End the run at the step that passes this many tokens."
    ),
    option(
        "--detach",
        "-d",
        is_flag=True,
        help="Return at once, and leave the command running in the background.",
    ),
    option(
        "--json", "as_json", is_flag=True, help="With --detach, print how the run began as JSON."
    ),
    option(
        "--quiet", "-q", is_flag=True, help="Leave out cowtask's own lines, apart from warnings."
    ),
)


def run_options(function: Callable[..., int]) -> Callable[..., int]:
    for add in reversed(_OPTIONS):
        function = add(function)
    return function


def _refuse_without_command(words: list[str], had_dashes: bool) -> None:
    hint = f"`task run {' '.join(map(shell_word, _probably_meant(words, had_dashes)))}`"
    raise UsageError("the command to run must follow `--`", hint=hint)


def _probably_meant(words: list[str], had_dashes: bool) -> list[str]:
    """The arguments that were probably meant by a `task run` that has no command."""
    if had_dashes or not words or words[0].startswith("-"):
        return [*words, "--", "COMMAND"]
    names = []
    with suppress(TaskError):
        names = [each.task for each in open_workspace().overview().tasks]
    if words[0] in names:
        is_command = len(words) > 1 and not words[1].startswith("-")
        return [words[0], "--", *words[1:]] if is_command else [*words, "--", "COMMAND"]
    unnamed = len(names) > 1 and not os.environ.get("COWTASK_TASK")
    return [*["TASK"] * unnamed, "--", *words]


@command(
    "run",
    "task run -- claude",
    "task run fix --detach -- claude",
    "task run fix --net none -- pytest",
    usage="[TASK] [OPTIONS] -- COMMAND...",
    without_argv=_refuse_without_command,
)
@options.task_name
@run_options
def run(name: str | None, **given: Any) -> int:
    """Run a command in the task's copy, making the task if it is new.

    The task remembers its sandbox and network options until you give others.
    """
    return run_in_copy(name, **given)


def run_arguments(
    *,
    title: str | None,
    start_from: str | None,
    env: Sequence[str],
    agent: str | None,
    timeout: float | None,
    **sandbox: Any,
) -> dict[str, Any]:
    """The options, as the API takes them."""
    pairs = (text.partition("=") for text in env)
    limits = {name: sandbox.pop(name) for name in _LIMITS}
    return {
        "title": title,
        "start_from": start_from,
        "sandbox": runner.SandboxOptions(**{key: value for key, value in sandbox.items() if value}),
        "env": {key: value if equals else None for key, equals, value in pairs},
        "agent": agent,
        "timeout": timeout,
        **limits,
    }


@kept_open()
def run_in_copy(
    name: str | None, argv: Sequence[str], *, detach: bool, as_json: bool, quiet: bool, **given: Any
) -> int:
    if as_json and not detach:
        raise UsageError("--json needs --detach, since the output is otherwise the command's")
    arguments, timeout = run_arguments(**given), given["timeout"]
    try:
        task = open_workspace().task(name, create=True)
        if detach:
            _announce_detached(task.run_detached(argv, **arguments), quiet, as_json)
            return 0
        result = task.run(
            argv,
            **arguments,
            on_start=lambda start: announce(start, quiet),
            on_leave=lambda result: _leave(task, result, timeout, quiet),
        )
    except TaskError as error:
        if error.exit_code == TaskError.exit_code:
            # Exit code 1 would look like a failure of the command itself.
            error.exit_code = SandboxError.exit_code
        raise
    except Exception as error:
        if os.environ.get("COWTASK_DEBUG") or isinstance(error, BrokenPipeError):
            raise
        hint = "this is a fault in cowtask; COWTASK_DEBUG=1 shows where"
        raise SandboxError(f"{type(error).__name__}: {error}", hint=hint) from error
    _report(task, result, timeout, quiet)
    return result.exit_code


def _leave(
    task: "runner.Task", result: "runner.RunResult", timeout: float | None, quiet: bool
) -> None:
    with suppress(TaskError):
        if task.stop(dry_run=True).runs:
            tell(
                "task: the command has ended, and its sandbox stays for the commands that joined"
                f" it; `task stop {task.name}` ends them"
            )
    _report(task, result, timeout, quiet)


def _report(
    task: "runner.Task", result: "runner.RunResult", timeout: float | None, quiet: bool
) -> None:
    if result.error:
        tell(f"task: {safe(result.error)}")
    if result.hint:
        tell(f"hint: {result.hint}")
    if result.timed_out:
        tell(f"task: timed out after {duration(timeout or 0)}; the changes so far are kept")
    try:
        found = None if quiet else task.status_if_any(labels=False)
        warnings = task.warnings() if quiet else found.warnings if found else ()
        _warn(each for each in warnings if each not in result.start.warnings)
        if not quiet:
            tell(_dim_line(_summary(found, result)))
    except TaskError as error:
        tell(f"task: {safe(error.message)}")


def _warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        tell(paint(f"task: warning: {safe(warning)}", "yellow", err=True))


def _dim_line(text: str) -> str:
    return paint(f"task: {text}", "dim", err=True)


def announce(start: "runner.RunStart", quiet: bool) -> None:
    level = isolation.named(start.isolation)
    if not quiet:
        age = "just now" if start.base_age < 60 else f"{duration(start.base_age)} ago"
        facts = (
            f"{start.shadow} + {level.label}",
            f"network {start.network}",
            f"base frozen {age}",
        )
        tell(_dim_line(" · ".join((f"{start.how} {start.task}", *facts))))
    for each in start.ports:
        # Nobody could guess a port that was chosen for them.
        if not quiet or each.host_port != each.port:
            tell(f"task: port {each.port} is at {each.address}")
    _warn(start.warnings)
    # A level that protects less says so even when quiet.
    if level.warning:
        tell(paint(f"task: {level.warning}", "yellow" if level.confines else "red", err=True))


def _announce_detached(start: "runner.RunStart", quiet: bool, as_json: bool) -> None:
    announce(start, quiet or as_json)
    if as_json:
        print_json(start)
    elif not quiet:
        which = f"{start.task} --run {start.run}" if start.how == "joined" else start.task
        tell(f"task: run {start.run} of {start.task} goes on in the background")
        tell(f"next: task attach {which} (Ctrl-\\ detaches), or task stop {which}")


def _summary(found: "runner.Status | None", result: "runner.RunResult") -> str:
    parts = [duration(result.seconds), *[f"exit {result.exit_code}"] * bool(result.exit_code)]
    parts.append(changes.headline(found) if found else "no changes")
    if result.refused:
        parts.append(safe(f"refused {some(result.refused, 2)} (see --allow-host)"))
    if not (found and (found.changes or found.git)):
        return " · ".join(parts)
    added, removed = (sum(getattr(c, side) for c in found.changes) for side in ("added", "removed"))
    parts += [f"lines +{added:,} -{removed:,}"] * bool(found.changes)
    parts.append(f"policy {changes.policy_summary(found)}")
    name = found.task
    commit = f"task commit {name}{' --approve' * (found.verdict == 'ask')}"
    return " · ".join(parts) + f"\nnext: task status {name}, then {commit} or task rollback {name}"
