"""What status and commit must agree on: the digest, the verdicts and the plan."""

import hashlib
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any

from cowtask.lazy import NamedTuple
from cowtask.runner import policy
from cowtask.runner.apply.merge import COMMIT_SIDES, Merged, Sides
from cowtask.runner.apply.plan import Plan, moved_files, plan, with_users_edits
from cowtask.runner.apply.targets import Reader
from cowtask.runner.changes.labels import Labelled, label
from cowtask.runner.changes.moves import ListedChange, listing
from cowtask.runner.errors import StaleReviewError, UsageError
from cowtask.runner.git.work import GitChange, GitWork
from cowtask.runner.patch import SYMLINK, Change, Entry, Patch, dump, is_file, needs
from cowtask.runner.policy import Effect, Judgement, strictest
from cowtask.runner.review.filtered import decrypted
from cowtask.runner.secrets import masks
from cowtask.runner.secrets.masks import (
    DamagedMaskError,
    contains_mask,
    foreign_masks,
    masks_in,
    retagged,
)
from cowtask.runner.state.secret_files import (
    follow,
    holds_secrets,
    is_found,
    linked_from,
    stays_masked,
)
from cowtask.runner.state.state import State
from cowtask.runner.tasks.ignores import workspace_ignores
from cowtask.runner.tasks.masked_patches import is_stand_in, merge_unmasking
from cowtask.runner.tasks.task import OpenTask
from cowtask.sandbox.paths import ancestors, base_name, join

_SHORTEST_DIGEST = 8


class Judged(NamedTuple):
    items: list[tuple[Labelled, Judgement]]
    folders: dict[str, str]
    """Moved folders: the old path of each new one."""
    needs: list[tuple[str, str]]
    """Pairs of an item's path and that of another, without which it cannot be applied."""

    def paths(self, *verdicts: str) -> set[str]:
        chosen = (each for each, given in self.items if given.verdict in verdicts)
        return {path for each in chosen for path in each.item.paths}

    def objecting(self, objections: Iterable[tuple[str, Judgement]]) -> "Judged":
        """With further judgements, each for the item that is listed under its path."""
        verdicts = {each.item.path: judgement for each, judgement in self.items}
        for path, objection in objections:
            verdicts[path] = _both(verdicts[path], objection)
        # Twice, since an item that is needed may itself need another.
        for path, needed in self.needs * 2:
            if (verdict := verdicts[needed].verdict) != "pass" and path != needed:
                because = Judgement(verdict, (f"needs the change to {needed}",))
                verdicts[path] = _both(verdicts[path], because)
        return self._replace(items=[(each, verdicts[each.item.path]) for each, _ in self.items])


def _both(one: Judgement, other: Judgement) -> Judgement:
    reasons = dict.fromkeys(one.reasons + other.reasons)
    return Judgement(strictest((one.verdict, other.verdict)), tuple(reasons))


def digest(patch: Patch, git: GitWork) -> str:
    lines = [(path, dump(old), dump(new)) for path, (old, new) in sorted(patch.items())]
    return hashlib.sha256(ascii((lines, git.digest)).encode()).hexdigest()


def check_reviewed(task: OpenTask, reviewed: str | None, digest: str) -> None:
    if reviewed is None:
        return
    if len(reviewed) < _SHORTEST_DIGEST:
        raise UsageError(
            f"a digest has at least {_SHORTEST_DIGEST} characters, as status prints it"
        )
    if not digest.startswith(reviewed.lower()):
        raise StaleReviewError(
            f"the changes of task {task.name} are no longer those that were reviewed",
            hint=f"read them again with `task status {task.name}`,"
            " and `--include-ignored` if the commit has it",
        )


def effect(labelled: Labelled) -> Effect:
    item, labels, findings, link, _ = labelled
    old, new = item.before, item.after
    facts: dict[str, Any] = {"change": item.change, "kind": (new or old or Entry("file", 0)).kind}
    return Effect(
        path=item.path,
        old_path=item.old_path,
        old_kind=old and old.kind,
        mode=new and new.mode,
        old_mode=old and old.mode,
        link=link,
        symbols=labels.symbols,
        marks=labels.marks,
        findings=findings,
        outlined=labels.reason is None and not labels.binary,
        **facts,
    )


def judge(state: State, patch: Patch, asking: Sequence[str] = (), *, labels: bool = True) -> Judged:
    """Label a patch and give each item its verdict. `asking` are reasons that hold for all.

    Without `labels`, items may lack theirs if all of them pass.
    """
    items, folders = listing(state, patch)
    if not (labels or asking):
        from cowtask.runner.review.screening import screened

        if (few := screened(state, items)) is not None:
            judged = _judged(state, patch, few, folders, ())
            if not judged.paths("ask", "deny"):
                return judged
    return _judged(state, patch, label(state, items), folders, asking)


def with_labels(state: State, judged: Judged, paths: Collection[str]) -> Judged:
    """These items get the labels that they may lack, as they would have had them among all."""
    items = [each.item for each, _ in judged.items]
    found = label(state, [item for item in items if item.path in paths])
    # A symbol that came or went may have moved, and only the other files can tell.
    if any(symbol.fingerprint for each in found for symbol in each.labels.symbols):
        found = label(state, items)
    known = {each.item.path: each.labels for each in found}
    return judged._replace(
        items=[
            (each._replace(labels=known.get(each.item.path, each.labels)), judgement)
            for each, judgement in judged.items
        ]
    )


