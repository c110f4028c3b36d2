"""Every flush and every journal write is needed: without any one of them, a power cut does harm.

The places are found by running, so a new one that proves nothing fails here.
"""

from cowtask.runner.errors import TaskError
from support import faults, faults_image
from support.faults_scenes import SCENES, Scene, as_user, in_task
from support.powercut_trial import disks, rebooted, record, safeguards


def _prepare(project):
    project.write({"edited": "old", "gone/in": "old", "merged": "1\n2\n3\n4\n5\n"})
    in_task(
        project,
        "echo new > created; echo new > edited; rm -r gone; sed -i s/1/task/ merged;"
        " mkdir made; echo new > made/in",
    )
    project.write({"merged": "1\n2\n3\n4\nuser\n"})
    for blob in (project.state / "blobs").iterdir():
        blob.unlink()


def is_harmed(trial, action, start, site, judge):
    """Whether some disk that a cut may leave fails the judge, with one safeguard left out."""

    def careless():
        with safeguards(without=site):
            action()

    recording = record(trial, careless, start)
    if trial.journals():
        return True  # The next command would report a crash that never was.
    for returned, image in disks(recording, 3):
        trial.reset(image)
        try:
            with rebooted():
                judge(returned)
        except (AssertionError, TaskError):
            return True
    return False


def sites_of(trial, action, start):
    trial.reset(start)
    with safeguards() as sites:
        action()
    return sites


def assert_each_is_needed(trial, action, start, sites, judge):
    print(*sites, f"{len(sites)} safeguards", sep="\n")
    assert sites and not is_harmed(trial, action, start, None, judge)
    idle = [site for site in sites if not is_harmed(trial, action, start, site, judge)]
    assert not idle, "\n".join(idle)


def test_each_of_a_commit(trial_of):
    trial = trial_of(Scene(_prepare, *SCENES["commit"][1:]))

    def judge(returned):
        cut, mine = faults_image.take(trial.top), trial.project.root / "created"
        assert trial.verdict() == "new" or not returned
        if str(mine) not in cut:
            # Only the spare tells the user's own file from one that the commit put there.
            trial.reset(cut)
            mine.write_text("new\n")
            trial.recover()
            assert mine.exists()

    assert_each_is_needed(trial, trial.act, None, sites_of(trial, trial.act, None), judge)


def test_each_of_a_reversal(trial_of):
    """The user saved the task's very contents at a new path, and removed one spare."""
    trial = trial_of(Scene(_prepare, *SCENES["commit"][1:]))
    project, of_commit = trial.project, sites_of(trial, trial.act, None)
    trial.reset()
    last = max(number for number, name in enumerate(trial.calls) if name == "rename_flagged")
    faults.killed_at(last - 1, trial.act)
    as_user(project, "echo new > made/in; rm .cowtask-*-1")
    crashed = faults_image.take(trial.top)
    trial.recover()
    expected = project.snapshot()
    assert expected == trial.old.workspace | {path: expected[path] for path in ("made", "made/in")}

    def judge(returned):
        trial.recover()
        assert project.snapshot() == expected

    action = trial.next_command
    sites = [site for site in sites_of(trial, action, crashed) if site not in of_commit]
    assert_each_is_needed(trial, action, crashed, sites, judge)
