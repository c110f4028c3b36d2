"""Results that a grammar accepts and the language does not."""

import pytest

from cowtask.semantic import BrokenSelectionError, label, merge, select

DATACLASS = "@dataclass\nclass A:\n    x: int\n$"
GO_IMPORTS = 'package a\n\nimport (\n\t"os"\n$)\n'


def both_ways(path, text, ours, theirs):
    """Each side puts its own at `$`; of two such places, each takes one."""
    first, _, rest = text.partition("$")
    base, left = text.replace("$", ""), first + ours + rest.replace("$", "")
    right = first + rest.replace("$", theirs) if "$" in rest else first + theirs + rest
    base, left, right = base.encode(), left.encode(), right.encode()
    return merge(path, base, left, right), merge(path, base, right, left)


@pytest.mark.parametrize(
    ("path", "text", "first", "second"),
    [
        ("a.py", "$import os\n", "from __future__ import annotations\n", "import abc\n"),
        ("a.py", "$import os\n", "#!/usr/bin/python\nimport re\n", "import abc\n"),
        ("a.py", "$import os\n", "# coding: latin-1\nimport re\n", "import a\nimport b\n"),
        ("a.py", DATACLASS, "    z: int\n", "    y: int = 0\n"),
        ("a.py", DATACLASS, "    z: int = field(repr=False)\n", "    y: int = field(default=0)\n"),
        ("a.py", "class A(t.NamedTuple):\n    x: int\n$", "    z: int\n", "    y: int = 0\n"),
        ("a.rs", "$use a::A;\n", "//! Text.\nuse b::B;\n", "use c::C;\n"),
        ("a.go", "package a\n$", 'import "os"\n', "func f() {}\n"),
        ("A.java", "package a;\n$class A {}\n", "import b.B;\n", "class C {}\n"),
        ("A.cs", "$using A;\n", "global using B;\n", "using C;\n"),
        ("a.c", "enum E {\n  A,\n$};\n", "  B,\n", "  C = 9,\n"),
    ],
)
def test_what_must_come_first_does(path, text, first, second):
    for result in both_ways(path, text, first, second):
        assert result.content == text.replace("$", first + second).encode()


@pytest.mark.parametrize(
    ("path", "text", "ours", "theirs"),
    [
        ("a.py", "$# a\n\n# b\n$x()\n", "import re\n", '"""Text."""\n'),
        ("a.py", "$# a\n\n# b\n$x()\n", "import re\n", "from __future__ import annotations\n"),
        ("a.js", "$// a\n\n// b\n$x()\n", "const a = 1\n", "'use strict';\n"),
        ("a.tsx", "$// a\n\n// b\n$x()\n", "import a from 'a'\n", '"use client"\n'),
        ("a.rs", "$// a\n\n// b\n$use a::A;\n", "use b::B;\n", "#![no_std]\n"),
        ("a.go", "$// a\n\n// b\n$", 'import "os"\n', "package a\n"),
        ("a.php", "<?php\n$// a\n\n// b\n$f();\n", "use A\\B;\n", "declare(strict_types=1);\n"),
        ("a.rb", "$# a\n\n# b\n$f\n", "require 'a'\n", "# frozen_string_literal: true\n"),
        ("a.css", "$/* a */\n\n/* b */\n$", "a { top: 0 }\n", '@import "b.css";\n'),
    ],
)
def test_a_clean_line_merge_may_not_push_an_opening_line_down(path, text, ours, theirs):
    for result in both_ways(path, text, ours, theirs):
        assert result.conflicts == (f"the merged file would have `{theirs[:-1]}` too far down",)


