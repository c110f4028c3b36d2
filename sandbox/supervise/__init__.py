"""Running commands in a sandbox, and serving it while they run.

`sandbox` is the way in. It starts each command as a `job`, and leaves one that takes its time to
the `supervisor`, which needs an event loop. `terminal` stands in for the user's terminal.

A detached command has a `console` instead, which keeps its `output` and its `screen`, and reads
its `escapes`. Other processes are `remote` clients of a command's `control` socket. `ports` opens
those to publish.

It may use `confine`, `network` and the helper's messages.
"""
