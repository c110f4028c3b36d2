"""What a task is: its row, base and copy; how it is frozen, scanned, recorded and written."""
