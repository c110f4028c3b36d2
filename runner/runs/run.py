"""Running a command in a task: get the copy ready, start or join its sandbox, record the steps."""

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import AsyncExitStack, ExitStack
from dataclasses import dataclass
from functools import partial
from types import MappingProxyType
from typing import Any, Literal, NamedTuple

from anyio import CancelScope
from anyio.to_thread import run_sync

from cowtask.runner.errors import UsageError
from cowtask.runner.operations import upkeep
from cowtask.runner.runs import launching
from cowtask.runner.runs.launching import SandboxOptions
from cowtask.runner.runs.recorder import Recorder
from cowtask.runner.tasks import freezing, rows, steps
from cowtask.runner.tasks.opened import OpenTask
from cowtask.runner.tasks.session import Site, clear_errors
from cowtask.sandbox.confine import probe, session
from cowtask.sandbox.errors import MountError
from cowtask.sandbox.network.rules import Visit
from cowtask.sandbox.spec import Command, Exit, Level, Spec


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


@dataclass(frozen=True, kw_only=True)
class RunResult:
    """How a run ended. Its changes are kept, whatever the exit code."""

    start: RunStart
    exit_code: int
    seconds: float
    timed_out: bool
    error: str | None
    """Why the command could not be started, or that its sandbox ended under it."""
    hint: str | None
    refused: tuple[str, ...]
    """The hosts that this run was refused, as `allow_hosts` takes them."""


class Request(NamedTuple):
    argv: Sequence[str]
    title: str | None = None
    sandbox: SandboxOptions = SandboxOptions()
    env: Mapping[str, str | None] = MappingProxyType({})
    timeout: float | None = None
    stdio: tuple[int, int, int] = (0, 1, 2)
    on_start: Callable[[RunStart], None] | None = None


class _Held(NamedTuple):
    """Locks, by how long they are kept."""

    starting: ExitStack
    """The write lock, until the sandbox can be joined."""
    mounted: ExitStack
    running: ExitStack


class _Launch(NamedTuple):
    start: RunStart
    command: Command
    spec: Spec
    recorder: Recorder
    remember: Callable[[], None]
    """Keeps the options for later runs, once they have proved to work."""


async def run(site: Site, name: str, request: Request) -> RunResult:
    if not request.argv or isinstance(request.argv, str):
        raise UsageError("give the command as a list of its words")
    with clear_errors():
        try:
            return await _run(site, name, request, None)
        except MountError as error:
            if request.sandbox.shadow == "overlay":
                raise
            site.observer.notice(f"{error.message}; using a clone instead")
            return await _run(site, name, request, "clone")


async def _run(site: Site, name: str, request: Request, shadow: str | None) -> RunResult:
    with ExitStack() as running, ExitStack() as mounted, ExitStack() as starting:
        held = _Held(starting, mounted, running)
        launch = await run_sync(_prepare, site, name, request, shadow, held)
        joined, recorder = launch.start.how == "joined", launch.recorder
        traffic: Sequence[Visit] = ()
        began = None
        try:
            async with AsyncExitStack() as stack:
                sandbox = None
                if not joined:
                    opening = session.open_sandbox(
                        launch.spec, launch.command, listen=recorder.listen
                    )
                    sandbox = await stack.enter_async_context(opening)
                    launch.remember()
                    await stack.enter_async_context(recorder.recording())
                starting.close()
                if request.on_start:
                    request.on_start(launch.start)
                began = time.monotonic()
                if sandbox:
                    ended = await sandbox.run()
                    traffic = sandbox.traffic
                else:
                    ended = await session.join(launch.spec.runtime, launch.command)
                seconds = time.monotonic() - began
                if ended.error:
                    recorder.could_not_start()
        finally:
            starting.close()
            mounted.close()
            if began is not None:
                with CancelScope(shield=True):
                    await run_sync(_finish, site, launch, traffic)
    return RunResult(
        start=launch.start,
        exit_code=ended.code,
        seconds=seconds,
        timed_out=ended.timed_out,
        error=ended.error,
        hint=_hint(ended, launch),
        refused=tuple(visit.target for visit in traffic if not visit.allowed),
    )


