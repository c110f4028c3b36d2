"""The `task` command, which is the only part of cowtask that prints.

`app.py` starts it, and each command has a module in `commands/`. The other modules hold the
options and the printing that commands share. Of cowtask it may use only the public names of
`runner` and `semantic`, `colours`, `wording`, and the page's server.
"""

from cowtask.runner.cli.app import main

__all__ = ["main"]
