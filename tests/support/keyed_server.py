"""A server that shows what it was sent, and answers in the ways that could give a key away."""

import gzip
import json
import ssl
import struct
import threading
import zlib
from base64 import b64encode
from contextlib import contextmanager, suppress
from hashlib import sha1
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import quote

from cryptography.hazmat.primitives.serialization import Encoding

from cowtask.sandbox.network.authority import Authority

_WEBSOCKET_SALT = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
_PACKERS = {"gzip": gzip.compress, "deflate": zlib.compress, "br": bytes}


def pem(authority):
    return authority.certificate.public_bytes(Encoding.PEM).decode()


def frame(first, data):
    size = bytes([len(data)]) if len(data) < 126 else b"\x7f" + struct.pack("!Q", len(data))
    return bytes([first]) + size + data


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.seen.append(self)
        self.server.logins.append(login := self.headers.get("Authorization", ""))
        route, _, rest = self.path[1:].partition("/")
        getattr(self, f"get_{route}", self.get_echo)(login, rest)

    do_POST = do_HEAD = do_GET

    def answer(self, body, status=200, reason=None, **headers):
        self.send_response(status, reason)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def get_echo(self, login, _):
        self.answer(f"<{login}>".encode(), reason=f"OK {login}", X_Login=login)

    def get_spelled(self, login, _):
        forms = [json.dumps(login), json.dumps(login).replace("/", "\\/"), quote(login, "")]
        forms += [b64encode(b"x" * n + login.encode()).decode() for n in range(3)]
        self.answer("\n".join(forms).encode())

    def get_packed(self, login, coding):
        body = _PACKERS[coding](f"<{login}>".encode() + bytes(1 << 20))
        self.answer(body, Content_Encoding=coding)

    def get_cut(self, login, _):
        self.answer(b"part", **{"Content-Length": 100})
        self.close_connection = True

    def get_last(self, login, _):
        self.answer(b"bye")
        self.close_connection = True

    def get_stream(self, login, _):
        self.wfile.write(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n")
        self.wfile.write(b"5\r\none\n\n\r\n")
        self.server.go_on.wait(60)
        for letter in f"<{login}>":
            self.wfile.write(f"1\r\n{letter}\r\n".encode())
        self.wfile.write(b"0\r\n\r\n")

    def get_socket(self, login, _):
        proof = sha1((self.headers["Sec-WebSocket-Key"] + _WEBSOCKET_SALT).encode()).digest()
        self.send_response(101)
        self.send_header("Upgrade", "websocket")
        self.send_header("Connection", "Upgrade")
        self.send_header("Sec-WebSocket-Accept", b64encode(proof).decode())
        self.end_headers()
        said = login.encode()
        self.wfile.write(frame(0x01, said[:15]) + frame(0x89, said) + frame(0x80, said[15:]))
        size = self.rfile.read(2)[1] & 0x7F
        scramble = self.rfile.read(4)
        heard = bytes(byte ^ scramble[n % 4] for n, byte in enumerate(self.rfile.read(size)))
        self.wfile.write(frame(0x82, bytes((1 << 20) - 20) + said + heard) + frame(0x88, b""))
        self.close_connection = True

    def get_repo(self, login, _):
        """An empty repository of git's, which wants a login."""
        if not login:
            return self.answer(b"", 401, WWW_Authenticate='Basic realm="repo"')
        body = b"001e# service=git-upload-pack\n00000000"
        return self.answer(body, Content_Type="application/x-git-upload-pack-advertisement")

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    def finish_request(self, request, address):
        with suppress(OSError):
            if self.context:
                request = self.context.wrap_socket(request, server_side=True)
            with request:
                super().finish_request(request, address)


@contextmanager
def serving(host=None):
    """With TLS as `host`, by an authority of its own whose certificate is `root`."""
    with Server(("127.0.0.1", 0), Handler) as server:
        server.seen, server.logins, server.go_on = [], [], threading.Event()
        server.port, server.context, server.root = server.server_address[1], None, ""
        if host:
            authority = Authority([host])
            server.context, server.root = authority.context_for(host), pem(authority)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield server
        finally:
            server.go_on.set()
            server.shutdown()


def trusting(*certificates):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.verify_flags |= ssl.VERIFY_X509_STRICT
    context.load_verify_locations(cadata="".join(certificates))
    return context
