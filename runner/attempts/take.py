"""`task take`: replacing files or symbols of one task with another's version."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from cowtask.runner.apply.merge import Sides
from cowtask.runner.apply.plan import Part
from cowtask.runner.attempts.versions import between
from cowtask.runner.changes import needs, selectors
from cowtask.runner.changes.labels import label
from cowtask.runner.changes.moves import ListedChange, changed_paths, listing
from cowtask.runner.changes.selectors import Selection
from cowtask.runner.errors import UsageError
from cowtask.runner.operations.apply import Apply, ToCopy
from cowtask.runner.operations.outcome import Outcome, with_step
from cowtask.runner.patch import Change, Patch, with_folders
from cowtask.runner.state.records import OUTSIDE
from cowtask.runner.state.state import State
from cowtask.runner.tasks.scan import scan
from cowtask.runner.tasks.task import OpenTask
from cowtask.runner.tasks.workspace import OpenWorkspace
from cowtask.runner.wording import some

if TYPE_CHECKING:
    from cowtask.runner.review.diff import FileDiff


def take(
    workspace: OpenWorkspace,
    source: str,
    name: str,
    only: Sequence[str],
    *,
    dry_run: bool,
    force: bool,
) -> Outcome:
    if source == name:
        raise UsageError(f"task {name} cannot take from itself")
    if not only:
        hint = f"`task diff {name} {source}` shows where they differ"
        raise UsageError("say what to take with --only", hint=hint)
    with Apply(workspace, dry_run=dry_run) as apply:
        state, giver = apply.state, OpenTask.named(apply.state, source)
        giver.refuse_open_turn(force or dry_run)
        task = apply.with_copy(apply.task(name, force=force))
        whole, own = between(task, giver), scan(giver).patch
        try:
            patches = _Taking(state, whole, own, scan(task).patch).patches(only)
        except UsageError as error:
            if error.hint and "task status" in error.hint:
                error.hint = f"`task diff {name} {source}` shows where they differ"
            raise
        what = some(only)
        proposal = ToCopy(
            OUTSIDE,
            f"take {what} from {source}",
            [Part(patch) for patch in patches],
            Sides(name, source),
            f"what {source} has does not fit into {name}",
            hint="take the whole file, or the folder",
            note=f"The user replaced {what} with the version from another attempt.",
        )
        plan = apply.to_copy(task, proposal)
        outcome = Outcome(
            action="take",
            subject=source,
            task=name,
            paths=tuple(changed_paths(state, plan.patch)),
            notes=tuple(plan.notes()),
            dry_run=dry_run,
            unmet_needs=needs.unmet(state, whole, plan.patch, further=True),
        )
        return with_step(task, outcome)


def difference(old: OpenTask, new: OpenTask, only: Sequence[str]) -> "Iterator[FileDiff]":
    """`task diff A B`: what `old` would gain and lose by taking these from `new`."""
    from cowtask.runner.review.diff import diffs

    state, whole = old.state, between(old, new)
    # Where both have made the same change there is nothing to show, and that is no mistake.
    taking = _Taking(state, whole, scan(new).patch, scan(old).patch)
    differing = [selector for selector in only if any(taking.choices(selector))]
    return diffs(state, whole, differing) if differing or not only else iter(())


class _Taking:
    """Two tasks often add much the same under different names. From one to the other that looks
    like a move or a rename, and taking it as one would remove what was not asked for.
    """

    def __init__(self, state: State, whole: Patch, givers: Patch, takers: Patch) -> None:
        """`whole` leads from the taker to the giver. The others are their own changes."""
        self._state, self._whole, self._givers, self._takers = state, whole, givers, takers
        moves = {each.paths for each in listing(state, givers).items}
        moves |= {each.paths[::-1] for each in listing(state, takers).items}
        seeming = (each for each in listing(state, whole).items if each.paths not in moves)
        apart = {each.old_path for each in seeming if each.old_path}
        self._views = [
            {path: change for path, change in whole.items() if (path in apart) == side}
            for side in (False, True)
        ]

    def patches(self, only: Sequence[str]) -> list[Patch]:
        """To be applied one after the other."""
        state, part, additions = self._state, dict[str, Change](), []
        found = [self.choices(selector) for selector in only]
        for number, view in enumerate(self._views):
            choices = []
            for choice in (each for by_view in found for each in by_view[number]):
                new = self._seeming_renames(choice)
                additions += [Selection(item, (f"={name}",)) for item, name in new]
                if not new:
                    choices.append(choice)
            part |= selectors.taken(state, view, selectors.joined(state, view, choices))
        added = selectors.taken(
            state, self._givers, selectors.joined(state, self._givers, additions)
        )
        return [with_folders(part, self._whole), added]

    def choices(self, selector: str) -> list[list[Selection]]:
        """For each view. There are none if the tasks have made the same change."""
        errors, found = [], []
        for view in self._views:
            try:
                found.append(self._choose(view, selector))
            except UsageError as error:
                errors.append(error)
                found.append([])
        if not any(found):
            try:
                self._choose(self._givers, selector)
            except UsageError:
                raise errors[0] from None
            if "::#" in selector or "names several" in errors[0].message:
                raise errors[0]
        return found

    def _choose(self, patch: Patch, selector: str) -> list[Selection]:
        from cowtask.semantic import NoMatchError

        choices = selectors.choose(self._state, patch, [selector])
        try:
            selectors.taken(self._state, patch, choices)
        except UsageError as error:
            # A selection that is broken alone may be sound with the others.
            if isinstance(error.__context__, NoMatchError) or not error.__context__:
                raise
        return choices

    def _seeming_renames(self, choice: Selection) -> list[tuple[ListedChange, str]]:
        """The giver's own changes that the choice names, where they only look like a rename."""
        if choice.symbols is None:
            return []
        state, path = self._state, choice.item.path
        own = [each for each in listing(state, self._givers).items if each.path == path]
        theirs = [each for each in listing(state, self._takers).items if each.path == path]
        new, also_new = (
            {
                s.name
                for each in label(state, items)
                for s in each.labels.symbols
                if s.change == "created"
            }
            for items in (own, theirs)
        )
        return [
            (own[0], symbol.name)
            for symbol in label(state, [choice.item])[0].labels.symbols
            if symbol.name in new and symbol.old_name in also_new
            if any(f".{symbol.name}".endswith(f".{name}") for name in choice.symbols)
            or f"={symbol.name}" in choice.symbols
        ]
