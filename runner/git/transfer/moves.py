"""The ref moves that the lines of one repository ask for."""

from collections.abc import Iterable

from cowtask.runner.git.formats import refs
from cowtask.runner.git.formats.state import State
from cowtask.runner.git.transfer.plans import Move
from cowtask.runner.git.work import GitChange

_PREFIXES = {"branch": refs.BRANCHES, "tag": refs.TAGS, "head": ""}


class Moves:
    def __init__(self, base: State, changes: Iterable[GitChange], task: str) -> None:
        self.lines = {_PREFIXES[c.kind] + c.name: c for c in changes if c.kind in _PREFIXES}
        self._old = {"HEAD": base.head, **base.refs} if base.head else {}
        moved = {ref: "".join(change.values) for ref, change in self.lines.items()}
        self._new = self._old | moved
        self._spare = refs.task_branch(task)
        branches = (refs.branch_of(side.get("HEAD", "")) for side in (self._old, self._new))
        # HEAD, and the branches that it leaves and enters.
        self.checkout = ["HEAD", *dict.fromkeys(filter(None, branches))]
        self.old_tip = refs.resolve(self._old.get("HEAD"), self._old)
        self.new_tip = refs.resolve(self._new.get("HEAD"), self._new)

    def of(self, ref: str) -> Move:
        change = self.lines.get(ref)
        if change is None or change.kind == "tag" or (change.kind == "head" and not change.oids):
            spare = None
        elif ref in self.checkout:
            spare = self._spare
        else:
            spare = self._spare + "-" + refs.task_branch(change.name).partition("/")[2]
        return Move(ref=ref, old=self._old.get(ref), new=self._new.get(ref) or None, spare=spare)
