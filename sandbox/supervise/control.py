"""The socket on which others reach the process that follows a command. `remote` is its client."""

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from cowtask.sandbox.confine import access

if TYPE_CHECKING:
    from cowtask.sandbox.network.keys import Keyring
    from cowtask.sandbox.supervise.console import Console
    from cowtask.sandbox.supervise.meter import Meter


class Control:
    """It also says whom to tell of what happens to the command."""

    def __init__(
        self,
        folder: Path,
        *,
        started: Callable[[int | None], None],
        published: Callable[[tuple[tuple[int, int], ...]], None],
        typed: Callable[[bytes], None],
        console: "Console | None",
        meter: "Meter | None" = None,
    ) -> None:
        """`started` gets the process id of the command's keeper, where the system tells it."""
        self.started, self.published, self.typed, self.console = started, published, typed, console
        self.meter = meter
        self._folder, self.key = folder, os.urandom(16).hex()
        self.keyring: Keyring | None = None
        """The proxy's, if this command started the sandbox."""
        self.listener = access.listen(folder)
        try:
            access.announce(folder, self.key, ())
        except BaseException:
            self.listener.close()
            raise

    def close(self) -> None:
        with suppress(OSError):
            access.withdraw(self._folder)
        self.listener.close()
