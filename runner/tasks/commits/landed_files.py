"""The files after a landing or a sync, where both the task and the branch had changed them.

Merging the task's changes in one go could give another result than merging them commit by commit,
or none. `git status` would then show the difference. So these files follow the commits.
"""

from collections.abc import Collection
from contextlib import suppress

from cowtask.runner.apply.targets import Reader
from cowtask.runner.errors import TaskError
from cowtask.runner.git.formats.folder import Unreadable
from cowtask.runner.git.formats.index import GITLINK
from cowtask.runner.git.work import GitWork
from cowtask.runner.patch import Change, Entry, Patch, is_folder, is_leaf
from cowtask.runner.state.secret_files import holds_secrets
from cowtask.runner.tasks.commits.checkout import head_for
from cowtask.runner.tasks.commits.own_work import OwnWork
from cowtask.runner.tasks.commits.replay import Replay
from cowtask.runner.tasks.commits.repository import ReadFile, Repository
from cowtask.runner.tasks.commits.versions import Conflict, Version
from cowtask.runner.tasks.private_git import repository_of
from cowtask.runner.tasks.task import OpenTask


def for_workspace(
    repository: Repository, replay: Replay, patch: Patch, attributes: ReadFile
) -> dict[str, Change]:
    """The task's patch, with what `replay` made of those files in place of its own changes."""
    state = repository.task.state
    workspace = Reader(state, state.workspace, exact=True)
    paths = (p for p in replay.blended - replay.conflicts.keys() if not holds_secrets(state, p))
    found = {path: workspace.entry(path) for path in paths}
    files = {path: entry for path, entry in found.items() if entry is None or is_leaf(entry)}
    now, wanted = repository.users_files(files), dict[str, Version]()
    for path, mine in now.items():
        old, new = repository.store.item_at(replay.onto, path), replay.at(path)
        if not any(each and each.mode == GITLINK for each in (old, new)):
            with suppress(Conflict):  # The task's own change to the file may still merge.
                wanted[path] = repository.versions.merge(path, old, mine, new)
    result = {path: change for path, change in patch.items() if path not in wanted}
    changed = {path: new for path, new in wanted.items() if new != now[path]}
    for path, file in repository.to_files(changed, attributes).items():
        model = files[path] or (patch[path].after if path in patch else None)
        result[path] = Change(files[path], _like(file, model))
    return result


def for_copy(
    task: OpenTask, work: GitWork, files: Patch, edits: Patch, paths: Collection[str]
) -> dict[str, Change]:
    """For the paths at which a sync's `edits` conflict: the copy's files, if the commits do merge.

    That is so when the branch has gained the first of two commits that change the same line.
    """
    with suppress(TaskError, Unreadable), Repository(task, *repository_of(task)) as repository:
        copy, origin = task.copy(quick=True), task.row.origin
        attributes = repository.attributes_in(copy)
        own = OwnWork(repository, work, files, attributes)
        if own.rewrites or own.is_denied:
            return {}
        onto = head_for(origin, repository.users.refs)[1] if origin else repository.users_tip
        replay, commits = Replay(repository, onto, own.base_tip), own.commits()
        own.replay(replay, own.commits(onto), None)
        replay.add(own.uncommitted({p: c for p, c in files.items() if p in paths}, commits))
        settled = own.paths_of(commits) & edits.keys() & set(paths)
        settled -= {*replay.conflicts, *replay.left_out, *task.row.resolved}
        theirs = {p: edits[p].after for p in settled if not any(map(is_folder, edits[p]))}
        wanted = {}
        for path, mine in repository.to_blobs(theirs, attributes, onto).items():
            with suppress(Conflict):
                old = repository.store.item_at(onto, path)
                wanted[path] = repository.versions.merge(path, old, mine, replay.at(path))
        made = repository.to_files(wanted, attributes)
        return {p: Change(copy.entry(p), _like(new, copy.entry(p))) for p, new in made.items()}
    return {}


def _like(file: Entry | None, model: Entry | None) -> Entry | None:
    """Git knows only whether a file is executable, so its other bits are the old ones."""
    if file and model and file.kind == model.kind and not (model.mode ^ file.mode) & 0o100:
        return file._replace(mode=model.mode)
    return file
