"""The proxy between real sockets, all of them on loopback and opened here."""

import http.client
import socket
import struct
import threading
from base64 import b64encode
from contextlib import ExitStack, closing, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from anyio.from_thread import start_blocking_portal

from cowtask.sandbox.network.proxy import MAX_VISITS, Proxy
from cowtask.sandbox.network.rules import Network, Visit

HERE = "127.0.0.1"


class Handler(BaseHTTPRequestHandler):
    """Plays a web server, an echo service and the user's own proxy."""

    protocol_version = "HTTP/1.1"

    def do_GET(self):
        if "Upgrade" in self.headers:
            self.echo(b"HTTP/1.1 101 Switching\r\nUpgrade: echo\r\nConnection: Upgrade\r\n\r\n")
        elif self.path == "/garbage":
            self.wfile.write(b"not http\r\n\r\n")
            self.close_connection = True
        else:
            self.answer(b"hello")

    def do_POST(self):
        if "Transfer-Encoding" in self.headers:
            self.answer(b"".join(iter(self.rfile.readline, b"0\r\n")))
        else:
            self.answer(self.rfile.read(int(self.headers["Content-Length"])))

    def do_CONNECT(self):
        status = 200 if "Proxy-Authorization" in self.headers else 407
        self.echo(b"HTTP/1.1 %d Hm\r\n\r\n" % status)

    def answer(self, body):
        self.server.seen.append((self.requestline, self.headers))
        self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%b" % (len(body), body))

    def echo(self, head):
        self.server.seen.append((self.requestline, self.headers))
        with suppress(OSError):
            self.wfile.write(head)
            self.wfile.write(self.rfile.read())
        self.close_connection = True


@pytest.fixture
def server():
    with ThreadingHTTPServer((HERE, 0), Handler) as server:
        server.socket.listen(128)  # A burst that overflows the usual 5 waits for seconds.
        server.seen, server.port = [], server.server_address[1]
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


@pytest.fixture
def start():
    """Starts a proxy. Every name resolves to loopback, but for those under `nowhere.example`."""
    with ExitStack() as stack:
        portal = stack.enter_context(start_blocking_portal())

        def start(mode="public", *allow, environ=None, forward=None):
            async def resolve(host):
                proxy.looked_up.append(host)
                return [] if host.endswith("nowhere.example") else [HERE]

            proxy = Proxy(Network(mode, allow), environ or {}, resolve=resolve)
            listener = stack.enter_context(socket.create_server((HERE, 0)))
            proxy.looked_up, proxy.address = [], listener.getsockname()
            job = (proxy.forward, listener, forward) if forward else (proxy.serve, listener)
            running = portal.start_task_soon(*job)
            stack.callback(stop, running)
            return proxy

        def stop(running):
            assert running.cancel(), running.exception()

        yield start


def talk(proxy, text):
    """Send everything, close that direction, and read to the end."""
    with socket.create_connection(proxy.address, timeout=20) as connection:
        connection.sendall(text.encode("latin-1"))
        connection.shutdown(socket.SHUT_WR)
        return b"".join(iter(lambda: connection.recv(65536), b"")).decode("latin-1")


def head(method, target, *headers):
    return "\r\n".join((f"{method} {target} HTTP/1.1", "Host: x", *headers, "", ""))


def test_requests_reach_an_allowed_server_over_one_connection(start, server):
    proxy = start("listed", f"shop.example:{server.port}")
    url, body = f"http://shop.example:{server.port}", bytes(range(256)) * 8000
    with closing(http.client.HTTPConnection(*proxy.address, timeout=20)) as client:
        client.request("GET", f"{url}?a=1", headers={"Host": "x", "Proxy-Authorization": "mine"})
        assert client.getresponse().read() == b"hello"
        first = client.sock
        client.request("POST", f"{url}/up", body, {"Expect": "100-continue"})
        assert client.getresponse().read() == body
        assert client.sock is first
    line, headers = server.seen[0]
    assert line == "GET /?a=1 HTTP/1.1"
    assert headers["Host"] == f"shop.example:{server.port}"
    assert "Proxy-Authorization" not in headers
    assert proxy.traffic == (Visit("shop.example", server.port, True),)


def test_each_request_of_a_connection_is_judged(start, server):
    proxy = start("listed", "shop.example")
    requests = (head("GET", f"http://{name}.example:{server.port}/") for name in ("shop", "other"))
    answer = talk(proxy, "".join(requests))
    assert "hello" in answer
    assert f"--allow-host other.example:{server.port} opens it" in answer
    assert len(server.seen) == 1
    assert proxy.looked_up == ["shop.example"]


def test_a_body_goes_on_with_one_framing(start, server):
    framings = ("Content-Length: 1", "Transfer-Encoding: chunked")
    request = head("POST", f"http://localhost:{server.port}/", *framings) + "3\r\nabc\r\n0\r\n\r\n"
    assert "abc" in talk(start("public", "localhost"), request)
    assert "Content-Length" not in server.seen[0][1]


def test_a_tunnel_carries_early_bytes_and_a_half_close(start, server):
    proxy = start("public", f"localhost:{server.port}")
    inner = head("GET", "/", "Upgrade: echo") + "ping\xff"
    answer = talk(proxy, head("CONNECT", f"localhost:{server.port}") + inner)
    assert answer.startswith("HTTP/1.1 200 ")
    assert answer.endswith("ping\xff")


