"""Fail call N, for every N: each time all is old or all is new."""

from contextlib import suppress

import pytest

from cowtask.runner.errors import TaskError
from support import faults, faults_image
from support.faults import filesystem_lacking, sample
from support.faults_trial import Trial
from support.levels import CLONE, OVERLAY

WAYS = {
    "error": Trial.fail_at,
    "kill": Trial.kill_at,
    "lasting-error": lambda trial, number: trial.fail_at(number, onwards=True),
}
each_way = pytest.mark.parametrize("way", ["error", "kill"])


def outcomes(trial, way, numbers):
    found = []
    for number in numbers:
        try:
            found.append(WAYS[way](trial, number))
        except BaseException as error:
            error.add_note(f"{way} at call {number}, {trial.calls[number]}")
            raise
    return found


def assert_one_commit_point(found):
    assert set(found) == {"old", "new"}
    assert found == sorted(found, reverse=True)


def spread(trial, one_in):
    """Counted anew, since a copy that was put back has new stats, and so takes more calls."""
    trial.reset()
    trial.calls = faults.calls_of(trial.act)
    return sorted({*sample(range(len(trial.calls)), one_in), len(trial.calls) - 1})


@each_way
@pytest.mark.parametrize(
    ("scene", "share", "of"), [("commit", 0, 1), ("undo", 0, 2), ("undo", 1, 2)]
)
def test_every_call(trial_of, scene, share, of, way):
    trial = trial_of(scene)
    assert_one_commit_point(outcomes(trial, way, range(share, len(trial.calls), of)))


@each_way
@pytest.mark.parametrize(
    ("scene", "one_in"),
    [
        ("git-commit", 7),
        pytest.param("git-commit", 3, marks=pytest.mark.slow),
        ("git-undo", 7),
        pytest.param("git-init", 7, marks=pytest.mark.slow),
        ("rebase", 4),
        pytest.param("squash", 11, marks=pytest.mark.slow),
        pytest.param("branch", 7, marks=pytest.mark.slow),
        pytest.param("undo-rebase", 9, marks=pytest.mark.slow),
        pytest.param("git-sync", 4, marks=pytest.mark.slow),
        pytest.param("undo-git-sync", 9, marks=pytest.mark.slow),
    ],
)
def test_with_a_git_repository(trial_of, scene, one_in, way):
    trial = trial_of(scene)
    found = outcomes(trial, way, spread(trial, one_in))
    # Some early errors do no harm: a file that cannot be linked is copied.
    assert_one_commit_point(found if way == "kill" else sorted(found, reverse=True))


@each_way
@pytest.mark.parametrize(
    "scene",
    [
        *("redo", "rollback", "redo-rollback", "rollback-only"),
        *("sync", "freeze", "commit-after-reboot"),
    ],
)
def test_the_other_operations(trial_of, scene, way):
    trial = trial_of(scene)
    assert_one_commit_point(outcomes(trial, way, spread(trial, len(trial.calls) // 6 + 1)))


@each_way
@pytest.mark.parametrize("scene", ["undo", "rollback", "redo-rollback", "sync", "freeze"])
def test_through_the_overlay(trial_of, scene, way):
    trial = trial_of(scene, OVERLAY)
    assert_one_commit_point(outcomes(trial, way, spread(trial, len(trial.calls) // 4 + 1)))


@pytest.mark.ordinary
@pytest.mark.parametrize("scene", ["commit", "undo"])
def test_a_disk_that_stays_broken_until_the_next_command(trial_of, scene):
    trial = trial_of(scene, CLONE)
    assert_one_commit_point(outcomes(trial, "lasting-error", spread(trial, 17)))


@each_way
@pytest.mark.parametrize("lacks", ["flags", "flags-and-links"])
def test_the_fallbacks(trial_of, lacks, way):
    with filesystem_lacking(lacks):
        trial = trial_of("commit")
        renaming = range(trial.calls.index("rename_flagged"), len(trial.calls))
        # A call that the filesystem refuses changes nothing, and neither does a flush.
        idle = () if faults.THOROUGH else (*faults.LACKS[lacks], "flush", "set_mode")
        numbers = [number for number in renaming if trial.calls[number] not in idle]
        assert_one_commit_point(outcomes(trial, way, sample(numbers, 5)))


def crash_points(trial):
    """Just before the commit point, when there is most to reverse, and just after it."""
    point = trial.ledger_commits[2]
    return range(len(trial.calls)) if faults.THOROUGH else (point, point + 1)


@each_way
@pytest.mark.parametrize(
    ("scene", "lacks", "one_in"),
    [("commit", "nothing", 1), ("undo", "nothing", 11), ("commit", "flags", 11)],
)
def test_every_call_of_recovery(trial_of, scene, lacks, one_in, way):
    with filesystem_lacking(lacks):
        trial = trial_of(scene)
        found = set()
        for first in crash_points(trial):
            trial.reset()
            faults.killed_at(first, trial.act)
            crashed = faults_image.take(trial.top)
            calls = faults.calls_of(trial.next_command)
            expected = trial.verdict()
            for second in sample(range(len(calls)), one_in):
                trial.reset(crashed)
                if way == "kill":
                    assert faults.killed_at(second, trial.next_command)
                else:
                    with faults.at_call(second, faults.fail), suppress(TaskError):
                        trial.next_command()
                assert trial.verdict() == expected, (first, second)
                found.add(expected)
        assert found == {"old", "new"}
