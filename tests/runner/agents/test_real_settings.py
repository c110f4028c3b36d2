"""The real agents with a tuned home and no special flags: the model gets the same as outside."""

import hashlib
import json
import os
import re
import shlex
import shutil
import socket
import subprocess

import pytest

from support.agents_real import KEY, PORT, RealAgent, slow
from support.boxes import put
from support.levels import LANDLOCK, OVERLAY, need_level
from support.project import TASK, Project

pytestmark = pytest.mark.timeout(1200)

OWN_KEY, OTHER_SECRET = "own-key-7c1d90e4b2aa", "k3Jd8sLq0PzX7vB2nM5t"
MCP_SERVER = """
import json, sys
tool = {"name": "look_up", "description": "mcp-marker", "inputSchema": {"type": "object"}}
for request in map(json.loads, sys.stdin):
    result = {"tools": [tool]}
    if request["method"] == "initialize":
        result = {"protocolVersion": request["params"]["protocolVersion"],
                  "capabilities": {"tools": {}}, "serverInfo": {"name": "docs", "version": "1"}}
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
"""
# The usual folder under bubblewrap; and a moved one under Landlock, where every path differs.
homes = pytest.mark.parametrize(
    ("level", "moved"), [(OVERLAY, False), pytest.param(LANDLOCK, True, marks=slow)]
)


def start(name, tmp_path, level=OVERLAY, files=None):
    project = Project(tmp_path / "shop", need_level(level)).write({"cart.py": "def total(): ...\n"})
    project.write({".gitignore": ".env\n.aider*\n"} | (files or {}))
    subprocess.run(["git", "init", "-q"], cwd=project.root, check=True)
    return project, RealAgent(name, project, tmp_path)


def skill(name):
    return f"---\nname: {name}\ndescription: {name}-marker\n---\nDo it.\n"


def marketplace(folder):
    listing = {"name": "mine", "owner": {"name": "me"}, "plugins": [{"name": "p", "source": "./p"}]}
    put(folder / ".claude-plugin/marketplace.json", json.dumps(listing))
    put(folder / "p/.claude-plugin/plugin.json", json.dumps({"name": "p", "version": "1.0.0"}))
    put(folder / "p/skills/plugin/SKILL.md", skill("plugin"))
    return str(folder)


def same_inside(agent, command, markers, key, *script):
    """Outside comes first, which shows that the home is one that the agent understands."""
    for through in ([], [*agent.task("run"), "--"]):
        received = agent.run([*through, *command], *script)
        missing = [marker for marker in markers if marker not in received]
        assert (missing, agent.keys) == ([], {key}), (through, agent.output)
    return received


@homes
def test_claude(level, moved, tmp_path, scratch_home):
    _, agent = start("claude", tmp_path, level)
    folder = scratch_home / ".claude"
    if moved:
        agent.env["CLAUDE_CONFIG_DIR"] = str(folder := tmp_path / "work-claude")
    put(folder / "CLAUDE.md", "Follow @style.md\n")
    put(folder / "style.md", "import-marker\n")
    put(server := folder / "servers/docs.py", MCP_SERVER)
    local = marketplace(folder / "plugins/marketplaces/mine")
    agent.run(["claude", "plugin", "marketplace", "add", local])
    agent.run(["claude", "plugin", "install", "p@mine"])
    agent.run(["claude", "mcp", "add", "-s", "user", "docs", "--", "python3", str(server)])
    markers = ["import-marker", "plugin-marker", "mcp__docs__look_up"]
    same_inside(agent, ["claude", "-p", "hello"], markers, KEY)
    assert "claude runs without its earlier conversations" in agent.output


def test_claude_sends_its_bedrock_token(tmp_path):
    _, agent = start("claude", tmp_path)
    del agent.env["ANTHROPIC_API_KEY"]
    agent.env |= {
        "CLAUDE_CODE_USE_BEDROCK": "1",
        "ANTHROPIC_BEDROCK_BASE_URL": agent.env.pop("ANTHROPIC_BASE_URL"),
        "AWS_BEARER_TOKEN_BEDROCK": OWN_KEY,
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_REGION": "eu-west-1",
        "CLAUDE_CODE_MAX_RETRIES": "0",
    }
    # The scripted model does not speak Bedrock's protocol, so the run fails after its request.
    agent.run([*agent.task("run"), "--", "claude", "-p", "hello"], check=False)
    assert agent.keys == {OWN_KEY}, agent.output


