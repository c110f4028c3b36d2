"""`task try`."""

from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from cowtask.lazy import replace
from cowtask.runner import UsageError, Workspace
from cowtask.runner.cli import comparison, options
from cowtask.runner.cli.attempts import Board
from cowtask.runner.cli.commands import command
from cowtask.runner.cli.commands import run as run_command
from cowtask.runner.cli.declaration import argument, option
from cowtask.runner.cli.terminal import one_line, print_json, say, tell
from cowtask.runner.wording import shell_word

if TYPE_CHECKING:
    from cowtask.runner import Comparison, RunStart

_INTERRUPTED = 130
_OWN_HELP = {
    "as_json": "Print the comparison as JSON.",
    "quiet": "Leave out the progress and the comparison.",
    "detach": "Return once they have started. Each gets a terminal that you can attach to.",
}


def _run_options(function: Callable[..., int]) -> Callable[..., int]:
    """Those of `task run`, of which some mean something else here."""
    parameters = vars(run_command.run_options(function))["parameters"]
    for at, each in enumerate(parameters):
        if text := _OWN_HELP.get(each.name):
            parameters[at] = each._replace(settings=each.settings | {"help": text})
    return function


@command(
    "try",
    "task try fix -n 3 --check 'pytest -q' -- claude -p 'Fix the rounding'",
    """task try fix --first --with 'claude -p "Fix it"' --with 'codex exec "Fix it"'""",
    usage="NAME [OPTIONS] -- COMMAND...",
)
@argument("name")
@argument("stray", nargs=-1)
@option("-n", "count", type=int, metavar="N", help="How many attempts: 3, or one for each --with.")
@option(
    "--with",
    "scripts",
    multiple=True,
    metavar="COMMAND",
    help="A shell command for one attempt. May be repeated.",
)
@option(
    "--check",
    "checks",
    multiple=True,
    metavar="COMMAND",
    help="A shell command that must succeed on a result. What it writes is not kept.",
)
@option("--jobs", "-j", type=int, metavar="J", help="How many run at a time; by default up to 16.")
@option("--first", is_flag=True, help="Stop the rest once one has passed.")
@option("--on", metavar="ADDRESS", help="Run them on a Dask cluster, such as tcp://HOST:8786.")
@option(
    "--setup",
    metavar="COMMAND",
    help="With --on, a shell command that installs dependencies, once for each worker and base.",
)
@options.dry_run
@_run_options
def try_(
    name: str,
    stray: Sequence[str],
    argv: Sequence[str],
    count: int | None,
    scripts: Sequence[str],
    checks: Sequence[str],
    jobs: int | None,
    first: bool,
    on: str | None,
    setup: str | None,
    dry_run: bool,
    detach: bool,
    as_json: bool,
    quiet: bool,
    **given: Any,
) -> int:
    """Run a command several times from one base, and check each.

    The attempts are the tasks NAME-1, NAME-2 and so on, and each finds its number in
    $COWTASK_ATTEMPT. The exit code is 0 if one has passed.
    """
    commands, code = _commands(name, stray, argv, scripts), 0
    with Board(quiet=quiet or as_json) as board:

        def started(start: "RunStart") -> None:
            board.close()
            run_command.announce(
                replace(start, task=f"the attempts of {name}", how="made", ports=()),
                quiet or as_json,
            )

        workspace = Workspace(observer=board)
        try:
            found = workspace.try_(
                name,
                *commands,
                count=len(scripts) if scripts and count is None else count,
                checks=checks,
                jobs=jobs,
                first=first,
                on=on,
                setup=setup,
                detach=detach,
                dry_run=dry_run,
                on_start=started,
                on_progress=board.show,
                **run_command.run_arguments(**given),
            )
        except KeyboardInterrupt:
            if not board.has_begun:
                raise
            board.notice("interrupted; the attempts are stopped, and their changes are kept")
            found, code = workspace.compare([name]), _INTERRUPTED
    if as_json:
        print_json(found)
    elif dry_run:
        say(*_foreseen(found, on, setup))
    elif detach and not quiet:
        tell(f"task: the attempts of {name} go on in the background")
        attach = "" if on else f" task attach {found.attempts[0].task},"
        tell(f"next: task compare {name},{attach} or task stop {name}")
    elif not quiet:
        say(*comparison.lines(found, output=False, brief=True))
    return code or (0 if dry_run or detach or any(each.passed for each in found.attempts) else 1)


def _commands(
    name: str, stray: Sequence[str], words: Sequence[str], scripts: Sequence[str]
) -> list[Sequence[str]]:
    if stray or not (words or scripts):
        meant = " ".join(map(shell_word, stray)) or "COMMAND"
        hint = f"`task try {shell_word(name)} -- {meant}`"
        raise UsageError("the command to try must follow `--`, or be given by --with", hint=hint)
    if words and scripts:
        raise UsageError("give either --with or a command after `--`")
    if not all(script.strip() for script in scripts):
        raise UsageError("a command of --with is empty")
    return [["sh", "-c", script] for script in scripts] or [words]


def _foreseen(found: "Comparison", on: str | None, setup: str | None) -> Iterator[str]:
    if on:
        yield f"would send the base to the workers of {one_line(on)}"
    if setup:
        yield f"would set each worker up with: {one_line(setup)}"
    yield from (f"would run {each.task}: {one_line(each.command)}" for each in found.attempts)
    yield from (f"would check each with: {one_line(each)}" for each in found.checks)
