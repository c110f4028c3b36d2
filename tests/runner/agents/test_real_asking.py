"""A real agent that asks for permission, in a terminal, against a scripted model."""

import json

import pytest

from support.agents_real import KEY, PORT, RealAgent
from support.boxes import eventually
from support.levels import OVERLAY, need_level
from support.project import Project
from support.terminals import terminals

# The first use of an agent installs it.
pytestmark = pytest.mark.timeout(1200)


def test_a_permission_prompt_is_waiting_and_is_told(tmp_path, scratch_home):
    project = Project(tmp_path / "shop", need_level(OVERLAY)).write({"cart.py": ""})
    project.configure("""notify = 'echo "$COWTASK_STATE $COWTASK_TITLE" >> told'""")
    agent, told = RealAgent("claude", project, tmp_path), scratch_home / "told"
    answers = {
        "hasCompletedOnboarding": True,
        "customApiKeyResponses": {"approved": [KEY[-20:]], "rejected": []},
        "projects": {str(project.root): {"hasTrustDialogAccepted": True}},
    }
    (scratch_home / ".claude.json").write_text(json.dumps(answers))
    told.touch()

    def stands():
        return [(each.state, each.activity) for each in project.workspace.overview().tasks]

    script = (["shell", "echo made > made.txt"], ["say", "All made."])
    with terminals(project.root, agent.env, agent.beside_a_model(*script)) as tmux:
        try:
            terminal, network = tmux.open(110, 35), f"--net listed --allow-host localhost:{PORT}"
            terminal.enter(f"task run default {network} -- claude --permission-mode default make")
            terminal.shows("Do you want to proceed?")
            eventually(lambda: told.read_text() == "waiting make\n", told.read_text)
            assert stands() == [("waiting", "working")]
            terminal.press("Enter")
            terminal.shows("All made.")
            eventually(lambda: told.read_text() == "waiting make\n" * 2, told.read_text)
            assert stands() == [("waiting", "waiting")]
        finally:
            for each in project.workspace.task_names():
                project.task(each).stop()
