"""The worktrees that a command makes, and its clones of the copy: kept, and never committed.

A Jujutsu workspace and a Mercurial share count as worktrees. `search` finds them, `storage` keeps
them between runs, `report` describes them, and `work` reads what a git one holds. They may use a
task, its scan and `worktree_links`, but the scan uses nothing from here.
"""
