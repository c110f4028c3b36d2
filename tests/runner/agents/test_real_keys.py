"""The real agents reach a scripted model over TLS, with a key that is nowhere in their sandbox."""

import json
import os
from pathlib import Path

import pytest

from support.agents_real import KEY, RealAgent
from support.boxes import put
from support.levels import LANDLOCK, OVERLAY, need_level
from support.project import Project

pytestmark = pytest.mark.timeout(1200)

# The script does not hold the key whole, or it would find itself.
SEARCH = f"""
key=$(printf %s%s {KEY[:5]} {KEY[5:]})
{{
    env
    cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline
    grep -rh -D skip "$key" . "$HOME" "$TMPDIR/" "$XDG_RUNTIME_DIR" "${{SSL_CERT_FILE%/*/*}}"
}} 2>/dev/null | tr '\\0' '\\n' > "$TMPDIR/seen"
grep -ac "$key" "$TMPDIR/seen" > found
grep -ac '_KEY=cowtask-mask-' "$TMPDIR/seen" > masks
"""
only_slow = [pytest.mark.slow]


def start(name, tmp_path, level=OVERLAY):
    files = {"cart.py": "total = 1\n", "search.sh": SEARCH}
    project = Project(tmp_path / "shop", need_level(level)).write(files)
    return project, RealAgent(name, project, tmp_path).over_tls()


def assert_not_stored():
    for top, _, names in os.walk(os.environ["COWTASK_HOME"]):
        for file in (Path(top, name) for name in names):
            assert not (file.is_file() and KEY.encode() in file.read_bytes()), file


@pytest.mark.parametrize(
    ("name", "level"),
    [
        ("claude", OVERLAY),
        pytest.param("claude", LANDLOCK, marks=only_slow),
        pytest.param("codex", OVERLAY, marks=only_slow),
        pytest.param("gemini", OVERLAY, marks=only_slow),
        pytest.param("opencode", OVERLAY, marks=only_slow),
    ],
)
def test_the_model_gets_the_key_and_the_sandbox_does_not(name, level, tmp_path):
    project, agent = start(name, tmp_path, level)
    agent.prompt("look", ["shell", "sh search.sh"], ["say", "Done."])
    assert agent.keys == {KEY}, agent.output
    assert project.in_copy("found") == "0\n"
    assert project.in_copy("masks") != "0\n"
    assert_not_stored()


@pytest.mark.slow
def test_aider_with_the_key_of_the_projects_env_file(tmp_path):
    project, agent = start("aider", tmp_path)
    project.write({".env": f"OPENAI_API_KEY={agent.env.pop('OPENAI_API_KEY')}\n"})
    through = ["sh", "-c", 'aider "$@"; sh search.sh || :']
    agent.prompt("raise", ["edit", "cart.py", "total = 1", "total = 2"], through=through)
    assert agent.keys == {KEY}, agent.output
    assert (project.in_copy("cart.py"), project.in_copy("found")) == ("total = 2\n", "0\n")
    assert_not_stored()


@pytest.mark.slow
def test_codex_with_the_key_of_its_login_file(tmp_path, scratch_home):
    project, agent = start("codex", tmp_path)
    login = json.dumps({"auth_mode": "apikey", "OPENAI_API_KEY": agent.env.pop("OPENAI_API_KEY")})
    (scratch_home / ".codex/auth.json").write_text(login)
    config = scratch_home / ".codex/config.toml"
    own = config.read_text().replace('env_key = "OPENAI_API_KEY"', "requires_openai_auth = true")
    config.write_text(own)
    agent.prompt("look", ["shell", "sh search.sh"], ["say", "Done."])
    assert (agent.keys, project.in_copy("found")) == ({KEY}, "0\n"), agent.output
    assert (scratch_home / ".codex/auth.json").read_text() == login
    assert not list(project.state.rglob("auth.json"))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "file", "trust"),
    [
        ("claude", "~/.claude/settings.json", ""),
        ("claude", "~/.claude.json", "NODE_EXTRA_CA_CERTS"),
        ("codex", "~/.codex/.env", "SSL_CERT_FILE"),
        ("aider", ".env", "SSL_CERT_FILE"),
    ],
)
def test_an_agents_settings_name_the_companys_proxy_and_authority(name, file, trust, tmp_path):
    project, agent = start(name, tmp_path)
    own = dict.fromkeys(("HTTPS_PROXY", "https_proxy"), "http://127.0.0.1:3128")
    if trust:
        # The proxy takes an authority from the user's variables, and none from a project.
        root = agent.env["NODE_EXTRA_CA_CERTS"]
        own[trust] = root if name == "aider" else agent.env.pop("NODE_EXTRA_CA_CERTS")
    lines = "".join(f"{variable}={value}\n" for variable, value in own.items())
    text = json.dumps({"env": own}) if name == "claude" else lines
    put(project.root / os.path.expanduser(file), text)
    agent.prompt("look", ["say", "Done."])
    assert agent.keys == {KEY}, agent.output
