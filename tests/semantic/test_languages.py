"""Each language has a fixture, and each fixture a list of its symbols in `outlines.txt`."""

import re
from importlib.resources import files
from pathlib import Path

import pytest

from cowtask.semantic import KINDS, label, outline, select
from cowtask.semantic.languages import LANGUAGES

FIXTURES = Path(__file__).parent / "fixtures"
NAMES = sorted(path.name for path in FIXTURES.iterdir() if path.is_file())
EXPECTED = {
    block.partition("\n")[0]: [line.strip() for line in block.splitlines()[1:]]
    for block in (Path(__file__).parent / "outlines.txt").read_text("utf-8").split("\n\n")
}
SAVED = {
    "clean": lambda data: data,
    "crlf": lambda data: data.replace(b"\n", b"\r\n"),
    "bom": lambda data: b"\xef\xbb\xbf" + data,
    "no last newline": lambda data: data.rstrip(b"\n"),
}


def symbols(name, data):
    found = outline(name, data)
    assert (found.parses, found.reason) == (True, None)
    return [f"{s.first_line}-{s.last_line} {s.kind} {s.name}" for s in found.symbols]


@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.parametrize("name", NAMES)
def test_outline(name, saved):
    assert symbols(name, SAVED[saved]((FIXTURES / name).read_bytes())) == EXPECTED[name]


@pytest.mark.parametrize("name", ["cart.py", "cart.ts", "Cart.cs", "package.json", "setup.cfg"])
def test_tabs_give_the_same_outline(name):
    data = re.sub(rb"(?m)^ +", lambda m: b"\t" * (len(m[0]) // 2), (FIXTURES / name).read_bytes())
    assert symbols(name, data) == EXPECTED[name]


@pytest.mark.parametrize("name", NAMES)
def test_every_label_is_a_selector(name):
    data = (FIXTURES / name).read_bytes()
    names = [symbol.name for symbol in label(name, None, data).symbols]
    assert select(name, None, data, names) == data
    assert select(name, data, None, names) is None


@pytest.mark.parametrize("name", ["cart.py", "setup.cfg"])
def test_old_mac_line_ends_give_the_same_names(name):
    found = outline(name, (FIXTURES / name).read_bytes().replace(b"\n", b"\r")).symbols
    assert [f"{s.kind} {s.name}" for s in found] == [s.partition(" ")[2] for s in EXPECTED[name]]


def test_every_language_has_a_fixture():
    covered = {outline(name, (FIXTURES / name).read_bytes()).language for name in NAMES}
    assert covered == {language.name for language in LANGUAGES}


def test_kinds_are_those_that_the_queries_capture_and_the_readers_find():
    captures = {
        capture
        for query in files("cowtask.semantic").joinpath("queries").iterdir()
        for capture in re.findall(r'(?<!")@([a-z]+)', query.read_text("utf-8"))
    }
    others = "name owner parameters body qualifier scope comment attached wrapper wrapped "
    others += "import definition binds opaque part"
    captures |= {symbol.split()[1] for symbols in EXPECTED.values() for symbol in symbols}
    assert captures - set(others.split()) == set(KINDS) - {"top-level"}


@pytest.mark.parametrize(
    ("path", "data", "language"),
    [
        ("bin/tool", b"#!/usr/bin/python3.12\n", "python"),
        ("tool", b"#!/usr/bin/env -S node --flag\n", "javascript"),
        ("tool", b"#!/usr/bin/perl\n", None),
        ("tool.txt", b"#!/bin/sh\n", None),
        ("README.MD", b"# x\n", "markdown"),
        ("app/.env.local", b"A=1\n", "env"),
        ("Cargo.lock", b"version = 3\n", "toml"),
        (".vscode/settings.json", b"{}\n", "jsonc"),
        ("requirements-dev.txt", b"a\n", "requirements"),
        ("requirements/base.in", b"a\n", "requirements"),
        ("notes.txt", b"a\n", None),
        ("api/Dockerfile.dev", b"FROM a\n", "dockerfile"),
        ("Dockerfile.dockerignore", b"a\n", None),
        ("build-dockerfile", b"#!/bin/sh\n", "bash"),
        ("Makefile.am", b"a:\n", "make"),
        ("Makefile.PL", b"1;\n", None),
        ("settings.gradle.kts", b"a()\n", "gradle-kotlin"),
        ("tool.kts", b"a()\n", "kotlin"),
        ("image.py", b"\x89PNG\0", None),
    ],
)
def test_language_of_a_file(path, data, language):
    assert outline(path, data).language == language


def test_a_pasted_key_in_an_env_file_gives_no_names():
    data = b"A=1\nKEY=-----BEGIN KEY-----\nc2VjcmV0==\n-----END KEY-----\nB=2\n"
    assert [symbol.name for symbol in outline(".env", data).symbols] == ["A", "KEY", "B"]
