"""What an agent's hooks say of its prompts and tool calls, made into turns and steps."""

import os
import time
from collections.abc import Callable, Sequence

from cowtask.runner.agents.protocol import Agent, Event
from cowtask.runner.secrets.redactor import Redactor
from cowtask.runner.state import bases, notes, task_rows, turns
from cowtask.runner.state.task_rows import Call
from cowtask.runner.tasks import steps
from cowtask.runner.tasks.task import OpenTask
from cowtask.runner.wording import some

_LONGEST_TITLE = 300
_MOST_CALLS = 32
_MOST_IGNORED = 100


class Conversation:
    """The turns that the agents of one run have had, as their hooks tell them.

    Hooks do not come in pairs: a call may never end, calls overlap, and commands go on writing
    after the answer. So every event first compares the copy, and gives what changed to the calls
    that are then running.
    """

    def __init__(self, redact: Redactor, compare: Callable[[OpenTask], None]) -> None:
        """`compare` records what has changed, and does not raise."""
        self._redact, self._compare = redact, compare
        self.turn: int | None = None
        """The newest one."""
        self._speaker: tuple[str, str] | None = None
        self._newest_ended = 0

    def is_nested(self, task: OpenTask, agent: Agent, event: Event) -> bool:
        """Whether the event comes from another agent, which a running call has started."""
        if event.kind in ("before", "after") or self._speaker == (agent.name, event.session):
            return False
        return steps.open_turn(task) is not None and bool(steps.running_calls(task))

    def hear(self, task: OpenTask, agent: Agent, event: Event) -> str | None:
        """Returns what the agent is to be told."""
        if event.kind == "before":
            self._before(task, event)
            return None
        if event.kind == "after":
            self._after(task, event)
            return None
        self._compare(task)
        if event.kind == "prompt":
            return self._prompt(task, agent, event)
        if event.kind == "wake":
            self._wake(task, agent, event)
        # A session can start anew in the middle of its turn, as when it is compacted.
        elif event.kind != "start" or self._speaker != (agent.name, event.session):
            steps.end_turn(task, self._redact(event.text) or None)
        return None

    def _prompt(self, task: OpenTask, agent: Agent, event: Event) -> str | None:
        title = self._redact(event.text).strip() or "(no text)"
        with task.state.ledger.transaction():
            self.turn = steps.begin_turn(task, title, agent.name, event.session)
            self._speaker = (agent.name, event.session)
            return notes.take(task.state.ledger, task.id)

    def _wake(self, task: OpenTask, agent: Agent, event: Event) -> None:
        """The news of a background command is no prompt: the turn that started it goes on."""
        if self.turn is None:
            self.turn = steps.begin_turn(task, "(a notification)", agent.name, event.session)
            self._speaker = (agent.name, event.session)
        turns.reopen(task.state.ledger, task.id, self.turn)

    def _before(self, task: OpenTask, event: Event) -> None:
        self._compare(task)
        # An edit ends at once. If a later call has ended first, the edit was refused: drop it.
        calls = [
            call
            for call in steps.running_calls(task)
            if not call.reported or call.number > self._newest_ended
        ]
        steps.set_running_calls(task, [*calls, self._call(task, event)][-_MOST_CALLS:])

    def _after(self, task: OpenTask, event: Event) -> None:
        calls, told = steps.running_calls(task), self._call(task, event)
        # Where calls have no id, the tool's name stands for it.
        alike = [call for call in calls if call.id == told.id]
        ending = min(alike, key=lambda call: call.title != told.title, default=told)
        if not alike:
            steps.set_running_calls(task, [*calls, told])
        self._compare(task)
        self._newest_ended = max(self._newest_ended, ending.number)
        with task.state.ledger.transaction():
            steps.set_running_calls(task, [call for call in calls if call != ending])
            _remember_if_unrecorded(task, ending.reported)

    def _call(self, task: OpenTask, event: Event) -> Call:
        paths = [path for each in event.paths if (path := _in_copy(task, event.cwd, each))]
        about = some(paths or event.paths, 3) or event.text
        title = self._redact(f"{event.tool}: {about}" if about else event.tool, _LONGEST_TITLE)
        return Call(event.call, title, paths, self.turn, time.time_ns())


def _in_copy(task: OpenTask, cwd: str, path: str) -> str | None:
    """A path as the agent wrote it, relative to the copy. Only the text is looked at."""
    roots = (str(task.state.root), str(task.copy_folder / "files"))
    path = os.path.normpath(os.path.join(roots[0], task.state.subfolder, cwd, path))
    return next((path[len(root) + 1 :] for root in roots if path.startswith(root + "/")), None)


def _remember_if_unrecorded(task: OpenTask, paths: Sequence[str]) -> None:
    """Status names an ignored file if the agent said that it edited it."""
    ledger, known = task.state.ledger, task.row.reported_ignored
    if new := [p for p in paths if p not in known and not bases.is_recorded(ledger, task.id, p)]:
        task_rows.update(ledger, task.id, reported_ignored=[*known, *new][-_MOST_IGNORED:])
