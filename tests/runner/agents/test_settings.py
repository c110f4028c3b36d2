"""What of the user's set-up an agent gets, and what is named as staying outside."""

import json
import os
import shlex
import tomllib
from pathlib import Path

import pytest

from cowtask.runner.agents import settings
from cowtask.runner.agents.command_line import recognise
from cowtask.runner.agents.hooks import inject
from cowtask.runner.agents.known import AGENTS
from cowtask.runner.secrets.environment import withhold
from cowtask.runner.secrets.redactor import Redactor
from cowtask.sandbox.network.rules import Network
from cowtask.sandbox.spec import Command, Spec
from support.boxes import put

KEY, OTHER = "own-7c1d90e4b2aa", "k3Jd8sLq0PzX7vB2nM5t"


class Runs:
    """Equips runs of one task, and starts none."""

    def __init__(self, top):
        self.workspace, self.copy, self._top = top / "shop", top / "task/copy", top / "task"
        self.home = self._top / "home/files"
        for folder in (self.workspace, self.copy):
            folder.mkdir(parents=True)

    def __call__(self, line, *flags, isolation="bubblewrap", cwd=""):
        given = list(zip(flags[::2], flags[1::2], strict=True))
        read = tuple(Path(path).expanduser() for flag, path in given if flag == "--read")
        found = recognise(argv := tuple(shlex.split(line)))
        keep = [name for flag, name in given if flag == "--env"]
        env = withhold(os.environ, keep=[*keep, *(found.agent.own_keys() if found.agent else ())])[
            0
        ]
        top, self.told, self.redact = self._top, [], Redactor()
        spec = Spec(self.workspace, self.copy, isolation, top / "home", top / "run", top)
        self.spec, self.command, _ = inject(
            spec._replace(readable=read, network=Network("listed")),
            Command(argv, cwd, env),
            top / "hooks",
            found,
            tell=self.told.append,
            redact=self.redact,
        )
        self.flags = [line.split("`")[1] for line in self.told if "`" in line]
        return self.command.env

    def mask(self, value):
        return next(key.mask for key in self.spec.keys.held if key.value == value)

    def files(self, folder):
        top = self.home / folder
        return {str(path.relative_to(top)) for path in top.rglob("*") if path.is_file()}


@pytest.fixture
def run(tmp_path, monkeypatch):
    prefixes = ("CLAUDE_", "CODEX_", "GEMINI_", "GOOGLE_", "AIDER_", "AWS_", "OPENCODE_")
    keys = {name for agent in AGENTS.values() for name in agent.key_variables}
    for name in list(os.environ):
        if name.startswith(prefixes) or name in keys:
            monkeypatch.delenv(name)
    return Runs(tmp_path)


def loaded_last_by_aider(env):
    lines = Path(env["AIDER_ENV_FILE"]).read_text().splitlines()
    return {name: env[holder[2:-1]] for name, holder in (line.split("=") for line in lines)}


def test_aider_gets_its_own_variables_in_its_own_order(run, scratch_home, monkeypatch):
    assert "AIDER_ENV_FILE" not in run("aider")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "given-on-purpose")
    monkeypatch.setenv("DEPLOY_TOKEN", OTHER)
    put(scratch_home / ".aider/oauth-keys.env", 'OPENROUTER_API_KEY="from-oauth"\n')
    put(scratch_home / ".env", f"AIDER_MODEL=home\nOPENAI_API_KEY=home\nBANK_TOKEN={OTHER}\n")
    put(
        run.workspace / ".env",
        f"MINE={KEY}\nOPENAI_API_KEY=${{MINE}}\nAIDER_MODEL=project\nSTRIPE_KEY={OTHER}\n"
        f"OPENAI_WEBHOOK_SECRET={OTHER}\nAWS_SECRET_ACCESS_KEY={OTHER}\n"
        "AIDER_X=${DEPLOY_TOKEN}${BANK_TOKEN}\n",
    )
    env = run("aider", "--env", "AWS_SECRET_ACCESS_KEY")
    assert loaded_last_by_aider(env) == {
        "OPENROUTER_API_KEY": "from-oauth",
        "OPENAI_API_KEY": run.mask(KEY),
        "AIDER_MODEL": "project",
        "AIDER_X": "",
        "AWS_SECRET_ACCESS_KEY": "given-on-purpose",
    }
    assert OTHER not in str(env)
    assert run.redact(f"it is {KEY}, in the project") == "it is [secret], in the project"
    assert run.flags == ["--read ~/.env"]
    assert run.told[1:] == []
    assert loaded_last_by_aider(run("aider", isolation="none"))["OPENAI_API_KEY"] == KEY
    assert "aider gets the real OPENAI_API_KEY of the project's .env, as outside" in run.told
    assert KEY not in str(run("make"))