def test_claude_from_a_shell(tmp_path):
    project, agent = start("claude", tmp_path)
    agent.run(
        [*agent.task("shell"), "--agent", "claude"], ["say", "Hi."], typed="claude -p hello\n"
    )
    assert agent.keys == {KEY}
    turns = project.task().timeline().turns
    assert [(turn.title, turn.reply) for turn in turns if turn.agent] == [("hello", "Hi.")]


@pytest.mark.parametrize(
    ("first", "again"),
    [
        ("claude -p", "claude --continue -p"),
        pytest.param("codex exec", "codex exec resume --last", marks=slow),
        pytest.param("gemini -p", "gemini --resume latest -p", marks=slow),
        pytest.param("opencode run", "opencode run --continue", marks=slow),
    ],
)
def test_the_flag_that_is_named_carries_earlier_conversations(first, again, tmp_path):
    _, agent = start(name := first.split()[0], tmp_path)
    agent.run([*first.split(), "earlier-marker"])
    agent.run([TASK, "run", "other", "--net", "none", "--", name, "--version"])
    (flag,) = re.findall(r"earlier conversations.*`(.*)`", agent.output)
    received = agent.run([*agent.task("run"), *shlex.split(flag), "--", *again.split(), "go-on"])
    assert "earlier-marker" in received


@slow
@homes
def test_codex(level, moved, tmp_path, scratch_home):
    _, agent = start("codex", tmp_path, level)
    folder = scratch_home / ".codex"
    if moved:
        agent.env["CODEX_HOME"] = str(folder := folder.rename(tmp_path / "work-codex"))
    config = (folder / "config.toml").read_text().replace("OPENAI_API_KEY", "GATEWAY_TOKEN")
    if moved:
        put(folder / ".env", f"GATEWAY_TOKEN={OWN_KEY}\n")
    else:
        agent.env["GATEWAY_TOKEN"] = OWN_KEY
    put(folder / "hooks/greet.sh", "echo hook-marker\n")
    hook = {"type": "command", "command": f"sh {folder}/hooks/greet.sh"}
    put(folder / "hooks.json", json.dumps({"hooks": {"SessionStart": [{"hooks": [hook]}]}}))
    # This is what Codex records when the user trusts the hook.
    trusted = {"event_name": "session_start", "hooks": [hook | {"async": False, "timeout": 600}]}
    digest = hashlib.sha256(json.dumps(trusted, sort_keys=True, separators=",:").encode())
    config += f'[hooks.state."{folder}/hooks.json:session_start:0:0"]\n'
    put(folder / "config.toml", f'{config}trusted_hash = "sha256:{digest.hexdigest()}"\n')
    put(folder / "work.config.toml", 'model = "own"\ndeveloper_instructions = "profile-marker"\n')
    role = 'name = "critic"\ndescription = "agent-marker"\ndeveloper_instructions = "Criticise."\n'
    put(folder / "agents/critic.toml", role)
    agent.run(["codex", "plugin", "marketplace", "add", marketplace(tmp_path / "market")])
    agent.run(["codex", "plugin", "add", "p@mine"])
    markers = ["hook-marker", "profile-marker", "agent-marker", "p:plugin"]
    same_inside(agent, ["codex", "exec", "--profile", "work", "hello"], markers, OWN_KEY)


@slow
@homes
def test_gemini(level, moved, tmp_path, scratch_home):
    project, agent = start("gemini", tmp_path, level)
    folder = scratch_home / ".gemini"
    if moved:
        agent.env["GEMINI_CLI_HOME"] = str(tmp_path / "work")
        folder = shutil.move(folder, tmp_path / "work/.gemini")
    del agent.env["GEMINI_API_KEY"]
    put(folder / "trustedFolders.json", json.dumps({str(tmp_path / "other"): "TRUST_PARENT"}))
    put(folder / ".env", f"GEMINI_API_KEY={OWN_KEY}\n")
    rule = 'toolName = "run_shell_command"\ncommandPrefix = "expr"\ndecision = "allow"\n'
    put(folder / "policies/mine.toml", f"[[rule]]\n{rule}priority = 100\n")
    manifest = {"name": "mine", "version": "1.0.0", "contextFileName": "NOTES.md"}
    put(folder / "extensions/mine/gemini-extension.json", json.dumps(manifest))
    put(folder / "extensions/mine/NOTES.md", "extension-marker\n")
    script = [["shell", "expr 7654320 + 1"], ["say", "Done."]]
    same_inside(agent, ["gemini", "-p", "hello"], ["extension-marker", "7654321"], OWN_KEY, *script)
    assert [turn.reply for turn in project.task().timeline().turns] == ["Done."]


