"""What a caller asks of a sandbox, and what it gets back."""

from collections.abc import Mapping
from pathlib import Path
from types import MappingProxyType

from cowtask.lazy import NamedTuple
from cowtask.sandbox.network.keys import Keys
from cowtask.sandbox.network.rules import Network

KEPT = "COWTASK_KEPT_"
"""Starts the name of a variable from which a command sets the one without it again.

Whoever changes that one for the sandbox changes both.
"""

USUAL_PORT = 0
"""As a host port to publish on: that of the same number if it is free, and else any."""
ANY_PORT = -1


class Overlay(NamedTuple):
    """The layers of an overlay. `lowers` is top first; the last may be the workspace itself."""

    upper: Path
    work: Path
    lowers: tuple[Path, ...]


class Level(NamedTuple):
    """The names of a shadow and of an isolation. `confine.isolation.named` looks the latter up."""

    shadow: str
    isolation: str


class Secrets(NamedTuple):
    """Values to keep out of text, such as the settings that are copied into the home."""

    anywhere: frozenset[bytes] = frozenset()
    whole: frozenset[bytes] = frozenset()
    """Too short or plain to search for: these count only as all of a shell variable's value."""


class Spec(NamedTuple):
    """One sandbox."""

    workspace: Path
    copy: Overlay | Path
    """The overlay, or the clone's folder."""
    isolation: str
    home: Path
    """A lasting folder for the private home (`files` in it) and the toolchains' uppers."""
    runtime: Path
    """A private folder for the control socket."""
    hidden: Path
    """The state folder. Nothing of it is visible but the `readable` paths in it."""
    readable: tuple[Path, ...] = ()
    mounts: Mapping[str, Path] = MappingProxyType({})
    """Read-only host files or folders, by their path inside. Needs bubblewrap."""
    network: Network = Network()
    publish: tuple[tuple[int, int], ...] = ()
    """Pairs of a host port and a port inside."""
    secrets: Secrets = Secrets()
    temporary: Path | None = None
    """A folder to hold the temporary folders, which the caller empties; else they end with it."""
    dotfiles: Mapping[str, tuple[bytes, int]] = MappingProxyType({})
    """Settings that the caller has made for the home: contents and mode, by path there."""
    keys: Keys = Keys()
    """For the proxy alone. The command has masks for them."""


class Command(NamedTuple):
    """A command to run in a sandbox. `cwd` is relative to the copy."""

    argv: tuple[str, ...]
    cwd: str
    env: Mapping[str, str]
    timeout: float | None = None
    stdio: tuple[int, int, int] = (0, 1, 2)
    passed: frozenset[str] = frozenset()
    """The variables that the user wants inside as they are, even if they hold a key."""


class Exit(NamedTuple):
    """How a command ended. The code is a shell's, or 124 after a timeout."""

    code: int
    timed_out: bool = False
    not_found: bool = False
    error: str | None = None
    """Why the command could not be started (126, 127), or that its sandbox ended (137)."""