def test_only_the_user_can_name_an_env_file_outside_the_project(run, tmp_path):
    put(file := tmp_path / "keys.env", f"TOGETHER_TOKEN={KEY}\n")
    put(run.workspace / ".aider.conf.yml", f"env-file: {file}\n")
    assert KEY not in str(run("aider"))
    env = run(f"aider --env-file={file}")
    assert loaded_last_by_aider(env) == {"TOGETHER_TOKEN": KEY}
    assert run.command.argv[-2:] == ("--env-file", env["AIDER_ENV_FILE"])


@pytest.mark.parametrize(
    ("rules", "expected"),
    [
        ({"": "TRUST_FOLDER"}, {"": "TRUST_FOLDER"}),
        ({"/../other": "TRUST_PARENT"}, {"": "TRUST_FOLDER"}),
        ({"/../other": "TRUST_FOLDER"}, {}),
        (
            {"": "TRUST_FOLDER", "/lib": "DO_NOT_TRUST"},
            {"": "TRUST_FOLDER", "/lib": "DO_NOT_TRUST"},
        ),
        ({"": "DO_NOT_TRUST"}, {"": "DO_NOT_TRUST"}),
    ],
)
def test_gemini_trusts_the_copy_as_it_does_the_workspace(rules, expected, run, scratch_home):
    rules = {os.path.normpath(f"{run.workspace}{rest}"): level for rest, level in rules.items()}
    put(scratch_home / ".gemini/trustedFolders.json", json.dumps(rules))
    put(run.workspace / ".env", f"GEMINI_API_KEY={KEY}\nGEMINI_MODEL=m\nSTRIPE_KEY={OTHER}\n")
    env = run("gemini", isolation="landlock")
    inside = json.loads((run.home / ".gemini/trustedFolders.json").read_text())
    assert inside == {f"{run.copy}{rest}": level for rest, level in expected.items()}
    assert (env["GEMINI_API_KEY"], "STRIPE_KEY" in env) == (run.mask(KEY), False)
    assert ("GEMINI_MODEL" in env) == (expected.get("") == "TRUST_FOLDER")


def test_a_moved_folder_arrives_at_the_usual_place(run, tmp_path, monkeypatch):
    for variable, name in (
        ("GEMINI_CLI_HOME", ".gemini/policies/a.toml"),
        ("CODEX_HOME", "hooks.json"),
    ):
        monkeypatch.setenv(variable, str(tmp_path / variable))
        put(tmp_path / variable / name, "")
    for line in ("gemini", "codex", "bash"):
        assert not run(line).keys() & {"GEMINI_CLI_HOME", "CODEX_HOME"}
    assert {".gemini/policies/a.toml", ".codex/hooks.json"} <= run.files("")


def test_codex_keeps_its_trust_where_the_paths_differ(run, scratch_home):
    folder = scratch_home / ".codex"
    put(
        folder / "config.toml",
        f'notify = ["{folder}/ring"]\n[projects."{run.workspace}"]\n[projects."{run.workspace}2"]\n'
        f'[hooks.state."{folder}/hooks.json:stop:0:0"]\n',
    )
    put(folder / "ring", "")
    run("codex", isolation="landlock")
    assert tomllib.loads((run.home / ".codex/config.toml").read_text()) == {
        "notify": [f"{folder}/ring"],
        "projects": {str(run.copy): {}, f"{run.workspace}2": {}},
        "hooks": {"state": {f"{run.home}/.codex/hooks.json:stop:0:0": {}}},
    }
    assert folder / "ring" in run.spec.readable


