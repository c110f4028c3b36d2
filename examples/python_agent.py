"""An agent in Python: it edits through fsspec, and records each tool call as a step.

Start it in a workspace. It gives each module that lacks one a docstring.
"""

import ast
from pathlib import PurePath

import fsspec

from cowtask.runner import Workspace

task = Workspace().task("docstrings", create=True)
files = fsspec.filesystem("cowtask")

with task.step("look around"):
    modules = files.glob("docstrings/**/*.py")

for path in modules:
    source = files.read_text(path)
    if ast.get_docstring(ast.parse(source)) is None and not source.startswith("#!"):
        with task.step(f"document {PurePath(path).name}"):
            # A real agent would ask its model here.
            files.write_text(path, f'"""The {PurePath(path).stem} module."""\n\n{source}')

for change in task.status().changes:
    print(change.change, change.path, change.verdict)
print("Review it with `task diff docstrings`.")
