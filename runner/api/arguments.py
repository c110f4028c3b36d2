"""The keywords that several methods share. Only type checkers load this."""

from collections.abc import Callable, Mapping, Sequence
from typing import TypedDict

from cowtask.runner.runs.options import SandboxOptions
from cowtask.runner.runs.run import RunResult
from cowtask.runner.runs.setup import RunStart


class DetachedArguments(TypedDict, total=False):
    title: str | None
    """Of the turn. By default the command line."""
    sandbox: SandboxOptions
    env: Mapping[str, str | None]
    """Variables to set. None passes on the caller's, even if it looks like a secret."""
    timeout: float | None
    start_from: str | None
    """A commit, branch or tag to start from. Empty makes the task follow the workspace again."""
    agent: str | None
    """An agent that the command may start, as a shell does. It gets its login and settings."""
    memory: int | str | None
    """This and the next five are limits: a number, text such as "4G", or "none" to lift one.
    None leaves the setting in force."""
    cpus: float | str | None
    processes: int | str | None
    disk: int | str | None
    idle: float | str | None
    budget: int | str | None


class RunArguments(DetachedArguments, total=False):
    stdio: tuple[int, int, int]
    """The descriptors of its input, output and errors. By default this process's."""
    on_start: Callable[[RunStart], None] | None
    on_leave: Callable[[RunResult], None] | None
    """Only for a program that ends with this `run`. If joined commands outlast the command, a fork
    then serves them, and this process calls the function and exits with the command's code."""


class UndoArguments(TypedDict, total=False):
    checkpoint: int | None
    step: int | None
    turn: int | None
    only: Sequence[str]
    dry_run: bool
    force: bool
