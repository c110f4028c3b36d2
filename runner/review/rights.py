"""The access rights that a task has set, which no commit applies.

They decide who may read a file, and neither a diff nor policy shows them.
"""

import os
from collections.abc import Iterator

from cowtask.runner.tasks.counting import is_git
from cowtask.runner.tasks.opened import OpenTask
from cowtask.runner.tasks.scan import Scan
from cowtask.runner.wording import some
from cowtask.sandbox import rights
from cowtask.sandbox.paths import ancestors, join
from cowtask.sandbox.shadow import origins
from cowtask.sandbox.shadow.origins import attributes_in


def rights_left_behind(task: OpenTask, found: Scan) -> Iterator[str]:
    if paths := sorted(_altered(task, found)) if task.has_copy else ():
        yield (
            f"the task changed the ACL, attributes or group of {some(paths)};"
            " commit does not apply that, so set them yourself if you want them"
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
            if stat.is_link or (now := rights.at(files, path)) is None:
                continue
            if now.group not in (top.group, os.getegid()):
                yield path
            elif origins.altered(now.attributes):
                # What shows through from the workspace has real rights, and keeps them.
                if origins.own(now.attributes) != attributes_in(task.frozen, path):
                    yield path
            elif path not in found.patch and path not in holding and path not in task.overrides:
                # A file with the same contents and other rights may have taken its place.
                one, other = map(origins.origin, (now.attributes, attributes_in(task.frozen, path)))
                if (one and one.rights) != (other and other.rights):
                    yield path
