"""What status and commit must agree on: the digest, the verdicts and the plan."""

import hashlib
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from cowtask.runner import policy
from cowtask.runner.apply.merge import COMMIT_SIDES, Merged, Sides
from cowtask.runner.apply.plan import Plan, plan, with_users_edits
from cowtask.runner.apply.targets import Reader
from cowtask.runner.changes.labels import Labelled, label
from cowtask.runner.changes.moves import ListedChange, listing
from cowtask.runner.errors import StaleReviewError, UsageError
from cowtask.runner.git.work import GitWork
from cowtask.runner.patch import SYMLINK, Change, Entry, Patch, dump, is_file, needs
from cowtask.runner.policy import Effect, Judgement, strictest
from cowtask.runner.secrets import masks
from cowtask.runner.secrets.masks import DamagedMaskError, contains_mask
from cowtask.runner.secrets.tags import foreign_masks, masks_in, retagged
from cowtask.runner.state.secret_files import holds_secrets, linked_from
from cowtask.runner.state.state import State
from cowtask.runner.tasks.ignores import workspace_ignores
from cowtask.runner.tasks.masked_patches import merge_unmasking
from cowtask.runner.tasks.task import OpenTask
from cowtask.sandbox.paths import ancestors, base_name, join

_SHORTEST_DIGEST = 8


class Judged(NamedTuple):
    items: list[tuple[Labelled, Judgement]]
    folders: dict[str, str]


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
    item, labels, findings, link = labelled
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


def judge(state: State, patch: Patch, asking: Sequence[str] = ()) -> Judged:
    """Label a patch and give each item its verdict. `asking` are reasons that hold for all."""
    items, folders = listing(state, patch)
    labelled = [_minding_links(state, each) for each in label(state, items)]
    given = policy.judge([effect(each) for each in labelled], state.settings, state.root)
    verdicts = {item.path: verdict for item, verdict in zip(items, given, strict=True)}

    def object_to(path: str, verdict: str, *reasons: str) -> None:
        strictest = policy.strictest((verdicts[path].verdict, verdict))
        verdicts[path] = Judgement(
            strictest, tuple(dict.fromkeys(verdicts[path].reasons + reasons))
        )

    for item in items:
        if asking:
            object_to(item.path, "ask", *asking)
        if damage := _mask_damage(state, item):
            object_to(item.path, "deny", damage)
    shown_as = {path: item.path for item in items for path in item.paths}
    bound = [(shown_as[a], shown_as[b]) for a, b in needs(patch) if {a, b} <= shown_as.keys()]
    # Twice, since one that is needed may itself need another.
    for path, needed in bound * 2:
        if verdicts[needed].verdict != "pass" and path != needed:
            object_to(path, verdicts[needed].verdict, f"needs the change to {needed}")
    return Judged([(each, verdicts[each.item.path]) for each in labelled], folders)


def _minding_links(state: State, labelled: Labelled) -> Labelled:
    """Policy knows a `.env` file by its name. This gives a linked one the same findings."""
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
    if not holds_secrets(state, source):
        return None
    real, new = Reader(state, state.workspace, quick=True).entry(source), item.after
    readable = new and is_file(new) and state.store.fits(new)
    if new and readable and contains_mask(state.store.read(new, item.path)):
        if not holds_secrets(state, item.path):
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


def plan_commit(state: State, patch: Patch, *, forecast: bool = False) -> Plan:
    """A forecast trusts stats, and takes trouble with one path for a conflict."""
    workspace = Reader(state, state.workspace, exact=True, quick=forecast)
    merge = _forgiving if forecast else merge_unmasking
    patch, merged, conflicts = with_users_edits(state, patch, workspace, merge)
    planned = plan(state, [patch], workspace, COMMIT_SIDES, merge=merge)
    return planned._replace(merged=planned.merged + merged, conflicts=planned.conflicts | conflicts)


def _forgiving(state: State, path: str, change: Change, ours: Entry | None, sides: Sides) -> Merged:
    try:
        return merge_unmasking(state, path, change, ours, sides)
    except DamagedMaskError:
        return Merged(ours)  # Its verdict says so.


STASHED = Judgement("ask", ("edits to it, maybe yours, are in a git stash that stays in the copy",))


def minding_stashes(files: Judged, work: GitWork) -> Judged:
    """Ask about the files that a new stash holds: it takes the user's uncommitted edits too."""
    if not any(change.stashed for change in work.changes):
        return files
    stashed, items = in_stashes(work), []
    for labelled, judgement in files.items:
        if any(map(stashed, labelled.item.paths)):
            verdict = strictest((judgement.verdict, STASHED.verdict))
            judgement = Judgement(verdict, judgement.reasons + STASHED.reasons)
        items.append((labelled, judgement))
    return files._replace(items=items)


def in_stashes(work: GitWork) -> Callable[[str], bool]:
    """What lies above or beneath a stashed path counts too, since it cannot change alone."""
    held = {join(c.repository, path).rstrip("/") for c in work.changes for path in c.stashed}
    above = {folder for path in held for folder in ancestors(path)}
    return lambda path: path in above or not held.isdisjoint(("", path, *ancestors(path)))
