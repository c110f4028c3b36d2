"""Getting a task ready for a run: joining its sandbox, or choosing the level and making the copy.

A sandbox lasts until its last command ends. Each joined command shares one lock until its step is
recorded. The run that started the sandbox takes that lock alone before it ends the sandbox. So a
command either joins in time, and is waited for, or finds the sandbox gone and starts its own.
"""

import os
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any, Literal, cast

from cowtask.lazy import NamedTuple, dataclass
from cowtask.runner.agents.command_line import recognise_as
from cowtask.runner.errors import SandboxError, UsageError
from cowtask.runner.git.private import home
from cowtask.runner.runs import authorities, keys, limits, network, options
from cowtask.runner.runs.options import SandboxOptions
from cowtask.runner.runs.recorder import Recorder
from cowtask.runner.secrets.environment import withhold
from cowtask.runner.state import task_rows
from cowtask.runner.state.locks import Lock
from cowtask.runner.state.state import State
from cowtask.runner.state.task_rows import Options
from cowtask.runner.tasks import branches, freeze, other_vcs, private_git, secrets, steps
from cowtask.runner.tasks.ports import PublishedPort
from cowtask.runner.tasks.task import INSIDE, OpenTask
from cowtask.runner.tasks.workspace import OpenWorkspace
from cowtask.runner.tasks.worktrees import storage
from cowtask.sandbox import disk
from cowtask.sandbox.confine import probe
from cowtask.sandbox.confine.isolation import UNCONFINED, Isolation, named
from cowtask.sandbox.network.rules import Mode, Network
from cowtask.sandbox.spec import Command, Level, Spec

JOINED_LOCK = "joined.lock"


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
    run: int = 0
    """Its number in the task, which `attach` and `stop` take."""
    ports: tuple[PublishedPort, ...] = ()
    """Those that the sandbox publishes."""
    secrets: tuple[str, ...] = ()
    """The keys that this run has given to the proxy, each as `NAME=HOST[,HOST]`."""


class RunRequest(NamedTuple):
    """What to run. All but the functions is plain data that can be handed to another process."""

    argv: Sequence[str]
    title: str | None = None
    sandbox: SandboxOptions = SandboxOptions()
    env: Mapping[str, str | None] | None = None
    timeout: float | None = None
    stdio: tuple[int, int, int] = (0, 1, 2)
    on_start: Callable[[RunStart], None] | None = None
    """For `run` and `run_async` to call. A `Run` does not keep it."""
    start_from: str | None = None
    on_leave: Callable[[Any], None] | None = None
    """Gets the `RunResult` just before this process exits and leaves the sandbox to a fork."""
    detached: tuple[int, int] | None = None
    """The rows and columns of a terminal of its own, which then takes the place of `stdio`."""
    agent: str | None = None
    memory: int | str | None = None
    cpus: float | str | None = None
    processes: int | str | None = None
    disk: int | str | None = None
    idle: float | str | None = None
    budget: int | str | None = None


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
    held_to = limits.in_force(state.settings.limits, request._asdict())
    if any("\0" in word for word in request.argv):
        raise SandboxError("a command's words cannot hold a zero byte")
    recognise_as(request.argv, request.agent)  # A wrong name makes no task.
    found = task_rows.named(state.ledger, name)
    chosen = options.remembered(state, found) | given if found else given
    task = OpenTask(state, found) if found else None
    if joined := bool(task and _join(task, held)):
        assert task is not None
        freeze.refuse_other_origin(
            task, freeze.origin_for(state, request.start_from, task.row.origin)
        )
        level = _joined_level(task, given, request.sandbox.no_sandbox)
    else:
        level = Level(UNCONFINED.shadows[0], UNCONFINED.name)
        if not request.sandbox.no_sandbox:
            is_clone = bool(found and found.shadow == "clone")
            wanted = chosen | {"shadow": shadow} if shadow else chosen
            level = _choose_level(state, wanted, announce=not is_clone)
        if task is None:
            freeze.origin_for(state, request.start_from, None)  # A wrong name makes no task.
            task_rows.add(state.ledger, name)
        task = _take_over(OpenTask.named(state, name), level, request.start_from, held)
        level = Level(task.row.shadow, level.isolation)

    isolation, variables = named(level.isolation), request.env or {}
    recorder = Recorder(
        workspace,
        name,
        request.title,
        request.argv,
        joined=joined,
        detached=bool(request.detached),
        named_agent=request.agent,
        limits=held_to,
    )
    env, withheld = _environment(task, variables, recorder.key_variables)
    folder = _start_folder(task)
    command = Command(tuple(request.argv), folder, env, request.timeout, request.stdio)
    if joined:
        copy = task.copy_folder / "files"
        spec = Spec(state.root, copy, level.isolation, task.home, task.runtime, state.home)
        mode = chosen.get("net", state.settings.net)
        spec = spec._replace(readable=_readable(state, chosen), network=Network(cast(Mode, mode)))
    else:
        storage.before_run(task, level.isolation, env)
        tell = partial(recorder.notifier.asks, aloud=not request.detached)
        spec = network.equip(task, _spec(task, isolation, chosen), variables, tell)
    spec, command = keys.give(
        task,
        spec,
        command,
        variables,
        given=given.get("secrets", ()),
        chosen=chosen.get("secrets", ()),
        joined=joined,
    )
    spec, command = recorder.equip(task, spec, command, variables)
    spec, command = authorities.be_trusted(task, spec, command, joined=joined)
    switch = None if task.row.origin else branches.switch(task)
    start = RunStart(
        task=name,
        how="joined" if joined else "continued" if found else "made",
        shadow=level.shadow,
        isolation=level.isolation,
        network=_network(state, chosen).mode if isolation.confines else "host",
        base_age=max(0.0, time.time() - task.row.frozen_at / 1e9),
        limits=probe.examine(state.home, level).limits if isolation.weakness else (),
        withheld=tuple(name for name in withheld if name not in command.env),
        secrets=tuple(dict.fromkeys(f"{k.name}={','.join(k.sites)}" for k in spec.keys.held)),
        warnings=(switch.warning,) if switch else (),
        begun_on=switch.begun_on if switch else None,
        now_on=switch.now_on if switch else None,
    )
    if joined:
        steps.catch_up(task)
    return Prepared(task, start, command, spec, recorder, given if joined else chosen)


