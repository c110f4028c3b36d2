"""Owners, groups, ACLs and attributes are all old or all new too."""

import json
import sqlite3
from contextlib import closing

import pytest

from support import faults, faults_image
from support.faults_scenes import SCENES, in_task
from support.powercut_trial import disks, rebooted, record
from support.rights import need_acls, shell

START = """
mkdir d e closed; for name in a b d/in e/in closed/in; do echo old $name > $name; done
ln -s a link; chown -h $OWNER:$GROUP link a
chmod 600 a; setfacl -m u:1:rw a; setfattr -n user.tag -v x a b
setfacl -m u:2:rwx,d:u:2:rx d; setfacl -m u:3:rwx e; chgrp $GROUP d; chmod g+s d
chmod 700 closed; setfattr -n user.tag -v y closed closed/in; setfacl -m d:u:4:r .
"""
EDITS = "mv a b; mv link moved; mv d t; mv e d; mv t e; rm -r closed; echo new > new"


def _edited(project):
    need_acls(project.root)
    shell(project.root, START)
    in_task(project, EDITS)


def _committed(project):
    _edited(project)
    COMMIT.act(project)


COMMIT = SCENES["commit"]._replace(prepare=_edited)
UNDO = SCENES["undo"]._replace(prepare=_committed)
each_scene = pytest.mark.parametrize("scene", [COMMIT, UNDO], ids=["commit", "undo"])
pytestmark = [pytest.mark.ordinary, pytest.mark.root_too]


@each_scene
def test_every_call_that_gives_rights_or_moves_a_file(trial_of, scene):
    trial = trial_of(scene)
    assert {"set_attribute", "remove_attribute"} < set(trial.calls)
    idle = () if faults.THOROUGH else ("create", "copy", "write", "flush")
    numbers = [number for number, name in enumerate(trial.calls) if name not in idle]
    found = {trial.fail_at(number) for number in faults.sample(numbers[1:], 2)}
    found |= {trial.kill_at(number) for number in faults.sample(numbers, 2)}
    assert found == {"old", "new"}


@each_scene
def test_a_power_cut(trial_of, scene):
    trial = trial_of(scene)
    for returned, image in disks(record(trial, trial.act), 11):
        trial.reset(image)
        with rebooted():
            assert trial.verdict() == "new" or not returned


@pytest.fixture
def crashed(trial_of):
    """Killed with all in place, just before the commit point."""
    trial = trial_of(COMMIT)
    trial.reset()
    faults.killed_at(trial.ledger_commits[2], trial.act)
    return trial


def test_rights_come_back_though_the_spares_were_cleaned_away(crashed):
    shell(crashed.project.root, "rm -r .cowtask-*")
    cleaned = faults_image.take(crashed.top)
    calls = faults.calls_of(crashed.next_command)
    for number in faults.sample(range(len(calls)), 3):
        crashed.reset(cleaned)
        faults.killed_at(number, crashed.next_command)
        assert crashed.verdict() == "old"


def test_a_file_that_is_kept_from_a_closed_folder_stays_private(crashed):
    root = crashed.project.root
    (root / "closed").write_text("in the way")
    crashed.recover()
    assert (root / "in.cowtask-kept").stat().st_mode & 0o077 == 0


def test_a_journal_that_names_no_rights_is_reversed(trial_of):
    """As an earlier release wrote it."""

    def prepare(project):
        need_acls(project.root)
        shell(project.root, "echo old > a; setfacl -m u:1:rw a")
        in_task(project, "echo new > a")

    trial = trial_of(COMMIT._replace(prepare=prepare))
    trial.reset()
    faults.killed_at(trial.ledger_commits[2], trial.act)
    with closing(sqlite3.connect(trial.ledger_file)) as db, db:
        writes = json.loads(db.execute("SELECT writes FROM journal").fetchone()[0])
        db.execute("UPDATE journal SET writes = ?", [json.dumps([row[:4] for row in writes])])
    shell(trial.project.root, "rm .cowtask-*")
    assert trial.verdict() == "old"
