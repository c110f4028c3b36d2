"""Handing the keys of a command that joins a sandbox to the process that serves its proxy.

They are held for as long as the connection lasts, so they go however the command's run ends.
"""

import json
import socket
from contextlib import ExitStack
from pathlib import Path

from cowtask.sandbox.confine import access
from cowtask.sandbox.errors import SandboxError
from cowtask.sandbox.inside import wire
from cowtask.sandbox.network.keys import Key, Keyring, Keys


def lend(folder: Path, keys: Keys) -> tuple[socket.socket, dict[str, str]] | None:
    """The connection, and the masks that had to change. None if the sandbox has ended."""
    if (connected := access.connect(folder)) is None:
        return None
    with ExitStack() as stack:
        connection = stack.enter_context(connected[0])
        try:
            wire.send(connection, "keys", json.dumps(keys, default=str))
            answer, *words = wire.receive(connection)[0]
        except ConnectionError:
            return None
        except TimeoutError:
            hint = "if Ctrl-Z has stopped it, bring it back with `fg`"
            raise SandboxError("the run that has the sandbox does not answer", hint) from None
        if answer != "held":
            raise SandboxError(
                words[0] if answer == "failed" else "the running sandbox cannot take keys",
                f"wait for it to end, or pass the key in with `--env {keys.held[0].name}`",
            )
        stack.pop_all()
    return connection, json.loads(words[0])


async def borrow(keyring: Keyring, lender: socket.socket, words: str) -> None:
    import anyio

    held, folder, *rest = json.loads(words)
    keys = tuple(Key(name, mask, value, tuple(sites)) for name, mask, value, sites in held)
    try:
        with keyring.lent(Keys(keys, folder and Path(folder), *rest)) as renamed:
            wire.send(lender, "held", json.dumps(renamed))
            await anyio.wait_readable(lender)
    except SandboxError as error:
        wire.send(lender, "failed", error.message)
