"""The hook client: hands an agent's hook to the run's supervisor, and prints the answer.

It runs inside the sandbox twice for each tool call, as `python -I -S client.py AGENT`, so it
imports next to nothing. It always exits 0, since any other code may block the agent.
"""

import _socket
import posix
import sys

_PATIENCE_SECONDS = 50
_LARGE = 1 << 20
_KEPT_CHARACTERS = 1 << 16


def _shortened(payload: bytes) -> bytes:
    """A call may carry a whole file, and the supervisor takes no request of that size."""
    import json

    def shorten(fields: dict[str, object]) -> dict[str, object]:
        return {
            key: value[:_KEPT_CHARACTERS] if isinstance(value, str) else value
            for key, value in fields.items()
            if not isinstance(value, list) and key != "tool_response"
        }

    return json.dumps(json.loads(payload, object_hook=shorten)).encode()


def _deliver(agent: str) -> None:
    payload = sys.stdin.buffer.read()
    if len(payload) > _LARGE:
        payload = _shortened(payload)
    connection = _socket.socket(_socket.AF_UNIX)
    connection.settimeout(_PATIENCE_SECONDS)
    connection.connect(posix.environ[b"COWTASK_SOCKET"])
    connection.sendall(agent.encode() + b"\n" + payload)
    connection.shutdown(_socket.SHUT_WR)
    while answer := connection.recv(1 << 16):
        posix.write(1, answer)


if __name__ == "__main__":
    try:
        _deliver(sys.argv[1])
    finally:
        posix._exit(0)
