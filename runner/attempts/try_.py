"""`task try`: making several tasks from one frozen base, and running them side by side."""

import os
import shlex
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext, suppress
from functools import partial

from cowtask.lazy import NamedTuple
from cowtask.runner.agents.command_line import recognise_as
from cowtask.runner.attempts import attempt
from cowtask.runner.attempts.attempt import Carrier, Elsewhere, Order, Watch
from cowtask.runner.attempts.compare import Attempt, Comparison, compare
from cowtask.runner.attempts.states import AttemptProgress
from cowtask.runner.attempts.supervisor import OnProgress, Supervisor
from cowtask.runner.errors import TaskError, UsageError
from cowtask.runner.operations import rm
from cowtask.runner.operations.apply import Apply
from cowtask.runner.operations.fork import copy_task
from cowtask.runner.runs import background, keys, limits, options
from cowtask.runner.runs.setup import RunRequest, RunStart
from cowtask.runner.secrets.environment import withhold
from cowtask.runner.secrets.redactor import Redactor
from cowtask.runner.settings.model import Check
from cowtask.runner.state import attempt_records, bases, task_rows
from cowtask.runner.state.attempt_records import AttemptRecord, Result
from cowtask.runner.state.state import State
from cowtask.runner.state.task_rows import Options
from cowtask.runner.tasks import freeze
from cowtask.runner.tasks.task import OpenTask, check_name, refuse_taken
from cowtask.runner.tasks.workspace import OpenWorkspace, clear_errors
from cowtask.sandbox.confine import probe
from cowtask.sandbox.confine.isolation import UNCONFINED
from cowtask.sandbox.errors import SandboxError
from cowtask.sandbox.spec import USUAL_PORT, Level

NUMBER = "COWTASK_ATTEMPT"
USUAL_COUNT, MOST_ATTEMPTS, USUAL_JOBS = 3, 1000, 16


class TryRequest(NamedTuple):
    """Plain data, which can be handed to another process."""

    name: str
    commands: Sequence[Sequence[str]]
    """The attempts take them in turn."""
    run: RunRequest
    """The options of each run. Its `argv` is not used."""
    attempts: int | None = None
    checks: Sequence[str] = ()
    jobs: int | None = None
    first: bool = False
    elsewhere: Elsewhere | None = None


def try_(
    workspace: OpenWorkspace,
    request: TryRequest,
    *,
    detach: bool,
    dry_run: bool,
    on_start: Callable[[RunStart], None] | None,
    on_progress: OnProgress | None,
) -> Comparison:
    request = _completed(request)
    if dry_run:
        return _foreseen(workspace, request)
    if detach:
        env = {"TERM": os.environ.get("TERM") or "xterm-256color", **(request.run.env or {})}
        run = request.run._replace(env=env, detached=background.terminal_size())
        start = background.detach(workspace, partial(_in_background, request._replace(run=run)))
        if start and on_start:
            on_start(start)
    else:
        _supervise(workspace, request, on_start, on_progress)
    return compare(workspace, [request.name])


def _completed(request: TryRequest) -> TryRequest:
    """With its count and its jobs. What is wrong in any workspace is refused here."""
    commands, jobs = request.commands, request.jobs
    if not commands or any(not each or isinstance(each, str) for each in commands):
        raise UsageError("give each command as a list of its words")
    count = request.attempts
    if count is None:
        count = len(commands) if len(commands) > 1 else USUAL_COUNT
    if not 1 <= count <= MOST_ATTEMPTS:
        raise UsageError(f"a try has from 1 to {MOST_ATTEMPTS:,} attempts, not {count:,}")
    if count % len(commands):
        raise UsageError(
            f"{len(commands)} commands cannot share -n {count} evenly",
            hint=f"leave out -n, or give a multiple of {len(commands)}",
        )
    if jobs is not None and jobs < 1:
        raise UsageError(f"--jobs must be 1 or more, not {jobs}")
    if not all(each.strip() for each in request.checks):
        raise UsageError("a check is empty, so it would pass whatever an attempt did")
    if any("\0" in word for words in (*commands, request.checks) for word in words):
        raise UsageError("a command or a check holds a zero byte, which no argument can")
    check_name(request.name)
    check_name(f"{request.name}-{count}")
    for command in commands:
        recognise_as(command, request.run.agent)
    commands = [tuple(each) for each in commands]
    jobs = min(jobs or (count if request.elsewhere else USUAL_JOBS), count)
    return request._replace(commands=commands, attempts=count, jobs=jobs)


def _orders(state: State, request: TryRequest) -> list[Order]:
    """Refuses what this workspace cannot try."""
    name, run, count = request.name, request.run, request.attempts or 0
    if name in attempt_records.tries(state):
        hint = f"choose another name, or remove them with `task rm {name}`"
        raise UsageError(f"there are already attempts named {name}", hint=hint)
    published = options.given(state, run.sandbox).get("publish", ())
    if count > 1 and (fixed := [pair for pair in published if pair[0] != USUAL_PORT]):
        raise UsageError(
            f"several attempts cannot all have port {fixed[0][0]} of this machine",
            hint=f"`--publish {fixed[0][1]}` gives each a port of its own",
        )
    limits.in_force(state.settings.limits, run._asdict())
    freeze.origin_for(state, run.start_from, None)
    patience = (run.timeout,) if run.timeout else ()
    checks = [Check(each, *patience) for each in request.checks] or state.settings.checks
    orders = [
        Order(
            f"{name}-{number}",
            run._replace(
                argv=request.commands[(number - 1) % len(request.commands)],
                env={**(run.env or {}), NUMBER: str(number)},
                # The task has its origin by then, and the branch may have moved.
                start_from=None,
            ),
            checks,
            # Those of the settings are written for the top.
            state.subfolder if request.checks else "",
        )
        for number in range(1, count + 1)
    ]
    for each in (name, *(order.task for order in orders)):
        refuse_taken(state.ledger, each)
    return orders