def _prepare(site: Site, name: str, request: Request, shadow: str | None, held: _Held) -> _Launch:
    state = held.starting.enter_context(site.writing())
    given = launching.given_options(state, request.sandbox)
    found = rows.find(state.ledger, "name = ?", name)
    options = (launching.remembered_options(state, found[0].facts) if found else {}) | given
    task = OpenTask(state, found[0]) if found else None
    if task and not task.mounted:
        task.run_lock().take().release()  # A run that has just ended is recording its last step.
    if joined := bool(task and task.running):
        assert task is not None
        level = _joined_level(task, given, request.sandbox.no_sandbox)
    else:
        level = Level("clone", "none")
        if not request.sandbox.no_sandbox:
            level = launching.choose_level(state, options | ({"shadow": shadow} if shadow else {}))
        if task is None:
            rows.add(state.ledger, name)
        task = _take_over(OpenTask.named(state, name), level, held)
        level = Level(task.row.shadow, level.isolation)
    recorder = Recorder(site, name, request.title, request.argv, joined=joined)
    env, withheld = launching.environment(task, request.env, recorder.key_variables)
    folder = launching.start_folder(task)
    command = Command(tuple(request.argv), folder, env, request.timeout, request.stdio)
    if joined:
        spec = Spec(
            state.root, task.copy_folder, level.isolation, task.home, task.runtime, state.home
        )
    else:
        spec = launching.spec(task, level.isolation, options)
    spec, command = recorder.equip(task, spec, command, request.env)
    start = RunStart(
        task=name,
        how="joined" if joined else "continued" if found else "made",
        shadow=level.shadow,
        isolation=level.isolation,
        network="host" if level.isolation == "none" else launching.network(state, options).mode,
        base_age=max(0.0, time.time() - task.row.frozen_at / 1e9),
        limits=() if level.isolation == "bubblewrap" else probe.levels(state.home)[level].limits,
        withheld=withheld,
    )
    recorder.begin(task, held.running)
    facts = {"options": options, "settings": launching.settings_in_force(state)}
    remember = partial(rows.set_facts, state.ledger, task.id, **facts)
    return _Launch(start, command, spec, recorder, remember)


def _take_over(task: OpenTask, level: Level, held: _Held) -> OpenTask:
    task = freezing.ready_copy(task, level.shadow)
    steps.end_turn(task)
    held.running.enter_context(task.run_lock().take())
    held.mounted.enter_context(task.mount_lock().take())
    rows.update(task.state.ledger, task.id, isolation=level.isolation)
    return task.again()


def _joined_level(task: OpenTask, given: dict[str, Any], no_sandbox: bool) -> Level:
    if any(task.row.facts.get("options", {}).get(name) != value for name, value in given.items()):
        raise UsageError(
            f"task {task.name} is running, and its sandbox cannot take other options",
            hint="join it without them, or wait for it to end",
        )
    if task.row.isolation == "none" and not no_sandbox:
        raise UsageError(f"task {task.name} runs unconfined", hint="join it with `--no-sandbox`")
    return Level(task.row.shadow, task.row.isolation)


def _finish(site: Site, launch: _Launch, traffic: Sequence[Visit]) -> None:
    launch.recorder.settle()
    with site.recording(launch.start.task) as task:
        if traffic:
            known = {
                tuple(visit[:2]): visit for visit in (*task.row.facts.get("visits", ()), *traffic)
            }
            rows.set_facts(task.state.ledger, task.id, visits=list(known.values())[-500:])
        launch.recorder.finish(task)
    with site.open() as state, state.write_lock() as lock:
        if lock.attempt():
            state.hold(lock)
            upkeep.trim_if_large(state)


def _hint(ended: Exit, launch: _Launch) -> str | None:
    if ended.not_found and launch.start.isolation != "none":
        return "if it is installed outside the usual places, show it to the task with `--read PATH`"
    return None
