"""The values in which changes are described."""

from dataclasses import dataclass

from cowtask.runner.settings.model import Verdict


@dataclass(frozen=True, kw_only=True)
class ChangedSymbol:
    """A function, section or key that changed. The top level has the name ""."""

    name: str
    kind: str
    change: str
    """created, modified, deleted, moved or renamed."""
    origin: str | None = None
    """Its old name if it was renamed, or its old file if it was moved here."""
    destination: str | None = None
    """The file that it was moved to."""
    marks: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class FileChange:
    """A file, symlink or empty folder that changed. Paths are relative to the workspace."""

    path: str
    change: str
    """created, modified, deleted or moved."""
    origin: str | None
    """Its old path, if it was moved."""
    kind: str | None
    """file, symlink or folder; None if it was deleted."""
    old_kind: str | None
    mode: int | None
    old_mode: int | None
    size: int
    old_size: int
    digest: str | None
    """The SHA-256 of its contents, where it has any."""
    old_digest: str | None
    fingerprint: str
    """Differs whenever this change does."""
    edited: bool
    """Whether its contents differ from before."""
    link: str | None
    """Where a symlink points."""
    binary: bool
    added: int
    removed: int
    symbols: tuple[ChangedSymbol, ...]
    marks: tuple[str, ...]
    unlabelled: str | None
    """Why it could not be outlined."""
    verdict: Verdict = "pass"
    reasons: tuple[str, ...] = ()
    merges: bool = False
    """The user has edited it too, and a commit would keep both."""
    conflicts: tuple[str, ...] = ()
    """Why a commit of it would be refused."""
    other_tasks: tuple[str, ...] = ()
    steps: tuple[int, ...] = ()
    yours: bool = False
    """In a git commit or the index: it holds work that the user had not committed."""

    @property
    def paths(self) -> tuple[str, ...]:
        return (self.path,) if self.origin is None else (self.path, self.origin)


@dataclass(frozen=True, kw_only=True)
class MovedFolder:
    path: str
    origin: str
