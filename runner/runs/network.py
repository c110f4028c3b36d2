"""What a run's network needs beyond its mode and patterns: whom to ask, and the registries."""

import os
from collections.abc import Callable, Mapping
from functools import cache

from cowtask.runner.state import task_rows
from cowtask.runner.tasks.task import OpenTask
from cowtask.sandbox.confine.registries import UserSettings
from cowtask.sandbox.network.rules import Asking
from cowtask.sandbox.spec import Spec

_FIRST_FREE_PORT = 1024


def equip(
    task: OpenTask, spec: Spec, given: Mapping[str, str | None], tell: Callable[[str], None]
) -> Spec:
    """`given` are the variables of `--env`. `tell` gets each host that the user is asked about."""
    network = spec.network
    if network.mode == "ask":
        from cowtask.runner.tasks import questions

        answers = questions.own_answers(task), questions.shared_answers(task.state.home)
        # A commit's checks run in a task that is not listed, so nobody could answer.
        seconds = (
            0 if task.name.startswith(task_rows.THROWAWAY) else task.state.settings.ask_timeout
        )
        asking = Asking(questions.questions_file(task), answers, seconds, tell)
        network = network._replace(asking=asking)
    if network.mode == "public":
        env = os.environ | {name: value for name, value in given.items() if value is not None}
        settings = UserSettings(env, str(spec.workspace))
        registries = cache(settings.registries)
        # A command's own localhost bypasses the proxy, so these must be known from the start.
        local = {r.port for r in registries() if r.is_local} if settings.name_loopback() else set()
        taken = {*network.local_ports(), *(inner for _, inner in spec.publish)}
        ports = tuple(sorted(port for port in local - taken if port >= _FIRST_FREE_PORT))
        network = network._replace(registries=registries, registry_ports=ports)
    return spec._replace(network=network)
