"""The former home of this name."""

from cowtask.runner.tasks.worktree_links import is_worktree

__all__ = ["is_worktree"]
