"""The user keeps working: in the middle of a commit, and between a crash and its recovery."""

import os
import shutil

import pytest

from cowtask.runner.errors import ConflictError
from support import faults
from support.faults import filesystem_lacking
from support.faults_scenes import SCENES, Scene, as_user, in_task

pytestmark = pytest.mark.ordinary

MINE = b"the user's own\n"


def _prepare(project):
    project.write({"edited": "old\n", "deleted": "old\n", "sub/edited": "old\n", "gone/in": "old"})
    in_task(
        project,
        "echo new > edited; echo new > sub/edited; rm -r deleted gone;"
        " echo new > created; mkdir made; echo new > made/in",
    )


SMALL = Scene(_prepare, SCENES["commit"].act)


def append(path):
    with open(path, "ab") as file:
        file.write(MINE)


def save(path):
    """As editors do: a new file takes the name."""
    draft = path.with_name("draft")
    draft.write_bytes(MINE)
    draft.rename(path)


def holders(project):
    found = project.snapshot()
    return [path for path, entry in found.items() if entry[0] == "file" and MINE in entry[2]]


def rest(snapshot, path):
    top = path.partition("/")[0]
    return {name: entry for name, entry in snapshot.items() if not name.startswith(top)}


def writing_calls(trial):
    """From the stage `writing` to just after the commit point, less the idle calls."""
    first, last = trial.ledger_commits[1:3]
    idle = ("flush", "set_mode")
    return [number for number in range(first, last + 2) if trial.calls[number] not in idle]


@pytest.mark.parametrize(
    ("path", "edit", "lacks"),
    [
        ("edited", append, "nothing"),
        ("edited", save, "nothing"),
        ("edited", save, "flags"),
        ("deleted", append, "nothing"),
        ("created", save, "flags"),
    ],
)
def test_an_edit_at_any_moment_of_a_commit_survives(trial_of, path, edit, lacks):
    with filesystem_lacking(lacks):
        trial, refused = trial_of(SMALL), set()
        project = trial.project
        for number in writing_calls(trial):
            trial.reset()
            try:
                with faults.at_call(number, lambda _: edit(project.root / path)):
                    trial.act()
                expected = trial.new
            except ConflictError as error:
                assert error.paths == (path,)
                expected = trial.old
            refused.add(expected is trial.old)
            assert holders(project) == [path], number
            assert rest(project.snapshot(), path) == rest(expected.workspace, path)
            assert trial.see().ledger == expected.ledger
        assert refused == {True, False}


@pytest.mark.parametrize("path", ["edited", "created"])
def test_an_edit_at_any_moment_of_recovery_survives(trial_of, path):
    trial = trial_of(SMALL)
    project = trial.project

    def crash():
        trial.reset()
        faults.killed_at(writing_calls(trial)[-2], trial.act)

    crash()
    for number, name in enumerate(faults.calls_of(trial.next_command)):
        if name != "flush":
            crash()
            with faults.at_call(number, lambda _: append(project.root / path)):
                trial.recover()
            assert holders(project), number
            assert rest(project.snapshot(), path) == rest(trial.old.workspace, path)


def test_edits_between_a_crash_and_its_recovery_stay(trial_of):
    trial = trial_of(SMALL)
    project, edited = trial.project, ["created", "deleted", "edited", "gone/in", "made/mine"]
    for number in writing_calls(trial)[:-1]:
        trial.reset()
        faults.killed_at(number, trial.act)
        project.write(dict.fromkeys(edited, MINE))
        trial.recover()
        assert sorted(holders(project)) == edited
        assert project.read("sub/edited") == "old\n"
        for kept in project.root.rglob("*cowtask*"):
            assert kept.name.endswith(".cowtask-kept") and kept.read_text().startswith("old")
            assert any(kept.name in message for message in project.notices.messages)


@pytest.fixture
def crashed(trial_of):
    """Killed with every file in place, just before the commit point."""
    trial = trial_of(SMALL)
    trial.reset()
    faults.killed_at(writing_calls(trial)[-2], trial.act)
    assert trial.project.read("edited") == "new\n"
    return trial


def test_spares_that_were_cleaned_away_come_back_from_the_store(crashed):
    as_user(crashed.project, "rm .cowtask-* sub/.cowtask-*")
    for number in range(0, 30, 3):
        faults.killed_at(number, crashed.next_command)
    assert crashed.verdict() == "old"


def test_a_folder_that_the_user_removed_does_not_stop_recovery(trial_of):
    def prepare(project):
        project.write({"sub/deleted": "old", "sub/stays": "old", "edited": "old"})
        in_task(project, "rm sub/deleted; echo new > edited")

    trial = trial_of(SMALL._replace(prepare=prepare))
    trial.reset()
    faults.killed_at(writing_calls(trial)[-2], trial.act)
    shutil.rmtree(trial.project.root / "sub")
    trial.recover()
    assert trial.project.snapshot() == rest(trial.old.workspace, "sub")


def test_a_file_whose_spare_and_blob_are_both_gone_is_named(crashed):
    project = crashed.project
    as_user(project, f"rm sub/.cowtask-* {project.state}/blobs/*")
    crashed.recover()
    assert (project.read("edited"), project.read("sub/edited")) == ("old\n", "new\n")
    assert "sub/edited" in project.notices.messages[0]


def test_a_change_of_mode_during_a_commit_stays(trial_of):
    trial = trial_of(SMALL)
    trial.reset()
    file = trial.project.root / "edited"
    racing = faults.at_call(writing_calls(trial)[0], lambda _: file.chmod(0o600))
    with racing, pytest.raises(ConflictError):
        trial.act()
    assert trial.project.snapshot() == trial.old.workspace | {"edited": ("file", 0o600, b"old\n")}


def test_a_late_write_through_an_open_descriptor_is_kept(trial_of):
    trial = trial_of(SMALL)
    trial.reset()
    with (
        open(trial.project.root / "edited", "ab") as log,
        faults.at_call(writing_calls(trial)[-2], lambda _: os.write(log.fileno(), MINE)),
    ):
        trial.act()
    assert trial.project.read("edited") == "new\n"
    assert holders(trial.project) == ["edited.cowtask-kept"]
    assert "edited.cowtask-kept" in trial.project.notices.messages[0]
