"""Where an editor's folder lies. That is outside the workspace's state, so no sweep removes it."""

from pathlib import Path

from cowtask.lazy import NamedTuple
from cowtask.runner.tasks.task import OpenTask

SHOWN, SPARES, KEPT = ".shown", ".spares", ".kept"


class Place(NamedTuple):
    top: Path
    """Holds the folder, and beside it only names that start with a dot, which no task's does."""
    name: str

    @classmethod
    def of(cls, task: OpenTask) -> "Place":
        # A repair may give a task's number to another, so the time of its making counts too.
        key = f"{task.id}-{int(task.row.created * 1000) & 0xFFFFFF:06x}"
        return cls(places_of(task.state.folder) / key, task.name)

    @classmethod
    def at(cls, top: Path) -> "Place":
        """Without its task. If the folder itself is gone, any name will do."""
        return cls(top, next((each.name for each in top.glob("[!.]*")), "files"))

    @property
    def files(self) -> Path:
        return self.top / self.name

    @property
    def is_open(self) -> bool:
        return (self.top / SHOWN).exists() and self.files.is_dir()

    @property
    def lock(self) -> Path:
        """Held while the folder is compared or changed. It is taken after all other locks."""
        return self.top / ".lock"

    @property
    def follower_lock(self) -> Path:
        return self.top / ".follower"

    @property
    def log(self) -> Path:
        return self.top / ".log"


def places_of(state: Path) -> Path:
    """The folder of all places of one workspace."""
    return state.parent.parent / "editor" / state.name
