"""The page's server, which listens on loopback and can open a browser."""

import errno
import os
import secrets
import socket
import sys
import threading
import webbrowser
from contextlib import ExitStack
from urllib.parse import quote

import uvicorn

from cowtask.runner import TaskError, Workspace
from cowtask.runner.web.guard import Guard
from cowtask.runner.web.page_state import private_folder
from cowtask.runner.web.routes import application
from cowtask.sandbox import disk


class Server(ExitStack):
    """Listens from the moment it is made, with a token of its own."""

    def __init__(self, workspace: Workspace, port: int = 0) -> None:
        super().__init__()
        self._workspace, self._token = workspace, secrets.token_urlsafe(24)
        self._socket = self.enter_context(_listen(port))
        self._port: int = self._socket.getsockname()[1]
        config = uvicorn.Config(
            Guard(application(workspace, f"/{self._token}"), self._token, self._port),
            # A log of requests would hold the token.
            access_log=False,
            log_level="critical",
            lifespan="off",
            ws="none",
            proxy_headers=False,
            server_header=False,
        )
        self._server = uvicorn.Server(config)

    def address(self, task: str | None = None) -> str:
        place = f"#/tasks/{quote(task)}" if task else ""
        return f"http://127.0.0.1:{self._port}/{self._token}/{place}"

    def open_browser(self, task: str | None) -> None:
        """The browser is given a private file that redirects to the address.

        The address holds the token, and any process could read it on a command line.
        """
        screens = ("BROWSER", "DISPLAY", "WAYLAND_DISPLAY")
        if sys.platform != "darwin" and not any(map(os.environ.get, screens)):
            return
        folder = private_folder(self._workspace)
        file = folder / f"{os.urandom(8).hex()}.html"
        self.callback(disk.discard, file)
        redirect = f'<meta http-equiv="refresh" content="0;url={self.address(task)}">'
        disk.save(file, redirect.encode())
        address = file.as_uri()
        threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()

    def serve(self) -> None:
        """Serve until a signal or `stop`. An action that has begun is finished first."""
        self._server.run([self._socket])

    def stop(self) -> None:
        self._server.should_exit = True


def _listen(port: int) -> socket.socket:
    try:
        return socket.create_server(("127.0.0.1", port))
    except OSError as error:
        why = os.strerror(error.errno or errno.EINVAL).lower()
        raise TaskError(
            f"cannot listen on port {port}: {why}", hint="leave out `--port` to use any free port"
        ) from None
