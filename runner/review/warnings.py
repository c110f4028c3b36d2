"""What a person should know about a task that is no change to a file or to git.

The end of every run asks for these, so this module loads neither the parsers nor the policy.
"""

from collections.abc import Iterator

from cowtask.runner.git.work import GitWork
from cowtask.runner.review.filtered import filter_warnings
from cowtask.runner.tasks import branches, other_vcs, private_git, secrets
from cowtask.runner.tasks.ignores import is_git
from cowtask.runner.tasks.scan import Scan, scan
from cowtask.runner.tasks.task import OpenTask
from cowtask.runner.tasks.worktrees import report
from cowtask.runner.wording import some
from cowtask.sandbox import rights
from cowtask.sandbox.paths import ancestors, join
from cowtask.sandbox.shadow import origins
from cowtask.sandbox.shadow.origins import Attributes, attributes_in


def warnings(task: OpenTask, found: Scan, git: GitWork) -> Iterator[str]:
    """Whole sentences, each with the way out where there is one."""
    switch = branches.switch(task, pending=bool(found.patch or git.changes))
    if switch and not task.row.origin:
        yield switch.warning
    yield from secrets.warnings(task)
    yield from report.warnings(task, git)
    yield from rights_left_behind(task, found)
    yield from other_vcs.summaries(task, found.other_vcs)
    if task.has_copy:
        yield from task.sparse.warnings()
    yield from filter_warnings(task, found)


def task_warnings(task: OpenTask) -> tuple[str, ...]:
    found = scan(task)
    return tuple(warnings(task, found, private_git.compare(task, found)))


def scan_if_notable(task: OpenTask) -> Scan | None:
    """A scan of the task, unless it has no changes, no git work and no warnings."""
    found = scan(task)
    if found.patch:
        return found
    git = private_git.compare(task, found)
    return found if git.changes or any(warnings(task, found, git)) else None


def rights_left_behind(task: OpenTask, found: Scan) -> Iterator[str]:
    """No commit applies the access rights that a task sets, since no diff or policy shows them."""
    if paths := sorted(_altered(task, found)) if task.has_copy else ():
        yield (
            f"the task changed the access rights of {some(paths)} (an ACL, an attribute, the group"
            " or a setuid, setgid or sticky bit); commit does not apply that, so set them yourself"
        )


def _altered(task: OpenTask, found: Scan) -> Iterator[str]:
    files = task.shadow.files
    top = rights.of_open(files.folder(""))
    if origins.altered(top.attributes):
        yield "."
    holding = {above for path in found.patch for above in ancestors(path)}
    folders = [""]
    while folders:
        folder = folders.pop()
        for name, stat in task.shadow.touched(folder).items():
            path = join(folder, name)
            if not stat or stat.is_special or is_git(path) or path in found.ignored:
                continue
            if stat.is_folder:
                folders.append(path)
            if stat.is_link or (status := files.lstat(path)) is None:
                continue
            now = origins.attributes_at(files.place(path))
            if (
                status.st_gid not in (top.group, rights.our_ids()[1])
                or stat.mode & 0o7000 & ~top.mode
            ):
                yield path
            elif origins.altered(now):
                # What shows through from the workspace has real rights, and keeps them.
                if now != attributes_in(task.frozen, path):
                    yield path
            elif path in found.patch or path in holding or path in task.overrides:
                continue  # The commit gives it the rights that it has come with.
            elif _is_replaced(attributes_in(task.frozen, path), now):
                yield path


def _is_replaced(frozen: Attributes, now: Attributes) -> bool:
    """Whether a file with the same contents and other rights has taken a path."""
    was = origins.origin(frozen)
    if found := origins.origin(now):
        return was is None or was.rights != found.rights
    # One that is only saved anew would keep its owner and group, and with `sed -i` its ACL.
    return was is not None and len(frozen) > 1 + origins.brought_acl(now)
