"""Turning one run into turns and steps.

A run is a turn with at least one step. Once an agent's hooks are heard, its prompts are the turns
instead. A server's turn ends once it listens, and goes on if it changes files after all. A joined
command without hooks has a turn only while all others are servers.
"""

import json
import os
import shlex
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import Any

from cowtask.runner.agents import hooks, payloads
from cowtask.runner.agents.command_line import recognise_as
from cowtask.runner.agents.known import AGENTS
from cowtask.runner.agents.logins import RunLogins
from cowtask.runner.agents.protocol import Agent, Event
from cowtask.runner.runs.conversation import Conversation
from cowtask.runner.runs.costs import Costs
from cowtask.runner.runs.limits import explain
from cowtask.runner.runs.log import RunLog
from cowtask.runner.runs.notes_file import NotesFile
from cowtask.runner.runs.notifier import Notifier
from cowtask.runner.runs.watcher import Watcher
from cowtask.runner.secrets.redactor import Redactor
from cowtask.runner.state import run_records, turns
from cowtask.runner.state.records import OUTSIDE, WORK
from cowtask.runner.tasks import secrets, steps
from cowtask.runner.tasks.task import OpenTask, is_abandoned
from cowtask.runner.tasks.workspace import OpenWorkspace
from cowtask.sandbox import disk
from cowtask.sandbox.confine.isolation import has_own_network
from cowtask.sandbox.limits import Limit, Limits
from cowtask.sandbox.spec import Command, Spec
from cowtask.sandbox.supervise.meter import Meter

_RECORD, _CARRY, _COUNT = "record a step", "carry the agent's login", "count what a turn cost"


