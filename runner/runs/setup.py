"""Getting a task ready for a run: its level, its copy, and what its sandbox is to be."""

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from types import MappingProxyType
from typing import Literal, NamedTuple

from cowtask.runner.errors import UsageError
from cowtask.runner.runs import joins, launch, options
from cowtask.runner.runs.options import SandboxOptions
from cowtask.runner.runs.recorder import Recorder
from cowtask.runner.state import task_rows
from cowtask.runner.state.state import State
from cowtask.runner.state.task_rows import Options
from cowtask.runner.tasks import branches, freeze, steps
from cowtask.runner.tasks.task import OpenTask
from cowtask.runner.tasks.workspace import OpenWorkspace
from cowtask.runner.tasks.worktrees import storage
from cowtask.sandbox.confine import probe
from cowtask.sandbox.spec import Command, Level, Spec


@dataclass(frozen=True, kw_only=True)
class RunStart:
    """How a run begins."""

    task: str
    how: Literal["made", "continued", "joined"]
    shadow: str
    isolation: str
    network: str
    base_age: float
    """Seconds since the task's base was frozen."""
    limits: tuple[str, ...]
    """What this level does not stop, if it is not the best."""
    withheld: tuple[str, ...]
    """The environment variables that the command does not get."""
    warnings: tuple[str, ...] = ()
    """What to know before the command works, such as that the workspace is on another branch."""
    begun_on: str | None = None
    """The branch that the task was begun on, if the workspace has left it."""
    now_on: str | None = None
    """Then, the branch that the workspace is on."""


class RunRequest(NamedTuple):
    argv: Sequence[str]
    title: str | None = None
    sandbox: SandboxOptions = SandboxOptions()
    env: Mapping[str, str | None] = MappingProxyType({})
    timeout: float | None = None
    stdio: tuple[int, int, int] = (0, 1, 2)
    on_start: Callable[[RunStart], None] | None = None


class Prepared(NamedTuple):
    task: OpenTask
    start: RunStart
    command: Command
    spec: Spec
    recorder: Recorder
    options: Options
    """What the task is to remember of this run's options."""


def prepare(
    state: State,
    workspace: OpenWorkspace,
    name: str,
    request: RunRequest,
    shadow: str | None,
    held: ExitStack,
) -> Prepared:
    """The write lock is held. `held` gains the locks to keep until the last step is recorded."""
    given = options.given(state, request.sandbox)
    found = task_rows.named(state.ledger, name)
    chosen = options.remembered(state, found) | given if found else given
    task = OpenTask(state, found) if found else None
    if joined := bool(task and joins.join(task, held)):
        assert task is not None
        level = _joined_level(task, given, request.sandbox.no_sandbox)
    else:
        level = Level("clone", "none")
        if not request.sandbox.no_sandbox:
            level = launch.choose_level(state, chosen | {"shadow": shadow} if shadow else chosen)
        if task is None:
            task_rows.add(state.ledger, name)
        task = _take_over(OpenTask.named(state, name), level, held)
        level = Level(task.row.shadow, level.isolation)

    recorder = Recorder(workspace, name, request.title, request.argv, joined=joined)
    env, withheld = launch.environment(task, request.env, recorder.key_variables)
    folder = launch.start_folder(task)
    command = Command(tuple(request.argv), folder, env, request.timeout, request.stdio)
    if joined:
        spec = Spec(
            state.root, task.copy_folder, level.isolation, task.home, task.runtime, state.home
        )
    else:
        storage.before_run(task, level.isolation, env)
        spec = launch.spec(task, level.isolation, chosen)
    spec, command = recorder.equip(task, spec, command, request.env)
    switch = branches.switch(task)
    start = RunStart(
        task=name,
        how="joined" if joined else "continued" if found else "made",
        shadow=level.shadow,
        isolation=level.isolation,
        network="host" if level.isolation == "none" else launch.network(state, chosen).mode,
        base_age=max(0.0, time.time() - task.row.frozen_at / 1e9),
        limits=() if level.isolation == "bubblewrap" else probe.levels(state.home)[level].limits,
        withheld=withheld,
        warnings=(switch.warning,) if switch else (),
        begun_on=switch.begun_on if switch else None,
        now_on=switch.now_on if switch else None,
    )
    recorder.begin(task)
    return Prepared(task, start, command, spec, recorder, chosen)


def _take_over(task: OpenTask, level: Level, held: ExitStack) -> OpenTask:
    task = freeze.ready_copy(task, level.shadow)
    steps.end_turn(task)
    held.enter_context(task.run_lock().take())
    task_rows.update(task.state.ledger, task.id, isolation=level.isolation)
    return task.again()


def _joined_level(task: OpenTask, given: Options, no_sandbox: bool) -> Level:
    if any(task.row.options.get(name) != value for name, value in given.items()):
        raise UsageError(
            f"task {task.name} is running, and its sandbox cannot take other options",
            hint="join it without them, or wait for it to end",
        )
    if task.row.isolation == "none" and not no_sandbox:
        raise UsageError(f"task {task.name} runs unconfined", hint="join it with `--no-sandbox`")
    return Level(task.row.shadow, task.row.isolation)
