"""ssh's `ProxyCommand`: joins its input and output to HOST and PORT, through the sandbox's proxy.

It is copied into the task's home and run as a script, so it imports nothing of the helper.
"""

import os
import socket
import sys
import threading
from contextlib import suppress

_CHUNK = 1 << 16


def main(host: str, port: str) -> None:
    target = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
    try:
        address, _, proxy_port = os.environ["HTTP_PROXY"].removeprefix("http://").partition(":")
        proxy = socket.create_connection((address, int(proxy_port)))
    except (KeyError, ValueError, OSError):
        sys.exit("cowtask: ssh needs the sandbox's own HTTP_PROXY to reach a host")
    proxy.sendall(f"CONNECT {target} HTTP/1.1\r\nHost: {target}\r\n\r\n".encode())
    answer = proxy.makefile("rb")
    status = answer.readline().decode("latin-1").strip().partition(" ")[2]
    if not status.startswith("2"):
        sys.exit(status or "cowtask: the proxy gave no answer")
    while answer.readline().strip():
        pass

    def send() -> None:
        with suppress(OSError):
            while chunk := os.read(0, _CHUNK):
                proxy.sendall(chunk)
            proxy.shutdown(socket.SHUT_WR)

    threading.Thread(target=send, daemon=True).start()
    with suppress(OSError):
        while chunk := answer.read1(_CHUNK):
            sys.stdout.buffer.write(chunk)
            sys.stdout.buffer.flush()


if __name__ == "__main__":
    main(*sys.argv[1:])
