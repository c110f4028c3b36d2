"""What the user does to a task or a workspace: commit, undo, discard, sync, fork, remove, gc."""
