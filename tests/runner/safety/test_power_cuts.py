"""Cut the power at any moment, and lose any of the writes that were not flushed."""

import pytest

from support.faults import filesystem_lacking
from support.levels import CLONE, OVERLAY
from support.powercut_trial import disks, rebooted, record


def survive_cuts(trial, one_in):
    outcomes = []
    for returned, image in disks(record(trial, trial.act), one_in):
        trial.reset(image)
        with rebooted():
            outcomes.append(trial.verdict())
        assert outcomes[-1] == "new" or not returned
    assert set(outcomes) == {"old", "new"}
    print(f"{len(outcomes)} disks")


@pytest.mark.parametrize(("scene", "one_in"), [("commit-after-reboot", 7), ("undo", 13)])
def test_commit_and_undo(trial_of, scene, one_in):
    survive_cuts(trial_of(scene), one_in)


@pytest.mark.parametrize("lacks", ["flags", "flags-and-links"])
def test_the_fallbacks(trial_of, lacks):
    with filesystem_lacking(lacks):
        survive_cuts(trial_of("commit"), 17)


@pytest.mark.parametrize(
    ("scene", "level"),
    [
        *((scene, CLONE) for scene in ("redo", "rollback-only", "sync", "freeze")),
        *((scene, OVERLAY) for scene in ("rollback", "freeze")),
    ],
    ids=lambda value: getattr(value, "shadow", value),
)
def test_the_other_operations(trial_of, scene, level):
    survive_cuts(trial_of(scene, level), 41)
