"""`task allow`: answering whether a task with `--net ask` may reach a host."""

from cowtask.lazy import dataclass
from cowtask.runner.errors import UsageError
from cowtask.runner.runs import options
from cowtask.runner.state import task_rows
from cowtask.runner.tasks.questions import HostQuestion, own_answers, shared_answers, waiting
from cowtask.runner.tasks.task import OpenTask
from cowtask.runner.tasks.workspace import OpenWorkspace, clear_errors
from cowtask.runner.wording import shell_word
from cowtask.sandbox import disk
from cowtask.sandbox.network import questions
from cowtask.sandbox.network.reach import is_private_name
from cowtask.sandbox.network.rules import HostPattern, Network, parse_host


@dataclass(frozen=True, kw_only=True)
class HostAnswer:
    task: str
    host: str
    allowed: bool
    always: bool
    """Whether it holds for every task of every workspace, and not only for this one."""
    answered: tuple[HostQuestion, ...]
    """The questions of this task that it answers. With none, it holds for later requests."""
    dry_run: bool


def allow(
    workspace: OpenWorkspace, name: str, host: str, *, deny: bool, always: bool, dry_run: bool
) -> HostAnswer:
    try:
        pattern = parse_host(host)
    except ValueError as error:
        raise UsageError(str(error)) from None
    file = shared_answers(workspace.home)
    asked: tuple[HostQuestion, ...] = ()
    if workspace.known or not always:
        with workspace.reading() as state:
            if not always or task_rows.named(state.ledger, name):
                task = OpenTask.named(state, name)
                asked = tuple(q for q in waiting(task) if _answers(pattern, q, deny))
                if deny:
                    _refuse_named_host(task, pattern)
                if not always:
                    _refuse_other_modes(task, pattern)
                    file = own_answers(task)
    if not dry_run:
        private = not pattern.wild and any(question.private for question in asked)
        word: questions.Word = "deny" if deny else "allow-private" if private else "allow"
        with clear_errors():
            disk.make_folders(file.parent, 0o700)
            questions.record(file, word, pattern)
    return HostAnswer(
        task=name,
        host=str(pattern),
        allowed=not deny,
        always=always,
        answered=asked,
        dry_run=dry_run,
    )


def _answers(pattern: HostPattern, question: HostQuestion, deny: bool) -> bool:
    host, port = parse_host(question.target)
    # As with `--allow-host`, a wildcard opens no private address under a public domain.
    too_wide = pattern.wild and question.private and not is_private_name(host)
    return pattern.matches(host, port) and (deny or not too_wide)


def _refuse_other_modes(task: OpenTask, pattern: HostPattern) -> None:
    """An answer would change nothing there, and must not seem to."""
    mode = options.remembered(task.state, task.row).get("net", task.state.settings.net)
    if mode != "ask" and not waiting(task):
        raise UsageError(
            f"task {task.name} has the network `{mode}`, which asks about no host",
            hint=f"run it with `--net ask`, or with `--allow-host {shell_word(str(pattern))}`",
        )


def _refuse_named_host(task: OpenTask, pattern: HostPattern) -> None:
    hosts = (*task.state.settings.allow_hosts, *task.row.options.get("allow_hosts", ()))
    if Network("ask", hosts).names(*pattern):
        raise UsageError(
            f"`--allow-host` or `allow_hosts` opens {pattern} for task {task.name}",
            hint="take it out there, since an answer cannot close it",
        )
