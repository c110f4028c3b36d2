"""Running a command in a task, and turning what it does into turns and steps."""
