"""Where each agent's keys go, and that they are in nothing that the agent is given."""

import json
import os
import shlex

import pytest

from cowtask.runner.agents.command_line import recognise
from cowtask.runner.agents.hooks import inject
from cowtask.runner.agents.known import AGENTS
from cowtask.runner.agents.logins import RunLogins
from cowtask.runner.secrets.redactor import Redactor
from cowtask.sandbox.network.rules import Network
from cowtask.sandbox.spec import Command, Spec

KEY = "own-7c1d90e4b2aa-k3Jd8sLq0PzX7vB2"
URL, SITE = "https://gate.test/v1", "gate.test:443"
ANTHROPIC, OPENAI = "api.anthropic.com", "api.openai.com"


class Equipped:
    """A run that is made ready, and not started."""

    def __init__(
        self, top, line, env, home=(), project=(), net="public", level="bubblewrap", passed=()
    ):
        workspace, self.home = top / "shop", top / "task/home"
        for folder, files in ((os.environ["HOME"], home), (workspace, project)):
            os.makedirs(folder, exist_ok=True)
            for name, content in dict(files).items():
                os.makedirs(os.path.dirname(path := f"{folder}/{name}"), exist_ok=True)
                with open(path, "w") as file:
                    file.write(content if isinstance(content, str) else json.dumps(content))
        argv, self.told = tuple(shlex.split(line)), []
        spec = Spec(workspace, top, level, self.home, top / "run", top, network=Network(net))
        command = Command(argv, "", env, passed=frozenset(passed))
        found = recognise(argv)
        spec, command, _ = inject(spec, command, top / "task/hooks", found, tell=self.told.append)
        self.logins = RunLogins(found.agent, Redactor(), joined=False)
        self.logins.arrive(self.home, spec.keys.held)
        self.env, self.keys = command.env, spec.keys.held
        self.sites = {site for key in self.keys if key.value == KEY for site in key.sites}
        files = (path for path in (top / "task").rglob("*") if path.is_file())
        self.inside = f"{self.env} {[path.read_bytes() for path in files]}"


@pytest.fixture(autouse=True)
def usual_folders(monkeypatch):
    for agent in AGENTS.values():
        for name in (*agent.moved_by, *agent.path_variables):
            monkeypatch.delenv(name, raising=False)


def provider(**options):
    return {".config/opencode/opencode.json": {"provider": {"mine": {"options": options}}}}


@pytest.mark.parametrize(
    ("line", "env", "home", "sites"),
    [
        ("claude", {"ANTHROPIC_API_KEY": KEY}, {}, {ANTHROPIC}),
        ("claude", {"CLAUDE_CODE_OAUTH_TOKEN": f"{KEY}\n", "COPY": KEY}, {}, {ANTHROPIC}),
        ("claude", {"ANTHROPIC_AUTH_TOKEN": KEY, "ANTHROPIC_BASE_URL": URL}, {}, {SITE}),
        (f"env ANTHROPIC_BASE_URL={URL} claude", {"ANTHROPIC_API_KEY": KEY}, {}, {SITE}),
        (f"claude -p ANTHROPIC_BASE_URL={URL}", {"ANTHROPIC_API_KEY": KEY}, {}, {ANTHROPIC}),
        ("claude", {"ANTHROPIC_CUSTOM_HEADERS": f"A: b\nX-Auth: Bearer {KEY}"}, {}, {ANTHROPIC}),
        (
            "claude",
            {},
            {
                ".claude/settings.json": {
                    "env": {"ANTHROPIC_AUTH_TOKEN": KEY, "ANTHROPIC_BASE_URL": URL}
                }
            },
            {SITE},
        ),
        (
            "claude",
            {"AWS_BEARER_TOKEN_BEDROCK": KEY, "AWS_REGION": "eu-west-1"},
            {},
            {"bedrock.eu-west-1.amazonaws.com", "bedrock-runtime.eu-west-1.amazonaws.com"},
        ),
        ("codex", {"CODEX_API_KEY": KEY, "OPENAI_API_KEY": KEY}, {}, {OPENAI}),
        (f"codex -c openai_base_url={URL}", {"OPENAI_API_KEY": KEY}, {}, {SITE}),
        ("codex", {}, {".codex/auth.json": {"OPENAI_API_KEY": KEY}}, {OPENAI}),
        (
            "codex",
            {},
            {
                ".codex/config.toml": f'[model_providers.a]\nenv_key="A_KEY"\nbase_url="{URL}"',
                ".codex/.env": f"A_KEY={KEY}\n",
            },
            {SITE},
        ),
        ("gemini", {"GEMINI_API_KEY": KEY}, {}, {"generativelanguage.googleapis.com"}),
        ("gemini", {"GEMINI_API_KEY": KEY, "GOOGLE_GEMINI_BASE_URL": URL}, {}, {SITE}),
        ("opencode", {"GROQ_API_KEY": KEY}, {}, {"api.groq.com"}),
        ("opencode", {"A_KEY": KEY}, provider(baseURL=URL, apiKey="{env:A_KEY}"), {SITE}),
        ("opencode", {}, provider(baseURL="http://box.lan", apiKey=KEY), {"http://box.lan:80"}),
        (
            "opencode",
            {},
            {".local/share/opencode/auth.json": {"anthropic": {"type": "api", "key": KEY}}},
            {ANTHROPIC},
        ),
        (f"aider --openai-api-base {URL}", {"OPENAI_API_KEY": KEY}, {}, {OPENAI, SITE}),
        ("aider", {}, {".env": f"OPENAI_API_KEY={KEY}\nOPENAI_API_BASE={URL}\n"}, {OPENAI, SITE}),
        ("aider", {}, {".aider.conf.yml": f"api-key:\n- anthropic={KEY}\n"}, {ANTHROPIC}),
    ],
)
def test_where_a_key_goes(tmp_path, line, env, home, sites):
    run = Equipped(tmp_path, line, env, home)
    assert (run.sites, len(run.keys)) == (sites, 1)
    assert KEY not in run.inside
    assert run.keys[0].mask in run.inside


