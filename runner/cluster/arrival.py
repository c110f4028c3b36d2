"""What a worker sends back, put into the attempt's task. It is as untrusted as any bundle."""

import math
from io import BytesIO

from cowtask.runner.attempts.attempt import KEPT_OUTPUT, Order
from cowtask.runner.attempts.versions import fingerprint
from cowtask.runner.bundles import bundle as bundles
from cowtask.runner.bundles.import_ import import_into
from cowtask.runner.bundles.manifest import BadBundle
from cowtask.runner.cluster import messages
from cowtask.runner.cluster.messages import MOST_UNPACKED_BYTES, Cost, Report
from cowtask.runner.errors import TaskError
from cowtask.runner.operations.apply import Apply
from cowtask.runner.secrets.redactor import Redactor
from cowtask.runner.state import turns
from cowtask.runner.state.attempt_records import CheckRun, Result
from cowtask.runner.tasks.scan import scan
from cowtask.runner.tasks.task import OpenTask
from cowtask.runner.tasks.workspace import OpenWorkspace, clear_errors
from cowtask.sandbox import disk
from cowtask.sandbox.limits import Limits

_LONGEST_ERROR, _MOST_LINES = 2000, 20
_IGNORED = "ignored files:"


def split(returned: object) -> tuple[Report, bytes]:
    line, _, bundle = returned.partition(b"\n") if isinstance(returned, bytes) else (None, 0, b"")
    return messages.decode(line, Report), bundle


def arrive(workspace: OpenWorkspace, order: Order, report: Report, bundle: bytes) -> Result:
    result = _believed(order, report)
    if not bundle and (result.exit_code is None or result.error):
        return result._replace(checks=())
    try:
        checked, left = _fill(workspace, order.task, report, bundle)
    except (BadBundle, TaskError) as why:
        return result._replace(checks=(), error=f"what came back is refused: {why}")
    # Nearly every attempt leaves ignored files, as caches and dependencies.
    left = [line for line in (*left, *report.result.left_behind) if not line.startswith(_IGNORED)]
    return result._replace(
        checked=checked if result.checks else None,
        left_behind=[line[:_LONGEST_ERROR] for line in left[:_MOST_LINES]],
    )


def _believed(order: Order, report: Report) -> Result:
    """The worker's word counts for how the commands ended, and not for what they were."""
    said, redact = report.result, Redactor()
    redact.learn_variables(order.request.env or {})
    checks = [
        CheckRun(
            redact(asked.command),
            ran.exit_code == 0,
            ran.exit_code,
            ran.timed_out,
            redact(ran.output[-KEPT_OUTPUT:], KEPT_OUTPUT),
        )
        for asked, ran in zip(order.checks, said.checks, strict=False)
    ]
    seconds = said.seconds
    return Result(
        exit_code=said.exit_code,
        seconds=seconds if seconds and math.isfinite(seconds) and seconds > 0 else None,
        stopped=said.stopped,
        timed_out=said.timed_out,
        limit=said.limit if said.limit in Limits._fields else None,
        error=said.error and redact(said.error, _LONGEST_ERROR),
        output=redact(said.output[-KEPT_OUTPUT:], KEPT_OUTPUT),
        checks=checks if len(said.checks) == len(order.checks) else (),
        worker=report.worker,
    )


def _fill(
    workspace: OpenWorkspace, name: str, report: Report, bundle: bytes
) -> tuple[str | None, list[str]]:
    """Returns the task's fingerprint, and what was left behind.

    There is no fingerprint if the task also holds work that was done here meanwhile.
    """
    with clear_errors(), disk.scratch_file(workspace.home) as spool:
        read = BytesIO(bundle).read
        manifest, _ = bundles.unpack(read, spool, MOST_UNPACKED_BYTES, workspace.home)
        with Apply(workspace, trim=False) as apply:
            is_all = import_into(apply, name, manifest, spool)
            task = OpenTask.named(apply.state, name)
            if not is_all:
                return None, manifest.left_behind
            with apply.state.ledger.transaction():
                for cost in report.costs[: len(manifest.turns)]:
                    _add_cost(task, cost)
            return fingerprint(task, scan(task)), manifest.left_behind


def _add_cost(task: OpenTask, cost: Cost) -> None:
    turn = task.state.ledger, task.id, cost.turn
    if cost.cpu_seconds is not None:
        turns.add_work(*turn, cost.cpu_seconds, cost.peak_memory or 0)
    if cost.tokens is not None:
        turns.add_tokens(*turn, cost.tokens, cost.cached_tokens or 0, cost.output_tokens or 0)
    if cost.price is not None:
        turns.add_price(*turn, cost.price)
