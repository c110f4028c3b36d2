"""What the policy is told about a change, and what it answers."""

from collections.abc import Iterable
from typing import Literal

from cowtask.lazy import NamedTuple
from cowtask.runner.settings.model import VERDICTS, Verdict
from cowtask.semantic import SymbolChange


class Effect(NamedTuple):
    """A change without its contents. Paths are relative to the workspace, with `/`.

    `findings` is what `scan_content` gave. `outlined` is false if `symbols` may be incomplete.
    """

    path: str
    change: Literal["created", "modified", "deleted", "moved"]
    old_path: str | None = None
    kind: Literal["file", "symlink", "folder"] = "file"
    old_kind: str | None = None
    mode: int | None = None
    old_mode: int | None = None
    link: str | None = None
    symbols: tuple[SymbolChange, ...] = ()
    marks: tuple[str, ...] = ()
    findings: tuple[str, ...] = ()
    outlined: bool = True

    @property
    def paths(self) -> tuple[str, ...]:
        """Its path, and for a move the old one too."""
        return (self.path, self.old_path) if self.old_path else (self.path,)

    @property
    def only_folder(self) -> bool:
        """Whether no file or symlink is involved, before or after."""
        return self.kind == "folder" and self.old_kind in (None, "folder")

    @property
    def removes_file(self) -> bool:
        """Whether a file's contents are gone: deleted, or replaced by a link or a folder."""
        if self.change == "deleted":
            return (self.old_kind or self.kind) == "file"
        return self.old_kind == "file" and self.kind != "file"


class Judgement(NamedTuple):
    """A verdict with its reasons, the strictest first."""

    verdict: Verdict
    reasons: tuple[str, ...] = ()


def strictest(verdicts: Iterable[str]) -> Verdict:
    """The strictest of some verdicts; `pass` if there are none."""
    given = set(verdicts)
    if unknown := given.difference(VERDICTS):
        raise ValueError(f"{unknown.pop()!r} is not a verdict")
    return next((verdict for verdict in reversed(VERDICTS) if verdict in given), "pass")
