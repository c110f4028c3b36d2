"""The hosts that a task with `--net ask` waits for, and where the user's answers are kept."""

import time
from contextlib import suppress
from pathlib import Path

from cowtask.lazy import dataclass
from cowtask.runner.state import run_records
from cowtask.runner.tasks.task import OpenTask
from cowtask.sandbox import disk


@dataclass(frozen=True, kw_only=True)
class HostQuestion:
    """A host whose requests are held until the user answers."""

    target: str
    """Its name and port, as `allow` takes them."""
    private: bool
    """Whether it is known to be on the user's own machine or network."""
    asked: float
    expires: float
    """When its requests are refused, if no answer has come."""


def questions_file(task: OpenTask) -> Path:
    return task.runtime / "questions"


def own_answers(task: OpenTask) -> Path:
    return task.folder / "answers"


def shared_answers(state_home: Path) -> Path:
    """Those that hold for every task of every workspace."""
    return state_home / "answers"


def waiting(task: OpenTask) -> tuple[HostQuestion, ...]:
    """Oldest first."""
    if not (questions_file(task).exists() and task.mounted):
        return ()
    from cowtask.sandbox.network import questions

    owner = run_records.owner(run_records.every(task.folder))
    answers = own_answers(task), shared_answers(task.state.home)
    return tuple(
        HostQuestion(target=q.target, private=q.private, asked=q.asked, expires=q.expires)
        for q in questions.posted(questions_file(task))
        # An earlier run that was killed may have left it. The proxy takes a moment to see answers.
        if owner and owner.started <= q.asked and time.time() < q.expires
        if not q.is_settled_by(questions.answer_to(answers, q.host, q.port))
    )


def inherit_answers(source: OpenTask, new: OpenTask) -> None:
    with suppress(FileNotFoundError):
        disk.save(own_answers(new), own_answers(source).read_bytes())
