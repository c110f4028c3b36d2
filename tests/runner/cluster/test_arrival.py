"""What a worker sends back is checked as a bundle is, and so is its report."""

import gzip
import json

import pytest

from cowtask.runner import TaskError
from cowtask.runner.attempts.attempt import KEPT_OUTPUT, Order
from cowtask.runner.cluster import arrival
from cowtask.runner.runs.setup import RunRequest
from cowtask.runner.settings.model import Check

WORKER = "tcp://worker:1"


@pytest.fixture
def bundle(project, tmp_path):
    """Of a task that has made one file. The task `t` is empty, and has the same base."""
    project.write({"a.txt": "a\n"}).sh("true", "other")
    project.task("other").fork("t")
    project.sh("echo new > new.txt", "other")
    project.task("other").export(str(tmp_path / "bundle"))
    return (tmp_path / "bundle").read_bytes()


def arrive(project, bundle, result=(0,), **fields):
    report = json.dumps({"worker": WORKER, "result": result} | fields).encode()
    order = Order("t", RunRequest(["true"]), [Check("pytest")])
    return arrival.arrive(
        project.workspace._workspace, order, *arrival.split(report + b"\n" + bundle)
    )


def test_a_bundle_that_import_would_refuse_changes_nothing(project, bundle):
    head, _, body = bundle.partition(b"\n")

    def changed(old, new):
        return head + b"\n" + gzip.compress(gzip.decompress(body).replace(old, new))

    for bad, why in [
        (changed(b"new.txt", b"../new.txt"), "is not allowed"),
        (changed(b"new.txt", b".git/hooks/x"), "is not allowed"),
        (changed(b"new\n", b"old\n"), "do not match their digest"),
        (bundle[:-9], "cut short"),
        (b"", "not a cowtask bundle"),
    ]:
        error = arrive(project, bad).error
        assert error.startswith("what came back is refused") and why in error
        assert project.changes("t") == {}
    assert arrive(project, bundle).error is None
    assert project.changes("t") == {"new.txt": "created"}


def test_a_report_cannot_rename_a_check_or_pass_one_that_failed(project, bundle):
    checks = [["true", True, 1, False, "x " * KEPT_OUTPUT]]
    result = arrive(project, bundle, [0, 1e999, False, False, "\x1b[2J", None, "", checks])
    assert (result.seconds, result.limit, result.worker) == (None, None, WORKER)
    (check,) = result.checks
    assert (check.command, check.passed, len(check.output)) == ("pytest", False, KEPT_OUTPUT)


def test_the_costs_of_its_turns_come_along(project, bundle):
    arrive(project, bundle, costs=[[1, 2.5, 1000, 700, 0, 200, 0.25]])
    (attempt,) = project.workspace.compare(["t"]).attempts
    assert (attempt.tokens, attempt.price) == (700, 0.25)


@pytest.mark.parametrize(
    "returned",
    [None, b"", b"[" * 10**5, b'{"worker": "\\u001b[2J"}', b'{"worker": "w", "result": ["0"]}'],
    ids=range(5),
)
def test_a_malformed_report_is_refused(returned):
    with pytest.raises(TaskError, match="a message from the cluster is malformed"):
        arrival.split(returned)
