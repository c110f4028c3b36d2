"""On a worker: carrying out a job as an attempt here would be, and packing what it did.

Each base has a prepared task for each setup, in which that setup has run. An attempt is a
throwaway fork of it, so it has the dependencies and the home that the setup made.
"""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from cowtask.runner.attempts import attempt
from cowtask.runner.attempts.attempt import Order, Watch
from cowtask.runner.attempts.try_ import NUMBER
from cowtask.runner.bundles.export import export
from cowtask.runner.cluster import bases, messages
from cowtask.runner.cluster.messages import MOST_BUNDLE_BYTES, Cost, Job
from cowtask.runner.errors import TaskError
from cowtask.runner.operations import rm
from cowtask.runner.operations.apply import Apply
from cowtask.runner.operations.fork import copy_task
from cowtask.runner.runs.options import SandboxOptions
from cowtask.runner.runs.setup import RunRequest
from cowtask.runner.settings import load_settings
from cowtask.runner.state import bases as base_rows
from cowtask.runner.state import records, task_rows, turns
from cowtask.runner.state.attempt_records import Result
from cowtask.runner.tasks import freeze, steps
from cowtask.runner.tasks.scan import UnreadableError, scan
from cowtask.runner.tasks.task import OpenTask
from cowtask.runner.tasks.workspace import OpenWorkspace
from cowtask.runner.wording import size, some
from cowtask.sandbox import disk
from cowtask.sandbox.confine import probe
from cowtask.sandbox.spec import Level

_SHOWN_LINES = 5
# `chmod -R` would copy every file of an overlay up.
_OPEN_UP = ("sh", "-c", r"find . \( ! -perm -400 -o -type d ! -perm -500 \) -exec chmod u+rX {} \;")


class Stopped(Exception):
    """The attempt must stop, and its command has not begun."""


def level_for(job: Job) -> Level:
    """Raises the sandbox's error if this machine has none that fits."""
    top = bases.top_folder()
    settings = load_settings(top)
    return probe.choose(top, job.shadow or settings.shadow, job.isolation or settings.isolation)


def prepared(
    workspace: OpenWorkspace, job: Job, level: Level, watch: Watch, pause: bases.Pause
) -> str:
    """The name of the task from which the job's attempt is forked."""
    env = {name: value for name, value in job.env.items() if name != NUMBER}
    basis = (level, job.setup and (job.setup, job.subfolder, env))
    name = "prepared-" + hashlib.sha256(messages.encode(basis)).hexdigest()[:16]
    failure = workspace.home.parent / f"{name}.failed"
    with bases.await_lock(failure.with_suffix(".lock"), pause):
        with workspace.reading() as state:
            if task_rows.named(state.ledger, name):
                return name
        # The other attempts of the try would only wait for the same failure.
        if failure.exists() and (said := failure.read_text().partition(" "))[0] == job.token:
            raise TaskError(said[2])
        with _throwaway(workspace, level, None) as draft:
            if job.setup:
                request = _request(job, level)._replace(
                    argv=("sh", "-c", job.setup), env=env, title=None, agent=None, budget=None
                )
                result = attempt.carry_out(workspace, Order(draft, request, ()), watch)
                if watch.stopping:
                    raise Stopped
                if result.exit_code != 0:
                    disk.save(failure, f"{job.token} {_why_failed(result)}".encode())
                    raise TaskError(_why_failed(result))
            with Apply(workspace, trim=False) as apply, apply.state.ledger.transaction():
                task = OpenTask.named(apply.state, draft)
                if job.setup:
                    disk.flush_filesystem(task.shadow.files.folder(""))
                task_rows.update(apply.state.ledger, task.id, name=name)
    return name


def carry_out(
    workspace: OpenWorkspace, job: Job, level: Level, source: str, watch: Watch
) -> tuple[Result, list[Cost], bytes]:
    """With the bundle, which is empty if the command never ran or its work cannot travel."""
    with _throwaway(workspace, level, source) as name:
        order = Order(name, _request(job, level), job.checks, job.check_folder)
        try:
            result = attempt.carry_out(workspace, order, watch)
            if result.exit_code is None:
                return result, [], b""
        except UnreadableError as error:
            # It fails here as it would anywhere, but no user can come and rescue its work.
            opening = RunRequest(_OPEN_UP, "make its files readable")
            attempt.carry_out(workspace._replace(subfolder=""), Order(name, opening, ()), Watch())
            result = Result(error=f"it left {some(error.paths)} unreadable")
        with workspace.reading() as state:
            task = OpenTask.named(state, name)
            fields = Cost.__struct_fields__[1:]
            rows = turns.every(state.ledger, task.id)
            costs = [Cost(row.number, *(getattr(row, each) for each in fields)) for row in rows]
        try:
            bundle, left = _bundle(workspace, name)
            return result._replace(left_behind=left), costs, bundle
        except TaskError as error:
            why = error.message.replace(f"task {name}", "the attempt")
            return result._replace(error=f"its work cannot leave the worker: {why}"), [], b""


def _bundle(workspace: OpenWorkspace, name: str) -> tuple[bytes, list[str]]:
    """With what it lacks and does not say so itself."""
    with workspace.reading() as state:
        task = OpenTask.named(state, name)
        # Unlike other ignored files, these are somebody's work.
        edited = scan(task).edited_secrets
    file = task.folder / "bundle"
    packed = export(
        workspace, name, str(file), None, dry_run=False, force=True, returning=True
    ).size
    if packed > MOST_BUNDLE_BYTES:
        raise TaskError(f"it packs to {size(packed)}, over the limit of {size(MOST_BUNDLE_BYTES)}")
    return file.read_bytes(), [f"its edits of the ignored {some(edited)}"] if edited else []


def _request(job: Job, level: Level) -> RunRequest:
    sandbox = SandboxOptions(
        **level._asdict(), net=job.net, allow_hosts=job.allow_hosts, secrets=job.secrets
    )
    limits: dict[str, Any] = job.limits
    return RunRequest(job.argv, job.title, sandbox, job.env, job.timeout, agent=job.agent, **limits)


def _why_failed(result: Result) -> str:
    how = f"exit {result.exit_code}"
    if result.timed_out or result.limit:
        how = f"over its {result.limit or 'time'} limit"
    last = result.output.strip().splitlines()[-_SHOWN_LINES:]
    said = " · ".join(filter(None, map(str.strip, last)))
    return f"the setup failed ({result.error or how})" + f": {said}" * bool(said)


@contextmanager
def _throwaway(workspace: OpenWorkspace, level: Level, source: str | None) -> Iterator[str]:
    """A new task, frozen or else forked from `source`. It goes in the end, unless it is renamed."""
    with Apply(workspace, trim=False) as apply, rm.throwaway(apply.state) as task:
        if source is None:
            freeze.ready_copy(task, level.shadow)
        else:
            original = OpenTask.named(apply.state, source)
            new = copy_task(apply, original, task)
            base_rows.record_only_the_base(apply.state.ledger, new.id)
            steps.record(new, records.OUTSIDE, "setup")
    try:
        yield task.name
    finally:
        with Apply(workspace) as apply:
            if row := task_rows.named(apply.state.ledger, task.name):
                rm.remove_task(OpenTask(apply.state, row))
