"""Tasks as an fsspec filesystem: `cowtask://TASK/path`.

It may use the public API and `sandbox.disk`.
"""

from cowtask.runner.filesystem.tasks import TaskFileSystem

__all__ = ["TaskFileSystem"]