def _record(request: TryRequest, order: Order, number: int) -> AttemptRecord:
    run, redact = order.request, Redactor()
    env = dict(run.env or {})
    redact.learn_variables(env)
    # A secret's value is not stored. Later checks get what the variable holds then.
    secret = withhold({name: value for name, value in env.items() if value}, keep=(NUMBER,))[1]
    secret += tuple(env.keys() & keys.names(run.sandbox.secrets or ()))
    given = {name: getattr(run, name) for name in ("memory", "cpus", "processes", "disk")}
    words = [redact(word) for word in run.argv]
    return AttemptRecord(
        name=request.name,
        number=number,
        command=words[2] if len(words) == 3 and words[:2] == ["sh", "-c"] else shlex.join(words),
        checks=order.checks,
        given=given | {"env": env | dict.fromkeys(secret)},
        # Later checks run on this machine.
        jobs=min(request.jobs or 1, USUAL_JOBS if request.elsewhere else MOST_ATTEMPTS),
        check_folder=order.check_folder,
    )


def _foreseen(workspace: OpenWorkspace, request: TryRequest) -> Comparison:
    with _carrier(workspace, request), Apply(workspace, dry_run=True) as apply:
        orders = _orders(apply.state, request)
        _level(apply.state, request, options.given(apply.state, request.run.sandbox))
    attempts = (
        Attempt(task=each.task, state="waiting", command=_record(request, each, number).command)
        for number, each in enumerate(orders, 1)
    )
    checks = tuple(each.command for each in orders[0].checks)
    return Comparison(name=request.name, attempts=tuple(attempts), checks=checks, dry_run=True)


def _carrier(workspace: OpenWorkspace, request: TryRequest) -> AbstractContextManager[Carrier]:
    if request.elsewhere:
        return request.elsewhere.connect(workspace, request.run)
    return nullcontext(attempt.carry_out)


def _level(state: State, request: TryRequest, given: Options) -> Level:
    if request.elsewhere:
        # Nothing runs on this machine, so it needs no sandbox.
        with suppress(SandboxError):
            return probe.choose(state.home, state.settings.shadow, state.settings.isolation)
        return Level("clone", "")
    if request.run.sandbox.no_sandbox:
        return Level(UNCONFINED.shadows[0], UNCONFINED.name)
    shadow = given.get("shadow", state.settings.shadow)
    return probe.choose(state.home, shadow, given.get("isolation", state.settings.isolation))


def _make(
    workspace: OpenWorkspace, request: TryRequest, supervisor: Supervisor, carry_out: Carrier
) -> None:
    """Freeze once and fork the rest. They get their names together, so there are all or none."""
    with Apply(workspace) as apply, ExitStack() as unnamed:
        state, tasks = apply.state, list[OpenTask]()
        orders, given = _orders(state, request), options.given(state, request.run.sandbox)
        level = _level(state, request, given)
        for number, order in enumerate(orders, 1):
            task = unnamed.enter_context(rm.throwaway(state))
            if tasks:
                task = copy_task(apply, tasks[0], task)
            else:
                task_rows.update(state.ledger, task.id, isolation=level.isolation)
                task = freeze.ready_copy(task.again(), level.shadow, request.run.start_from)
            tasks.append(task)
            work = partial(_work, carry_out, order)
            supervisor.add(task, order.task, _record(request, order, number), work)
            state.observer.progress("making attempts", number, len(orders))
        with state.ledger.transaction():
            for task, order in zip(tasks, orders, strict=True):
                bases.record_only_the_base(state.ledger, task.id)
                task_rows.update(state.ledger, task.id, name=order.task)
                # Also for one that never starts, and that the user runs later.
                options.remember(task, given)
        for order in orders:
            OpenTask.named(state, order.task).describe_copy()


def _work(carry_out: Carrier, order: Order, workspace: OpenWorkspace, watch: Watch) -> Result:
    return carry_out(workspace, order, watch)


def _supervise(
    workspace: OpenWorkspace,
    request: TryRequest,
    on_start: Callable[[RunStart], None] | None,
    on_progress: OnProgress | None,
) -> None:
    """`on_start` is called once. In the background, all that need not wait have started by then."""
    jobs = request.jobs or 1

    def tick(progress: tuple[AttemptProgress, ...]) -> None:
        nonlocal on_start
        entrants = supervisor.entrants
        settled = all(each.watch.start or each.ended for each in entrants[:jobs])
        start = next((each.watch.start for each in entrants if each.watch.start), None)
        if on_start and start and (settled or request.elsewhere or not request.run.detached):
            on_start(start)
            on_start = None
        if on_progress:
            on_progress(progress)

    with (
        clear_errors(),
        _carrier(workspace, request) as carry_out,
        Supervisor(workspace) as supervisor,
    ):
        _make(workspace, request, supervisor, carry_out)
        supervisor.run(jobs, first=request.first, on_progress=tick)
    entrants = supervisor.entrants
    if (error := entrants[0].refusal) and all(e.refusal and not e.watch.start for e in entrants):
        # The options are at fault, and the name should be free for the next try.
        with suppress(TaskError):
            names = [each.name for each in entrants]
            rm.remove_tasks(
                workspace, names, committed=False, older_than=None, dry_run=False, force=False
            )
        raise error


def _in_background(
    request: TryRequest, workspace: OpenWorkspace, starter: background.Starter
) -> None:
    def running(start: RunStart | None) -> None:
        starter.tell("running", start, last=True)

    _supervise(workspace, request, running, None)
    running(None)
