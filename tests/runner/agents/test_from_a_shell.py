"""`--agent` equips a shell or a script for an agent that it may start."""

import json
import os
import subprocess

from support.agents import stand_in
from support.boxes import put
from support.project import TASK

FILE = ".claude/.credentials.json"


def login(token):
    return json.dumps({"claudeAiOauth": {"accessToken": token}})


def shell(project, typed, *options):
    argv = [TASK, "shell", "default", *project.flags, *options]
    env = os.environ | {
        "SHELL": "/bin/sh",
        "ANTHROPIC_API_KEY": "its-key",
        "OPENAI_API_KEY": "another",
    }
    return subprocess.run(
        argv, cwd=project.root, env=env, input=typed, capture_output=True, text=True
    )


def test_a_shell_has_the_login_only_when_asked_and_a_refresh_returns(project, scratch_home):
    put(scratch_home / FILE, login("old-token"))
    put(scratch_home / ".claude/settings.json", '{"apiKeyHelper": "~/bin/key"}')
    put(scratch_home / "bin/key", "")
    look = f'echo "$ANTHROPIC_API_KEY/$OPENAI_API_KEY"; cat ~/{FILE}'
    done = shell(project, f"{look}; echo '{login('new-token')}' > ~/{FILE}", "--agent", "claude")
    assert done.stdout == "its-key/\n" + login("old-token")
    assert "claude runs without key, which its settings name" in done.stderr
    assert "`--read ~/bin/key`" in done.stderr
    assert "no hook" not in done.stderr
    assert project.task().latest_run().agent is None
    assert json.loads((scratch_home / FILE).read_text()) == json.loads(login("new-token"))
    assert shell(project, look).stdout == "/\n"


def test_a_shell_that_joins_can_bring_another_agents_login(project, scratch_home):
    put(scratch_home / ".gemini/gemini-credentials.json", "sealed")
    look = "cat ~/.gemini/gemini-credentials.json"
    with stand_in(project):
        assert shell(project, look, "--agent", "gemini").stdout == "sealed"
    assert shell(project, look).stdout == ""


def test_a_wrong_name_makes_no_task(project):
    done = shell(project, "", "--agent", "claud")
    assert done.returncode == 2
    assert "no agent 'claud'" in done.stderr
    assert "claude, codex" in done.stderr
    argv = [TASK, "run", "--agent", "codex", "--", "claude"]
    done = subprocess.run(argv, cwd=project.root, capture_output=True, text=True)
    assert "starts claude, not codex" in done.stderr
    listed = subprocess.check_output([TASK, "list", "--json"], cwd=project.root)
    assert json.loads(listed)["tasks"] == []
