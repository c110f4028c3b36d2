"""`task commit`."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cowtask.runner.cli import changes, options, references
from cowtask.runner.cli.commands import command, open_workspace
from cowtask.runner.cli.declaration import option
from cowtask.runner.cli.terminal import can_ask, paint, print_json, safe, say
from cowtask.runner.wording import counted, shell_word, some

if TYPE_CHECKING:
    from cowtask.runner import CommitResult, GitLine


_HELD_BY_POLICY = 3


@command(
    "commit",
    "task commit --approve",
    "task commit --only cart.py::Cart.total --with-needs",
    "task commit fix --rebase",
    "task commit fix --branch fix-rounding",
)
@options.task_name
@option("--approve", is_flag=True, help="Also apply the changes that policy asks about.")
@option("--despite", metavar="CHECK", multiple=True, help="Accept the failure of this check only.")
@option("--reviewed", metavar="DIGEST", help="Refuse unless `task status` still shows this digest.")
@options.only
@option("--with-needs", is_flag=True, help="Also take the changes that those depend on.")
@options.include_ignored
@option("--git/--no-git", default=True, help="Bring the agent's git commits over, or not.")
@option(
    "--rebase/--no-rebase", default=None, help="Replay the task's commits on your branch, or not."
)
@option("--squash", is_flag=True, help="Make one commit of its changes on your branch.")
@option("--branch", metavar="NAME", help="Write only this branch, and leave your files alone.")
@option(
    "-m", "message", metavar="TEXT", help="The message for work that the task has not committed."
)
@options.writes
def commit(name: str | None, as_json: bool, **arguments: Any) -> int:
    """Apply the changes to the real folder, all or nothing."""
    workspace = open_workspace()
    task = workspace.task(name)
    arguments["despite"] = arguments["despite"] or None
    arguments["labels"] = as_json or arguments["dry_run"]  # Only these show the applied changes.
    if can_ask() and not (as_json or arguments["dry_run"]):
        from cowtask.runner.cli.commit_questions import Questions

        questions = Questions(workspace, task, arguments)
        result, arguments = questions.commit(), questions.arguments
    else:
        result = task.commit(**arguments)
        if not as_json:
            say(*changes.failed_checks(result.checks))
    if as_json:
        print_json(result)
    else:
        say(*_lines(result, arguments, workspace.root))
    return _HELD_BY_POLICY if result.held or changes.git_with(result, "held") else 0


def _lines(result: "CommitResult", arguments: dict[str, Any], root: Path) -> Iterator[str]:
    count = counted(len(result.applied), "change")
    left, git_held = changes.git_with(result, "left"), changes.git_with(result, "held")
    # When a branch is diverted, the workspace's HEAD and index stay as they are.
    unchanged = [line for line in changes.git_with(result, "diverted") if not line.diverted_to]
    brought = [
        line for line in changes.git_with(result, "applied", "diverted") if line not in unchanged
    ]
    if landing := result.landing:
        brought, commits = brought[1:], counted(len(landing.commits), "commit")
        verb, signed = "would land" if result.dry_run else "landed", ", signed" * landing.signed
        facts = [f"{verb} {commits} on {safe(landing.branch)}{signed}"]
        facts += [] if result.dry_run else [landing.new[:7], f"checkpoint {result.checkpoint}"]
        yield " · ".join(facts)
        yield from (paint(f"    {safe(subject)}", "dim") for subject in landing.commits[:10])
        if result.dry_run:
            yield from changes.listing(result.applied, result.moved_folders, everything=False)
    elif result.dry_run and result.applied:
        yield f"would commit {count}:"
        yield from changes.listing(result.applied, result.moved_folders, everything=False)
    elif result.checkpoint:
        yield f"committed {count} · checkpoint {result.checkpoint}"
    elif result.applied:
        yield f"the workspace already has the task's {count}, so there is no checkpoint"
    elif not brought:
        remains = result.held or git_held or left or unchanged
        yield "nothing was committed" if remains else "nothing to commit"
    if result.also_taken and result.applied:
        yield f"with what it needs from: {safe(some(result.also_taken, 10))}"
    if result.merged:
        yield f"merged with your edits: {safe(some(result.merged))}"
    if brought:
        yield "would bring over:" if result.dry_run else "brought over:"
        yield from (f"  {line}" for line in changes.git_lines(brought, result.applied))
    if not result.dry_run:
        yield from _about_diverted(result, brought, root)
    if unchanged:
        yield "would not be brought over:" if result.dry_run else "not brought over:"
        yield from (f"  {line}" for line in changes.git_lines(unchanged, result.applied))
    if left:
        yield "would stay in the copy:" if result.dry_run else "stays in the copy:"
        yield from (f"  {line}" for line in changes.git_lines(left, result.applied))
    yield from (f"note: {safe(note)}" for note in result.notes)
    yield from references.break_lines(result.breaks, result.task)
    yield from _about_needs(result, arguments, root)
    if result.held or git_held:
        held = counted(len(result.held) + len(git_held), "change")
        yield f"policy {'would hold' if result.dry_run else 'held'} {held} back in the copy:"
        yield from (f"  {changes.file_line(change)}" for change in result.held)
        yield from (f"  {line}" for line in changes.git_lines(git_held, result.applied))
        failed = [check.command for check in result.checks if not check.passed]
        accepted = arguments["despite"]
        if accepted and (unseen := [check for check in failed if check not in accepted]):
            yield f"hint: adding `--despite {safe(shell_word(unseen[0]))}` accepts that failure too"
        elif "ask" in [c.verdict for c in result.held] + [line.verdict for line in git_held]:
            flags = ("only", "with_needs", "include_ignored", "rebase", "squash", "branch")
            narrowed = any(map(arguments.get, flags)) or not arguments["git"]
            how = "adding `--approve`" if narrowed else f"`task commit {result.task} --approve`"
            yield f"hint: {how} applies what it asks about"


def _about_needs(result: "CommitResult", arguments: dict[str, Any], root: Path) -> Iterator[str]:
    fate = "would stay in the copy" if result.dry_run else "stays in the copy"
    yield from references.unmet_lines(result.unmet_needs, fate)
    if not (result.unmet_needs and arguments["only"]):
        return
    if result.dry_run:
        yield "hint: adding `--with-needs` takes that too"
        return
    # What was chosen is committed by now, so the same selectors would match nothing.
    behind = {need.needs for need in result.unmet_needs}
    direct = [need for need in result.unmet_needs if need.selector not in behind]
    only = references.only_options(direct or result.unmet_needs, root)
    flags = " --squash" * arguments["squash"] + " --include-ignored" * arguments["include_ignored"]
    yield f"hint: `task commit {result.task} {only} --with-needs{flags}` takes that too"


def _about_diverted(result: "CommitResult", lines: list["GitLine"], root: Path) -> Iterator[str]:
    if result.can_rebase:
        yield f"hint: `task commit {result.task} --rebase` puts the commits on your branch"
        return
    for line in lines:
        if line.diverted_to and line.commits:
            folder = os.path.relpath(root / line.repository)
            git = "git" if folder == "." else f"git -C {shell_word(folder)}"
            log = f"{git} log --stat -{len(line.commits)} {shell_word(line.diverted_to)} --"
            yield f"hint: `{log}` shows the commits on {safe(line.diverted_to)}"
