"""`task ui`."""

import os
import signal
from contextlib import suppress

from cowtask.runner.cli import options
from cowtask.runner.cli.commands import command, open_workspace
from cowtask.runner.cli.declaration import option
from cowtask.runner.cli.terminal import say, tell


@command("ui", "task ui", "task ui fix --port 8765 --no-open")
@options.task_name
@option(
    "--port",
    between=(1, 65535),
    metavar="N",
    help="The port to listen on. By default, any free one.",
)
@option("--no-open", is_flag=True, help="Print the address, and start no browser.")
def ui(name: str | None, port: int | None, no_open: bool) -> None:
    """Review, commit and undo in the browser."""
    from cowtask.runner.web.server import Server

    workspace = open_workspace()
    if name or os.environ.get("COWTASK_TASK") or len(workspace.task_names()) == 1:
        name = workspace.task(name).name
    server = Server(workspace, port or 0)
    # The highlighter's process imports from its current folder, and so must not start in a project.
    os.chdir("/")
    for ending in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, signal.default_int_handler)
    with server, suppress(KeyboardInterrupt):
        say(server.address(name))
        tell("task: whoever has this address can commit, so keep it to yourself; Ctrl-C stops")
        if not no_open:
            server.open_browser(name)
        server.serve()
