"""The inside of a worker process. `workers.py` starts it and talks to it."""
