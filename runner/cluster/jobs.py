"""Turning the orders of a try into jobs for workers, with no masked value in them."""

import os
import threading
from collections.abc import Mapping

from cowtask.runner.attempts.attempt import Order
from cowtask.runner.attempts.try_ import NUMBER
from cowtask.runner.cluster.listing import Listing, masked_values
from cowtask.runner.cluster.messages import Job
from cowtask.runner.errors import TaskError, UsageError
from cowtask.runner.settings.model import Settings
from cowtask.runner.state.task_rows import Options
from cowtask.runner.tasks.task import OpenTask
from cowtask.runner.tasks.workspace import OpenWorkspace


class Jobs:
    """The attempts of a try have one base, so the first to come lists it for all."""

    def __init__(
        self, settings: Settings, given: Options, setup: str | None, variables: Mapping[str, str]
    ) -> None:
        self._settings, self._given, self._setup = settings, given, setup
        self.variables = variables
        self._token, self._listing_once = os.urandom(8).hex(), threading.Lock()
        self._listing: Listing | TaskError | None = None
        self._masked: frozenset[bytes] = frozenset()

    def prepare(self, workspace: OpenWorkspace, order: Order) -> tuple[Job, Listing]:
        listing = self._listed(workspace, order.task)
        run, settings, given = order.request, self._settings, self._given
        self._refuse_masked(order)
        limits = {name: value for name, value in settings.limits._asdict().items() if value}
        for name in settings.limits._fields:
            if (value := getattr(run, name)) is not None:
                limits[name] = value
        job = Job(
            token=self._token,
            base=listing.base,
            subfolder=workspace.subfolder,
            setup=self._setup,
            argv=list(run.argv),
            title=run.title,
            agent=run.agent,
            env={**self.variables, NUMBER: (run.env or {})[NUMBER] or ""},
            timeout=run.timeout,
            limits=limits,
            # The settings for these two describe the user's machine.
            shadow=given.get("shadow"),
            isolation=given.get("isolation"),
            net=given.get("net", settings.net),
            allow_hosts=[*settings.allow_hosts, *given.get("allow_hosts", ())],
            secrets=list(given.get("secrets", ())),
            checks=list(order.checks),
            check_folder=order.check_folder,
        )
        return job, listing

    def _listed(self, workspace: OpenWorkspace, name: str) -> Listing:
        with self._listing_once:
            if self._listing is None:
                try:
                    with workspace.reading() as state:
                        task = OpenTask.named(state, name)
                        self._masked = masked_values(task)
                        self._listing = Listing(task, self._masked)
                except TaskError as error:
                    self._listing = error
        if isinstance(self._listing, TaskError):
            raise self._listing
        return self._listing

    def _refuse_masked(self, order: Order) -> None:
        texts = {f"the variable {name}": value for name, value in self.variables.items()} | {
            "the command": "\0".join(order.request.argv),
            "the title": order.request.title or "",
            "a check": "\0".join(each.command for each in order.checks),
            "the command of --setup": self._setup or "",
        }
        for what, text in texts.items():
            if any(value in os.fsencode(text) for value in self._masked):
                raise UsageError(
                    f"{what} holds the real value of a masked secret, which never travels",
                    hint="give the workers a key of their own",
                )
