"""What cowtask needs to know of an agent, and what an agent's hooks tell it."""

import os
import shlex
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from types import MappingProxyType
from typing import Any, Literal

from cowtask.lazy import NamedTuple

Kind = Literal["start", "prompt", "wake", "before", "after", "ask", "answered", "stop", "end"]
"""A session starts; the user prompts; the agent goes on by itself; a tool call begins and ends;
the agent asks the user something in the middle of its turn, and gets the answer; the agent has
answered; the session ends."""

# For the agents that work with any provider of models.
PROVIDERS = {
    "ANTHROPIC_API_KEY": "api.anthropic.com",
    "OPENAI_API_KEY": "api.openai.com",
    "GEMINI_API_KEY": "generativelanguage.googleapis.com",
    "OPENROUTER_API_KEY": "openrouter.ai",
    "DEEPSEEK_API_KEY": "api.deepseek.com",
    "GROQ_API_KEY": "api.groq.com",
    "MISTRAL_API_KEY": "api.mistral.ai",
    "XAI_API_KEY": "api.x.ai",
}
USUAL_KEYS = tuple(PROVIDERS)
USUAL_HOSTS = tuple(PROVIDERS.values())

Addresses = Mapping[str, Sequence[str]]
"""For each variable that may hold a key, the URLs or hosts that the key is for."""


class Event(NamedTuple):
    """One hook. It comes from inside the sandbox, so it only ever gives timing and labels."""

    kind: Kind
    session: str = ""
    text: str = ""
    """The prompt, the reply, or a call's command line."""
    tool: str = ""
    call: str = ""
    paths: tuple[str, ...] = ()
    """The files that a call says it edits."""
    cwd: str = ""


class Venue(NamedTuple):
    """The run that hooks are injected into."""

    folder: Path
    """For this agent's files. The sandbox reads it at the same path."""
    client: str
    """The shell command that delivers a hook."""
    env: Mapping[str, str]
    expected: bool
    """Whether this agent is likely to run. If not, only what costs nothing is injected."""
    can_mount: bool


class Injection(NamedTuple):
    """What makes an agent call its hooks, for one run."""

    files: Mapping[str, str] = MappingProxyType({})
    """Texts by their path in the venue's folder."""
    home_files: Mapping[str, str] = MappingProxyType({})
    """Texts by their path in the private home."""
    mounts: Mapping[str, Path] = MappingProxyType({})
    env: Mapping[str, str] = MappingProxyType({})
    arguments: tuple[str, ...] = ()
    """Words to put after the agent's name."""
    lacking: str | None = None
    """Why there will be no hooks."""


class Visit(NamedTuple):
    """A run of the agent, outside and inside."""

    workspace: Path
    cwd: Path
    """Where the user is, in the real workspace."""
    copy: Path
    """The workspace, as the command sees it."""
    home: Path
    """The private home, as the command sees it."""
    folder: Path
    """As a venue's."""
    argv: Sequence[str]
    env: Mapping[str, str]
    """The command's, so without what is withheld."""
    readable: Sequence[Path] = ()
    """What the user lets it read."""
    masks: Mapping[str, str] = MappingProxyType({})
    """Those of its keys, by their values."""


class ApiKey(NamedTuple):
    name: str
    value: str
    addresses: Sequence[str]


class Variables(NamedTuple):
    """What an agent would load from `.env` files that are masked or absent inside."""

    env: Mapping[str, str] = MappingProxyType({})
    files: Mapping[str, str] = MappingProxyType({})
    """Texts by their path in the visit's folder. They hold no value."""
    last_arguments: tuple[str, ...] = ()
    unmasked: tuple[str, ...] = ()
    """The names of the secrets that come from the project's files."""
    loaded: Mapping[str, str] = MappingProxyType({})
    """The values, by the names that the agent knows them by."""


class LeftOut(NamedTuple):
    """Something that stays outside on purpose."""

    what: str
    flag: str
    """The options of `task run` that carry it."""


class KeptBack(NamedTuple):
    """A file or folder of the agent's own that is copied only if `--read` names it."""

    name: str
    """Its path in the private home."""
    source: Path
    what: str


class Login(NamedTuple):
    """A file beneath the home that is inside only while its agent runs."""

    file: str
    fields: tuple[str, ...] = ()
    """Those that a refresh changes in its JSON: dotted paths, in which `*` stands for any key."""