def _join(task: OpenTask, held: ExitStack) -> bool:
    """Whether a sandbox runs. If so, it lasts until `held` is closed. The write lock is held."""
    if not task.running:
        return False
    with ExitStack() as trying:
        trying.enter_context(Lock(task.folder / JOINED_LOCK, shared=True).take())
        task.let_run_finish()
        if not task.running:
            return False
        held.enter_context(trying.pop_all())
        return True


def _take_over(task: OpenTask, level: Level, start_from: str | None, held: ExitStack) -> OpenTask:
    task = freeze.ready_copy(task, level.shadow, start_from)
    steps.end_turn(task)
    held.enter_context(task.run_lock().take())
    task_rows.update(task.state.ledger, task.id, isolation=level.isolation)
    return task.again()


def _joined_level(task: OpenTask, given: Options, no_sandbox: bool) -> Level:
    fixed = {name: value for name, value in given.items() if name not in ("publish", "secrets")}
    if any(task.row.options.get(name) != value for name, value in fixed.items()):
        raise UsageError(
            f"task {task.name} is running, and its sandbox cannot take other options",
            hint="join it without them, or wait for it to end",
        )
    if not (named(task.row.isolation).confines or no_sandbox):
        raise UsageError(f"task {task.name} runs unconfined", hint="join it with `--no-sandbox`")
    return Level(task.row.shadow, task.row.isolation)


def _choose_level(state: State, options: Mapping[str, Any], *, announce: bool) -> Level:
    """With `announce`, it says why a clone takes the place of an overlay that was wanted."""
    settings = state.settings
    wanted = options.get("shadow", settings.shadow), options.get("isolation", settings.isolation)
    level, best = probe.choose(state.home, *wanted), probe.candidates(*wanted)[0]
    if announce and level.shadow != best.shadow:
        state.observer.notice(
            "this task is a clone, which is slower to make than an overlay:"
            f" {probe.examine(state.home, best).why}; `task doctor` says more"
        )
    return level


def _network(state: State, options: Mapping[str, Any]) -> Network:
    hosts = (*state.settings.allow_hosts, *options.get("allow_hosts", ()))
    hosts += tuple(keys.allowed_by(options.get("secrets", ())))
    return Network(options.get("net", state.settings.net), hosts)


def _spec(task: OpenTask, isolation: Isolation, options: Mapping[str, Any]) -> Spec:
    state = task.state
    for folder in (task.home, task.runtime):
        disk.make_folders(folder, 0o700)
    if not isolation.confines:
        from cowtask.runner.git.private.lfs import unlink_from_user

        unlink_from_user(private_git.objects_folder(state))
    return Spec(
        workspace=state.root,
        copy=task.shadow.prepare(secrets.to_hide(task)),
        isolation=isolation.name,
        home=task.home,
        runtime=task.runtime,
        hidden=state.home,
        readable=_readable(state, options),
        network=_network(state, options),
        publish=tuple((outer, inner) for outer, inner in options.get("publish", ())),
        secrets=secrets.of(task),
        temporary=storage.folder(task),
        dotfiles=home.dotfiles(state.root) | other_vcs.dotfiles(state.root),
    )


def _readable(state: State, options: Mapping[str, Any]) -> tuple[Path, ...]:
    paths = (private_git.objects_folder(state), *state.settings.read, *options.get("read", ()))
    return tuple(Path(path) for path in paths if os.path.exists(path))


def _environment(
    task: OpenTask, given: Mapping[str, str | None], keep: Sequence[str] = ()
) -> tuple[dict[str, str], tuple[str, ...]]:
    """The command's variables, and the names of those that were withheld."""
    state = task.state
    if bad := [name for name in given if not name or "=" in name or "\0" in name]:
        raise UsageError(f"{bad[0]!r} cannot name an environment variable")
    if bad := [name for name, value in given.items() if value and "\0" in value]:
        raise UsageError(f"the value of {bad[0]} holds a zero byte, which no variable can")
    kept = {*given, *state.settings.env, *keep}
    variables, withheld = withhold(os.environ, keep=kept, values=secrets.real_values(task))
    if not any(name.startswith("GIT_CONFIG") for name in kept):
        variables = home.variables(state.root, variables)
    variables = other_vcs.variables(variables, kept)
    variables[INSIDE] = task.name
    return variables | {name: v for name, v in given.items() if v is not None}, withheld


def _start_folder(task: OpenTask) -> str:
    """The user's subfolder. A command that was meant for it must not run in another."""
    folder = task.state.subfolder
    if folder and not ((found := task.shadow.find(folder)) and found.stat.is_folder):
        raise UsageError(
            f"the copy of task {task.name} has no folder {folder}",
            hint="run from a folder that the copy has, or bring new folders in with `task sync`",
        )
    return folder