class Recorder:
    """Records the steps of one run. It opens the ledger anew for each, and keeps no task."""

    def __init__(
        self,
        workspace: OpenWorkspace,
        name: str,
        title: str | None,
        argv: Sequence[str],
        *,
        joined: bool,
        detached: bool,
        named_agent: str | None = None,
        limits: Limits | None = None,
    ) -> None:
        self._limits = limits or Limits()
        self._detached = detached
        self._workspace, self._name, self._joined = workspace, name, joined
        self._given_title, self._argv = title, tuple(argv)
        self._found = recognise_as(argv, named_agent)
        self._agent = agent = self._found.agent
        self.key_variables: Sequence[str] = agent.own_keys() if agent else ()
        self._redact = Redactor()
        self._conversation = Conversation(self._redact, self._compare)
        self._watcher = Watcher(workspace, name, self._close_quiet_step, self._keeps_writing)
        self._logins = RunLogins(agent, self._redact, joined=joined)
        self._notes = NotesFile()
        self.notifier = Notifier(workspace, name)
        self._began = time.time()
        self._turn: int | None = None
        """The run's own turn, while it is open."""
        self._served: int | None = None
        """The same, once it has ended because the command serves."""
        self._has_served = False
        self._had_turn = self._heard = self._expects_hooks = self._outlasted = False
        self._complaints: set[str] = set()

    @cached_property
    def _title(self) -> str:
        # Quoting may split a secret, so each word is looked at first.
        words = (self._redact(word) for word in self._argv)
        return self._redact(self._given_title or shlex.join(words))

    def equip(
        self, task: OpenTask, spec: Spec, command: Command, given: Mapping[str, str | None]
    ) -> tuple[Spec, Command]:
        """Add hooks, and the agent's settings and login. `given` are the variables of `--env`."""
        agent = self._agent
        self._redact.learn(map(os.fsdecode, secrets.real_values(task)))
        self._redact.learn_variables({**dict.fromkeys(self.key_variables), **given})
        # Any agent may come to join a long run, as it may be started from a shell. Being ready for
        # that takes time, which a brief command is spared until an agent has missed its hooks.
        found, missed = self._found, task.folder / "hooks" / "missed"
        if not self._joined and (self._detached or spec.publish or agent or missed.exists()):
            found = found._replace(interactive_shell=True)
        spec, command, lacking = hooks.inject(
            spec,
            command,
            task.folder / "hooks",
            found,
            tell=self._workspace.observer.notice,
            redact=self._redact,
        )
        if agent and lacking:
            self._complain(f"{agent.name} gets no hooks, so this run is one turn: {lacking}")
        self._expects_hooks = bool(agent and agent.has_hooks and not lacking)
        self._mounts = list(spec.mounts)
        reached = self._expects_hooks
        if reached and self._joined:
            # Nothing can be mounted in a sandbox that runs already.
            owner = run_records.owner(run_records.every(task.folder))
            reached = owner is not None and set(spec.mounts) <= set(owner.mounts)
            if agent and owner and not reached:
                disk.touch(missed)
                self._expects_hooks = False
                self._complain(
                    f"{agent.name} gets no hooks, since the sandbox was started without them;"
                    f" from the next start of task {task.name} on, it has them"
                )
        self._hooked = reached or self._found.interactive_shell
        if found.named:
            self._expects_hooks = False
        with self._complaining(_CARRY):
            self._logins.arrive(task.home, spec.keys.held, own_network=has_own_network(spec))
        self._costs = Costs(task, self._limits, self._settle_costs)
        self._warn_of_budget(task, reached=reached)
        return spec, self._notes.offer(task, self._costs.equip(agent, spec, command))

    def _warn_of_budget(self, task: OpenTask, *, reached: bool) -> None:
        agent = self._agent
        self._expects_tokens = bool(agent and (reached or not agent.has_hooks))
        if not self._limits.budget or self._expects_tokens:
            return
        if agent:
            self._complain(f"without hooks {agent.name} reports no tokens, so --budget cannot hold")
        # A budget in the settings is not meant for every build and test.
        elif self._limits.budget != task.state.settings.limits.budget:
            self._complain(
                f"{self._redact(self._argv[0])} reports no tokens,"
                " so --budget holds only for an agent with hooks that it starts"
            )

    @property
    def meter(self) -> Meter:
        return self._costs.meter

    def open_log(self, task: OpenTask) -> RunLog:
        """Called before the command starts, while the write lock is still held."""
        # The record that tells of a killed agent is about to go.
        turn = turns.open_one(task.state.ledger, task.id) if self._joined else None
        if turn and is_abandoned(turn, run_records.every(task.folder)):
            steps.end_turn(task)
        self._log = RunLog(
            task,
            title=self._title,
            command=[self._redact(word) for word in self._argv],
            agent=self._agent.name if self._agent and not self._found.named else None,
            detached=self._detached,
            mounts=self._mounts,
            joined=self._joined,
            hooked=self._hooked,
            budget=self._limits.budget,
        )
        self._costs.begin(self._log.record)
        return self._log

    def close(self) -> None:
        self._notes.close()
        self._costs.close()

    def start(self, task: OpenTask) -> None:
        """Called once the sandbox has started or was joined, while the write lock is still held."""
        if self._joined:
            if not self._hooked:
                self._watcher.start()
            return
        waits = self._expects_hooks and self._agent and self._agent.starts_late
        if not (waits and self._found.alone):
            self._own_turn(task)
        self._watcher.start()

    def stop(self) -> None:
        self._watcher.stop()

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Have no thread of its own for the length of the block."""
        self._watcher.stop()
        self._watcher.wait()
        self._costs.stop()
        try:
            yield
        finally:
            if not self._heard:
                self._watcher.start()

    def could_not_start(self) -> None:
        self._expects_hooks = self._expects_tokens = False

    def limit_passed(self) -> Limit | None:
        """The command has ended. If a limit has ended it, the user and its record are told."""
        if (passed := self._costs.conclude()) and not self._log.record.limit:
            self._log.update(limit=passed.limit)
            with suppress(OSError):  # The terminal may be gone.
                self._workspace.observer.notice(explain(passed, self._limits))
        return passed.limit if passed else None

    def _settle_costs(self) -> None:
        with self._complaining(_COUNT), self._workspace.recording(self._name) as task:
            self._costs.record(task)

    def outlast(self) -> None:
        """The command has ended before those that joined it. What they do next is not its turn."""
        with self._complaining(_RECORD), self._workspace.recording(self._name) as task:
            self._outlasted = True
            if self._turn is not None:
                self._record_own_turn(task)
                self._end_own_turn(task)
            self._end_abandoned_turn(task)
            self._costs.record(task)

    def _end_abandoned_turn(self, task: OpenTask) -> None:
        """An agent that ends in mid-turn tells no hook, and the sandbox may go on for long."""
        turn = turns.open_one(task.state.ledger, task.id)
        if not (turn and self._agent and turn.agent == self._agent.name):
            return
        others = (run for run in run_records.every(task.folder) if run.folder != self._log.folder)
        if turn.started >= self._began and all(o.ending or o.agent != turn.agent for o in others):
            steps.catch_up(task)
            steps.end_turn(task)
            self._log.set_asking(False)

    def settle(self) -> None:
        """The command has ended. Comes before `finish`, with no lock held."""
        self._watcher.wait()
        self._costs.stop()
        with self._complaining(_CARRY):
            self._logins.leave()

    def finish(self, task: OpenTask, *, cut_short: bool, failed: bool) -> None:
        self._finish_turns(task, cut_short=cut_short, failed=failed)
        with self._complaining(_COUNT):
            self._costs.record(task)
        agent = self._agent if self._limits.budget and self._expects_tokens else None
        if agent and not turns.tokens_reported_since(task.state.ledger, task.id, self._began):
            self._complain(f"{agent.name} reported no tokens, so --budget did not hold")

    def _finish_turns(self, task: OpenTask, *, cut_short: bool, failed: bool) -> None:
        if not (cut_short or failed):
            self._notes.settle(task)
        if self._joined:
            self._end_abandoned_turn(task)
            if cut_short and steps.running_calls(task):
                # As a server is, whenever its user likes. What is new is more likely the calls'.
                steps.catch_up(task)
            if self._author(task) == self._log.record.number:
                self._claim_changes(task)
            self._end_own_turn(task)
            # Its hooks, if any, went to the run that it joined.
            heard = turns.hooks_heard_since(task.state.ledger, task.id, self._began)
            if steps.record(task, OUTSIDE, self._title) and self._expects_hooks and not heard:
                self._complain("no hook was heard, so the agent's changes are tied to no turn")
            return
        if self._expects_hooks and self._agent and not self._heard:
            self._complain(
                f"no hook of {self._agent.name} was heard, so this run is one turn;"
                " its settings may switch hooks off"
            )
        if self._had_turn or self._conversation.turn:
            try:
                if self._has_served and not (self._heard or self._outlasted):
                    self._claim_changes(task)
                steps.catch_up(task)
            finally:
                self._end_own_turn(task)
                steps.end_turn(task)
            return
        try:
            self._record_own_turn(task)
        finally:
            steps.end_turn(task)

    def _record_own_turn(self, task: OpenTask) -> None:
        turn = self._own_turn(task)
        first = not steps.has_steps(task, turn)
        steps.record(task, WORK, self._title, turn=turn, even_if_empty=first)

    def _own_turn(self, task: OpenTask) -> int:
        if self._turn is None and self._served is not None and not self._heard:
            self._turn = self._served
            turns.reopen(task.state.ledger, task.id, self._turn)
        if self._turn is None:
            agent = self._agent.name if self._agent and self._found.alone else None
            self._turn = steps.begin_turn(task, self._title, agent)
            if not (self._had_turn or self._conversation.turn):
                turns.set_start(task.state.ledger, task.id, self._turn, self._began)
        self._costs.works_in(self._turn)
        return self._turn

    def _end_own_turn(self, task: OpenTask) -> None:
        """An agent takes over. A turn in which nothing happened until then is not worth listing."""
        if self._turn is None:
            return
        if steps.has_steps(task, self._turn):
            self._had_turn = True
            # Another run's turn may have taken its place.
            if steps.open_turn(task) == self._turn:
                steps.end_turn(task)
        else:
            turns.remove(task.state.ledger, task.id, self._turn)
            self._costs.works_in(None)
        self._turn = None

    def answer(self, request: bytes) -> bytes:
        """Answer a hook."""
        name, _, text = request.partition(b"\n")
        try:
            agent, payload = AGENTS[name.decode()], json.loads(text)
        except (KeyError, ValueError, RecursionError):
            return b""
        if not isinstance(payload, dict):
            return b""
        event = agent.event(payload)
        if event is None:
            with self._complaining(_COUNT), self._workspace.recording(self._name) as task:
                self._costs.hear(task, agent, payload, None)
            return b""
        self._heard = True
        self._watcher.stop()
        if event.kind == "stop":
            with self._complaining(_CARRY):
                self._logins.after_turn()
        with self._complaining(_RECORD), self._workspace.recording(self._name) as task:
            if event.kind in ("ask", "answered"):
                self._count(task, agent, payload, event)
                self._log.set_asking(event.kind == "ask")
                self.notifier.heard(task, event)
                return b""
            if self._conversation.is_nested(task, agent, event):
                self._count(task, agent, payload, event)
                return b""
            self._log.set_asking(False)
            if self._turn is not None:
                self._compare(task)
                self._end_own_turn(task)
            self._count(task, agent, payload, event)
            note = self._conversation.hear(task, agent, event)
            goes_on = event.kind == "end" and not (self._found.alone or self._outlasted)
            if goes_on and not self._serves(task):
                self._own_turn(task)
            self.notifier.heard(task, event)
            if note:
                return payloads.context_reply(payload, note)
        return b""

    def _count(self, task: OpenTask, agent: Agent, payload: dict[str, Any], event: Event) -> None:
        with self._complaining(_COUNT):
            self._costs.hear(task, agent, payload, event)

    def _compare(self, task: OpenTask) -> None:
        with self._complaining(_RECORD):
            steps.catch_up(task)

    def _close_quiet_step(self) -> None:
        with self._complaining(_RECORD), self._workspace.recording(self._name) as task:
            author = self._author(task)
            if self._heard or (self._outlasted and steps.open_turn(task)):
                steps.catch_up(task)
            elif author == self._log.record.number:
                if self._has_served and self._turn is None and not steps.is_caught_up(task):
                    self._log.update(serving=False, writes=True)
                self._claim_changes(task)
            elif author is None and not self._joined:
                steps.record(task, OUTSIDE, "changes made while a command had joined")
            if not self._outlasted and self._serves(task):
                self._serve(task)
            self._costs.record(task)

    def _author(self, task: OpenTask) -> int | None:
        """The run to whose turn new changes belong, if one can be named without hooks."""
        running = [run for run in run_records.every(task.folder) if not run.ending]
        if len(running) == 1 and not running[0].joined:
            return running[0].number
        if len(running) == 1 and self._joined and self._turn is not None:
            return running[0].number
        at_work = [run for run in running if not run.serving]
        turn = turns.open_one(task.state.ledger, task.id)
        has_hooks = any(run.hooked for run in running) or (turn and turn.session is not None)
        if has_hooks or len(running) < 2 or len(at_work) > 1:
            return None
        return (at_work or running)[-1].number

    def _claim_changes(self, task: OpenTask) -> None:
        """Record what is new in the run's own turn, which begins or goes on for it."""
        if self._turn is not None or not steps.is_caught_up(task):
            steps.record(task, WORK, self._title, turn=self._own_turn(task))

    def _serve(self, task: OpenTask) -> None:
        self._has_served = True
        if self._turn is not None:
            if not steps.has_steps(task, self._turn):
                steps.add(task, WORK, self._title, {}, turn=self._turn)
            self._served = self._turn
            self._end_own_turn(task)

    def _keeps_writing(self) -> None:
        with self._complaining(_RECORD), self._workspace.reading() as state:
            task = OpenTask.named(state, self._name)
            if self._author(task) == self._log.record.number and self._serves(task):
                self._log.update(writes=True)

    def _serves(self, task: OpenTask) -> bool:
        owner = run_records.owner(run_records.every(task.folder))
        why = run_records.serves(self._log.record, owner.ports if owner else ())
        if why == "published":
            self._log.update(serving=True)
        return why is not None

    @contextmanager
    def _complaining(self, doing: str) -> Iterator[None]:
        """Whatever goes wrong, the agent goes on. Its changes are then in a later step."""
        try:
            yield
        except Exception as error:
            self._complain(f"could not {doing}: {error}")

    def _complain(self, message: str) -> None:
        if message not in self._complaints and len(self._complaints) < 20:
            self._complaints.add(message)
            self._workspace.observer.notice(message)