@pytest.mark.parametrize(
    ("path", "text", "ours", "theirs", "words"),
    [
        ("a.py", "f(\n$    a,\n    b,\n$)\n", "    *c,\n", "    k=1,\n", None),
        ("a.py", "f(\n    a,\n$    x=1,\n    y=1,\n$)\n", "    k=1,\n", "    k=2,\n", "parse"),
        (
            "a.py",
            DATACLASS + "\n\n@dataclass\nclass B(A):\n    'B.'\n$",
            "    y: int = 0\n",
            "    z: int\n",
            "B.z, which has no default",
        ),
        (
            "a.py",
            "@dataclass(kw_only=True)\nclass A:\n$    'a'\n    'b'\n$",
            "    y: int = 0\n",
            "    z: int\n",
            None,
        ),
        ("a.py", "class E(Enum):\n    A = 1\n$", "    B = 2\n", "    C = 0x2\n", "same value"),
        ("a.py", "class E(Enum):\n    A = 1\n$", "    B = 2\n", "    C = 3\n", None),
        ("a.py", "class E(Flag):\n    A = 1\n$", "    B = auto()\n", "    C = auto()\n", "number"),
        ("a.py", "class E(StrEnum):\n    A = 'a'\n$", "    B = auto()\n", "    C = auto()\n", None),
        ("a.c", "enum {\n  A,\n$};\n", "  B,\n", "  C,\n", "number"),
        ("a.ts", "enum E {\n  A,\n$}\n", "  B,\n", "  C,\n", "number"),
        ("a.ts", "enum E {\n  A,\n$}\n", "  B = 'b',\n", '  C = "b",\n', "same value"),
        ("A.cs", "enum E {\n$  A = 1,\n  B,\n$}\n", "  C = 3,\n", "  D,\n", "E.C and E.D"),
        ("a.rs", "#[repr(u8)]\nenum E {\n  A,\n$}\n", "  B,\n", "  C,\n", "number"),
        ("a.rs", "enum E {\n  A,\n$}\n", "  B,\n", "  C(u8),\n", None),
        ("a.swift", "enum E: Int {\n  case a\n$}\n", "  case b\n", "  case c\n", "number"),
        ("a.php", "<?php\nenum E: int {\n$}\n", " case B = 1;\n", " case C = 1;\n", "same value"),
        ("a.go", "package a\n\nconst (\n\tA = iota\n$)\n", "\tB\n", "\tC\n", "both "),
        ("a.go", GO_IMPORTS, '\t"math/rand"\n', '\t"crypto/rand"\n', "define rand"),
        ("a.go", GO_IMPORTS, '\t"math/rand/v2"\n', '\trand "b"\n', "define rand"),
        ("a.go", GO_IMPORTS, '\t"gopkg.in/yaml.v3"\n', '\t"a/go-yaml"\n', "define yaml"),
        ("a.go", GO_IMPORTS, '\t"math/rand"\n', '\tcrand "crypto/rand"\n', None),
        ("a.go", GO_IMPORTS, '\t"a/b/v2"\n\t_ "d"\n', '\t"a/c/v2"\n\t_ "e"\n', None),
        ("A.java", "import a.A;\n$", "import b.List;\n", "import c.List;\n", "define List"),
        ("a.kt", "import a.A\n$", "import b.List\n", "import c.List\n", "define List"),
        ("a.kt", "import a.A\n$", "import b.List\n", "import c.D as List\n", "define List"),
        ("a.kt", "import a.A\n$", "import b.L\nimport b.*\n", "import c.L as M\n", None),
        ("A.cs", "using A;\n$", "using T = B.C;\n", "using T = D.E;\n", "define T"),
        ("A.cs", "using A;\n$", "using B.T;\n", "using D.T;\n", None),
        ("a.rs", "use a::A;\n$", "use b::B as R;\n", "use c::{d::{R}, E};\n", "define R"),
        ("a.rs", "use a::A;\n$", "use b::io::{self};\n", "use c::{d::io};\n", "define io"),
        ("a.rs", "mod m {\n$  fn f() {}\n}\n", "  use b::R;\n", "  use c::R;\n", "define m.R"),
        ("a.rs", "$mod m {\n  use a::A;\n$}\n", "use b::R;\n", "  use c::R;\n", None),
        ("a.rs", "use a::A;\n$", "use b::W as _;\n", "use c::W as _;\n", None),
        ("a.php", "<?php\nuse A\\A;\n$", "use B\\{R, S};\n", "use C\\R;\n", "define R"),
    ],
)
def test_additions_that_clash_are_refused_and_their_likes_are_not(path, text, ours, theirs, words):
    for result in both_ways(path, text, ours, theirs):
        if words:
            assert result.content is None
            assert words in result.conflicts[-1]
        else:
            assert ours.encode() in result.content
            assert theirs.encode() in result.content


def test_a_file_for_a_newer_python_still_merges():
    for result in both_ways("a.py", "import a\n$type A[T] = list[T]\n", "import b\n", "import c\n"):
        assert result.by_symbol


def test_a_selection_must_compile():
    middle = "".join(f"    a{number} = 1\n" for number in range(9))
    before = f"def f():\n{middle}    g()\n"
    after = f"async def f():\n{middle}    await g()\n"
    with pytest.raises(BrokenSelectionError, match=r"no longer parse.*needs .*#1"):
        select("a.py", before.encode(), after.encode(), ["#2"])


def test_a_selection_keeps_defaults_last():
    before = b"@dataclass\nclass A:\n    x: int\n    y: int\n"
    with pytest.raises(BrokenSelectionError, match=r"no default.*needs .*A\.y"):
        select("a.py", before, before.replace(b"int", b"int = 0"), ["A.x"])


@pytest.mark.parametrize(
    "body",
    ["    a = 1\n      return a\n", "    a = 1\n\treturn a\n", "    a =\n 1\n    return a\n"],
)
def test_white_space_that_breaks_python_or_mends_it_is_not_formatting(body):
    sound, broken = b"def f():\n    a = 1\n    return a\n", f"def f():\n{body}".encode()
    breaking, mending = label("a.py", sound, broken), label("a.py", broken, sound)
    assert (breaking.marks, mending.marks) == (("no longer parses",), ())
    symbols = breaking.symbols + mending.symbols
    assert symbols
    assert not any("formatting only" in symbol.marks for symbol in symbols)
