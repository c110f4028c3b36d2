"""The `task` command, which is the only part of cowtask that prints.

`app.py` starts it, and each command has a module in `commands/`. The other modules hold the
options and the printing that commands share. It knows tasks only through the public names of
`runner` and `semantic`. It may also use `colours`, `wording`, the page's server, and the
descriptions in `sandbox.confine.isolation`.
"""

from cowtask.runner.cli.app import main

__all__ = ["main"]
