"""How a task's latest run stands. It reads a few small files, and never the copy."""

import math

from cowtask.lazy import dataclass
from cowtask.runner.state import run_records, turns
from cowtask.runner.state.run_records import RunRecord
from cowtask.runner.tasks.ports import PublishedPort, published
from cowtask.runner.tasks.task import OpenTask


@dataclass(frozen=True, kw_only=True)
class LatestRun:
    """Of several commands in one sandbox, it is the agent's rather than the server's."""

    title: str
    agent: str | None
    started: float
    ended: float | None
    """None while it runs, and if it was killed before it could tell."""
    running: bool
    """Whether this command runs. A server may go on beside one that has ended."""
    serving: bool
    """Whether it only serves, and so holds no turn open."""
    asking: bool
    """Whether its agent waits for an answer in the middle of a turn."""
    detached: bool
    exit_code: int | None
    interrupted: bool
    """A hang-up, a kill or a reboot ended it."""
    stopped: bool
    """`task stop` or Ctrl-C ended it."""
    resume: str | None
    """If it ended and did not succeed, the command that resumes its agent or starts it again."""
    ports: tuple[PublishedPort, ...]
    """Those that the task's sandbox publishes now."""
    limit: str | None = None
    """The one that has ended it: memory, cpus, processes, disk, idle or budget."""


def latest_run(task: OpenTask) -> LatestRun | None:
    """None if the task has not run, or only under a release that kept no record of runs."""
    records = run_records.every(task.folder)
    if (record := foremost(records)) is None:
        return None
    owner = run_records.owner(records) or record
    running, cut_short = record.ending is None, record.ending in ("interrupted", "stopped")
    return LatestRun(
        title=record.title,
        agent=record.agent,
        started=record.started,
        ended=record.ended,
        running=running,
        serving=running and record.serving and task.activity != "working",
        asking=running and run_records.question(task.folder).exists(),
        detached=record.detached,
        exit_code=record.exit_code,
        interrupted=record.ending == "interrupted",
        stopped=record.ending == "stopped",
        resume=resume(task, record) if cut_short or record.exit_code else None,
        ports=published(owner.ports) if owner.ports and task.mounted else (),
        limit=record.limit,
    )


def foremost(records: list[RunRecord]) -> RunRecord | None:
    """The run that says most about the task: one at work, an agent's that ended, a server's."""
    newest_start = max((record.started for record in records), default=0.0)

    def rank(record: RunRecord) -> tuple[object, ...]:
        ended = record.ended or math.inf
        running = record.ending is None
        # A run that was over before the newest one began is history.
        current = ended >= newest_start
        if record.serving:
            return current, 1 if running else -1, False, ended, record.number
        # A quick command beside a server says less than that the server runs.
        notable = record.agent or (record.detached and record.ending != "stopped")
        weight = 3 if running else 2 if notable else 0
        return current, weight, bool(record.agent), ended, record.number

    return max(records, key=rank, default=None)


def resume(task: OpenTask, record: RunRecord) -> str:
    import shlex

    from cowtask.runner.agents.known import AGENTS

    # The hooks also tell of an agent that a shell or a script has started.
    turn = turns.newest_with_session(task.state.ledger, task.id, record.agent, record.started)
    name, session = (turn.agent, turn.session) if turn else (record.agent, None)
    words = record.command
    if name in AGENTS and not record.serving:
        words = [name, *AGENTS[name].resume(session)]
    return shlex.join(("task", "run", task.name, *["--detach"] * record.detached, "--", *words))
