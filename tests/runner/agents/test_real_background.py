"""Real full-screen agents in the background, seen through tmux, against a scripted model."""

import json
import os
import signal
from pathlib import Path

import pytest

from cowtask.runner.state import run_records
from cowtask.sandbox.confine import access
from cowtask.sandbox.system.processes import maker_of
from support.agents_real import KEY, PORT, RealAgent
from support.boxes import eventually
from support.levels import OVERLAY, need_level
from support.project import Project
from support.terminals import terminals

# The first use of an agent installs it.
pytestmark = pytest.mark.timeout(1200)

# What each shows once it takes a prompt.
READY = {"claude": "? for shortcuts", "codex": "Ask Codex"}


def skip_first_questions(name, root):
    if name == "claude":
        answers = {
            "hasCompletedOnboarding": True,
            "customApiKeyResponses": {"approved": [KEY[-20:]], "rejected": []},
            "projects": {str(root): {"hasTrustDialogAccepted": True}},
        }
        (Path.home() / ".claude.json").write_text(json.dumps(answers))
        return "--permission-mode default --allowedTools Bash"
    with open(Path.home() / ".codex/config.toml", "a") as config:
        config.write(f'[projects."{root}"]\ntrust_level = "trusted"\n')
        config.write('[notice.model_migrations]\n"gpt-5.5" = "gpt-6-sol"\n')
    return "--dangerously-bypass-approvals-and-sandbox"


def prompt(terminal, text):
    terminal.press("-l", text)
    terminal.shows(text)

    def sent():
        terminal.press("Enter")
        return "All made." in terminal.screen()

    eventually(sent, terminal.screen)


@pytest.mark.parametrize("name", READY)
def test_an_agent_is_detached_attached_killed_and_resumed(name, tmp_path):
    project = Project(tmp_path / "shop", need_level(OVERLAY)).write({"cart.py": ""})
    agent, task = RealAgent(name, project, tmp_path), project.task()
    flags = skip_first_questions(name, project.root)
    script = (["shell", "echo made > made.txt"], ["say", "All made."])
    with terminals(project.root, agent.env, agent.beside_a_model(*script)) as tmux:
        try:
            first = tmux.open(80, 24)
            network = f"--net listed --allow-host localhost:{PORT}"
            first.enter(f"task run default --detach {network} -- {name} {flags}")
            first.shows("in the background")
            first.close()

            second = tmux.open(110, 35)
            second.enter("task attach; echo left $?")
            second.shows(READY[name])
            prompt(second, "make-a-file")
            eventually(lambda: task.status().activity == "waiting")
            second.press("C-\\")
            second.shows("left 0")
            assert project.changes() == {"made.txt": "created"}

            third = tmux.open(70, 30)
            third.enter("task attach")
            third.shows("All made.")
            third.press("-l", "word " * 14 + "last")
            # The agent itself wraps its input between words, at the width that it knows.
            eventually(lambda: "\n  word last" in third.screen(), third.screen)

            record = run_records.every(next(project.state.glob("tasks/*")))[-1]
            with access.connect(record.folder)[0] as connection:
                os.kill(maker_of(connection), signal.SIGKILL)
            third.shows("the run was interrupted")
            third.close()
            second.enter(f"clear; {task.latest_run().resume} && task attach; echo ended $?")
            second.shows("All made.")
            assert [run.title.split()[0] for run in task.stop().runs] == [name]
            second.shows("ended ")
        finally:
            for each in project.workspace.task_names():
                project.task(each).stop()
