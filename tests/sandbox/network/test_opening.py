"""The proxy with keys, between real TLS clients and servers on loopback."""

import http.client
import socket
import ssl
import zlib
from base64 import b64decode, b64encode
from contextlib import ExitStack, closing, suppress

import pytest
from anyio.from_thread import start_blocking_portal
from hypothesis import given, settings
from hypothesis import strategies as st

from cowtask.sandbox.network import trust
from cowtask.sandbox.network.authority import Authority
from cowtask.sandbox.network.keys import Key, Keyring, Keys
from cowtask.sandbox.network.masking import Masker, _Inflater
from cowtask.sandbox.network.proxy import Proxy
from cowtask.sandbox.network.rules import Network, Visit
from support.keyed_server import pem, serving, trusting

REAL, MASK = 'real/Zq81+vB0"nM5tk3Jd8sLq', "cowtask-mask-TOKEN-0123456789abcdef"
BEARER = {"Authorization": f"Bearer {MASK}"}


class Scene:
    """A proxy to which every name is loopback, and a key for the sites given."""

    def __init__(self, stack, folder):
        self.stack, self.folder = stack, folder
        self.portal = stack.enter_context(start_blocking_portal())

    def server(self, host="api.test"):
        return self.stack.enter_context(serving(host))

    def start(self, *sites, roots="", environ=None, more=()):
        async def resolve(host):
            return ["127.0.0.1"]

        keys = (Key("TOKEN", MASK, REAL, sites), *more)
        self.keyring = Keyring(Keys(keys, self.folder, roots))
        self.keyring.prepare()
        network = Network("listed", ("*.test",))
        self.proxy = Proxy(network, environ or {}, self.keyring, resolve=resolve)
        listener = self.stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        self.address = listener.getsockname()
        running = self.portal.start_task_soon(self.proxy.serve, listener)
        self.stack.callback(self._stop, running)

    def _stop(self, running):
        assert running.cancel(), running.exception()

    def client(self, server, host="api.test"):
        context = trusting((self.folder / trust.BUNDLE).read_text())
        client = http.client.HTTPSConnection(*self.address, timeout=30, context=context)
        client.set_tunnel(host, server.port)
        return self.stack.enter_context(closing(client))

    def tunnel(self, host, port):
        connection = self.stack.enter_context(socket.create_connection(self.address, timeout=30))
        connection.sendall(f"CONNECT {host}:{port} HTTP/1.1\r\nHost: x\r\n\r\n".encode())
        head = b""
        while not head.endswith(b"\r\n\r\n"):
            head += connection.recv(1)
        assert head.startswith(b"HTTP/1.1 200 ")
        return connection


@pytest.fixture
def scene(tmp_path):
    with ExitStack() as stack:
        yield Scene(stack, tmp_path)


@pytest.fixture
def api(scene):
    server = scene.server()
    scene.start("api.test", roots=server.root)
    server.client = scene.client(server)
    return server


def get(client, path, headers=BEARER, method="GET", body=None):
    client.request(method, path, body, headers)
    response = client.getresponse()
    response.text = response.read().decode()
    return response


def test_the_key_goes_in_headers_only_and_comes_back_masked(api):
    answer = get(api.client, f"/echo/{MASK}", BEARER | {"X-Api-Key": MASK}, "POST", MASK)
    (seen,) = api.seen
    assert (api.logins, seen.headers["X-Api-Key"]) == ([f"Bearer {REAL}"], REAL)
    assert (seen.path, seen.body) == (f"/echo/{MASK}", MASK.encode())
    assert (answer.text, answer.reason) == (f"<Bearer {MASK}>", f"OK Bearer {MASK}")
    assert answer.headers["X-Login"] == f"Bearer {MASK}"
    assert get(api.client, "/echo", method="HEAD").headers["Content-Length"]
    assert api.seen[1].client_address == seen.client_address


@pytest.mark.parametrize("form", ["ada:{}", "{}:", "{}:x-oauth-basic"])
def test_a_basic_login(api, form):
    login = "Basic " + b64encode(form.format(MASK).encode()).decode()
    assert get(api.client, "/echo", {"Authorization": login}).text == f"<{login}>"
    assert b64decode(api.logins[0].split()[1]).decode() == form.format(REAL)


def test_other_spellings_are_masked(api):
    lines = get(api.client, "/spelled").text.splitlines()
    assert [MASK in line for line in lines] == [True] * 6


@pytest.mark.parametrize("coding", ["gzip", "deflate"])
def test_a_compressed_answer_is_masked(api, coding):
    answer = get(api.client, f"/packed/{coding}", BEARER | {"Accept-Encoding": "br, gzip"})
    assert answer.text == f"<Bearer {MASK}>" + "\0" * (1 << 20)
    assert api.seen[0].headers.get_all("Accept-Encoding") == ["identity"]
    assert "Content-Encoding" not in answer.headers


