"""What cowtask needs to know of an agent, and what an agent's hooks tell it."""

from collections.abc import Mapping
from pathlib import Path
from types import MappingProxyType
from typing import Any, Literal, NamedTuple

Kind = Literal["start", "prompt", "wake", "before", "after", "ask", "answered", "stop", "end"]
"""A session starts; the user prompts; the agent goes on by itself; a tool call begins and ends;
the agent asks the user something in the middle of its turn, and gets the answer; the agent has
answered; the session ends."""

# For the agents that work with any provider of models.
_PROVIDERS = {
    "ANTHROPIC_API_KEY": "api.anthropic.com",
    "OPENAI_API_KEY": "api.openai.com",
    "GEMINI_API_KEY": "generativelanguage.googleapis.com",
    "OPENROUTER_API_KEY": "openrouter.ai",
    "DEEPSEEK_API_KEY": "api.deepseek.com",
    "GROQ_API_KEY": "api.groq.com",
    "MISTRAL_API_KEY": "api.mistral.ai",
    "XAI_API_KEY": "api.x.ai",
}
USUAL_KEYS = tuple(_PROVIDERS)
USUAL_HOSTS = tuple(_PROVIDERS.values())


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


class Login(NamedTuple):
    """A JSON file beneath the home, and the fields that a refresh changes."""

    file: str
    fields: tuple[str, ...]
    """Dotted paths, in which `*` stands for any key."""


class Agent:
    """The defaults are those of an agent without hooks."""

    name: str
    """Also the name of its program."""
    packages: tuple[str, ...] = ()
    """Its names for npx, uvx and the like."""
    hosts: tuple[str, ...] = ()
    key_variables: tuple[str, ...] = ()
    settings: tuple[str, ...] = ()
    """Files and folders to copy from the real home."""
    login: Login | None = None
    moved_by: tuple[str, str] | None = None
    """A variable that moves its folder, and the usual place of that folder beneath the home."""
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

    def first_files(self, home: Path, workspace: Path) -> dict[str, str]:
        """Extracts of the real home's files, for a private home that does not have them yet."""
        return {}
