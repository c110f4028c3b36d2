"""Which changes need which. Each case is a patch: a line begins with +, - or a space."""

from os.path import basename
from pathlib import Path
from random import Random

import pytest

from cowtask.semantic import needs, outline, select
from cowtask.semantic.labels import label_with_references
from cowtask.semantic.references import References, find_needs, knows, sources
from support.patches import changes

FIXTURES = Path(__file__).parent / "fixtures"


def spoken(files, part):
    """A symbol by its selector, and a statement by its first changed line."""
    if part.symbol != "":
        return f"{part.path}::{part.symbol or '*'}"
    first = part.selectors[0].removeprefix("#L")
    is_old = first.startswith("-")
    line = files[part.path][not is_old].splitlines()[int(first.lstrip("-").split("-")[0]) - 1]
    return f"{part.path}::{'-' * is_old}{line.decode().strip()}"


def needed(patch, selector, *, reverse=False):
    files = changes(patch)
    return {
        spoken(files, need.needed)
        for need in needs(files)
        if spoken(files, need.part) == selector and need.reverse == reverse
    }


CASES = {
    "an import, a constant and a helper": (
        """
        == a.py
        +import os
        +import sys
        +RATE = 2
        +OTHER = 3
        +def helper(): return sys.argv
        +def unused(): pass
         def f():
        -    return 1
        +    return helper() * RATE + len(os.sep)
        """,
        "a.py::f",
        {"a.py::import os", "a.py::RATE = 2", "a.py::helper"},
    ),
    "locals hide new names": (
        """
        == a.py
        +import os
        +def a(): pass
        +def b(): pass
        +def c(): pass
        +def d(): pass
        +def e(): pass
        +def g(): pass
        +def h(): pass
         def f(a, *, os=None):
        +    with open(a) as (b, c): print([d for d in b], lambda e: e, g=c.h)
        +    return "g()"  # g
             pass
        """,
        "a.py::f",
        set(),
    ),
    "a comprehension and a class hide nothing outside them": (
        """
        == a.py
        +def d(): pass
        +def g(): pass
        +COUNT = 0
         class A:
             g = 1
             def f(self):
        +        global COUNT
        +        COUNT = COUNT + 1
        +        return [d for d in ()], d(), g()
                 pass
        """,
        "a.py::A.f",
        {"a.py::d", "a.py::g", "a.py::COUNT = 0"},
    ),
    "decorators, defaults, annotations and f-strings": (
        """
        == a.py
        +def traced(f): return f
        +class Cart: pass
        +class Item: pass
        +limit = 3
        +UNIT = "kg"
        -def f(cart): pass
        +@traced
        +def f(cart: "Cart", limit=limit) -> list[Item]: return f"{limit} {UNIT}"
        """,
        "a.py::f",
        {"a.py::traced", "a.py::Cart", "a.py::Item", "a.py::limit = 3", 'a.py::UNIT = "kg"'},
    ),
    "a changed body or an unused new default is no need": (
        """
        == a.py
         def g():
        -    return 1
        +    return 2
        -def h(a): pass
        +def h(a, b=1): pass
        -def k(a): pass
        +def k(a, b=1): pass
         def f():
        +    g(), h(1), k(1, b=2)
             pass
        """,
        "a.py::f",
        {"a.py::k"},
    ),
    "methods, attributes and bases": (
        """
        == a.py
         class Base:
             x = 1
        +    def inherited(self): pass
         class Other:
             x = 1
        +    def own(self): pass
         class A(Base):
             def __init__(self):
        +        self.rate = 1
                 pass
        +    def own(self): pass
             def f(self):
        +        self.own(), self.inherited(), self.rate
                 pass
        """,
        "a.py::A.f",
        {"a.py::A.own", "a.py::Base.inherited", "a.py::A.__init__"},
    ),
    "aliases, relative imports and a src layout": (
        """
        == src/shop/util.py
         x = 1
        +def one(): pass
        +def two(): pass
        +def three(): pass
        +def four(): pass
        == other/util.py
        +def one(): pass
        == src/shop/deep/a.py
         from .. import util
         import shop.util as u
        +from ..util import three as drei
         def f():
        +    util.one(), u.two(), drei()
             pass
        """,
        "src/shop/deep/a.py::f",
        {
            *(f"src/shop/util.py::{name}" for name in ("one", "two", "three")),
            "src/shop/deep/a.py::from ..util import three as drei",
        },
    ),
    "a re-export": (
        """
        == shop/cart.py
         x = 1
        +def total(): pass
        == shop/__init__.py
        +from .cart import total
        == test_a.py
         import shop
        +def test(): shop.total()
        """,
        "test_a.py::test",
        {"shop/cart.py::total", "shop/__init__.py::from .cart import total"},
    ),
    "a namesake in a file that is not imported": (
        """
        == b.py
        +def helper(): pass
        == a.py
         from c import helper
        +def f(): helper()
        """,
        "a.py::f",
        set(),
    ),
    "a new method of a parameter with no type": (
        """
        == cart.py
         class Cart:
             x = 1
        +    def discount(self): pass
        +    def get(self): pass
        == a.py
         from cart import Cart
        +def f(cart, table): cart.discount(), table.get()
        """,
        "a.py::f",
        {"cart.py::Cart.discount"},
    ),
    "a new field of a dataclass": (
        """
        == a.py
         @dataclass
         class Cart:
             x: int
        +    y: int = 0
        +def f(): return Cart(1, y=2)
        """,
        "a.py::f",
        {"a.py::Cart.y"},
    ),
    "one line of an import list": (
        """
        == a.py
         from x import (
             a,
        +    b,
        +    c,
         )
        +def f(): c()
        """,
        "a.py::f",
        {"a.py::c,"},
    ),
    "a constant needs its import": (
        """
        == a.py
        +import re
        +import os
        +WORD = re.compile("a")
         x = 1
        """,
        'a.py::WORD = re.compile("a")',
        {"a.py::import re"},
    ),
    "an import needs its new file": (
        """
        == b.py
        +def g(): pass
        == a.py
        +import b
         x = 1
        """,
        "a.py::import b",
        {"b.py::*"},
    ),
    "JavaScript modules": (
        """
        == lib/util.js
         export const x = 1;
        +export function one() {}
        +export default function two() {}
        +export function hidden() {}
        == a.js
        +import zwei, { one as eins } from "./lib/util.js";
        +const RATE = 2;
        +const shadowed = 2;
         function f({ shadowed }) {
        +  { var hidden = shadowed; }
        +  return { RATE, a: eins(hidden), b: zwei() };
         }
        """,
        "a.js::f",
        {
            "lib/util.js::one",
            "lib/util.js::two",
            "a.js::const RATE = 2;",
            'a.js::import zwei, { one as eins } from "./lib/util.js";',
        },
    ),
    "CommonJS": (
        """
        == util.js
        +function one() {}
        -module.exports = {};
        +module.exports = { one };
        == a.js
         const util = require("./util");
        +function f() { return util.one(); }
        """,
        "a.js::f",
        {"util.js::one", "util.js::module.exports"},
    ),
    "TSX, types and an index": (
        """
        == src/ui/button.tsx
         export const x = 1;
        +export const Button = () => <b/>;
        +export interface Props { a: number }
        +export const div = 1;
        == src/a.tsx
         import * as ui from "@/ui";
        +import type { Props } from "./ui/button";
        +function F<T>(p: Props) { return <div><ui.Button/></div>; }
        """,
        "src/a.tsx::F",
        {
            "src/ui/button.tsx::Button",
            "src/ui/button.tsx::Props",
            'src/a.tsx::import type { Props } from "./ui/button";',
        },
    ),
    "TypeScript members, and a new export": (
        """
        == repo.ts
         export class Repo {
        +  save(a: number) {}
         }
        -function check() {}
        +export function check() {}
        == a.ts
         import { Repo } from "./repo";
         import * as repo from "./repo";
         class A {
           constructor(private repo: Repo) {}
        +  #own() {}
        +  f() { this.repo.save(1); [1].map(() => this.#own()); repo.check(); }
         }
        """,
        "a.ts::A.f",
        {"repo.ts::Repo.save", "a.ts::A.#own", "repo.ts::check"},
    ),
    "a component's new property": (
        """
        == a.jsx
        -function Button({ text }) {}
        +function Button({ text, size }) {}
         function F() {
        -  return <Button text="a"/>;
        +  return <Button text="a" size="b"/>;
         }
        """,
        "a.jsx::F",
        {"a.jsx::Button"},
    ),
    "only the namespace of a well-known name": (
        """
        == A.cs
        +using System.IO;
        +using System.Linq;
        +using System.Text;
         class A {
        +  int F(int[] a) => Math.Abs(a.Sum()) + File.ReadAllText("").Length;
         }
        """,
        "A.cs::A.F",
        {"A.cs::using System.IO;", "A.cs::using System.Linq;"},
    ),
    "a test sees the variables of its suite": (
        """
        == a.test.ts
        +import { app, tool } from "x";
         describe("s", () => {
           const app = 1;
           it("a", () => {
        +    app;
           });
         });
        """,
        "a.test.ts::s › a",
        set(),
    ),
    "Go packages": (
        """
        == cart/b.go
         package cart
        +func helper() int { return 1 }
        +func (c *Cart) Tax() int { return 1 }
        == other/b.go
         package other
        +func helper() int { return 1 }
        +func Round() int { return 1 }
        == cart/a.go
         package cart
         import (
        +    "os"
        +    "strings"
             "example.com/shop/other"
         )
        +const rate = 2
        +var hidden = 2
         type Cart struct {
        +    size int
         }
         func (c *Cart) F(hidden int) {
        +    helper := helper()
        +    strings.Repeat("a", c.Tax()+helper+rate+hidden+other.Round())
        +    _ = Cart{size: 1}
         }
        """,
        "cart/a.go::Cart.F",
        {
            "cart/b.go::helper",
            "cart/b.go::Cart.Tax",
            "other/b.go::Round",
            'cart/a.go::"strings"',
            "cart/a.go::const rate = 2",
            "cart/a.go::Cart.size",
        },
    ),
    "Rust modules, macros and traits": (
        """
        == src/lib.rs
         mod a;
        +mod util;
        == src/util.rs
        +pub fn one() -> u8 { 1 }
        +pub fn two() -> u8 { 1 }
        +pub fn three() -> u8 { 1 }
        == src/a.rs
        +use crate::util::{one as eins};
        +use std::io::Write;
        +use std::fs::File;
        +const RATE: u8 = 2;
        +fn hidden(_: File) {}
         struct Cart;
         impl Cart {
        +    fn own(&self) {}
        +    fn made() {}
             fn f(&self, out: Out, hidden: u8) {
        +        let eins = eins();
        +        assert_eq!(super::util::two(), RATE + hidden);
        +        self.own(); Self::made(); out.write_all();
             }
         }
        """,
        "src/a.rs::Cart.f",
        {
            "src/lib.rs::mod util;",
            "src/util.rs::one",
            "src/util.rs::two",
            "src/a.rs::use crate::util::{one as eins};",
            "src/a.rs::use std::io::Write;",
            "src/a.rs::RATE",
            "src/a.rs::Cart.own",
            "src/a.rs::Cart.made",
        },
    ),
    "Rust's test module": (
        """
        == src/lib.rs
        +fn total() {}
         mod tests {
             use super::*;
        +    fn t() { total() }
         }
        """,
        "src/lib.rs::tests.t",
        {"src/lib.rs::total"},
    ),
    "Java packages and overloads": (
        """
        == src/shop/Util.java
         package shop;
         class Util {
           static int round(int a) { return a; }
        +  static int round(int a, int b) { return a; }
        +  static int round(int a, int b, int c) { return a; }
         }
        == src/other/Util.java
         package other;
         class Util {
        +  static int round(int a, int b) { return a; }
         }
        == src/shop/A.java
         package shop;
        +import java.util.List;
        +import java.util.Map;
         class A {
        +  static final int RATE = 2;
        +  int hidden;
        +  int own() { return 1; }
           void f(int hidden) {
        +    List<String> own = null;
        +    Util.round(RATE + hidden, own());
           }
         }
        """,
        "src/shop/A.java::A.f",
        {
            "src/shop/Util.java::Util.round(int, int)",
            "src/shop/A.java::import java.util.List;",
            "src/shop/A.java::A.RATE",
            "src/shop/A.java::A.own",
        },
    ),
    "the using that brings an extension method": (
        """
        == Tools.cs
        +namespace Shop.Tools;
        +static class Numbers { public static int Twice(this int i) => 2 * i; }
        == A.cs
        +using Shop.Tools;
        +using Shop.Other;
         class A {
        -    int F(int x) => x;
        +    int F(int x) => x.Twice();
         }
        """,
        "A.cs::A.F",
        {"A.cs::using Shop.Tools;", "Tools.cs::Numbers"},
    ),
    "C# namespaces, partial classes and extensions": (
        """
        == B.cs
         namespace Shop.Web;
         partial class A {
        +  int Own() => 1;
         }
        == Tools.cs
         namespace Shop {
           static class Tools {
        +    public static int Twice(this int a) => a;
           }
           class Cart {
        +    public int Size { get; set; }
           }
         }
        == A.cs
        +using System.Text;
         namespace Shop.Web {
           partial class A {
        +    int Size;
             void F() {
        +      var cart = new Cart { Size = Own() };
        +      new StringBuilder().Length.Twice();
             }
           }
         }
        """,
        "A.cs::A.F",
        {"B.cs::A.Own", "Tools.cs::Tools.Twice", "Tools.cs::Cart.Size", "A.cs::using System.Text;"},
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_a_symbol_needs_the_changes_that_define_its_names(case):
    patch, selector, expected = CASES[case]
    assert needed(patch, selector) == expected


@pytest.mark.parametrize("case", CASES)
def test_crlf_and_a_bom_make_no_difference(case):
    files = changes(CASES[case][0])
    saved = {
        path: tuple(data and b"\xef\xbb\xbf" + data.replace(b"\n", b"\r\n") for data in versions)
        for path, versions in files.items()
    }
    assert needs(saved) == needs(files)


@pytest.mark.parametrize("case", [case for case in CASES if "with no type" not in case])
def test_sources_hold_each_file_that_is_needed(case):
    patch, selector, expected = CASES[case]
    path = selector.partition("::")[0]
    ((_, file),) = label_with_references([(path, *changes(patch)[path])])
    assert References.loads(file.dumps()) == file
    paths, folders = sources({path: file})
    for needed_path in {each.partition("::")[0] for each in expected}:
        assert needed_path in paths or needed_path.rpartition("/")[0] in folders


def test_a_removal_needs_the_changes_to_its_users():
    patch = """
        == b.py
        -def gone(): return "some words"
        -def resigned(a): pass
        +def resigned(a, b): pass
        == a.py
         import b
         def f():
        -    b.gone()
             pass
         def g():
        -    b.resigned(1)
        +    b.resigned(1, 2)
        """
    assert needed(patch, "b.py::gone", reverse=True) == {"a.py::f"}
    assert needed(patch, "b.py::resigned", reverse=True) == {"a.py::g"}


def test_go_needs_an_import_removed_with_its_last_use():
    patch = """
        == a.go
         package a
        -import "os"
         func F() {
        -    os.Exit(1)
         }
        """
    assert needed(patch, "a.go::F", reverse=True) == {'a.go::-import "os"'}


def test_an_entry_brings_the_list_around_it_and_no_other_entry():
    files = changes("""
        == a.go
         package a
        -import "fmt"
        +import (
        +    "fmt"
        +    "os"
        +    "strings"
        +)
        +func F() { os.Exit(1) }
        +func G() { strings.Title("") }
        """)
    selectors = [s for n in needs(files) if n.part.symbol != "G" for s in n.needed.selectors]
    result = select("a.go", *files["a.go"], ["F", *selectors])
    assert b'import (\n    "fmt"\n    "os"\n)\n' in result
    assert outline("a.go", result).parses


def test_an_import_needs_the_move_of_its_file():
    ((_, file),) = label_with_references([("a.py", b"from old import f\n", b"from new import f\n")])
    found = find_needs({"a.py": file, "new.py": References()}, {"new.py": "old.py"})
    assert [(need.part.path, need.needed.path, need.reverse) for need in found] == [
        ("a.py", "new.py", False),
        ("new.py", "a.py", True),
    ]


def test_each_member_of_a_new_class_has_its_own_needs():
    files = changes("""
        == a.py
        +import os
        +import re
        +class C:
        +    def a(self): return self.b()
        +    def b(self): return os.sep
        +    def c(self): return re.I
        """)
    assert [(need.part[1:], need.needed.selectors) for need in needs(files)] == [
        (("C", ("C.a",)), ("C.b",)),
        (("C", ("C.b",)), ("#L1",)),
        (("C", ("C.c",)), ("#L2",)),
    ]


def test_a_statement_brings_the_comment_above_it():
    files = changes("== a.py\n+A = 1\n+# Why,\n+# at length.\n+B = 2\n+def f(): return B")
    assert [need.needed.selectors for need in needs(files)] == [("#L2-4",)]


def test_an_import_needs_the_empty_file_that_makes_a_package():
    files = changes("== pkg/v.py\n+def h(): pass\n== a.py\n+from pkg.v import h")
    found = needs(files | {"pkg/__init__.py": (None, b"")})
    assert {need.needed[:2] for need in found} == {("pkg/v.py", "h"), ("pkg/__init__.py", None)}


@pytest.mark.parametrize("path", sorted(filter(knows, map(str, FIXTURES.iterdir()))), ids=basename)
def test_damage_costs_no_file_its_labels(path):
    whole, random = Path(path).read_bytes(), Random(1)
    cuts = [random.randrange(len(whole)) for _ in range(15)]
    damaged = [whole[:cut] + whole[cut + random.randint(1, 30) :] for cut in cuts]
    found = label_with_references((path, whole, each) for each in damaged)
    assert [labels.reason for labels, _ in found] == [None] * len(cuts)
    assert all(file.old.definitions for _, file in found)
    for _, file in found:
        assert all(need.part != need.needed for need in find_needs({path: file}))


def test_an_import_needs_a_new_file_that_is_no_code():
    patch = """
        == src/a.tsx
        +import styles from './a.module.css?inline';
         export const A = () => null;
        == src/a.module.css
        +.a { color: red }
        == src/b.module.css
        +.b { color: red }
        """
    line = "src/a.tsx::import styles from './a.module.css?inline';"
    assert needed(patch, line) == {"src/a.module.css::*"}
