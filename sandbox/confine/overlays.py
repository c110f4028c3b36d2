"""An overlay, as the helper and bubblewrap are told of it."""

import os

from cowtask.sandbox.errors import MountError
from cowtask.sandbox.inside.plans import Layers
from cowtask.sandbox.spec import Overlay


def layers_of(overlay: Overlay) -> Layers:
    return Layers(
        lowers=[os.path.abspath(lower) for lower in overlay.lowers],
        upper=os.path.abspath(overlay.upper),
        work=os.path.abspath(overlay.work),
    )


def bubblewrap_arguments(layers: Layers, target: str) -> list[str]:
    """For bubblewrap 0.11 and later. One without an upper is still to be made read-only."""
    sources = [word for lower in reversed(layers["lowers"]) for word in ("--overlay-src", lower)]
    if layers["upper"] and layers["work"]:
        return [*sources, "--overlay", layers["upper"], layers["work"], target]
    return [*sources, "--tmp-overlay", target]


def mount_error(workspace: str, reason: str) -> MountError:
    return MountError(
        f"the overlay of {workspace} could not be mounted: {reason}",
        "`--shadow clone` needs no overlay",
    )