@pytest.mark.parametrize(
    ("name", "variable", "project"),
    [
        (
            "claude",
            "ANTHROPIC_API_KEY",
            {".claude/settings.json": {"env": {"ANTHROPIC_BASE_URL": URL}}},
        ),
        ("codex", "OPENAI_API_KEY", {".codex/config.toml": f'openai_base_url = "{URL}"'}),
        ("gemini", "GEMINI_API_KEY", {".env": f"GOOGLE_GEMINI_BASE_URL={URL}\n"}),
        (
            "opencode",
            "GROQ_API_KEY",
            {"opencode.json": {"provider": {"groq": {"options": {"baseURL": URL}}}}},
        ),
        ("aider", "OPENAI_API_KEY", {".aider.conf.yml": f"openai-api-base: {URL}\n"}),
        (
            "aider",
            "GROQ_API_KEY",
            {
                ".env": f"GROQ_API_BASE={URL}\n"
                "XAI_API_KEY=${GROQ_API_KEY}\nAIDER_X=${GROQ_API_KEY}\n"
            },
        ),
    ],
)
def test_a_project_cannot_redirect_a_key(tmp_path, name, variable, project):
    run = Equipped(
        tmp_path, name, {variable: KEY, "GEMINI_CLI_TRUST_WORKSPACE": "true"}, project=project
    )
    (site,) = run.sites
    assert site in AGENTS[name].hosts and site != "api.x.ai"
    assert KEY not in run.inside
    (line,) = run.told
    assert f"names {SITE}, which gets only masks" in line


@pytest.mark.parametrize(
    ("line", "env", "more", "reason"),
    [
        ("claude", {"ANTHROPIC_API_KEY": KEY}, {"passed": ["ANTHROPIC_API_KEY"]}, None),
        ("claude", {"ANTHROPIC_API_KEY": "ollama"}, {}, None),
        ("claude", {"ANTHROPIC_API_KEY": KEY}, {"net": "host"}, "no proxy"),
        ("claude", {"ANTHROPIC_API_KEY": KEY}, {"level": "none"}, "no proxy"),
        (
            "claude",
            {"ANTHROPIC_API_KEY": KEY, "ANTHROPIC_BASE_URL": "http://localhost:4000"},
            {"level": "landlock"},
            "localhost without the proxy",
        ),
        (
            "claude",
            {"ANTHROPIC_API_KEY": KEY},
            {"home": {".claude/settings.json": {"env": {"NODE_EXTRA_CA_CERTS": "/etc/a.pem"}}}},
            "export that instead",
        ),
        ("aider", {"GEMINI_API_KEY": KEY}, {}, "not send that in a header"),
        ("aider", {"AZURE_API_KEY": KEY}, {}, "`--secret AZURE_API_KEY=HOST` keeps it outside"),
    ],
)
def test_what_stays_inside_and_why(tmp_path, line, env, more, reason):
    run = Equipped(tmp_path, line, env, **more)
    assert (run.keys, env.items() <= run.env.items()) == ((), True)
    assert [reason in line for line in run.told] == [True] * bool(reason)


def test_copies_follow_whether_there_is_a_proxy(tmp_path):
    home = {".codex/auth.json": {"OPENAI_API_KEY": KEY}, ".codex/AGENTS.md": f"It is {KEY}."}
    assert KEY not in Equipped(tmp_path, "codex", {}, home).inside
    assert Equipped(tmp_path, "codex", {}, net="host").inside.count(KEY) == 2
    assert KEY not in Equipped(tmp_path, "codex", {}).inside


def test_a_refreshed_login_returns_without_a_mask(tmp_path, scratch_home):
    login = {"OPENAI_API_KEY": KEY, "tokens": {"access_token": KEY, "refresh_token": "old"}}
    run = Equipped(tmp_path, "codex", {}, {".codex/auth.json": login})
    copy = run.home / "files/.codex/auth.json"
    copy.write_text(copy.read_text().replace('"old"', '"new"'))
    run.logins.leave()
    login["tokens"]["refresh_token"] = "new"
    assert json.loads((scratch_home / ".codex/auth.json").read_text()) == login
    assert not copy.exists()


def test_claude_does_not_ask_again_about_an_approved_key(tmp_path):
    home = {".claude.json": {"customApiKeyResponses": {"approved": [KEY[-20:], "other"]}}}
    run = Equipped(tmp_path, "claude", {"ANTHROPIC_API_KEY": KEY}, home)
    answers = json.loads((run.home / "files/.claude.json").read_text())["customApiKeyResponses"]
    assert answers == {"approved": [run.env["ANTHROPIC_API_KEY"][-20:], "other"]}
