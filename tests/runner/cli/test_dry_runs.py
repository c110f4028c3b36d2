"""A dry run changes nothing: not the workspace, its repository, a copy, a layer or the ledger."""

import sqlite3
from contextlib import closing

import pytest
from click.testing import CliRunner

from cowtask.runner.cli.parser import cli
from support.project import snapshot

COMMANDS = [
    "commit default",
    "commit default --only a",
    "commit default --rebase",
    "commit default --squash",
    "commit default --branch pr",
    "resolve default a --take mine",
    "rollback default",
    "rollback default --only a",
    "rollback default --only out",
    "undo default",
    "undo --checkpoint 1",
    "undo default --turn 2",
    "redo default",
    "redo default --only a",
    "sync default",
    "sync default --markers",
    "back default --step 2",
    "fork default --as new",
    "fork default --as new --step 2",
    "export default --to ../dry.task",
    "import ../bundle.task --as new",
    "rm default --force",
    "note default hello",
    "path default",
    "stop default",
    "allow default a.example",
    "try new -n 2 -- true",
    "compare default other --check",
    "take other --into default --only a",
    "merge-file a b c",
    "gc",
    "check --repair",
]
SCENES = {
    "open": lambda project: None,
    "rolled back": lambda project: project.task().rollback(),
    "rolled back for good": lambda project: (project.task().rollback(), project.workspace.gc()),
    "undone": lambda project: project.workspace.undo(1),
    "unrecorded": lambda project: next(project.state.glob("tasks/1/copy/files/a")).write_text("x"),
}


def everything(project):
    with closing(sqlite3.connect(project.state / "ledger.db")) as db:
        ledger = list(db.iterdump())
    # `git` holds the git objects that were verified so far, and `work` is the kernel's.
    tasks = snapshot(project.state / "tasks", skip=("git", "work", "run", "home"))
    tasks = {path: entry for path, entry in tasks.items() if not path.endswith(".lock")}
    layers = sorted(layer.name for layer in (project.state / "layers").iterdir())
    return snapshot(project.root.parent, skip=()), tasks, layers, ledger


def test_every_command_that_has_a_dry_run_is_tried():
    commands = (cli.get_command(None, name) for name in cli.list_commands(None))
    dry = {each.name for each in commands if any(p.name == "dry_run" for p in each.params)}
    assert dry == {line.split()[0] for line in COMMANDS}


@pytest.mark.parametrize("scene", SCENES)
def test_it_changes_nothing(each_shadow, scene, monkeypatch):
    project = each_shadow.write({"a": "0\n", "b": "0\n", "c": "0\n", ".gitignore": "out\n"})
    project.init_git().sh("echo 1 > b")
    project.task().commit()
    project.sh("echo 1 > a")
    project.sh("echo 2 > a; echo built > out; git commit -qm mine a")
    project.task().export(project.root.parent / "bundle.task")
    project.workspace.task("other", create=True).write("a", b"other\n")
    SCENES[scene](project)
    project.write({"c": "user\n"}).configure('net = "ask"')
    monkeypatch.chdir(project.root)
    before, succeeded = everything(project), 0
    for line in COMMANDS:
        name, *arguments = line.split()
        result = CliRunner().invoke(cli, [name, "--dry-run", *arguments])
        assert result.exception is None or hasattr(result.exception, "hint"), result.exception
        succeeded += result.exception is None
        assert everything(project) == before, line
    assert succeeded >= 13


@pytest.mark.parametrize("command", ["redo", "back --step 1"])
def test_after_a_rollback_it_says_what_the_command_then_does(project, command):
    project.write({"a": "0\n"}).sh("echo 1 > a; touch b")
    project.task().rollback()
    project.write({"a": "user\n"}).workspace.gc()
    foreseen = project.json(*command.split(), "--dry-run")["paths"]
    assert foreseen == project.json(*command.split())["paths"] == ["a", "b"]
