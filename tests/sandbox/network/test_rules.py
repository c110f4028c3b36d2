"""The rules alone: nothing here resolves a name or connects."""

import pytest

from cowtask.sandbox.network.http import HttpError, upstream_for
from cowtask.sandbox.network.reach import Reach, is_public, permitted, reach_of
from cowtask.sandbox.network.rules import Network, Visit, parse_host


@pytest.mark.parametrize(
    ("text", "host", "port"),
    [
        ("Example.COM.", "example.com", None),
        ("*.example.com:443", "*.example.com", 443),
        ("bücher.example", "xn--bcher-kva.example", None),
        ("10.0.0.5:80", "10.0.0.5", 80),
        ("[0:0::1]:5432", "::1", 5432),
        ("fd00::5", "fd00::5", None),
    ],
)
def test_host_patterns_have_one_spelling(text, host, port):
    assert parse_host(text) == (host, port)
    assert parse_host(str(parse_host(text))) == (host, port)


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("", "not a host"),
        ("*", "not a host"),
        ("a.*.com", "not a host"),
        ("https://example.com", "HOST:PORT"),
        ("10.0.0.0/8", "not a host"),
        ("a b", "not a host"),
        ("example.com\n", "not a host"),
        ("example.com:", "1 to 65535"),
        ("example.com:0", "1 to 65535"),
        ("example.com:70000", "1 to 65535"),
        ("5432", "localhost:5432"),
    ],
)
def test_a_bad_pattern_is_explained(text, says):
    with pytest.raises(ValueError, match=says):
        parse_host(text)


def test_local_ports_are_the_allowed_loopback_ports():
    allow = ("localhost:5432", "127.0.0.1:80", "[::1]:80", "localhost", "example.com:22")
    assert Network("public", allow).local_ports() == (80, 5432)
    assert Network("none", allow).local_ports() == ()


def test_a_visit_names_the_pattern_that_opens_it():
    assert parse_host(Visit("fd00::5", 80, False).target).matches("fd00::5", 80)


LOCAL = """0.0.0.0 127.0.0.1 127.9.9.9 10.1.2.3 172.16.0.1 192.168.1.1 169.254.1.1 100.64.0.1
    192.0.0.192 198.18.0.1 224.0.0.1 240.0.0.1 255.255.255.255 :: ::1 fe80::1 fe80::1%lo fec0::1
    fd00::1 ff0e::1 ::ffff:127.0.0.1 ::ffff:a00:1 ::127.0.0.1 ::ffff:0:10.0.0.1 64:ff9b::10.0.0.1
    64:ff9b:1::1 2002:7f00:1:: 2002:c0a8:101::1 2001::1"""
PUBLIC = "11.0.0.1 172.32.0.1 2600::1 ::ffff:11.0.0.1 64:ff9b::11.0.0.1 2002:b00:1::"


@pytest.mark.parametrize("address", LOCAL.split())
def test_local_addresses_in_every_form_are_not_public(address):
    assert not is_public(address)


@pytest.mark.parametrize("address", PUBLIC.split())
def test_public_addresses_in_every_form(address):
    assert is_public(address)


@pytest.mark.parametrize(
    ("mode", "allow", "host", "reach"),
    [
        ("public", None, "example.com", Reach.PUBLIC),
        ("public", None, "localhost", Reach.NOWHERE),
        ("public", None, "printer", Reach.NOWHERE),
        ("public", None, "wiki.internal", Reach.NOWHERE),
        ("public", "localhost:443", "127.0.0.1", Reach.ANYWHERE),
        ("public", "localhost:80", "localhost", Reach.NOWHERE),
        ("public", "db.example.com", "db.example.com", Reach.ANYWHERE),
        ("listed", None, "example.com", Reach.NOWHERE),
        ("listed", "example.com", "www.example.com", Reach.NOWHERE),
        ("listed", "*.example.com", "a.b.example.com", Reach.PUBLIC),
        ("listed", "*.example.com", "example.com", Reach.NOWHERE),
        ("listed", "*.example.com", "badexample.com", Reach.NOWHERE),
        ("listed", "*.example.com:80", "a.example.com", Reach.NOWHERE),
        ("listed", "*.team.internal", "wiki.team.internal", Reach.ANYWHERE),
        ("none", "example.com", "example.com", Reach.NOWHERE),
    ],
)
def test_how_far_a_name_may_go(mode, allow, host, reach):
    assert reach_of(Network(mode, (allow,) if allow else ()), host, 443) is reach


def test_only_the_public_addresses_of_a_name_are_used():
    addresses = ["127.0.0.1", "11.0.0.1", "fd00::1"]
    assert permitted(Reach.PUBLIC, addresses) == ["11.0.0.1"]
    assert permitted(Reach.ANYWHERE, addresses) == addresses
    assert permitted(Reach.NOWHERE, addresses) == []


@pytest.mark.parametrize(
    ("no_proxy", "host", "chained"),
    [
        ("", "example.com", True),
        ("", "localhost", False),
        ("", "::1", False),
        ("*", "example.com", False),
        ("a.org, example.com", "www.example.com", False),
        (".example.com", "example.com", False),
        ("example.com", "badexample.com", True),
        ("example.com:80", "example.com", True),
        ("<local>,10.0.0.0/8", "10.1.1.1", False),
        ("10.0.0.0/8", "example.com", True),
    ],
)
def test_no_proxy_exempts_hosts_from_the_users_proxy(no_proxy, host, chained):
    environ = {"HTTPS_PROXY": "proxy.example:3128", "NO_PROXY": no_proxy}
    assert (upstream_for(environ, "https", host, 443) is not None) == chained
    assert upstream_for(environ, "http", host, 80) is None


def test_an_unusable_proxy_is_named_without_its_password():
    with pytest.raises(HttpError, match="ALL_PROXY") as caught:
        upstream_for({"ALL_PROXY": "socks5://me:pw1@proxy.example"}, "https", "example.com", 443)
    assert "pw1" not in str(caught.value)
