"""Charging what a run uses to its turns, and ending it once it has passed its budget.

Each run measures its own command. Hooks go to the run that started the sandbox, so that one reads
what all agents report, and asks a run that has joined for its measures through its socket.
"""

import os
import threading
import time
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any

from cowtask.runner.agents.protocol import Agent, Event
from cowtask.runner.state import run_records, turns
from cowtask.runner.state.run_records import RunRecord
from cowtask.runner.tasks import steps
from cowtask.runner.tasks.task import OpenTask
from cowtask.sandbox import disk
from cowtask.sandbox.confine import access, host, isolation
from cowtask.sandbox.inside import wire
from cowtask.sandbox.limits import Limits, Passed
from cowtask.sandbox.spec import Command, Spec
from cowtask.sandbox.supervise.meter import Meter, Spent

if TYPE_CHECKING:
    from cowtask.runner.agents.usage import Report, Used

# An agent writes its last answer down a moment after its hook, and aider its edits after its log.
_SETTLE_SECONDS = 1.0
_PATIENCE_SECONDS = 2.0
_MOST_SESSIONS = 64


class _Session:
    def __init__(self, report: "Report", run: RunRecord) -> None:
        self.report, self.run = report, run
        self.unrecorded: list[Used] = []
        self.unpriced = Counter[int]()
        """The tokens of each turn since the agent last told the session's price."""