def test_an_upgraded_request_becomes_a_tunnel(start, server):
    request = head(
        "GET", f"http://localhost:{server.port}/", "Upgrade: echo", "Connection: Upgrade"
    )
    answer = talk(start("public", "localhost"), request + "ping")
    assert answer.startswith("HTTP/1.1 101 ")
    assert answer.endswith("\r\n\r\nping")


@pytest.mark.parametrize("host", ["localhost", HERE, "[::ffff:7f00:1]", "127.1", "shop.example"])
@pytest.mark.parametrize("form", ["CONNECT {}", "GET http://{}/"])
def test_public_refuses_whatever_resolves_to_loopback(start, server, host, form):
    proxy = start("public", "*.example")
    answer = talk(proxy, head(*form.format(f"{host}:{server.port}").split()))
    assert answer.startswith("HTTP/1.1 403 ")
    assert [visit.allowed for visit in proxy.traffic] == [False]
    assert server.seen == []


def test_a_public_address_of_this_very_machine_is_refused(start, server, monkeypatch):
    monkeypatch.setattr("cowtask.sandbox.network.reach.is_public", lambda address: True)
    assert "is this machine" in talk(start(), head("GET", f"http://shop.example:{server.port}/"))
    assert server.seen == []


@pytest.mark.parametrize(
    "text",
    [
        "\x16\x03\x01 hello\r\n\r\n",
        head("GET", "/"),
        head("GET", "ftp://shop.example/"),
        head("GET", "http://shop.example:99999/"),
        head("GET", "http://[bad/"),
        head("CONNECT", "shop.example"),
        head("CONNECT", "%1b[2J:80"),
    ],
)
def test_a_bad_request_is_answered_and_not_listed(start, text):
    proxy = start("listed")
    assert talk(proxy, text).startswith("HTTP/1.1 400 ")
    assert proxy.traffic == ()


def test_clients_that_reset_do_not_end_the_proxy(start, server):
    proxy = start("public", "localhost")
    whole = head("POST", f"http://localhost:{server.port}/", "Content-Length: 9") + "part"
    server.handle_error = lambda *_: None
    for sent in ("", whole[:20], whole) * 10:
        with socket.create_connection(proxy.address) as connection:
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            connection.sendall(sent.encode())
    assert talk(proxy, head("GET", f"http://localhost:{server.port}/")).endswith("hello")


def test_failures_of_the_other_end_are_explained(start, server):
    proxy = start("public", "shop.example")
    assert "does not resolve" in talk(proxy, head("CONNECT", "nowhere.example:443"))
    assert "no HTTP answer" in talk(
        proxy, head("GET", f"http://shop.example:{server.port}/garbage")
    )
    with socket.socket() as deaf:
        deaf.bind((HERE, 0))
        target = f"shop.example:{deaf.getsockname()[1]}"
        assert "nothing answers" in talk(proxy, head("CONNECT", target))


def test_a_flood_of_refusals_is_bounded_and_hides_no_visit(start, server):
    proxy = start("listed", "localhost")
    for number in range(MAX_VISITS + 5):
        talk(proxy, head("CONNECT", f"host{number}.example:443"))
    talk(proxy, head("GET", f"http://localhost:{server.port}/"))
    assert len(proxy.traffic) == MAX_VISITS + 1
    assert proxy.traffic[-1] == Visit("localhost", server.port, True)


def test_the_users_proxy_is_chained_with_its_login(start, server):
    url = f"http://me:p%40ss@{HERE}:{server.port}"
    proxy = start(environ={"HTTPS_PROXY": url, "http_proxy": url})
    assert talk(proxy, head("CONNECT", "nowhere.example:443") + "ping").endswith("\r\n\r\nping")
    assert talk(proxy, head("GET", "http://nowhere.example/a")).endswith("hello")
    assert talk(proxy, head("CONNECT", "private.example:443")).startswith("HTTP/1.1 403 ")
    assert [line for line, _ in server.seen] == [
        "CONNECT nowhere.example:443 HTTP/1.1",
        "GET http://nowhere.example/a HTTP/1.1",
    ]
    logins = {headers["Proxy-Authorization"] for _, headers in server.seen}
    assert logins == {"Basic " + b64encode(b"me:p@ss").decode()}


def test_a_refusal_by_the_users_proxy_is_passed_on(start, server):
    proxy = start(environ={"HTTPS_PROXY": f"{HERE}:{server.port}"})
    assert "answered 407" in talk(proxy, head("CONNECT", "nowhere.example:443"))


def test_only_an_allowed_local_port_is_forwarded(start, server, monkeypatch):
    monkeypatch.setattr("cowtask.sandbox.network.proxy.LOOPBACK", (HERE,))
    proxy = start("listed", f"localhost:{server.port}", forward=server.port)
    assert talk(proxy, head("GET", "/", "Upgrade: echo") + "ping").endswith("ping")
    assert proxy.traffic == (Visit("localhost", server.port, True),)
    refusing = start("listed", forward=server.port)
    assert talk(refusing, "") == ""
    assert refusing.traffic == (Visit("localhost", server.port, False),)
