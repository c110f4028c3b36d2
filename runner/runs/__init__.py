"""Running a command in a task, and turning what it does into turns and steps.

`run` holds the object that owns a run's locks, sandbox and recorder. `setup` gets the task ready
for it, with the `options` that were given or remembered. The `recorder` makes steps from an agent's
hooks, or whenever the `watcher` finds that writing has gone quiet. The `log` keeps the
run's own record. `background` starts a run in a process of its own; `attach` and `stop` reach it.

It may use `review`, `tasks` and the layers below them, and all of `sandbox`.
"""