def test_what_stays_outside_is_named_once_and_its_flag_carries_it(run, scratch_home, monkeypatch):
    monkeypatch.setenv("GATEWAY_TOKEN", KEY)
    monkeypatch.setenv("TRACKER_TOKEN", OTHER)
    put(scratch_home / "my tools/server.js", "")
    put(scratch_home / ".codex/sessions/old.jsonl", "")
    put(
        scratch_home / ".codex/config.toml",
        'model_providers.mine.env_key = "GATEWAY_TOKEN"\n'
        'model_providers.mine.base_url = "https://gateway.test"\n'
        '[mcp_servers.a]\ncommand = "/bin/sh"\n'
        f'args = ["{scratch_home}/my tools/server.js"]\nenv_vars = ["TRACKER_TOKEN", "HOME"]\n',
    )
    env = run("codex")
    assert (env["GATEWAY_TOKEN"], "TRACKER_TOKEN" in env) == (run.mask(KEY), False)
    assert run.files(".codex") == {"config.toml"}
    flags = run.flags
    assert flags == [
        "--read ~/.codex/sessions",
        "--env TRACKER_TOKEN",
        "--read ~/'my tools/server.js'",
    ]
    run("codex")
    assert run.told == []

    (run.home.parent / "codex.told").unlink()
    assert run("codex", *shlex.split(" ".join(flags)))["TRACKER_TOKEN"] == OTHER
    assert run.told == []
    assert run.files(".codex") == {"config.toml", "sessions/old.jsonl"}
    assert scratch_home / ".codex/sessions" not in run.spec.readable


def test_claude_gets_what_its_settings_name_but_no_login_or_other_project(run, scratch_home):
    own = "projects/" + "".join(c if c.isalnum() else "-" for c in str(run.workspace))
    line = {"command": "cat ~/.claude/.credentials.json ~/.claude/projects; $HOME/.claude/bin/line"}
    carried = {"settings.json": json.dumps({"statusLine": line}), "CLAUDE.md": "See @a.md."}
    carried |= {"a.md": "@b.md", "b.md": "@a.md", "bin/line": "", "bin/lib/colours": ""}
    carried |= {f"{own}/memory/MEMORY.md": "", "plugins/cache/m/p/1/a": ""}
    kept = dict.fromkeys((".credentials.json", f"{own}/talk.jsonl", "projects/-x/memory/a.md"), "")
    for name, text in (carried | kept).items():
        put(scratch_home / ".claude" / name, text)
    (scratch_home / ".claude/bin/loop").symlink_to(".")
    run("claude")
    assert run.files(".claude") == set(carried)


def test_a_large_plugin_is_shown_whole_instead_of_copied_in_part(run, scratch_home, monkeypatch):
    monkeypatch.setattr(settings, "_MOST_FILES", 2)
    for name in ("large/a", "large/b", "large/c", "small/a"):
        put(scratch_home / ".claude/plugins/cache/m" / name, "")
    run("claude")
    assert run.files(".claude/plugins/cache/m") == {"small/a"}
    assert scratch_home / ".claude/plugins/cache/m/large" in run.spec.readable


def test_bedrock_gets_its_hosts_and_its_token_but_no_aws_login(run, scratch_home, monkeypatch):
    env = {"CLAUDE_CODE_USE_BEDROCK": "1", "AWS_REGION": "eu-west-1"}
    put(scratch_home / ".claude/settings.json", json.dumps({"env": env}))
    put(scratch_home / ".aws/config", "")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", OTHER)
    assert OTHER not in str(run("claude"))
    assert run.flags == ["--env AWS_SECRET_ACCESS_KEY --read ~/.aws"]
    assert "bedrock-runtime.eu-west-1.amazonaws.com" in run.spec.network.allow
    monkeypatch.setenv("AWS_BEARER_TOKEN_BEDROCK", KEY)
    assert run("claude")["AWS_BEARER_TOKEN_BEDROCK"] == run.mask(KEY)


@pytest.mark.parametrize(
    "text", ["", "[1", "[]", '{"projects": 1, "env": [], "security": "\\u0000"}']
)
def test_broken_settings_are_the_agents_to_complain_of(text, run, scratch_home):
    names = {name for agent in AGENTS.values() for name in agent.configs if "*" not in name}
    for name in (*names, ".claude.json", ".gemini/trustedFolders.json"):
        put(scratch_home / name, text)
    os.mkfifo(run.workspace / ".env")
    for name in AGENTS:
        run(name)
    assert {(run.home / name).read_text() for name in names} == {text}
