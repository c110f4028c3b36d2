"""The board of all tasks, and what it offers for their runs: watching, answering, stopping."""

from typing import Any

from starlette.routing import Route

from cowtask.runner import HostAnswer, StaleReviewError, Workspace
from cowtask.runner.web.requests import Number, Selectors, action, route
from cowtask.runner.web.styles import pieces
from cowtask.runner.web.views import PageViews


def routes(workspace: Workspace, views: PageViews) -> list[Route]:
    def board() -> dict[str, Any]:
        tasks, tries = views.tasks()["tasks"], workspace.tries()
        # No run of its own tells that an attempt waits for its turn, or what its checks said.
        states = {
            each.task: each.state for name in tries for each in workspace.compare([name]).attempts
        }
        for each in tasks:
            name = each["task"]
            each["attempt"] = states.get(name)
            each["has_screen"] = bool(workspace.task(name).detached_runs())
        return {"tasks": tasks, "tries": list(tries.items())}

    def screen(task: str, run: int | None = None) -> dict[str, Any]:
        shown = vars(workspace.task(task).screen(run=run)).copy()
        return shown | {"lines": [pieces(line) for line in shown.pop("styled")]}

    def stop(tasks: list[str], dry_run: bool, run: int | None = None) -> dict[str, Any]:
        if run is None:
            stopped = workspace.stop_tasks(tasks, dry_run=dry_run)
        else:
            stopped = tuple(workspace.task(each).stop(run=run, dry_run=dry_run) for each in tasks)
        # An attempt goes from stage to stage by itself, which must not void the preview.
        return {
            "attempts": [each.task for each in stopped if each.attempt],
            "runs": [
                {"task": each.task, "run": own.run, "title": own.title}
                for each in stopped
                for own in each.runs
                if not each.attempt
            ],
        }

    def allow(task: str, host: str, private: bool = False, deny: bool = False) -> HostAnswer:
        """`private` is what the page showed, which may be the question before the present one."""
        opened = workspace.task(task)
        if not (deny or private):
            answered = opened.allow(host, dry_run=True).answered
            if any(question.private for question in answered):
                message = f"{host} is on your own machine or network"
                raise StaleReviewError(message, hint="read the question again")
        return opened.allow(host, deny=deny)

    def allow_always(task: str, host: str, **options: bool) -> HostAnswer:
        return workspace.task(task).allow(host, always=True, **options)

    return [
        route("allow", allow, "task host", "private deny", host=str, private=bool, deny=bool),
        action("allow-always", allow_always, "task host deny", host=str, deny=bool),
        route("board", board),
        route("screen", screen, "task", "run", run=Number),
        action("stop", stop, "tasks", "run", tasks=Selectors, run=Number),
    ]
