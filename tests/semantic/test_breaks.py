"""New uses that the other side's change makes fail."""

import pytest

from cowtask.semantic import breaks
from cowtask.semantic.labels import label_with_references
from cowtask.semantic.references import References, can_break, find_breaks
from support.patches import changes


def found(changer, caller):
    ours, theirs = changes(changer), changes(caller)
    assert breaks(ours, theirs) == breaks(theirs, ours)
    return [f"{b.path}::{b.symbol}: {b.name} {b.reason}" for b in breaks(ours, theirs)]


RENAMED = """
    == shop/cart.py
    -def total(items):
    +def amount(items):
         return sum(item.price for item in items)
    """
RESIGNED = "takes other parameters now"

CASES = {
    "a new import and call": (
        RENAMED,
        "== a.py\n+from shop.cart import total as t\n+def f(): t([])",
        ["a.py::f: total was renamed to amount"],
    ),
    "an import alone": (
        RENAMED,
        "== a.py\n+from shop.cart import total",
        ["a.py::: total was renamed to amount"],
    ),
    "the same file": (
        RENAMED,
        """
        == shop/cart.py
         def total(items):
             return sum(item.price for item in items)
        +class A:
        +    def f(self): return total([])
        """,
        ["shop/cart.py::A.f: total was renamed to amount"],
    ),
    "an old import that the changer updated": (
        RENAMED + "== a.py\n    -from shop.cart import total\n    +from shop.cart import amount\n",
        "== a.py\n from shop.cart import total\n+def f(): total([])",
        ["a.py::f: total was renamed to amount"],
    ),
    "namesakes": (
        RENAMED,
        """
        == a.py
         from other import total
         from shop import cart
        +def f(cart, x): total(), cart.total(), x.total()
        """,
        [],
    ),
    "an old call in a changed function": (
        RENAMED,
        "== a.py\n from shop import cart\n def f():\n+    print()\n     cart.total([])",
        [],
    ),
    "an old call that one side renames and the other gives an argument": (
        RENAMED + "== a.py\n     from shop import cart\n     def f():\n"
        "    -    cart.total([])\n    +    cart.amount([])\n",
        "== a.py\n from shop import cart\n def f():\n-    cart.total([])\n+    cart.total([], 1)",
        [],
    ),
    "a second call beside such a one": (
        RENAMED + "== a.py\n     from shop import cart\n     def f():\n"
        "    -    cart.total([])\n    +    cart.amount([])\n",
        "== a.py\n from shop import cart\n def f():\n-    cart.total([])\n+    cart.total([], 1)\n"
        "+    cart.total()",
        ["a.py::f: total was renamed to amount"],
    ),
    "a use that one side rewrites and the other does without": (
        "== a.js\n-const url = /x/;\n function f(a) {\n-  return url.test(a);\n+  return 1;\n }",
        "== a.js\n const url = /x/;\n function f(a) {\n-  return url.test(a);\n+  g(url);\n }",
        [],
    ),
    "an alias stays behind": (
        RENAMED + "+total = amount\n",
        "== a.py\n from shop import cart\n+def f(): cart.total([])",
        [],
    ),
    "moved": (
        "== b.py\n x = 1\n-def g(): pass\n== c.py\n+def g(): pass",
        "== a.py\n import b\n+def f(): b.g()",
        ["a.py::f: g was moved to c.py"],
    ),
    "moved and imported back": (
        "== b.py\n+from c import g\n x = 1\n-def g(): pass\n== c.py\n+def g(): pass",
        "== a.py\n import b\n+def f(): b.g()",
        [],
    ),
    "moved behind a new wildcard": (
        "== b.py\n+from c import *\n x = 1\n-def g(): pass",
        "== a.py\n import b\n+def f(): b.g()",
        [],
    ),
    "a deleted file": (
        "== b.py\n-def g(): pass",
        "== a.py\n import b\n+def f(): b.g()",
        ["a.py::f: g was deleted"],
    ),
    "a module that became a package": (
        "== b.py\n-def g(): pass\n== b/__init__.py\n+def g(): pass",
        "== a.py\n import b\n+def f(): b.g()",
        [],
    ),
    "a package that moved into src": (
        "== shop/b.py\n-def g(): pass\n== src/shop/b.py\n+def g(): pass",
        "== tests/a.py\n from shop import b\n import shop.b\n+def f(): b.g(), shop.b.g()",
        [],
    ),
    "a package that moved while the caller edited it": (
        "== shop/__init__.py\n-from .b import g\n== shop/b.py\n-def g(): pass\n"
        "== src/shop/__init__.py\n+def g(): return 1",
        "== shop/__init__.py\n from .b import g\n+x = 1\n== a.py\n import shop\n+shop.g()",
        [],
    ),
    "a removed import": (
        "== a.py\n-import os\n x = 1",
        "== a.py\n import os\n x = 1\n+def f(): os.getcwd()",
        ["a.py::f: os is no longer imported or exported by a.py"],
    ),
    "a syntax error hides no definition": (
        "== b.py\n+x = (\n def g(): pass",
        "== a.py\n import b\n+def f(): b.g()",
        [],
    ),
    "a method, through a variable": (
        "== b.py\n class Cart:\n     x = 1\n-    def total(self): pass",
        "== a.py\n from b import Cart\n+def f():\n+    cart = Cart()\n+    cart.total()",
        ["a.py::f: Cart.total was deleted"],
    ),
    "a method that an unknown base may have": (
        "== b.py\n class Cart(Base):\n     x = 1\n-    def total(self): pass",
        "== a.py\n from b import Cart\n+def f(cart: Cart): cart.total()",
        [],
    ),
    "a new method in a renamed class": (
        "== b.py\n-class Cart:\n+class Bag:\n     def total(self): return 1",
        "== b.py\n class Cart:\n     def total(self): return 1\n+    def f(self): self.total()",
        [],
    ),
    "a field that the caller's method also sets": (
        "== b.py\n class A:\n-    size = 100\n+    count = 100\n     def f(self):\n"
        "-        self.size = 1\n+        self.count = 1",
        "== b.py\n class A:\n     size = 100\n     def f(self):\n         self.size = 1\n"
        "+        print(self.size)",
        ["b.py::A.f: A.size was renamed to A.count"],
    ),
    "a constructor": (
        "== b.py\n class Cart:\n-    def __init__(self): pass\n+    def __init__(self, a): pass",
        "== a.py\n import b\n+def f(): b.Cart()",
        [f"a.py::f: Cart {RESIGNED}"],
    ),
    "through an unchanged package": (
        "== shop/cart.py\n-def total(a): pass\n+def total(a, b): pass",
        "== a.py\n from shop import total\n+def f(): total(1)",
        [f"a.py::f: total {RESIGNED}"],
    ),
    "both sides made the caller": (
        RENAMED + "== a.py\n     from shop import cart\n    +def f(): cart.amount([])\n",
        "== a.py\n from shop import cart\n+def f(): cart.total([])",
        [],
    ),
    "an old call in a moved file": (
        RENAMED,
        "== a.py\n-from shop import cart\n-def f(): cart.total([])\n"
        "== z.py\n+from shop import cart\n+def f(): cart.total([])",
        [],
    ),
    "C#, into another namespace": (
        "== Cart.cs\n-namespace Shop;\n+namespace Shop.Carts;\n class Cart {}",
        "== A.cs\n using Shop;\n class A {\n+  Cart cart;\n }\n"
        "== B.cs\n namespace Shop;\n class B {\n+  Cart cart;\n }",
        ["A.cs::A.cart: Cart was moved to Shop.Carts"],
    ),
    "JavaScript": (
        "== b.js\n-export function total(a) { return a }\n+export function sum(a) { return a }",
        "== a.js\n+import { total } from './b';\n+const f = () => total(1);",
        ["a.js::f: total was renamed to sum"],
    ),
    "JavaScript's parameters": (
        "== b.js\n-exports.g = (a) => a;\n+exports.g = (a, b) => a * b;\n"
        "-exports.h = (a) => a;\n+exports.h = (a, b) => b || a;",
        "== a.js\n const { g, h } = require('./b');\n+function f() { g(1); h(1); }",
        [f"a.js::f: g {RESIGNED}"],
    ),
    "TypeScript's overloads and exports": (
        "== b.ts\n export function g(a: A): void;\n-export function g(a: A, b: B): void;\n"
        " export function g(a: A, b?: B) {}\n-export function h() {}\n+function h() {}",
        "== a.ts\n import { g, h } from './b';\n+function f() { g(1); h(); }",
        ["a.ts::f: h is no longer imported or exported by b.ts"],
    ),
    "Go": (
        "== cart/b.go\n package cart\n-func Total(a int) {}\n+func Total(a, b int) {}\n"
        "-func (c *Cart) Size() int { return 1 }",
        "== cart/a.go\n package cart\n+func (c *Cart) F() { c.Size(); Total(two()) }\n"
        '== main.go\n package main\n import "x.org/shop/cart"\n+func main() { cart.Total(1) }',
        ["cart/a.go::Cart.F: Cart.Size was deleted", f"main.go::main: Total {RESIGNED}"],
    ),
    "a literal of another type": (
        "== b.go\n package a\n-func g(a int) {}\n+func g(a string) {}",
        "== a.go\n package a\n+func f() { g(1) }\n+func h() { g(x) }",
        [f"a.go::f: g {RESIGNED}"],
    ),
    "a new method of a renamed Go type": (
        "== b.go\n package a\n-type Cart struct{ items []int }\n+type Bag struct{ items []int }",
        "== a.go\n package a\n+func (c *Cart) F() {}",
        ["a.go::Cart.F: Cart was renamed to Bag"],
    ),
    "one part of a partial class, and a stub": (
        "== B.cs\n-partial class Cart {}\n== b.pyi\n-def g(): ...",
        "== A.cs\n+class A { Cart cart; }\n== a.py\n+from b import g",
        [],
    ),
    "Go, moved within its package": (
        "== b.go\n package a\n-func g() {}\n== c.go\n package a\n+func g() {}",
        "== a.go\n package a\n+func f() { g() }",
        [],
    ),
    "Rust": (
        "== src/b.rs\n-pub fn total(a: u8) -> u8 { a }\n+pub fn sum(a: u8) -> u8 { a }\n"
        " pub struct Cart;\n impl Cart {\n-    pub fn add(&self) {}\n"
        "+    pub fn add(&self, a: u8) {}\n }",
        "== src/a.rs\n use crate::b::{self, Cart};\n+fn f() { assert!(b::total(1)); }\n"
        "+fn g(cart: &Cart) { cart.add() }",
        ["src/a.rs::f: total was renamed to sum", f"src/a.rs::g: Cart.add {RESIGNED}"],
    ),
    "Rust, derived now": (
        "== src/b.rs\n+#[derive(Default)]\n pub struct Cart;\n"
        "-impl Default for Cart { fn default() -> Self { Cart } }",
        "== src/a.rs\n+fn f() { crate::b::Cart::default(); }",
        [],
    ),
    "Java": (
        "== s/Cart.java\n package s;\n class Cart implements Bag {\n   void add(int a) {}\n"
        "-  void add(int a, int b) {}\n-  int size() { return 1; }\n"
        "-  @Override public String toString() { return null; }\n }",
        "== s/A.java\n package s;\n class A {\n   Cart cart;\n+  void f() { cart.add(1, 2); }\n"
        "+  void g() { cart.add(1); cart.toString(); cart.size(); }\n }",
        [f"s/A.java::A.f: Cart.add {RESIGNED}", "s/A.java::A.g: Cart.size was deleted"],
    ),
    "Java, pulled up": (
        "== Cart.java\n class Cart extends Bag {\n-  int size() { return 1; }\n }\n"
        "== Bag.java\n class Bag {\n+  int size() { return 1; }\n }",
        "== A.java\n class A {\n+  void f() { new Cart().size(); }\n }",
        [],
    ),
    "C#": (
        "== Cart.cs\n namespace Shop;\n class Cart {\n-  public static int Total(int a) => a;\n"
        "+  public static int Sum(int a) => a;\n-  public void Add(int a) {}\n"
        "+  public void Add(int b, params int[] c) {}\n }",
        "== A.cs\n using Shop;\n class A {\n+  int F() => Cart.Total(1);\n"
        "+  void G(Cart c) => c.Add(1);\n+  void H(Cart c) => c?.Add(a: 1);\n }",
        ["A.cs::A.F: Cart.Total was renamed to Cart.Sum", f"A.cs::A.H: Cart.Add {RESIGNED}"],
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_a_new_use_of_what_the_other_side_changed(case):
    changer, caller, expected = CASES[case]
    assert found(changer, caller) == expected


@pytest.mark.parametrize(
    ("old", "new", "call", "is_broken"),
    [
        ("a", "a, b", "1", True),
        ("a", "a, b=1", "1", False),
        ("a", "a, b", "*x", False),
        ("a, b", "a", "1, 2", True),
        ("a, b", "a, *rest", "1, 2", False),
        ("a", "b", "1", False),
        ("a", "b", "a=1", True),
        ("a", "**all", "a=1", False),
        ("a", "*, a", "1", True),
        ("a", "a, /", "a=1", True),
        ("a, b", "b, a", "1, 2", True),
        ("a, b", "b, a", "a=1, b=2", False),
        ("a", "a, b", "", False),
    ],
)
def test_parameters(old, new, call, is_broken):
    changer = f"== b.py\n-def g({old}): pass\n+def g({new}): pass"
    assert bool(found(changer, f"== a.py\n import b\n+def f(): b.g({call})")) == is_broken


def test_an_import_of_a_file_that_moved():
    ((_, file),) = label_with_references([("a.py", None, b"from old import f\n")])
    (broken,) = find_breaks({"new.py": References()}, {"a.py": file}, {"new.py": "old.py"})
    assert (broken.name, broken.reason) == ("old", "was moved to new.py")


def test_additions_and_bodies_can_break_nothing():
    before, after = b"def f(a): return 1\n", b"def f(a): return 2\ndef g(): pass\n"
    (_, grown), (_, shrunk) = label_with_references(
        [("a.py", before, after), ("a.py", after, before)]
    )
    assert (can_break({"a.py": grown}), can_break({"a.py": shrunk})) == (False, True)
