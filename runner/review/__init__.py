"""Reading a task: its changes with their labels and verdicts, its diff, and its timeline."""
