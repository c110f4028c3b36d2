"""The real agents: pinned installs, and runs that can reach nothing but a scripted model."""

import fcntl
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from cowtask.sandbox.network.authority import Authority
from support.keyed_server import pem
from support.levels import LANDLOCK
from support.needs import need_program
from support.project import TASK

CACHE = Path(__file__).parents[2] / "build" / "agents"
PACKAGES = {
    "claude": ["@anthropic-ai/claude-code@2.1.358"],
    "codex": ["@openai/codex@0.177.3"],
    "gemini": ["@google/gemini-cli@0.72.0", "node@22.23.3"],
    "opencode": ["opencode-ai@1.19.5"],
    "aider": ["aider-chat==0.86.2"],
}
PORT = 8741
KEY = "dummy-key-0f3a9c1e7b5d"

slow = pytest.mark.skipif(
    not os.environ.get("TEST_ALL_AGENTS"), reason="`./just test-agents` runs this agent"
)

_URL = f"http://127.0.0.1:{PORT}"
# Installers need the user's registry settings, which the tests' scratch home would hide.
_INSTALLER_ENV = dict(os.environ)
_CODEX_CONFIG = f"""
model = "gpt-5.5"
model_provider = "scripted"
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
[model_providers.scripted]
name = "scripted"
base_url = "{_URL}/v1"
env_key = "OPENAI_API_KEY"
wire_api = "responses"
"""
_GEMINI_SETTINGS = {
    "security": {"auth": {"selectedType": "gemini-api-key"}},
    "privacy": {"usageStatisticsEnabled": False},
    "telemetry": {"enabled": False},
    "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
    "model": {"name": "gemini-2.5-pro"},
}
_OPENCODE_CONFIG = {
    "model": "anthropic/claude-sonnet-4-5",
    "autoupdate": False,
    "share": "disabled",
    "provider": {"anthropic": {"options": {"baseURL": f"{_URL}/v1"}}},
}
# Without these facts aider would try to download them.
_AIDER_MODEL = {"max_input_tokens": 128000, "litellm_provider": "openai", "mode": "chat"}
_AIDER_MODELS = dict.fromkeys(
    ("openai/gpt-4o", "gpt-4o", "gpt-4o-mini", "openai/gpt-4o-mini"), _AIDER_MODEL
)
_FILES = {
    "aider": {".aider.model.metadata.json": json.dumps(_AIDER_MODELS)},
    "codex": {".codex/config.toml": _CODEX_CONFIG},
    "gemini": {".gemini/settings.json": json.dumps(_GEMINI_SETTINGS)},
}
_ENV = {
    "claude": {
        "ANTHROPIC_BASE_URL": _URL,
        "ANTHROPIC_API_KEY": KEY,
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "DISABLE_AUTOUPDATER": "1",
    },
    "codex": {"OPENAI_API_KEY": KEY},
    "gemini": {"GOOGLE_GEMINI_BASE_URL": _URL, "GEMINI_API_KEY": KEY},
    "opencode": {
        "ANTHROPIC_API_KEY": KEY,
        "OPENCODE_CONFIG_CONTENT": json.dumps(_OPENCODE_CONFIG),
        "OPENCODE_DISABLE_MODELS_FETCH": "1",
        "OPENCODE_DISABLE_LSP_DOWNLOAD": "1",
        "npm_config_offline": "true",
    },
    "aider": {
        "OPENAI_API_BASE": f"{_URL}/v1",
        "OPENAI_API_KEY": KEY,
        "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    },
}


def install(name):
    """The folder of an agent's program. It is installed once, whoever else asks meanwhile."""
    folder = CACHE / name
    done, wanted = folder / "installed", " ".join(PACKAGES[name])
    CACHE.mkdir(parents=True, exist_ok=True)
    with open(CACHE / f"{name}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not done.exists() or done.read_text() != wanted:
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            for command in _installers(name, folder):
                subprocess.run(command, cwd=folder, env=_INSTALLER_ENV, check=True, input=b"")
            done.write_text(wanted)
    return folder / ("bin" if name == "aider" else "node_modules/.bin")


def _installers(name, folder):
    if name != "aider":
        options = ["--prefix", folder, "--no-audit", "--no-fund", "--no-package-lock"]
        return [[need_program("npm"), "install", *options, *PACKAGES[name]]]
    uv = [sys.executable, "-m", "uv"]
    return [
        [*uv, "venv", "--quiet", "--no-project", "--python", ">=3.10,<3.13", folder],
        [*uv, "pip", "install", "--quiet", "--python", folder, *PACKAGES[name]],
    ]


def _headless(name, prompt, resume):
    """The agent's command line. `resume` are the words that the timeline gives for that."""
    return {
        "claude": [*resume, "--dangerously-skip-permissions", "-p", prompt],
        "codex": [
            *("exec", "--dangerously-bypass-approvals-and-sandbox", "--skip-git-repo-check"),
            *(*resume, prompt),
        ],
        "gemini": [*resume, "--yolo", "-p", prompt],
        "opencode": ["run", "--auto", *resume, prompt],
        "aider": [
            *(*resume, "--model", "openai/gpt-4o", "--edit-format", "diff", "--no-stream"),
            *("--no-analytics", "--no-check-update", "--no-show-release-notes", "--no-git"),
            *("--yes-always", "--no-auto-lint", "--message", prompt, "cart.py"),
        ],
    }[name]


class RealAgent:
    def __init__(self, name, project, scratch):
        self.name, self._project, self._scratch = name, project, scratch
        self._host, self._mounts = "localhost", []
        path = [install(name), Path(need_program("node")).parent, "/usr/bin", "/bin"]
        self.env = _ENV[name] | {
            "PATH": os.pathsep.join(map(str, path)),
            "HOME": os.environ["HOME"],
            "COWTASK_HOME": os.environ["COWTASK_HOME"],
            "COWTASK_DEBUG": "1",
            "LANG": "C.UTF-8",
        }
        for file, text in _FILES.get(name, {}).items():
            (Path.home() / file).parent.mkdir(exist_ok=True)
            (Path.home() / file).write_text(text)
        if name == "gemini":
            trusted = {str(project.root): "TRUST_FOLDER"}
            (Path.home() / ".gemini/trustedFolders.json").write_text(json.dumps(trusted))

    def over_tls(self, host="model.test"):
        """Give the model a name, and a certificate from an authority that the user trusts."""
        authority, key = Authority([host]), ec.generate_private_key(ec.SECP256R1())
        (self._scratch / "received.pem").write_bytes(
            authority.issue(host, key).public_bytes(Encoding.PEM)
            + key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
        )
        (root := self._scratch / "root.pem").write_text(pem(authority))
        (hosts := self._scratch / "hosts").write_text(f"127.0.0.1 localhost {host}\n")
        self._mounts = ["--ro-bind", hosts, "/etc/hosts"]
        # Landlock shares the list of processes, and a search of it must meet only the test's own.
        # Bubblewrap makes its own list, and as root cannot do so within this one.
        if self._project.level == LANDLOCK:
            self._mounts += ["--unshare-pid", "--proc", "/proc"]
        self._host = host
        url = f"https://{host}:{PORT}"
        self.env = {name: value.replace(_URL, url) for name, value in self.env.items()}
        self.env["NODE_EXTRA_CA_CERTS"] = str(root)
        for file, text in _FILES.get(self.name, {}).items():
            (Path.home() / file).write_text(text.replace(_URL, url))
        return self

    def beside_a_model(self, *script):
        """The words to put before a command, so that it can reach only a model with that script."""
        received = self._scratch / "received"
        received.write_text("")
        only_loopback = [need_program("bwrap"), "--dev-bind", "/", "/", "--unshare-net"]
        model = [sys.executable, Path(__file__).with_name("scripted_model.py"), str(PORT)]
        return [
            *only_loopback,
            *self._mounts,
            "--die-with-parent",
            *model,
            json.dumps(script),
            received,
        ]

    def prompt(self, prompt, *script, resume=(), through=()):
        """Run one prompt, which the model answers by the script. Gives all that the model got."""
        command = [*through, self.name, *_headless(self.name, prompt, resume)]
        return self.run([*self.task("run"), "--", *command], *script)

    def task(self, verb):
        network = ["--net", "listed", "--allow-host", f"{self._host}:{PORT}"]
        return [TASK, verb, "default", *self._project.flags, *network, "--timeout", "150"]

    def run(self, command, *script, typed="", check=True):
        """Run any command beside the model. Gives all that the model got."""
        (keys := self._scratch / "received.keys").write_text("")
        done = subprocess.run(
            [*self.beside_a_model(*script), *command],
            cwd=self._project.root,
            env=self.env,
            **({"input": typed} if typed else {"stdin": subprocess.DEVNULL}),
            capture_output=True,
            text=True,
        )
        self.output = done.stdout + done.stderr
        assert done.returncode == 0 or not check, self.output
        self.keys = set(keys.read_text().split()) - {"Bearer"}
        return (self._scratch / "received").read_text()
