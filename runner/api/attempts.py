"""The methods of a workspace for trying a command several times and comparing the results."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Unpack

from cowtask.lazy import replace
from cowtask.runner.api.task import as_list
from cowtask.runner.errors import UsageError
from cowtask.runner.tasks.workspace import OpenWorkspace
from cowtask.runner.wording import some

if TYPE_CHECKING:
    from cowtask.runner.api.arguments import DetachedArguments
    from cowtask.runner.attempts.compare import Comparison
    from cowtask.runner.attempts.states import AttemptProgress
    from cowtask.runner.runs.allow import HostAnswer
    from cowtask.runner.runs.setup import RunStart
    from cowtask.runner.runs.stop import Stopped


class Attempts:
    _workspace: OpenWorkspace

    def try_(
        self,
        name: str,
        *commands: Sequence[str],
        count: int | None = None,
        checks: Sequence[str] = (),
        jobs: int | None = None,
        first: bool = False,
        on: str | None = None,
        setup: str | None = None,
        detach: bool = False,
        dry_run: bool = False,
        on_start: Callable[[RunStart], None] | None = None,
        on_progress: Callable[[tuple[AttemptProgress, ...]], None] | None = None,
        **arguments: Unpack[DetachedArguments],
    ) -> Comparison:
        """Make the tasks NAME-1 and so on from one base, run and check them, and compare them.

        They take the commands in turn. `count` is 3 for one command, and else one for each.
        `on_start` is called once, and `on_progress` several times a second, on this thread.
        With `detach` it returns once the first have started, and a process of its own goes on.
        With `on`, the address of a Dask scheduler, they run on its workers. `setup` is then a
        shell command that each worker runs once for this base.
        """
        from cowtask.runner.attempts.try_ import TryRequest, try_
        from cowtask.runner.cluster.options import cluster_for
        from cowtask.runner.runs.setup import RunRequest

        run = RunRequest((), **arguments)
        cluster = cluster_for(on, setup, run)
        request = TryRequest(name, commands, run, count, as_list(checks), jobs, first, cluster)
        return try_(
            self._workspace,
            request,
            detach=detach,
            dry_run=dry_run,
            on_start=on_start,
            on_progress=on_progress,
        )

    def tries(self) -> dict[str, list[str]]:
        """The tasks of each try, by its name. The newest comes last."""
        from cowtask.runner.state import attempt_records

        if not self._workspace.known:
            return {}
        with self._workspace.reading() as state:
            return attempt_records.tries(state)

    def _refuse_try(self, name: str) -> None:
        if tasks := self.tries().get(name):
            hint = f"name one of its attempts, {some(tasks)}; `task compare {name}` shows them"
            raise UsageError(f"{name} is a try, not a task", hint=hint)

    def compare(
        self,
        names: Sequence[str] = (),
        *,
        check: bool = False,
        dry_run: bool = False,
        on_progress: Callable[[tuple[AttemptProgress, ...]], None] | None = None,
    ) -> Comparison:
        """These tasks or tries side by side; by default the newest try.

        With `check`, their checks are run again first.
        """
        from cowtask.runner.attempts.compare import compare, task_names

        if dry_run and not check:
            raise UsageError("--dry-run needs --check, since a comparison alone changes nothing")
        names = as_list(names)
        if (self._workspace.home / "editor").exists():
            from cowtask.runner.operations.path import take_saves

            for each in task_names(self._workspace, names):
                take_saves(self._workspace, each, writes=False, dry_run=dry_run)
        if not (check and self._workspace.known):
            return compare(self._workspace, names)
        from cowtask.runner.attempts.recheck import recheck

        checks = recheck(self._workspace, names, dry_run=dry_run, on_progress=on_progress)
        return replace(compare(self._workspace, names), checks=checks, dry_run=dry_run)

    def allow_attempts(
        self,
        name: str,
        host: str,
        *,
        deny: bool = False,
        always: bool = False,
        dry_run: bool = False,
    ) -> HostAnswer:
        """`Task.allow` for all attempts of a try, also those that wait for their turn."""
        from cowtask.runner.runs.allow import allow

        if not (tasks := self.tries().get(name)):
            raise UsageError(f"there are no attempts named {name}")
        answer = partial(allow, self._workspace, host=host, deny=deny, always=always)
        # First a dry run, so that one refusal leaves all as they were.
        answers = [answer(task, dry_run=True) for task in tasks]
        for task in () if dry_run else tasks:
            answer(task, dry_run=False)
        asked = tuple(question for each in answers for question in each.answered)
        return replace(answers[0], task=name, answered=asked, dry_run=dry_run)

    def stop_tasks(self, names: Sequence[str], *, dry_run: bool = False) -> tuple[Stopped, ...]:
        """`Task.stop` for several at once. The name of a try stands for its attempts."""
        from cowtask.runner.attempts.stop import stop_tasks

        return stop_tasks(self._workspace, as_list(names), dry_run=dry_run)
