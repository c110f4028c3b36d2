"""`task show`."""

import os
import sys

from cowtask.runner.cli import options
from cowtask.runner.cli.commands import command, open_task
from cowtask.runner.cli.terminal import page, safe, write_bytes


@command("show", "task show --file cart.py", "task show --file cart.py --step 0")
@options.task_name
@options.file("The file to print.")
@options.at_step
def show(name: str | None, path: str, step: int | None) -> None:
    """Print a file of the copy."""
    with open_task(name).open(path, step=step) as file:
        if sys.stdout.isatty():
            page(safe(os.fsdecode(line).rstrip("\r\n"), keep="\t") for line in file)
        else:
            while data := file.read(1 << 20):
                write_bytes(data)
