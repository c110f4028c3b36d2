"""The shapes of the plans that the helper is sent. The helper imports them for types only."""

from typing import TypedDict


class Rules(TypedDict):
    """What Landlock or Seatbelt leaves open."""

    read: list[str]
    listed: list[str]
    write: list[str]
    devices: list[str]
    ports: list[int] | None
    """The TCP ports to connect to, beside the proxy's; None leaves the network alone."""


class SandboxPlan(TypedDict):
    """What the warden sets up."""

    confined: bool
    key: str
    copy: str
    scratch: str | None
    """A folder to remove at the end."""
    rules: Rules | None
    library: str | None
    """The folder of nono, if that is to apply the rules."""
    hook: str | None
    proxy: bool
    local_ports: list[int]


class Layers(TypedDict):
    """An overlay to mount. Without an upper it is read-only."""

    lowers: list[str]
    upper: str | None
    work: str | None


class Step(TypedDict):
    """A part of bubblewrap's command line that may depend on an overlay."""

    layers: Layers | None
    target: str
    otherwise: list[str] | None
    """The arguments without the overlay; None if the overlay is required."""
