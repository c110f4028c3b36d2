"""The access rights that a task has set, which no commit applies.

They decide who may read a file, and neither a diff nor policy shows them.
"""

from collections.abc import Iterator

from cowtask.runner.tasks.ignores import is_git
from cowtask.runner.tasks.scan import Scan
from cowtask.runner.tasks.task import OpenTask
from cowtask.runner.wording import some
from cowtask.sandbox import rights
from cowtask.sandbox.paths import ancestors, join
from cowtask.sandbox.shadow import origins
from cowtask.sandbox.shadow.origins import Attributes, attributes_in


def rights_left_behind(task: OpenTask, found: Scan) -> Iterator[str]:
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
