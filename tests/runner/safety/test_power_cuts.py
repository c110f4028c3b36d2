"""Cut the power at any moment, and lose any of the writes that were not flushed."""

import pytest

from cowtask.runner.errors import DamageError
from cowtask.sandbox import disk
from support import faults, faults_image
from support.faults import filesystem_lacking
from support.levels import CLONE, OVERLAY
from support.powercut_trial import disks, rebooted, record


def survive_cuts(trial, one_in):
    outcomes = []
    for returned, image in disks(record(trial, trial.act), one_in):
        trial.reset(image)
        with rebooted():
            outcomes.append(trial.verdict(power_cut=True))
        assert outcomes[-1] == "new" or not returned
    assert set(outcomes) == {"old", "new"}
    print(f"{len(outcomes)} disks")


@pytest.mark.parametrize(("scene", "one_in"), [("commit-after-reboot", 7), ("undo", 13)])
def test_commit_and_undo(trial_of, scene, one_in):
    survive_cuts(trial_of(scene), one_in)


SLOW = [
    pytest.param(s, marks=pytest.mark.slow) for s in ("git-undo", "git-init", "rebase", "git-sync")
]


@pytest.mark.parametrize("scene", ["git-commit", *SLOW])
def test_with_a_git_repository(trial_of, scene):
    survive_cuts(trial_of(scene), 61)


@pytest.mark.parametrize("lacks", ["flags", "flags-and-links"])
def test_the_fallbacks(trial_of, lacks):
    with filesystem_lacking(lacks):
        survive_cuts(trial_of("commit"), 41)


@pytest.mark.parametrize(
    ("scene", "level"),
    [
        *((scene, CLONE) for scene in ("redo", "rollback-only", "sync", "freeze")),
        *((scene, OVERLAY) for scene in ("rollback", "redo-rollback", "freeze")),
    ],
    ids=lambda value: getattr(value, "shadow", value),
)
def test_the_other_operations(trial_of, scene, level):
    survive_cuts(trial_of(scene, level), 41)


@pytest.mark.parametrize("lacks", ["nothing", "flags"])
def test_a_cut_during_recovery(trial_of, lacks):
    with filesystem_lacking(lacks):
        trial = trial_of("commit")
        trial.reset()
        faults.killed_at(trial.ledger_commits[2], trial.act)
        recording = record(trial, trial.next_command, faults_image.take(trial.top))
        for _, image in disks(recording, 23):
            trial.reset(image)
            assert trial.verdict() == "old"


def test_a_commit_so_large_that_it_flushes_the_whole_filesystem(trial_of, monkeypatch):
    monkeypatch.setattr(disk.Flush, "FEW", 3)
    trial = trial_of("commit-after-reboot")
    assert "flush_filesystem" in trial.calls
    survive_cuts(trial, 61)


def test_a_first_freeze_that_never_reached_the_disk_harms_only_its_task(project):
    project.write({"a": "old"}).sh("true", "cut")
    (delta,) = (project.state / "layers").glob("delta-*")
    (delta / "about").write_bytes(b"")
    with rebooted():
        project.sh("echo new > a", "other")
        project.task("other").commit()
        project.workspace.gc()
        with pytest.raises(DamageError, match="the base of task cut"):
            project.task("cut").status()
        project.task("cut").remove(force=True)
        assert project.sh("cat a", "cut") == "new\n"
