"""The former home of this name."""

from cowtask.runner.tasks.worktree_links import PART

__all__ = ["PART"]
