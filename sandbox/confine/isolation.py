"""What each isolation hands over for a sandbox to be started."""

from collections.abc import Iterator
from typing import NamedTuple

from cowtask.sandbox.confine.environment import Surroundings
from cowtask.sandbox.confine.helper import Helper
from cowtask.sandbox.inside.plans import Rules


class Setup(NamedTuple):
    surroundings: Surroundings
    wardens: Iterator[Helper]
    """Each is started only when it is asked for, after the one before has failed."""
    local_ports: tuple[int, ...] = ()
    """The host's loopback ports to listen on inside."""
    rules: Rules | None = None
    scratch: str | None = None