class Agent:
    """The defaults are those of an agent without hooks."""

    name: str
    """Also the name of its program."""
    packages: tuple[str, ...] = ()
    """Its names for npx, uvx and the like."""
    hosts: tuple[str, ...] = ()
    key_variables: tuple[str, ...] = ()
    lists_of_keys: tuple[str, ...] = ()
    """The key variables that hold more than a key. `stored_keys` finds the keys in them."""
    keys_in_urls: tuple[str, ...] = ()
    """The keys that it sends in a URL, where the proxy swaps nothing."""
    project_files: tuple[str, ...] = ()
    """Those of the workspace in which a model's address may be set."""
    folder: str
    """Its own, beneath the home. All the names below are relative to the home too."""
    settings: tuple[str, ...] = ()
    """Files and folders to copy from the real home. `*` stands for any name."""
    configs: tuple[str, ...] = ()
    """The settings in JSON or TOML, which may name more files and variables."""
    instructions: tuple[str, ...] = ()
    """The settings that import files by `@path`."""
    relocated: tuple[str, ...] = ()
    """The settings that record paths in its folder or of the workspace."""
    login: Login | None = None
    key_files: tuple[str, ...] = ()
    """These come and go as the login does, but nothing in them returns."""
    moved_by: Mapping[str, str] = MappingProxyType({})
    """Variables that move a folder, each with the usual place of that folder."""
    path_variables: tuple[str, ...] = ()
    """Variables that name more settings. What they name is shown read-only."""
    confined_env: Mapping[str, str] = MappingProxyType({})
    """Variables that tell it of the sandbox."""
    has_hooks = False
    starts_late = False
    """Whether its first hook comes only with the first prompt."""

    def resume(self, session: str | None) -> tuple[str, ...]:
        """The arguments that continue a session, or else the latest one."""
        raise NotImplementedError

    def inject(self, venue: Venue) -> Injection:
        return Injection()

    def event(self, payload: Mapping[str, Any]) -> Event | None:
        """None for a hook that says nothing of turns and steps."""
        return None

    @property
    def logins(self) -> list[Login]:
        return [*filter(None, [self.login]), *map(Login, self.key_files)]

    def real(self, name: str) -> Path:
        """Where the agent has outside what is at `name` in the private home."""
        for variable, usual in self.moved_by.items():
            if (moved := os.environ.get(variable)) and Path(name).is_relative_to(usual):
                return Path(os.path.abspath(moved), Path(name).relative_to(usual))
        return Path.home() / name

    def matches(self, pattern: str) -> list[str]:
        """The names that a pattern stands for outside."""
        if "*" not in pattern:
            return [pattern]
        above = pattern.partition("*")[0].rpartition("/")[0]
        top = self.real(above)
        found = top.glob(pattern.removeprefix(f"{above}/"))
        return sorted(f"{above}/{path.relative_to(top)}" for path in found)

    def own_keys(self) -> tuple[str, ...]:
        """The key variables, with those that its settings name for its models."""
        return self.key_variables

    def key_addresses(self, visit: Visit) -> Addresses:
        """No file of the project has a say in these."""
        return {}

    def stored_keys(self, visit: Visit, addresses: Addresses) -> Iterable[ApiKey]:
        """The keys that are written in its settings and logins."""
        return ()

    def own_variables(self) -> Mapping[str, str]:
        """Those that its settings set, over the environment."""
        return {}

    def model_hosts(self) -> tuple[str, ...]:
        return self.hosts

    def extracts(self, visit: Visit) -> dict[str, Any]:
        """JSON files for the private home, from real ones that also tell of other projects."""
        return {}

    def project_settings(self, visit: Visit) -> dict[str, Path]:
        """What it keeps in the home for this workspace, by its name in the private home."""
        return {}

    def variables(self, visit: Visit) -> Variables:
        return Variables()

    def kept_back(self, visit: Visit) -> Iterable[KeptBack]:
        return ()

    def left_out(self, visit: Visit) -> Iterable[LeftOut]:
        return ()

    def _own(self, name: str, what: str) -> KeptBack:
        return KeptBack(name, self.real(name), what)


HISTORY = "its earlier conversations"
SERVER_LOGINS = "the logins of its MCP servers"


def base_urls(env: Mapping[str, str], key: str) -> list[str]:
    """What is set for the provider of a key such as `GROQ_API_KEY`, by the two usual names."""
    provider = key.removesuffix("_API_KEY")
    return [url for ending in ("_BASE_URL", "_API_BASE") if (url := env.get(provider + ending))]


def outside(visit: Visit, what: str, path: Path, variables: Sequence[str] = ()) -> list[LeftOut]:
    """A path and variables that open more than a model, if the user has them and the run not."""
    flags = [f"--env {name}" for name in variables if name in os.environ and name not in visit.env]
    if os.path.exists(path) and not any(map(path.is_relative_to, visit.readable)):
        flags.append(read_flag(path))
    return [LeftOut(what, " ".join(flags))] if flags else []


def read_flag(path: Path) -> str:
    if path.is_relative_to(Path.home()):
        return f"--read ~/{shlex.quote(str(path.relative_to(Path.home())))}"
    return f"--read {shlex.quote(str(path))}"


def google_login(visit: Visit) -> list[LeftOut]:
    variable = "GOOGLE_APPLICATION_CREDENTIALS"
    path = os.environ.get(variable) or "~/.config/gcloud/application_default_credentials.json"
    return outside(visit, "your Google Cloud login", Path(os.path.expanduser(path)), [variable])