def test_an_answer_that_cannot_be_read_is_kept_out(api):
    answer = get(api.client, "/packed/br")
    assert (answer.status, "cannot be masked" in answer.text) == (502, True)


def test_an_answer_that_was_cut_short_does_not_look_whole(api):
    with pytest.raises(http.client.IncompleteRead):
        get(api.client, "/cut")


def test_an_idle_connection_ends_with_the_servers(api):
    assert get(api.client, "/last").text == "bye"
    assert api.client.sock.recv(1) == b""


def test_a_stream_arrives_as_it_is_sent(api):
    api.client.request("GET", "/stream", headers=BEARER)
    answer = api.client.getresponse()
    assert answer.read(5) == b"one\n\n"
    api.go_on.set()
    assert answer.read().decode() == f"<Bearer {MASK}>"


def test_a_websocket(api):
    api.client.connect()
    api.client.sock.sendall(
        "GET /socket HTTP/1.1\r\nHost: api.test\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
        "Sec-WebSocket-Key: a2V5\r\nSec-WebSocket-Extensions: permessage-deflate\r\n"
        f"Authorization: Bearer {MASK}\r\n\r\n".encode()
    )
    with api.client.sock.makefile("rb") as stream:
        assert b" 101 " in b"".join(iter(stream.readline, b"\r\n"))

        def read():
            first, size = stream.read(2)
            size = size if size < 126 else int.from_bytes(stream.read(2 if size == 126 else 8))
            return first, stream.read(size)

        said = f"Bearer {MASK}".encode()
        assert [read(), read(), read()] == [(0x01, b"Bearer "), (0x89, said), (0x80, said[7:])]
        api.client.sock.sendall(b"\x81\x82\0\0\0\0hi")
        (first, start), (last, end) = read(), read()
        assert (first, last, (start + end).lstrip(b"\0")) == (0x02, 0x80, said + b"hi")
        assert read() == (0x88, b"")
    assert api.logins == [f"Bearer {REAL}"]
    assert "Sec-WebSocket-Extensions" not in api.seen[0].headers


def test_each_key_goes_to_its_own_hosts_alone(scene):
    second, other = scene.server("second.test"), scene.server("other.test")
    key = Key("SECOND", "cowtask-mask-SECOND-0123456789abcdef", "second-value", ("*.second.test",))
    more = [key._replace(sites=("second.test",))]
    scene.start("api.test", f"other.test:{second.port}", roots=second.root + other.root, more=more)
    get(scene.client(second, "second.test"), "/", {"Authorization": f"{MASK} {key.mask}"})
    assert second.logins == [f"{MASK} second-value"]
    get(client := scene.client(other, "other.test"), "/")
    assert other.logins == [f"Bearer {MASK}"]
    # Its port is not the key's, so the client has met the real server.
    issuer = client.sock.getpeercert()["issuer"][0][0][1]
    assert issuer == trusting(other.root).get_ca_certs()[0]["subject"][0][0][1]


@pytest.mark.parametrize(("name", "trusted"), [("api.test", False), ("else.test", True)])
def test_the_real_server_is_verified(scene, name, trusted):
    server = scene.server(name)
    scene.start("api.test", roots=server.root * trusted)
    answer = get(scene.client(server), "/")
    assert (answer.status, server.seen) == (502, [])
    assert "the certificate of api.test is not trusted" in answer.text


@pytest.mark.parametrize(("path", "site"), [("/", "else.test"), ("https://else.test/", "api.test")])
def test_a_request_cannot_name_another_host(api, path, site):
    assert get(api.client, path, BEARER | {"Host": site}).status == 421
    assert api.seen == []


@pytest.mark.parametrize("tunnel", ["api.test", "plain.test"])
def test_a_hello_that_names_another_host_closes_the_tunnel(scene, tunnel):
    listener = scene.stack.enter_context(socket.create_server(("127.0.0.1", 0)))
    port = listener.getsockname()[1]
    scene.start("api.test")
    outgoing = ssl.MemoryBIO()
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    with suppress(ssl.SSLWantReadError):
        context.wrap_bio(ssl.MemoryBIO(), outgoing, server_hostname="else.test").do_handshake()
    whole = outgoing.read()
    parts = (whole[at : at + 9] for at in range(5, len(whole), 9))
    in_pieces = b"".join(whole[:3] + len(part).to_bytes(2) + part for part in parts)
    for hello in (whole, in_pieces, b"\x15\x03\x01\0\x02\x01\x5a" + whole):
        connection = scene.tunnel(tunnel, port)
        connection.sendall(hello)
        with listener.accept()[0] as arrived, suppress(ConnectionResetError):
            assert (arrived.recv(1), connection.recv(1)) == (b"", b"")
    assert Visit("else.test", port, False) in scene.proxy.traffic


