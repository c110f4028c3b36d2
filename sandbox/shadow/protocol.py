"""What the two shadows have in common."""

from collections.abc import Collection
from pathlib import Path
from typing import Protocol

from cowtask.sandbox.shadow.copier import Progress
from cowtask.sandbox.shadow.frozen import Frozen
from cowtask.sandbox.spec import Overlay
from cowtask.sandbox.tree import Stat, Tree, View


class Shadow(View, Protocol):
    """A copy of a frozen workspace, kept in one folder and read without a mount.

    What the command wrote lies under `files` in that folder, the private `.git` included.
    """

    files: Tree

    def __init__(self, folder: Path, frozen: Frozen) -> None: ...

    @staticmethod
    def make(folder: Path, frozen: Frozen, progress: Progress) -> None:
        """Make a copy with no changes."""

    def fork(self, folder: Path, progress: Progress) -> None:
        """Make a second copy with the same changes, but no `.git`."""

    def touched(self, folder: str) -> dict[str, Stat | None]:
        """The names in a folder at or under which the copy may differ; None if they are gone."""

    def prepare(self, hidden_names: Collection[str]) -> Overlay | Path:
        """Get ready to be mounted. These names must not show through from the workspace.

        A bare name is hidden beside the live paths. One that starts with `/` is a live path itself.
        """

    def close(self) -> None: ...


def shadow_type(name: str) -> type[Shadow]:
    if name == "overlay":
        from cowtask.sandbox.shadow.overlay import OverlayShadow

        return OverlayShadow
    from cowtask.sandbox.shadow.clone import CloneShadow

    return CloneShadow
