"""Which agent a command starts, and what it is given."""

import json
import shlex
import tomllib

import pytest

from cowtask.runner.agents import codex
from cowtask.runner.agents.command_line import recognise
from cowtask.runner.agents.hooks import inject
from cowtask.runner.agents.known import AGENTS
from cowtask.runner.agents.protocol import Venue
from cowtask.sandbox.network.rules import Network
from cowtask.sandbox.spec import Command, Spec
from support.agents import stand_in


@pytest.mark.parametrize(
    ("line", "name", "alone"),
    [
        ("claude -p hello", "claude", True),
        ("/opt/tools/bin/codex exec x", "codex", True),
        ("npx -y @anthropic-ai/claude-code@latest", "claude", True),
        ("pnpm dlx opencode-ai run x", "opencode", True),
        ("env A=/x/claude timeout 10m bunx @google/gemini-cli", "gemini", True),
        ("node /usr/lib/node_modules/@openai/codex/bin/codex.js", "codex", True),
        ("uvx --python 3.12 --from aider-chat aider", "aider", True),
        ("python -m aider", "aider", True),
        ("bash -lc 'cd src && A=1 claude -p \"it is; codex\" | tee log'", "claude", False),
        ("sh -c 'if true; then\n exec codex; fi'", "codex", False),
        ("sh -c 'echo claude; grep \"; codex\" notes'", None, False),
        ("sh -c 'echo \"claude'", None, False),
        ("cat claude", None, False),
        ("npx prettier claude", None, False),
        ("claude-monitor", None, False),
    ],
)
def test_recognising(line, name, alone):
    found = recognise(shlex.split(line))
    assert (found.agent and found.agent.name, found.alone) == (name, alone)


def injected(tmp_path, argv, env=None, mode="listed"):
    spec = Spec(*[tmp_path] * 2, "bubblewrap", *[tmp_path] * 3, network=Network(mode))
    return inject(spec, Command(argv, "", env or {}), tmp_path / "hooks", recognise(argv))


@pytest.mark.parametrize("name", AGENTS)
def test_only_its_own_hosts_are_listed(name, tmp_path):
    assert injected(tmp_path, (name,))[0].network.allow == AGENTS[name].hosts != ()
    assert injected(tmp_path, (name,), mode="public")[0].network.allow == ()
    assert injected(tmp_path, ("make",))[0].network.allow == ()


def test_a_shell_gets_the_mount_for_codex_only_where_it_is_installed(tmp_path):
    env = {"PATH": str(tmp_path)}
    assert not injected(tmp_path, ("/bin/bash",), env)[0].mounts
    (tmp_path / "codex").touch(0o755)
    assert injected(tmp_path, ("/bin/bash",), env)[0].mounts
    assert not injected(tmp_path, ("make",), env)[0].mounts


def test_the_users_own_plugins_stay(tmp_path):
    env = {"CLAUDE_CODE_PLUGIN_DIRS": "/mine", "OPENCODE_CONFIG_CONTENT": '{"plugin": ["mine"]}'}
    env = injected(tmp_path, ("opencode",), env)[1].env
    assert env["CLAUDE_CODE_PLUGIN_DIRS"] == f"/mine:{tmp_path}/hooks/claude"
    assert json.loads(env["OPENCODE_CONFIG_CONTENT"])["plugin"][:-1] == ["mine"]
    assert "JSON" in injected(tmp_path, ("opencode",), {"OPENCODE_CONFIG_CONTENT": "[]"})[2]


def test_the_systems_config_for_codex_is_kept(tmp_path, monkeypatch):
    theirs = tmp_path / "config.toml"
    monkeypatch.setattr(codex, "SYSTEM_CONFIG", theirs)
    theirs.write_text(
        'model = "a \\"b\\" \U0001f404"\nsince = 2020-01-02\n[features]\nother = true\n'
        '[projects."/a.b"]\nratio = 0.5\n[[hooks.Stop]]\nhooks = [{command = "audit"}]\n'
    )
    venue = Venue(tmp_path, "ours", {}, expected=True, can_mount=True)
    merged = tomllib.loads(AGENTS["codex"].inject(venue).files["config.toml"])
    assert merged.pop("features") == {"other": True, "daemon_auto_start": False}
    commands = [group["hooks"][0]["command"] for group in merged.pop("hooks")["Stop"]]
    assert commands == ["audit", "ours"]
    assert len(merged) == 3
    assert merged.items() <= tomllib.loads(theirs.read_text()).items()
    theirs.write_text("not toml")
    assert str(theirs) in AGENTS["codex"].inject(venue).lacking


def test_an_agent_gets_its_own_key_and_settings_and_no_others(
    each_level, scratch_home, monkeypatch
):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "its-own-key")
    monkeypatch.setenv("OPENAI_API_KEY", "another-key")
    projects = {str(each_level.root): {"hasTrustDialogAccepted": True}, "/private": {"a": 1}}
    for name, text in {
        ".claude/CLAUDE.md": "be brief",
        ".claude/projects/private/talk.jsonl": "{}",
        ".codex/config.toml": "",
        ".claude.json": json.dumps({"theme": "light", "userID": "me", "projects": projects}),
    }.items():
        (scratch_home / name).parent.mkdir(parents=True, exist_ok=True)
        (scratch_home / name).write_text(text)
    assert each_level.sh('echo "$ANTHROPIC_API_KEY"; test ! -e ~/.claude') == "\n"
    with stand_in(each_level) as agent:
        assert agent.sh('echo "$ANTHROPIC_API_KEY/$OPENAI_API_KEY"') == "its-own-key/\n"
        assert agent.sh("ls ~/.claude; test ! -e ~/.codex") == "CLAUDE.md\n"
        assert json.loads(agent.sh("cat ~/.claude.json")) == {
            "theme": "light",
            "projects": {agent.sh("pwd -P").strip(): projects[str(each_level.root)]},
        }
    assert each_level.task().status().outside == ()
