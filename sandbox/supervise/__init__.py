"""Running commands in a sandbox, and serving it while they run.

`sandbox` is the way in. It starts each command as a `job`, and leaves one that takes its time to
the `supervisor`, which needs an event loop. `terminal` stands in for the user's terminal.

It may use `confine`, `network` and the helper's messages.
"""
