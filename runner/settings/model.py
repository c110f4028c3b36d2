"""Settings as plain values."""

from pathlib import Path
from typing import TYPE_CHECKING, Literal

from cowtask.lazy import NamedTuple
from cowtask.sandbox.limits import Limits

if TYPE_CHECKING:
    from cowtask.sandbox.network.rules import Mode

Verdict = Literal["pass", "ask", "deny"]
Shadow = Literal["auto", "overlay", "clone"]
Breaks = Literal["warn", "ask"]

BREAKS: tuple[Breaks, ...] = ("warn", "ask")
SHADOWS: tuple[Shadow, ...] = ("auto", "overlay", "clone")
WORKSPACE_FILE = ".cowtask.toml"

KEYS = (
    "shadow",
    "isolation",
    "net",
    "allow_hosts",
    "ask_timeout",
    "read",
    "env",
    "secrets",
    "secret_files",
    "freeze_all",
    "keep",
    "rebase",
    "breaks",
    "notify",
    *Limits._fields,
    "checks",
    "rules",
    "relax",
)

# From the mildest to the strictest.
VERDICTS: tuple[Verdict, ...] = ("pass", "ask", "deny")

# The names by which the user's file relaxes the policy's own rules, and what each gives otherwise.
BUILT_IN: dict[str, Verdict] = {
    "dependencies": "ask",
    "ci": "ask",
    "editor-config": "ask",
    "agent-config": "ask",
    "envrc": "ask",
    "git-files": "ask",
    "hook-manager": "ask",
    "git-program": "ask",
    "executable": "ask",
    "symlink": "ask",
    "mass-deletion": "ask",
    "syntax": "ask",
    "deleted-test": "ask",
    "secrets-file": "ask",
    "key": "ask",
    "mask": "ask",
    "invisible": "ask",
    "database": "ask",
    "git-hook": "deny",
    "cowtask-config": "deny",
}


class Check(NamedTuple):
    """A command for `sh -c` that must succeed, within `timeout` seconds, before a commit."""

    command: str
    timeout: float = 600.0


class RuleTarget(NamedTuple):
    """A glob of paths, and perhaps one of symbols in them. No path means any."""

    path: str | None
    symbol: str | None


class Rule(NamedTuple):
    """Gives `verdict` to matching changes, if there are more than `more_than` of them."""

    verdict: Verdict
    targets: tuple[RuleTarget, ...] = (RuleTarget(None, None),)
    changes: tuple[str, ...] = ()
    kinds: tuple[str, ...] = ()
    more_than: int = 0
    reason: str | None = None


class Relaxation(NamedTuple):
    """A milder verdict for a built-in rule: under `paths`, or everywhere if there are none."""

    rule: str
    verdict: Verdict
    paths: tuple[str, ...] = ()


class Settings(NamedTuple):
    """What is in force in a workspace."""

    shadow: Shadow = "auto"
    isolation: str = "auto"
    net: "Mode" = "public"
    allow_hosts: tuple[str, ...] = ()
    read: tuple[Path, ...] = ()
    env: tuple[str, ...] = ()
    freeze_all: bool = False
    keep_bytes: int = 2 << 30
    checks: tuple[Check, ...] = ()
    rules: tuple[Rule, ...] = ()
    relaxed: tuple[Relaxation, ...] = ()
    rebase: bool = False
    limits: Limits = Limits()
    breaks: Breaks = "warn"
    """With "ask", policy holds a commit that would break a caller."""
    notify: str = ""
    """A command for `sh -c`, run outside the sandbox when a task starts waiting or ends."""
    ask_timeout: float = 120.0
    """How many seconds `--net ask` holds a request for the user's answer."""
    secret_files: tuple[str, ...] = ()
    """Globs of further files to withhold. One that opens with `!` names files to show."""
    secrets: tuple[str, ...] = ()
    """Keys that the proxy holds, each as `--secret` takes it."""