def _judged(
    state: State,
    patch: Patch,
    labelled: list[Labelled],
    folders: dict[str, str],
    asking: Sequence[str],
) -> Judged:
    items = [each.item for each in labelled]
    labelled = [_with_link_findings(state, each) for each in labelled]
    given = policy.judge([effect(each) for each in labelled], state.settings, state.root)
    objections = [(item.path, Judgement("ask", tuple(asking))) for item in items if asking]
    for item in items:
        if damage := _mask_damage(state, item):
            objections.append((item.path, Judgement("deny", (damage,))))
    shown_as = {path: item.path for item in items for path in item.paths}
    bound = [(shown_as[a], shown_as[b]) for a, b in needs(patch) if {a, b} <= shown_as.keys()]
    return Judged(list(zip(labelled, given, strict=True)), folders, bound).objecting(objections)


def _with_link_findings(state: State, labelled: Labelled) -> Labelled:
    """Policy knows a `.env` file by its name. This gives other secrets the same findings."""
    item = labelled.item
    source = item.old_path or item.path
    if not holds_secrets(state, source):
        return labelled
    origins = linked_from(state, source)
    if masks.holds_secrets(base_name(source)) and not origins:
        return labelled
    old, new = (
        retagged(state.store.read(side, source), origins, source)
        if side and is_file(side) and state.store.fits(side)
        else b""
        for side in (item.before, item.after)
    )
    gone = is_file(item.before) and (item.old_path or not is_file(item.after))
    unlinked = item.before and item.before.kind == SYMLINK and is_file(item.after)
    tripped = {
        "mask": foreign_masks(item.path, new),
        "secrets-file": gone or unlinked or not {*masks_in(old)} <= {*masks_in(new)},
    }
    others = (rule for rule in labelled.findings if rule not in tripped)
    return labelled._replace(findings=(*others, *(rule for rule in tripped if tripped[rule])))


def _mask_damage(state: State, item: ListedChange) -> str | None:
    """Why the real values cannot be put back. Those of a moved file come from its old path."""
    source = item.old_path or item.path
    if not holds_secrets(state, source) and not is_stand_in(state, source, item.before):
        return None
    real, new = Reader(state, state.workspace, quick=True).entry(source), item.after
    readable = new and is_file(new) and state.store.fits(new)
    if new and readable and contains_mask(state.store.read(new, item.path)):
        if item.old_path and not stays_masked(state, source, item.path):
            return "its secrets would no longer be masked under this name"
        if item.before is None:
            return "it holds the masks of another file"
        if item.before.kind == SYMLINK and _is_tracked(state, item.path):
            return "git tracks this link, so a file in its place would show git your secrets"
    try:
        merge_unmasking(state, source, Change(item.before, new), real, COMMIT_SIDES)
    except DamagedMaskError as error:
        return error.message
    return None


def _is_tracked(state: State, path: str) -> bool:
    with workspace_ignores(state.root, state.workspace, state.cache, "links") as ignores:
        return ignores.tracks(path)


def plan_commit(task: OpenTask, patch: Patch, *, forecast: bool = False) -> Plan:
    """What a commit of `patch` would write. A forecast trusts stats, and accepts a damaged mask."""
    state, patch = task.state, decrypted(task, patch)
    workspace = Reader(state, state.workspace, exact=True, quick=forecast)
    merge = _forgiving if forecast else merge_unmasking
    if not forecast and any(is_found(state, path) for path in patch):
        follow(state, moved_files(state, patch))
    patch, merged, conflicts = with_users_edits(state, patch, workspace, merge)
    planned = plan(state, [patch], workspace, COMMIT_SIDES, merge=merge)
    return planned._replace(merged=planned.merged + merged, conflicts=planned.conflicts | conflicts)


def _forgiving(state: State, path: str, change: Change, ours: Entry | None, sides: Sides) -> Merged:
    try:
        return merge_unmasking(state, path, change, ours, sides)
    except DamagedMaskError:
        return Merged(ours)  # The change is denied, with the damage as its reason.


STASHED = Judgement("ask", ("edits to it, maybe yours, are in a git stash that stays in the copy",))
DISCARDED = Judgement("ask", ("discards your uncommitted edits, and no commit holds them",))


def with_stashes(files: Judged, work: GitWork) -> Judged:
    """Ask about the files that a new stash holds: it takes the user's uncommitted edits too."""
    if not any(change.stashed for change in work.changes):
        return files
    stashed = in_stashes(work)
    items = (each.item for each, _ in files.items)
    return files.objecting((item.path, STASHED) for item in items if any(map(stashed, item.paths)))


def kept_by(keeper: GitChange, *, arrives: bool) -> Judgement:
    """For a change that takes away uncommitted work of the user's, which a line of git work has."""
    name = "git's index" if keeper.kind == "index" else f"git {keeper.kind} {keeper.name}"
    name = "git's detached HEAD" if keeper.kind == "head" else name
    what = "takes away your uncommitted work"
    if arrives:
        return Judgement("ask", (f"{what}, which is then only in {name}",))
    return Judgement("deny", (f"{what}, and {name}, which holds it, stays in the copy",))


def perhaps_kept_by(keeper: str) -> Judgement:
    why = f"may take away your uncommitted work, and leave it only in the copy's {keeper}"
    return Judgement("ask", (why,))


def in_stashes(work: GitWork) -> Callable[[str], bool]:
    """Tells whether a new stash holds a path, or one above or beneath it."""
    held = {join(c.repository, path).rstrip("/") for c in work.changes for path in c.stashed}
    above = {folder for path in held for folder in ancestors(path)}
    return lambda path: path in above or not held.isdisjoint(("", path, *ancestors(path)))
