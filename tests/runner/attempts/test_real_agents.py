"""Two real agents in one try, against a scripted model."""

import os
import shlex

import pytest

from support.agents_real import RealAgent, _headless
from support.levels import OVERLAY, need_level
from support.project import Project
from support.scripted_model import SENT, WRITTEN

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1200)]


def test_each_agent_has_its_hooks_and_its_tokens(tmp_path):
    project = Project(tmp_path / "shop", need_level(OVERLAY)).write({"a.py": "X = 0\n"})
    claude, codex = (RealAgent(name, project, tmp_path) for name in ("claude", "codex"))
    path = os.pathsep.join(each.env["PATH"] for each in (claude, codex))
    claude.env |= codex.env | {"PATH": path}
    # The model has one script for all, so they take turns.
    command = [*claude.task("try"), "--jobs", "1", "--check", "grep 1 a.py"]
    for name in ("claude", "codex"):
        command += ["--with", shlex.join([name, *_headless(name, "fix-it", ())])]
    claude.run(command, *[["shell", "echo 'X = 1' > a.py"], ["say", "Done."]] * 2)

    found = project.workspace.compare()
    assert [(a.passed, a.tokens) for a in found.attempts] == [(True, 2 * (SENT + WRITTEN))] * 2
    assert [each.groups for each in found.symbols] == [(("default-1", "default-2"),)]
    turns = [project.task(each.task).timeline().turns[0] for each in found.attempts]
    assert [(turn.agent, turn.title) for turn in turns] == [
        ("claude", "fix-it"),
        ("codex", "fix-it"),
    ]
