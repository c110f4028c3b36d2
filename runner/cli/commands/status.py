"""`task status`."""

import os
from collections.abc import Iterator
from typing import TYPE_CHECKING

from cowtask.runner import kept_open
from cowtask.runner.cli import changes, options, references
from cowtask.runner.cli.commands import command, open_task
from cowtask.runner.cli.declaration import option
from cowtask.runner.cli.terminal import paint, print_json, safe, say
from cowtask.runner.wording import counted, position, shell_word, some
from cowtask.sandbox.confine import isolation

if TYPE_CHECKING:
    from cowtask.runner import Status


@command("status", "task status", "task status fix --turn 2")
@options.task_name
@options.step
@options.turn
@option("--all", "everything", is_flag=True, help="List every file and symbol.")
@option("--selectors", is_flag=True, help="Print the selectors for --only, quoted for a shell.")
@options.include_ignored
@options.as_json
@kept_open()
def status(
    name: str | None,
    step: int | None,
    turn: int | None,
    everything: bool,
    selectors: bool,
    include_ignored: bool,
    as_json: bool,
) -> None:
    """Show what changed, by function, section or key."""
    labels = as_json or selectors or everything or changes.paths_listed
    task = open_task(name)
    found = task.status(step=step, turn=turn, include_ignored=include_ignored, labels=labels)
    if as_json:
        print_json(found)
    elif selectors:
        say(*map(shell_word, options.selectors_of(found)))
    else:
        say(*_lines(found, everything, include_ignored))


def _shell_path(found: "Status", path: str) -> str:
    typed = os.path.relpath(os.path.join(found.workspace, path))
    return shell_word(f"./{typed}" if typed.startswith("-") else typed)


def _lines(found: "Status", everything: bool, include_ignored: bool) -> Iterator[str]:
    whole = found.step is None and found.turn is None
    pending = bool(found.changes or found.git)
    if whole:
        yield paint(changes.headline(found), "bold") + (
            f" · digest {found.digest[:12]}" if pending else ""
        )
    else:
        part = f"turn {found.turn}" if found.step is None else f"step {found.step}"
        yield paint(f"{part}: {changes.headline(found)}", "bold")
    yield from changes.listing(found.changes, found.moved_folders, everything=everything)
    yield from changes.git_lines(found.git, found.changes, everything=everything)
    if changes.only_in_git(found):
        yield paint(f"`task diff {found.task} --commits` shows the git work line by line", "dim")
    yield from (paint(safe(line), "dim") for line in _footnotes(found, 10**9 if everything else 6))
    yield from (paint(f"warning: {safe(warning)}", "yellow") for warning in found.warnings)
    yield from references.break_lines(found.breaks, found.task, everything=everything)
    yield from _last_run(found)
    if found.marked:
        first = _shell_path(found, found.marked[0])
        how = f"the agent or `task edit {found.task} --file {first}` can resolve them"
        yield paint(
            f"conflict markers remain in {counted(len(found.marked), 'file')}; {how}", "red"
        )
    if conflicts := sum(bool(c.conflicts) and c.path not in found.marked for c in found.changes):
        first = next(c.path for c in found.changes if c.conflicts and c.path not in found.marked)
        path = _shell_path(found, (*found.unmarkable, first)[0])
        how = f"`task resolve {found.task} {path} --take task` settles a file"
        if len(found.unmarkable) < conflicts:
            how = f"`task sync {found.task} --markers` lets the agent resolve them; {how}"
        yield paint(f"{counted(conflicts, 'change')} in conflict with the workspace; {how}", "red")
    if whole and pending:
        commit = f"task commit {found.task}{' --include-ignored' * include_ignored} --approve"
        approve = f" (`{commit}` applies what it asks about)" * (found.verdict == "ask")
        colour = {"pass": "green", "ask": "yellow", "deny": "red"}[found.verdict]
        yield f"policy: {paint(changes.policy_summary(found), colour)}{approve}"


def _last_run(found: "Status") -> Iterator[str]:
    how = {
        "failed": f"failed with code {found.exit_code}",
        "interrupted": "was interrupted",
        "stopped": "was stopped",
    }.get(found.ending or "")
    if how:
        resume = f"; to resume: {safe(found.resume)}" if found.resume else ""
        yield paint(f"the last run {how}{resume}", "dim" if found.ending == "stopped" else "yellow")


def _footnotes(found: "Status", most: int) -> Iterator[str]:
    if found.branch and found.step is None and found.turn is None:
        how = f" (`task sync {found.task}` catches up)" if found.behind else ""
        yield f"begun on {position(found.branch, found.behind)}{how}"
    if found.landed_on and (found.changes or found.git):
        again = f"task commit {found.task} --branch {shell_word(found.landed_on)} -m TEXT"
        yield f"what landed on {found.landed_on} is still listed (`{again}` adds the rest)"
    if found.ignored:
        files = sum(not path.endswith("/") for path in found.ignored[: _first_folder(found)])
        yield f"ignored, stays in the copy: {some(found.ignored, max(most, min(files + 3, 30)))}"
    if found.special:
        yield f"sockets, pipes or devices, never committed: {some(found.special, most)}"
    if found.outside:
        yield f"written outside the workspace, never committed: {some(found.outside, most)}"
    if found.masked:
        yield f"secrets masked in: {some(found.masked, most)}"
    if found.withheld:
        yield f"withheld, as secret files: {some(found.withheld, most)}"
    if found.unmasked:
        yield f"not masked, since git tracks it: {some(found.unmasked, most)}"
    if reached := [host.target for host in found.hosts if host.allowed]:
        yield f"network, reached: {some(reached, most)}"
    if refused := [host.target for host in found.hosts if not host.allowed]:
        how = f"a run with `--allow-host {shell_word(refused[0])}` allows it"
        yield f"network, refused: {some(refused, most)} ({how})"
    if weakness := isolation.named(found.isolation).weakness:
        yield f"ran with {weakness}; see `task doctor`"
    if found.running:
        doing = (
            "is working, so this may change"
            if found.activity == "working"
            else "waits for a prompt"
        )
        yield f"the command {doing}"


def _first_folder(found: "Status") -> int:
    return next((at for at, path in enumerate(found.ignored) if path.endswith("/")), 0)
