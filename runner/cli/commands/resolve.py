"""`task resolve`."""

import os
import subprocess
from pathlib import Path
from typing import TYPE_CHECKING

from cowtask.runner import TaskError, UsageError
from cowtask.runner.cli import editor, options, outcome
from cowtask.runner.cli.commands import command, open_workspace
from cowtask.runner.cli.declaration import argument, option
from cowtask.sandbox import disk

if TYPE_CHECKING:
    from cowtask.runner import ConflictVersions, Outcome, Task, Workspace


@command(
    "resolve",
    "task resolve cart.py --take task",
    "task resolve fix cart.py::Cart.total --take mine",
    "task resolve cart.py",
)
@argument("words", metavar="[TASK] PATH...", nargs=-1, required=True)
@option(
    "--take",
    choices=["task", "mine"],
    help="The side that wins where both changed the same. Without it, your merge tool opens.",
)
@options.writes
def resolve(
    words: tuple[str, ...], take: str | None, dry_run: bool, force: bool, as_json: bool
) -> None:
    """Settle a conflict in a file, a PATH::SYMBOL or a PATH::#HUNK.

    This changes only the copy. What is not in conflict stays, from both sides.
    """
    workspace = open_workspace()
    named = len(words) > 1 and words[0] in workspace.task_names()
    task, paths = workspace.task(words[0] if named else None), words[named:]
    if take:
        result = task.resolve(paths, take, dry_run=dry_run, force=force)
    elif len(paths) > 1:
        raise UsageError("a merge tool takes one file at a time", hint="name one, or pass `--take`")
    else:
        conflict = task.conflict(paths[0])
        if dry_run:
            result = task.resolve_with(conflict, conflict.task or b"", dry_run=True)
        else:
            result = _by_hand(workspace, task, conflict, force)
    outcome.report(result, as_json)


def _by_hand(
    workspace: "Workspace", task: "Task", conflict: "ConflictVersions", force: bool
) -> "Outcome":
    first = conflict.marked or conflict.task or b""
    file = editor.new_draft(workspace, os.path.basename(conflict.path), first)
    try:
        listed = editor.git_setting(
            workspace.root, "config", "-z", "--get-regexp", "^merge(tool)?[.]"
        )
        settings = [entry.partition("\n") for entry in listed.split("\0") if entry]
        if any(key == "merge.tool" for key, _, _ in settings):
            _merge_tool(file, conflict, [f"{k}={v}" if equals else k for k, equals, v in settings])
        elif conflict.marked is None:
            hint = "pass `--take task` or `--take mine`, or set git's `merge.tool`"
            raise UsageError(f"{conflict.path} is binary, so no editor can merge it", hint=hint)
        else:
            editor.edit(editor.chosen(), file)
        if not file.is_file():
            raise TaskError(
                "the merge tool deleted the file", hint="`--take` can choose a deletion"
            )
        result = task.resolve_with(conflict, file.read_bytes(), force=force)
    except TaskError as error:
        if file.is_file() and file.read_bytes() != first:
            error.hint = "; ".join(filter(None, (f"your text is kept in {file}", error.hint)))
        else:
            editor.remove_draft(file)
        raise
    editor.remove_draft(file)
    return result


def _merge_tool(file: Path, conflict: "ConflictVersions", settings: list[str]) -> None:
    """`git mergetool` knows how to start every tool, so it gets a repository with this conflict."""
    env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    env |= {name: value for name, value in os.environ.items() if name.startswith("GIT_CONFIG")}

    def git(*arguments: str, given: bytes = b"") -> bytes:
        done = subprocess.run(
            ["git", *arguments],
            cwd=file.parent,
            env=env,
            input=given,
            capture_output=True,
            check=False,
        )
        if done.returncode:
            raise TaskError(
                f"git could not prepare the merge tool: {os.fsdecode(done.stderr).strip()}"
            )
        return done.stdout.strip()

    git("init", "--quiet", "--template=")
    # The file may be a `.gitattributes` of the task's. These attributes outrank any that it sets.
    disk.make_folders(file.parent / ".git/info")
    disk.write_file(file.parent / ".git/info/attributes", b"* -text -filter -ident\n")
    rows = b""
    for stage, data in enumerate((conflict.base, conflict.mine, conflict.task), 1):
        if data is not None or stage > 1:
            oid = git("hash-object", "-w", "--no-filters", "--stdin", given=data or b"")
            rows += b"100644 %b %d\t%b\0" % (oid, stage, os.fsencode(file.name))
    git("update-index", "-z", "--index-info", given=rows)
    given = (word for each in (*settings, f"core.hooksPath={os.devnull}") for word in ("-c", each))
    if editor.hand_over(["git", *given, "mergetool", "--no-prompt"], file.parent, env):
        raise TaskError(f"the merge tool did not resolve {conflict.path}, so nothing was changed")
