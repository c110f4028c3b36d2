"""Running the user's `notify` command when a task starts waiting, or its run ends.

The command runs outside the sandbox, so it comes only from the user's own config, and whatever
comes from the task reaches it only as the value of a variable.
"""

import os
import shlex
import threading
from contextlib import suppress
from pathlib import Path

from cowtask.runner.agents.protocol import Event
from cowtask.runner.errors import TaskError
from cowtask.runner.settings import load_settings
from cowtask.runner.state import task_rows, turns
from cowtask.runner.tasks.task import OpenTask
from cowtask.runner.tasks.workspace import OpenWorkspace
from cowtask.sandbox import disk

# An agent that answers and then exits, or goes on with a queued prompt, was never waiting.
SETTLE_SECONDS = 1.5
# How long the end of a run waits to learn whether the command has failed.
_PATIENCE_SECONDS = 1.0
# Hooks come from inside the sandbox, and must not start any number of commands outside it.
_MOST_AT_ONCE = 8
_LONGEST_TITLE = 200


class Notifier:
    """Belongs to the run that started the sandbox. No method raises, or waits for long."""

    def __init__(self, workspace: OpenWorkspace, name: str) -> None:
        self._workspace, self._name = workspace, name
        self._working = self._asking = False
        self._timer: threading.Timer | None = None
        self._commands: list[threading.Thread] = []
        self._starting = threading.Lock()

    def heard(self, task: OpenTask, event: Event) -> None:
        """A hook was recorded."""
        # No hook tells that the user has refused, after which the agent may go on to its answer.
        was_working = self._working or (self._asking and event.kind == "stop")
        self._asking = event.kind == "ask"
        self._working = event.kind != "ask" and bool(turns.open_one(task.state.ledger, task.id))
        if self._working or event.kind == "end":
            self._cancel()
        elif was_working:
            self._cancel()
            self._timer = threading.Timer(SETTLE_SECONDS, self._waiting)
            self._timer.daemon = True
            self._timer.start()

    def asks(self, target: str, *, aloud: bool) -> None:
        """A request for a new host is held. `aloud` says that somebody is at the run's terminal."""

        def tell() -> None:
            self._waiting(target)
            answer = shlex.join(["task", "allow", self._name, *["--"] * (target[0] == "-"), target])
            if aloud:
                with suppress(OSError):  # The terminal may be gone.
                    self._workspace.observer.notice(
                        f"the command asks to reach {target}; in another terminal: {answer}"
                    )

        threading.Thread(target=tell, daemon=True).start()

    def ended(self, state: str, exit_code: int | None) -> None:
        """The run's end is recorded and its locks are free, so the command may use the task."""
        self._cancel()
        if command := self._start(state, exit_code):
            command.join(_PATIENCE_SECONDS)

    def _cancel(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None

    def _waiting(self, host: str = "") -> None:
        with self._starting:
            self._commands = [each for each in self._commands if each.is_alive()]
            room = len(self._commands) < _MOST_AT_ONCE
            if room and (command := self._start("waiting", None, host)):
                self._commands.append(command)

    def _start(self, state: str, exit_code: int | None, host: str = "") -> threading.Thread | None:
        if self._name.startswith(task_rows.THROWAWAY):
            return None
        try:
            if not (command := load_settings(self._workspace.root).notify):
                return None
            if not (variables := self._variables(state, exit_code, host)):
                return None
        except (TaskError, OSError) as error:
            self._complain(f"was not run: {error}")
            return None
        started = threading.Event()
        thread = threading.Thread(target=self._run, args=(command, variables, started), daemon=True)
        thread.start()
        started.wait()
        return thread

    def _variables(self, state: str, exit_code: int | None, host: str) -> dict[str, str] | None:
        from cowtask.runner.tasks.latest_run import latest_run

        with self._workspace.reading() as opened:
            task = OpenTask.named(opened, self._name)
            turn, run = turns.newest(opened.ledger, task.id), latest_run(task)
            asking = host or (run and run.asking)
            if state == "waiting" and task.activity == "working" and not asking:
                return None  # The user has answered by a key, of which no hook tells.
        title = (
            " ".join("".join(c if c.isprintable() else " " for c in turn.title).split())
            if turn
            else ""
        )
        how = {"waiting": "is waiting for you", "failed": f"failed with code {exit_code}"}
        how |= {"interrupted": "was interrupted", "stopped": "was stopped"}
        if host:
            how["waiting"] = f"asks to reach {host}"
        return {
            "COWTASK_TASK": self._name,
            "COWTASK_WORKSPACE": str(self._workspace.root),
            "COWTASK_STATE": state,
            "COWTASK_EXIT_CODE": "" if exit_code is None else str(exit_code),
            "COWTASK_HOST": host,
            "COWTASK_TITLE": title[:_LONGEST_TITLE],
            "COWTASK_MESSAGE": f"{self._name} {how.get(state, state)}",
        }

    def _run(self, command: str, variables: dict[str, str], started: threading.Event) -> None:
        import subprocess

        try:
            # A file, since the command may outlive this process, and a pipe would then end it.
            with disk.scratch_file() as errors:
                process = subprocess.Popen(
                    ["/bin/sh", "-c", command],
                    # Not in the workspace, whose files could stand in for a script or a module.
                    cwd=Path.home() if Path.home().is_dir() else "/",
                    env=os.environ | variables,
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.DEVNULL,
                    stderr=errors,
                    start_new_session=True,
                )
                started.set()
                if code := process.wait():
                    errors.seek(0)
                    said = errors.read(300).decode(errors="replace").strip()
                    self._complain(f"failed with code {code}{f': {said}' if said else ''}")
        except (OSError, ValueError) as error:
            self._complain(f"could not start: {error}")
        finally:
            started.set()

    def _complain(self, what: str) -> None:
        with suppress(OSError):  # The terminal may be gone.
            self._workspace.observer.notice(f"the notify command {what}")
