"""What `task commit` asks on a terminal. Each answer holds only for what was shown before it."""

import os
from typing import Any

from cowtask.runner import (
    CommitResult,
    GitLine,
    Preview,
    Task,
    TaskError,
    Workspace,
    as_previewed,
    preview,
)
from cowtask.runner.cli import changes, references
from cowtask.runner.cli.terminal import cancel, confirm, prompt, safe, say
from cowtask.runner.wording import counted


class Questions:
    """`arguments` follow the answers."""

    def __init__(self, workspace: Workspace, task: Task, arguments: dict[str, Any]) -> None:
        self._workspace, self._task = workspace, task
        self.arguments = {name: value for name, value in arguments.items() if name != "dry_run"}
        # Only the option `--approve` covers a check whose failure nobody has seen.
        self.arguments["despite"] = arguments["despite"] or (None if arguments["approve"] else ())
        self._shown: tuple[str, dict[str, Any]] | None = None
        """The digest of the preview that was last asked about, and its arguments."""

    def commit(self) -> CommitResult:
        self._offer_needs()
        self._ask()
        if self.arguments["squash"] and self.arguments["message"] is None:
            self._edit_message()
        while True:
            result = self._as_shown()
            if not self._goes_on_despite_checks(result):
                return result

    def _preview(self, **changed: Any) -> Preview[CommitResult]:
        return preview(self._task.commit, **self.arguments | changed)

    def _bind(self, shown: Preview[CommitResult]) -> None:
        self.arguments["reviewed"] = shown.result.digest
        self._shown = shown.digest, dict(self.arguments)

    def _as_shown(self) -> CommitResult:
        if self._shown is None:
            return self._task.commit(**self.arguments)
        digest, shown = self._shown

        def commit(dry_run: bool) -> CommitResult:
            # The message may have been edited since, which is no part of what was asked about.
            return self._task.commit(**(shown if dry_run else self.arguments), dry_run=dry_run)

        return as_previewed(digest, commit)

    def _offer_needs(self) -> None:
        if not self.arguments["only"] or self.arguments["with_needs"]:
            return
        # What policy asks about may yet be approved, so its needs count too.
        result = self._preview(approve=True).result
        if result.unmet_needs:
            say(*references.unmet_lines(result.unmet_needs, "would stay in the copy"))
            wanted = confirm("take that too?", True)
            self.arguments |= {"with_needs": wanted, "reviewed": result.digest}

    def _ask(self) -> None:
        """About a rebase, a switched branch and policy."""
        shown = self._preview()
        result = shown.result
        if result.can_rebase and self.arguments["rebase"] is None and not result.begun_on:
            self._offer_rebase(result)
            shown = self._preview()
            result = shown.result
        if result.begun_on and not self.arguments["labels"]:
            # Which labels are left out may vary, and a preview that binds must not.
            self.arguments["labels"] = True
            shown = self._preview()
        asks = any(c.verdict == "ask" for c in result.held) or _asking(result, "held")
        if result.begun_on and (
            asks or result.applied or changes.git_with(result, "applied", "diverted")
        ):
            begun, now = safe(result.begun_on), safe(result.now_on or "")
            say(f"task {result.task} was begun on {begun}, but the workspace is now on {now}")
            if not confirm(f"commit it on {now}?"):
                cancel()
            self._bind(shown)
        if asks:
            self._ask_for_approval(shown)

    def _offer_rebase(self, result: CommitResult) -> None:
        line = next(line for line in result.git if line.diverted_to and not line.repository)
        say(safe(line.note.partition(", so the commits")[0]))
        question = f"rebase the task's {counted(len(line.commits), 'commit')} on it?"
        self.arguments["rebase"] = confirm(question, True)
        if not self.arguments["rebase"]:
            say(f"the commits go to {safe(line.diverted_to)}")

    def _ask_for_approval(self, rest: Preview[CommitResult]) -> None:
        """An approval can free further git work that asks, so its own preview gives that list."""
        whole: Preview[CommitResult] | TaskError
        try:
            whole = self._preview(approve=True, reviewed=rest.result.digest)
            git = _asking(whole.result, "applied", "diverted") or _asking(rest.result, "held")
        except TaskError as error:
            whole, git = error, _asking(rest.result, "held")  # The rest may still go.
        files = [change for change in rest.result.held if change.verdict == "ask"]
        say(f"policy asks about {counted(len(files) + len(git), 'change')}:")
        say(*(f"  {line}" for line in (*map(changes.file_line, files), *changes.git_lines(git))))
        question = "[a]pprove, apply the [r]est, or [c]ancel"
        answer = prompt(question, default="c").strip().lower()
        if answer in ("r", "rest"):
            self._bind(rest)
        elif answer not in ("a", "approve"):
            cancel()
        elif isinstance(whole, TaskError):
            raise whole
        else:
            self.arguments["approve"] = True
            self._bind(whole)

    def _edit_message(self) -> None:
        from cowtask.runner.cli import editor

        result = self._preview().result
        if not (result.landing and result.landing.message):
            return
        advice = "# Lines that start with # are left out. An empty message cancels the commit."
        text = os.fsencode(f"{result.landing.message}\n{advice}\n")
        file = editor.new_draft(self._workspace, "COMMIT_EDITMSG", text)
        try:
            editor.edit(editor.gits(self._workspace.root), file)
            lines = file.read_text(errors="surrogateescape").splitlines()
        finally:
            editor.remove_draft(file)
        if not (message := "\n".join(line for line in lines if not line.startswith("#")).strip()):
            cancel()
        # The agent may go on while the editor is open, and the message is about what was shown.
        self.arguments |= {"message": message, "reviewed": result.digest}

    def _goes_on_despite_checks(self, result: CommitResult) -> bool:
        excused = self.arguments["despite"]
        failed = [check for check in result.checks if not check.passed]
        unseen = [check for check in failed if check.command not in (excused or ())]
        say(*changes.failed_checks(unseen))
        if excused is None or not unseen:
            return False
        self.arguments |= {"reviewed": result.digest, "labels": True}
        despite = [check.command for check in failed]
        shown = self._preview(despite=despite)
        going, git = shown.result, changes.git_with(shown.result, "applied", "diverted")
        say("in spite of that, a commit would take:")
        say(*changes.listing(going.applied, going.moved_folders, everything=True))
        say(*(f"  {line}" for line in changes.git_lines(git, going.applied)))
        if not confirm("commit that? The checks run again"):
            return False
        self.arguments["despite"] = despite
        self._bind(shown)
        return True


def _asking(result: CommitResult, *results: str) -> list[GitLine]:
    return [line for line in changes.git_with(result, *results) if line.verdict == "ask"]
