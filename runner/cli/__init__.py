"""The `task` command, which is the only part of cowtask that prints.

`app.py` starts it, and each command has a module in `commands/`. `declaration.py` and `parser.py`
read the command line. The other modules hold the options and the printing that commands share. It
knows tasks only through the public names of `runner` and `semantic`. It may also use `colours`,
`wording`, the page's server, and the descriptions in `sandbox.confine.isolation`.
"""

import gc


def main() -> None:
    """It never returns. `typing` is left for the finder to load."""
    # Collect seldom, since loading modules makes many objects but no garbage.
    gc.set_threshold(500_000)
    from cowtask.runner.cli import finder

    finder.install()
    from cowtask.runner.cli import app

    app.main()