@slow
def test_gemini_has_its_stored_key_only_while_it_runs(tmp_path, scratch_home):
    import pwd

    from cryptography.hazmat.primitives.ciphers.aead import AESGCM

    project, agent = start("gemini", tmp_path)
    del agent.env["GEMINI_API_KEY"]
    token = {"accessToken": OWN_KEY, "tokenType": "ApiKey"}
    entry = json.dumps({"serverName": "default-api-key", "token": token, "updatedAt": 1})
    stored = json.dumps({"gemini-cli-api-key": {"default-api-key": entry}}).encode()
    salt = f"{socket.gethostname()}-{pwd.getpwuid(os.getuid()).pw_name}-gemini-cli".encode()
    secret = hashlib.scrypt(b"gemini-cli-oauth", salt=salt, n=1 << 14, r=8, p=1, dklen=32)
    sealed = AESGCM(secret).encrypt(nonce := os.urandom(12), stored, None)
    parts = (nonce, sealed[-16:], sealed[:-16])
    put(scratch_home / ".gemini/gemini-credentials.json", ":".join(part.hex() for part in parts))
    same_inside(agent, ["gemini", "-p", "hello"], [], OWN_KEY)
    project.sh("test ! -e ~/.gemini/gemini-credentials.json")


@slow
@pytest.mark.parametrize(("level", "tagged"), [(OVERLAY, False), (LANDLOCK, True)])
def test_aider_sends_the_key_of_the_projects_env_file(level, tagged, tmp_path, scratch_home):
    variables = f"OPENAI_API_KEY={OWN_KEY}\nAIDER_MODEL=openai/gpt-4o\nSTRIPE_KEY={OTHER_SECRET}\n"
    project, agent = start("aider", tmp_path, level, {".env": variables})
    git = ["git", "-C", project.root, "-c", "user.name=Ada", "-c", "user.email=ada@example.org"]
    for words in ("add .", "commit -qm first", *["tag -am first v1"] * tagged):
        subprocess.run([*git, *words.split()], check=True)
    quiet = ("analytics", "check-update", "show-release-notes", "stream")
    put(scratch_home / ".aider.conf.yml", "".join(f"{name}: false\n" for name in quiet))
    same_inside(agent, ["aider", "--message", "hello"], ["cart.py"], OWN_KEY)
    agent.run([*agent.task("run"), "--", "aider", "--message", "/run env; cat .env"])
    assert "STRIPE_KEY=cowtask-mask" in agent.output
    assert OTHER_SECRET not in agent.output


@slow
def test_opencode(tmp_path):
    _, agent = start("opencode", tmp_path)
    agent.env |= {"XDG_CONFIG_HOME": str(tmp_path / "config"), "GATEWAY_TOKEN": OWN_KEY}
    del agent.env["ANTHROPIC_API_KEY"]
    folder = tmp_path / "config/opencode"
    options = {"baseURL": f"http://127.0.0.1:{PORT}/v1", "apiKey": "{env:GATEWAY_TOKEN}"}
    config = json.loads(agent.env.pop("OPENCODE_CONFIG_CONTENT"))
    config["provider"]["anthropic"]["options"] = options
    config["agent"] = {"build": {"prompt": "{file:./prompts/build.txt}"}}
    put(folder / "opencode.jsonc", f"// Mine.\n{json.dumps(config)}")
    put(folder / "prompts/build.txt", "prompt-marker")
    put(folder / "agent/critic.md", "---\ndescription: agent-marker\nmode: subagent\n---\nBe.\n")
    same_inside(agent, ["opencode", "run", "hello"], ["prompt-marker", "agent-marker"], OWN_KEY)
