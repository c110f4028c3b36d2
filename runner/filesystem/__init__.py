"""Tasks as an fsspec filesystem: `cowtask://TASK/path`."""

from cowtask.runner.filesystem.tasks import TaskFileSystem

__all__ = ["TaskFileSystem"]