class Costs:
    def __init__(self, task: OpenTask, limits: Limits, settle: Callable[[], None]) -> None:
        """`settle` calls `record`, with the task opened for it, and does not raise."""
        self.meter = Meter(limits, (task.copy_folder, task.home))
        self._settle, self._began = settle, time.time()
        self._open_folder = partial(access.running_folder, task.runtime)
        self._sessions: dict[tuple[str, str], _Session] = {}
        self._turns: dict[int, int] = {}
        """For each run, the turn that it last worked in."""
        self._own_turns: set[int] = set()
        self._tokens = Counter[int]()
        self._over: set[int] = set()
        """The runs that were past their budget at their last hook."""
        self._log_inside = self._log_outside = ""
        self._timer: threading.Timer | None = None
        self._reading = threading.RLock()

    def equip(self, agent: Agent | None, spec: Spec, command: Command) -> Command:
        """aider has no hooks, but keeps a log if it is asked to."""
        if not (agent and agent.name == "aider"):
            return command
        from cowtask.runner.agents.usage import LOG_VARIABLE

        if LOG_VARIABLE not in command.env:
            name, files = f".aider-{os.urandom(4).hex()}.jsonl", (spec.home / "files").resolve()
            mounted = isolation.named(spec.isolation).has_mounts
            self._log_outside = f"{files}/{name}"
            path = f"{host.home_of(command.env)[0]}/{name}" if mounted else self._log_outside
            command = command._replace(env={**command.env, LOG_VARIABLE: path})
        self._log_inside = command.env[LOG_VARIABLE]
        return command

    def begin(self, run: RunRecord) -> None:
        self._run = run
        if self._log_inside:
            self._session("aider", self._log_inside, lambda: run, is_new=True)
            self.meter.when_busy = self._read_log if run.budget else None

    def works_in(self, turn: int | None) -> None:
        """The run's own turn has begun; or, with None, was removed."""
        if turn is None:
            self._own_turns.discard(self._turns.pop(self._run.number, 0))
        else:
            self._turns[self._run.number] = turn
            self._own_turns.add(turn)

    def hear(
        self, task: OpenTask, agent: Agent, payload: Mapping[str, Any], event: Event | None
    ) -> None:
        """Comes before the hook opens or closes a turn, since what was used is the old one's."""
        from cowtask.runner.agents.usage import HOOK

        path, kind = payload.get("transcript_path"), event.kind if event else None
        path = path if isinstance(path, str) and len(path) < 4096 else ""
        is_report = payload.get("hook_event_name") == HOOK
        caller = partial(self._caller, task, agent)
        with self._reading:
            session = self._session(agent.name, path, caller, is_new=kind in ("start", "prompt"))
            if kind in ("start", "prompt"):
                session.run = caller()  # Another run may have resumed the session.
            elif is_report:
                session.report.hear(payload)
            run = session.run
            if kind not in ("start", "prompt") and (turn := steps.open_turn(task)):
                self._turns[run.number] = turn
                self._own_turns |= {turn} if run.number == self._run.number else set()
            if run.number in self._turns:
                self._charge_work(task, run)
            self._record_tokens(task)
            if run.number == self._run.number:
                self.meter.expect_work()
        # The call that a passing answer asks for is paid for, so it may still be made.
        ends_step = is_report or kind not in (None, "before", "ask")
        if self._is_over(run) and (ends_step or run.number in self._over):
            self._end(run)
        elif self._is_over(run):
            self._over.add(run.number)
        if kind in ("stop", "end"):
            self._later(self._settle)

    def record(self, task: OpenTask) -> None:
        """Charge all that is not charged yet."""
        with self._reading:
            run = self._run
            if run.joined and run.hooked and run.number not in self._turns:
                ledger = task.state.ledger
                if turn := turns.newest_with_session(ledger, task.id, run.agent, run.started):
                    turns.add_work(ledger, task.id, turn.number, *self.meter.take())
            elif run.number in self._turns:
                self._charge_work(task, run)
            self._record_tokens(task)
            for session in self._sessions.values():
                if self._is_over(session.run) and steps.open_turn(task) is None:
                    self._end(session.run)

    def conclude(self) -> Passed | None:
        """The command has ended. Gives the limit that it has passed, if any."""
        self._read()
        return self.meter.passed or (Passed("budget") if self._is_over(self._run) else None)

    def stop(self) -> None:
        """No lock of the task may be held."""
        if timer := self._timer:
            timer.cancel()
            timer.join()

    def close(self) -> None:
        for session in self._sessions.values():
            session.report.close()
        if self._log_outside:
            with suppress(OSError):
                disk.discard(self._log_outside)

    def _session(
        self, agent: str, path: str, caller: Callable[[], RunRecord], *, is_new: bool
    ) -> _Session:
        from cowtask.runner.agents.usage import Report

        if (agent, path) not in self._sessions:
            if len(self._sessions) >= _MOST_SESSIONS:
                self._sessions.pop(next(iter(self._sessions))).report.close()
            report = Report(agent, path, self._began, self._open_folder)
            if is_new:
                report.take()  # What a resumed session has used was charged to earlier turns.
            self._sessions[agent, path] = _Session(report, caller())
        return self._sessions[agent, path]

    def _caller(self, task: OpenTask, agent: Agent) -> RunRecord:
        """The run whose hook this is. The hook's client waits beneath that run's keeper."""
        from cowtask.sandbox.system.processes import descendants, started_with

        client = f"/client.py\0{agent.name}\0".encode()
        for run in reversed(run_records.every(task.folder)):
            pids = descendants(run.keeper) if run.joined and run.keeper and not run.ending else ()
            if any(client in started_with(pid) for pid in pids):
                return run
        return self._run

    def _charge_work(self, task: OpenTask, run: RunRecord) -> None:
        if run.number == self._run.number:
            spent = self.meter.take()
            # Of several turns, it is unknown which had the largest process.
            if len(self._own_turns) == 1:
                spent = spent._replace(peak_memory=max(spent.peak_memory, self.meter.largest))
        elif words := _ask(run, "spent"):
            spent = Spent(float(words[0]), int(words[1]))
        else:
            return
        turns.add_work(task.state.ledger, task.id, self._turns[run.number], *spent)

    def _read(self) -> None:
        with self._reading:
            for session in self._sessions.values():
                if any(used := session.report.take()):
                    session.unrecorded.append(used)
                    self._tokens[session.run.number] += used.tokens

    def _record_tokens(self, task: OpenTask) -> None:
        self._read()
        ledger = task.state.ledger
        for session in self._sessions.values():
            while session.unrecorded and (turn := self._turns.get(session.run.number)):
                used = session.unrecorded.pop(0)
                if used.tokens:
                    turns.add_tokens(ledger, task.id, turn, used.tokens, used.cached, used.output)
                    session.unpriced[turn] += used.tokens
                if used.price:
                    turns.add_price(ledger, task.id, turn, used.price)
                if used.late_price and (total := session.unpriced.total()):
                    for each, tokens in session.unpriced.items():
                        turns.add_price(ledger, task.id, each, used.late_price * tokens / total)
                    session.unpriced.clear()

    def _read_log(self) -> None:
        self._read()
        if self._is_over(self._run) and self._run.number not in self._over:
            self._over.add(self._run.number)
            self._later(partial(self._end, self._run))

    def _is_over(self, run: RunRecord) -> bool:
        return run.budget is not None and self._tokens[run.number] > run.budget

    def _end(self, run: RunRecord) -> None:
        if run.number == self._run.number:
            self.meter.end(Passed("budget"))
        else:
            _ask(run, "over-budget")

    def _later(self, work: Callable[[], None]) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = threading.Timer(_SETTLE_SECONDS, work)
        self._timer.daemon = True
        self._timer.start()


def _ask(run: RunRecord, request: str) -> list[str]:
    """The words of another run's answer. It gives none if it has ended or was stopped."""
    with suppress(OSError):
        if connected := access.connect(run.folder):
            with connected[0] as connection:
                connection.settimeout(_PATIENCE_SECONDS)
                wire.send(connection, request)
                return wire.receive(connection)[0][1:]
    return []
