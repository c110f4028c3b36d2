"""A registry that serves a folder and logs each request, and a network of its own to put it in.

As a program it makes that network ready, serves in it, and lasts until its input closes.
"""

import os
import ssl
import subprocess
import sys
import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from cowtask.sandbox.confine.registries import SYSTEM_FILES

ADDRESS, NAME = "10.9.8.7", "mirror.example.com"
PLAIN, SECURE = 8081, 8443


class Handler(SimpleHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.send_response(200)
        self.send_header("Content-Length", "2")
        self.end_headers()
        self.wfile.write(b"{}")

    do_PUT = do_DELETE = do_POST

    def log_message(self, *_):
        pass

    def log_request(self, *_):
        with open(f"{self.directory}.log", "a") as log:
            log.write(f"{self.command} {self.path}{' upgrade' * ('Upgrade' in self.headers)}\n")


@contextmanager
def serving(folder, address="127.0.0.1", port=0, certificate=None):
    """Gives the port."""
    folder.mkdir(exist_ok=True)
    with ThreadingHTTPServer((address, port), partial(Handler, directory=folder)) as server:
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()


def requests(folder):
    log = Path(f"{folder}.log")
    return log.read_text().splitlines() if log.exists() else []


@contextmanager
def private_network(top):
    """Gives the words that run a command in it. It has no route to anywhere. Needs root.

    `top/served` is at ADDRESS and NAME, on PLAIN and SECURE. `top/ca.pem` vouches for the latter.
    It is on PLAIN of that network's loopback too.
    """
    openssl = partial(subprocess.run, cwd=top, check=True, capture_output=True)
    new = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "2"]
    openssl([*new, "-subj", "/CN=Test CA", "-keyout", "ca.key", "-out", "ca.pem"])
    leaf = f"-subj /CN={NAME} -CA ca.pem -CAkey ca.key -keyout leaf.pem -out leaf.pem"
    extensions = f"-addext subjectAltName=DNS:{NAME} -addext basicConstraints=CA:FALSE"
    openssl([*new, *leaf.split(), *extensions.split()])
    command = ["unshare", "--net", "--mount", sys.executable, __file__, top]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline() == b"ready\n"
        yield ["nsenter", f"--target={holder.pid}", "--net", "--mount"]


def _hold(top):
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    subprocess.run(["ip", "address", "add", f"{ADDRESS}/32", "dev", "lo"], check=True)
    (top / "hosts").write_text(f"127.0.0.1 localhost {os.uname().nodename}\n{ADDRESS} {NAME}\n")
    subprocess.run(["mount", "--bind", top / "hosts", "/etc/hosts"], check=True)
    # The machine's own registries are no part of a test.
    for tool, paths in SYSTEM_FILES.items():
        (top / f"no-{tool}").write_text("<settings/>" * (tool == "maven"))
        for path in filter(os.path.isfile, paths):
            subprocess.run(["mount", "--bind", top / f"no-{tool}", path], check=True)
    folder = top / "served"
    secure = serving(folder, ADDRESS, SECURE, top / "leaf.pem")
    with serving(folder, ADDRESS, PLAIN), serving(folder, port=PLAIN), secure:
        print("ready", flush=True)
        sys.stdin.read()


if __name__ == "__main__":
    _hold(Path(sys.argv[1]))
