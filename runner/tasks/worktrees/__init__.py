"""The git worktrees that a command makes, and its clones of the copy: kept, and never committed."""