def test_a_server_may_speak_first(scene):
    listener = scene.stack.enter_context(socket.create_server(("127.0.0.1", 0)))
    scene.start("api.test")
    connection = scene.tunnel("api.test", listener.getsockname()[1])
    with listener.accept()[0] as arrived:
        arrived.sendall(b"SSH-2.0-a\r\n")
        assert connection.recv(99) == b"SSH-2.0-a\r\n"
        connection.sendall(b"SSH-2.0-b\r\n")
        assert arrived.recv(99) == b"SSH-2.0-b\r\n"


def test_plain_http_gets_a_key_only_on_request(scene):
    server = scene.server(None)
    scene.start("api.test", f"http://plain.test:{server.port}")

    def ask(host, headers=BEARER, tunnel=False):
        with closing(http.client.HTTPConnection(*scene.address, timeout=30)) as client:
            if tunnel:
                client.set_tunnel(host, server.port)
            return get(client, "/" if tunnel else f"http://{host}:{server.port}/", headers)

    assert f"--secret TOKEN=http://api.test:{server.port}" in ask("api.test").text
    assert ask("api.test", {}).status == 200
    ask("api.test", tunnel=True)
    ask("other.test")
    assert server.logins == ["", f"Bearer {MASK}", f"Bearer {MASK}"]
    for tunnel in (False, True):
        assert ask("plain.test", tunnel=tunnel).text == f"<Bearer {MASK}>"
        assert server.logins[-1] == f"Bearer {REAL}"


def test_through_the_users_own_proxy(scene, tmp_path):
    server = scene.server()
    theirs = Scene(scene.stack, tmp_path / "theirs")
    theirs.start()
    environ = {"HTTPS_PROXY": "http://{}:{}".format(*theirs.address)}
    scene.start("api.test", roots=server.root, environ=environ)
    assert get(scene.client(server), "/").text == f"<Bearer {MASK}>"
    assert server.logins == [f"Bearer {REAL}"]
    assert theirs.proxy.traffic == (Visit("api.test", server.port, True),)


def test_lent_keys_last_only_as_long_as_the_loan(scene, api):
    late = scene.server("late.test")
    key = Key("TOKEN", MASK, "another-value", ("late.test", "api.test"))
    with scene.keyring.lent(Keys((key,), scene.folder, late.root)) as renamed:
        both = {"Authorization": f"{MASK} {renamed[MASK]}"}
        get(scene.client(late, "late.test"), "/", both)
        get(api.client, "/", both)
    get(api.client, "/", both)
    assert late.logins == [f"{MASK} another-value"]
    assert api.logins == [f"{REAL} another-value", f"{REAL} {renamed[MASK]}"]


@pytest.mark.parametrize(
    ("hosts", "good", "bad"),
    [
        (["api.test"], ["api.test"], ["else.test", "below.api.test", "test", "127.0.0.1", "::1"]),
        (["a.test", "b.a.test", "*.c.test"], ["a.test", "b.a.test", "d.c.test"], ["d.test"]),
        (["127.0.0.1"], ["127.0.0.1"], ["127.0.0.2", "api.test", "::1"]),
    ],
)
def test_the_authority_can_vouch_for_no_other_name(hosts, good, bad):
    authority = Authority(hosts)

    def accepted(name):
        up, down = ssl.MemoryBIO(), ssl.MemoryBIO()
        client = trusting(pem(authority)).wrap_bio(down, up, server_hostname=name)
        server = authority.context_for(name).wrap_bio(up, down, server_side=True)
        try:
            for side in (client, server, client):
                with suppress(ssl.SSLWantReadError):
                    side.do_handshake()
        except ssl.SSLCertVerificationError as error:
            assert "subtree" in error.verify_message
            return False
        return bool(client.getpeercert())

    assert list(filter(accepted, good + bad)) == good


_TEXT = st.text("ab", max_size=12).map(str.encode)


@settings(max_examples=200, deadline=None)
@given(st.sets(_TEXT.filter(bool), min_size=1, max_size=3), st.lists(_TEXT, max_size=6))
def test_masking_does_not_depend_on_how_a_stream_is_cut(texts, pieces):
    masks = {text: b"<%d>" % len(text) for text in texts}
    masker = Masker(masks)
    result = b"".join(map(masker.feed, pieces)) + masker.feed(b"", last=True)
    assert result == Masker(masks).feed(b"".join(pieces), last=True)
    assert not any(text in result for text in texts)


@pytest.mark.parametrize("bits", [31, 15, -15])
def test_inflating_byte_by_byte_and_several_members(bits):
    packed, inflater = zlib.compress(b"text " * 99, wbits=bits) * 2, _Inflater()
    pieces = [piece for byte in packed for piece in inflater.feed(bytes([byte]))]
    assert (b"".join(pieces), inflater.is_whole) == (b"text " * 198, True)
