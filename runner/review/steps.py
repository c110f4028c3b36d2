"""A task's turns and steps, and a workspace's checkpoints."""

import shlex
from collections.abc import Collection, Mapping
from typing import Literal

from cowtask.lazy import dataclass, replace
from cowtask.runner.changes.labels import ChangedSymbol, FileChange, described, label
from cowtask.runner.changes.moves import listing
from cowtask.runner.patch import Change
from cowtask.runner.review.rolled_back import Discard, discards
from cowtask.runner.state import records, turns
from cowtask.runner.state.records import Record, Recorded
from cowtask.runner.state.state import State
from cowtask.runner.tasks.masked_patches import checkpoint_patch
from cowtask.runner.tasks.task import OpenTask


@dataclass(frozen=True, kw_only=True)
class StepFile:
    """What a step did to one path."""

    path: str
    change: str
    origin: str | None
    added: int
    removed: int
    symbols: tuple[ChangedSymbol, ...]
    reported: bool
    """Whether the agent said that it edited this. The others were detected."""
    undone: bool
    partly_undone: bool
    rolled_back: int | None = None
    """The step of the rollback that has discarded this change."""
    partly_rolled_back: bool = False


@dataclass(frozen=True, kw_only=True)
class Step:
    """One tool call or command, or something that the user did to the copy."""

    step: int
    turn: int | None
    kind: str
    """work, outside (tied to no turn), undo, redo, rollback, back or sync."""
    title: str
    time: float
    files: tuple[StepFile, ...]
    overlapping: bool
    """Whether several calls ran at once, and share this step."""
    trimmed: bool
    """Its changes were dropped to save space."""


@dataclass(frozen=True, kw_only=True)
class Turn:
    """One prompt, or one run of a command that has no hooks."""

    turn: int
    title: str
    agent: str | None
    started: float
    seconds: float | None
    """None while it is open, and if it was never closed."""
    reply: str | None
    checkpoint: int | None
    """The checkpoint that committed it."""
    resume: str | None
    """The command line that continues its agent's session."""
    cpu_seconds: float | None = None
    peak_memory_bytes: int | None = None
    """Both are of all the run's processes, and None if they were not measured."""
    tokens: int | None = None
    """All that were sent and written, as the agent reports them; None if it reports none."""
    cached_tokens: int | None = None
    output_tokens: int | None = None
    """Both are among `tokens`."""
    price: float | None = None
    """In US dollars, where the agent reports one."""
    undone_checkpoint: int | None = None
    """The checkpoint that had committed it, while that is wholly or partly undone."""
    hooked: bool = False
    """Whether its agent's hooks told of it. Only such an agent is told notes."""


@dataclass(frozen=True, kw_only=True)
class Timeline:
    task: str
    turns: tuple[Turn, ...]
    steps: tuple[Step, ...]


@dataclass(frozen=True, kw_only=True)
class Checkpoint:
    """One commit."""

    checkpoint: int
    task: str
    title: str
    time: float
    paths: tuple[str, ...]
    state: Literal["standing", "partly undone", "undone", "trimmed"]


def _turn(task: OpenTask, row: turns.TurnRow) -> Turn:
    return Turn(
        turn=row.number,
        title=row.title,
        agent=row.agent,
        started=row.started,
        seconds=None if row.ended is None else row.ended - row.started,
        reply=row.reply,
        checkpoint=row.checkpoint,
        resume=_resume(task.name, row.agent, row.session),
        cpu_seconds=row.cpu_seconds,
        peak_memory_bytes=row.peak_memory,
        tokens=row.tokens,
        cached_tokens=row.cached_tokens,
        output_tokens=row.output_tokens,
        price=row.price,
        undone_checkpoint=row.undone_checkpoint,
        hooked=bool(row.session),
    )


def _resume(task: str, agent: str | None, session: str | None) -> str | None:
    if agent is None:
        return None
    from cowtask.runner.agents.known import AGENTS

    # An imported turn has an empty session, since the agent's home did not come along.
    if session == "" or agent not in AGENTS:
        return None
    return shlex.join(("task", "run", task, "--", agent, *AGENTS[agent].resume(session)))


def timeline(task: OpenTask) -> Timeline:
    ledger = task.state.ledger
    history = [
        (record, {} if record.trimmed else records.changes(ledger, record))
        for record in records.steps(ledger, task.id)
    ]
    steps = {record.number: _step(task.state, record, changes) for record, changes in history}
    if any(record.kind == records.ROLLBACK for record, _ in history):
        saved = records.checkpoints_of(ledger, task.id)
        history += [(record, records.changes(ledger, record)) for record in saved]
        steps = _with_discards(steps, discards(sorted(history, key=lambda pair: pair[0].id)))
    own = tuple(_turn(task, row) for row in turns.every(ledger, task.id))
    return Timeline(task=task.name, turns=own, steps=tuple(steps.values()))


def _with_discards(
    steps: Mapping[int, Step], found: Mapping[tuple[int, str], Discard]
) -> dict[int, Step]:
    names = {
        (step.step, file.path): {symbol.name for symbol in file.symbols}
        for step in steps.values()
        for file in step.files
    }

    def marked(step: int, file: StepFile) -> StepFile:
        if (discard := found.get((step, file.path))) is None:
            return file
        if discard.whole:
            return replace(file, rolled_back=discard.rollback)
        own, taken = names[step, file.path], names.get((discard.rollback, file.path))
        return replace(file, partly_rolled_back=not (own and taken) or bool(own & taken))

    return {
        number: replace(step, files=tuple(marked(number, file) for file in step.files))
        for number, step in steps.items()
    }


def _step(state: State, record: Record, changes: Mapping[str, Recorded]) -> Step:
    patch = {path: Change(each.before, each.after) for path, each in changes.items()}
    files = []
    for labelled in label(state, listing(state, patch).items):
        change = described(labelled)
        own = [changes[path] for path in change.paths]
        stands = _how_it_stands(own)
        files.append(
            StepFile(
                path=change.path,
                change=change.change,
                origin=change.origin,
                added=change.added,
                removed=change.removed,
                symbols=change.symbols,
                reported=any(each.reported for each in own),
                undone=stands == "undone",
                partly_undone=stands == "partly undone",
            )
        )
    return Step(
        step=record.number,
        turn=record.turn,
        kind=record.kind,
        title=record.title,
        time=record.time,
        files=tuple(files),
        overlapping=record.overlapping,
        trimmed=record.trimmed,
    )


def checkpoints(state: State) -> tuple[Checkpoint, ...]:
    return tuple(_checkpoint(state, record) for record in records.checkpoints(state.ledger))


def checkpoint_changes(state: State, number: int) -> tuple[FileChange, ...]:
    items = listing(state, checkpoint_patch(state, number)).items
    return tuple(map(described, label(state, items)))


def _checkpoint(state: State, record: Record) -> Checkpoint:
    changes = {} if record.trimmed else records.changes(state.ledger, record)
    stands = _how_it_stands(changes.values())
    if record.landing and not changes:
        stands = "standing" if record.landing == records.STANDING else "undone"
    return Checkpoint(
        checkpoint=record.number,
        task=record.task_name,
        title=record.title,
        time=record.time,
        paths=tuple(sorted(changes)),
        state="trimmed" if record.trimmed else stands,
    )


def _how_it_stands(changes: Collection[Recorded]) -> Literal["standing", "partly undone", "undone"]:
    if all(each.standing == each.after for each in changes):
        return "standing"
    return "undone" if all(each.standing == each.before for each in changes) else "partly undone"
