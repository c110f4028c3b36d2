"""What can be done to a task: run, record, commit, undo, discard, sync, fork and remove."""
