"""The inside of a worker process: its loop, its jobs, and the marks and flaws that they find.

It uses `parsing/` and `comparison/`. Nothing imports it: `workers.py` starts it as a process.
"""
