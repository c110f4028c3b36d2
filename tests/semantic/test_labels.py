import pytest

from cowtask.semantic import Labels, label, label_many

CART = """\
import os


class Cart:
    rate = 1

    def total(self):
        return sum(line.price * line.count for line in self.lines if line.active)

    def clear(self):
        self.lines = []


def greet(name):
    print("hello", name)
"""


def changes(path, before, after):
    found = label(path, before.encode(), after.encode()).symbols
    return [
        " ".join(filter(None, (s.change, s.name or s.kind, s.old_name and f"from {s.old_name}")))
        + "".join(f", {mark}" for mark in s.marks)
        for s in found
    ]


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("= []", "= ()", ["modified Cart.clear"]),
        ("rate = 1", "rate = 2", ["modified Cart.rate"]),
        ("class Cart:", "class Cart(Base):", ["modified Cart"]),
        ("import os", "import re", ["modified top-level"]),
        ("def greet", "@cache\ndef greet", ["modified greet"]),
        ("def greet", "def new():\n    pass\n\n\ndef greet", ["created new"]),
        ("import os\n", "def new():\n    pass\n\n\nimport os\n", ["created new"]),
        ("    rate = 1\n\n", "", ["deleted Cart.rate"]),
        ("def greet", "class New:\n    x = 1\n\n\ndef greet", ["created New"]),
        ("greet", "welcome", ["renamed welcome from greet"]),
        ("class Cart", "class Basket", ["renamed Basket from Cart"]),
        (
            "total(self):\n        return sum(",
            "amount(self):\n        return 1 + sum(",
            ["renamed Cart.amount from Cart.total, edited"],
        ),
        (
            'greet(name):\n    print("hello", name)',
            "leave(code):\n    exit(code)",
            ["deleted greet", "created leave"],
        ),
        ("greet(name)", "greet(name, loud=False)", ["modified greet, signature changed"]),
        ("def greet", "async def greet", ["modified greet, signature changed"]),
        ("greet(name)", "greet(\n    name\n)", ["modified greet, formatting only"]),
        ("= []", "= []  # anew", ["modified Cart.clear, comments only"]),
        ("def greet", "# Says hello.\ndef greet", ["modified greet, comments only"]),
        ("\n\ndef greet", "\ndef greet", ["modified top-level, formatting only"]),
    ],
)
def test_python(old, new, expected):
    assert changes("cart.py", CART, CART.replace(old, new)) == expected


def test_a_move_within_a_file():
    a, b, c = (f"def {name}():\n    return '{name}'\n" for name in "abc")
    assert changes("m.py", a + b + c, b + c + a) == ["moved a"]
    assert changes("m.py", a + b + c, b + c + a.replace("'a'", "0")) == ["moved a, edited"]


def test_a_move_to_another_container():
    before = '{"dependencies": {"a": "1", "left-pad": "^1.3.0"}, "dev": {"b": "1"}}'
    after = '{"dependencies": {"a": "1"}, "dev": {"b": "1", "left-pad": "^1.3.0"}}'
    assert changes("p.json", before, after) == ["moved dev.left-pad from dependencies.left-pad"]


def test_a_new_key_does_not_change_its_neighbour_or_its_brackets():
    assert changes("p.json", '{\n  "a": 1\n}\n', '{\n  "a": 1,\n  "b": 2\n}\n') == ["created b"]
    assert changes("p.json", '{"a": {}}', '{"a": {\n  "b": 2\n}}') == ["created a.b"]


def test_like_records_are_not_renames():
    entry = '[[package]]\nname = "{}"\nversion = "1.0.0"\nsource = "registry one two three four"\n'
    assert changes("Cargo.lock", entry.format("a"), entry.format("b")) == [
        "deleted package[a]",
        "created package[b]",
    ]


def test_one_of_three_overloads_and_a_line_above_them():
    before = (
        "class Cart {\n  void Add(int id) { A(); }\n  void Add(string name) { A(); }\n"
        "  void Add(int id, int count) { A(); }\n}\n"
    )
    after = "using System;\n" + before.replace("name) { A", "name) { B")
    assert changes("Cart.cs", before, after) == ["modified top-level", "modified Cart.Add(string)"]


def test_namesakes_with_nothing_to_tell_them_apart_are_numbered():
    first, second, third = (f"## Fixed\n\n{text}\n\n" for text in ("One.", "Two.", "Three."))
    assert changes("n.md", first + second + third, first + third) == ["deleted Fixed[old 2]"]
    assert changes("n.md", first + third, first + second + third) == ["created Fixed[2]"]


def test_a_second_yaml_document_leaves_the_first_unchanged():
    first = "kind: Service\nmetadata:\n  name: web\n"
    after = first + "---\nkind: Job\nmetadata:\n  name: backup\n"
    assert changes("k.yaml", first, after) == ["created Job/backup"]


@pytest.mark.parametrize(
    ("path", "before", "after", "marks"),
    [
        ("a.py", "x=f( 1 )\n", "x = f(1)\n", ("formatting only",)),
        ("a.py", "def f():\n  a()\n", "def f():\r\n\ta()", ("formatting only",)),
        ("a.json", '{"a":[1,2]}', '{\n  "a": [1, 2]\n}\n', ("formatting only",)),
        ("a.yaml", "a:\n  b: 1\n", "a:\n    b: 1\n", ("formatting only",)),
        ("a.md", "# A\n\ntext\n", "# A\r\n\r\ntext\r\n", ("formatting only",)),
        ("a.rs", "fn f() {}\n", "/// Doc.\nfn f() {}\n", ("comments only",)),
        ("a.ini", "[a]\nb = 1\n", "[a]\n; why\nb = 1\n", ("comments only",)),
        ("a.py", "if a:\n    b()\n    c()\n", "if a:\n    b()\nc()\n", ()),
        ("a.py", "x = 'a b'\n", "x = 'a  b'\n", ()),
        ("a.py", "x = f'{a} {b}'\n", "x = f'{a}{b}'\n", ()),
        ("a.py", "x = '# a'\n", "x = '# b'\n", ()),
        ("a.py", 'def f():\n    """A."""\n', 'def f():\n    """B."""\n', ()),
        ("a.py", "# coding: latin-1\nx = 1\n", "# coding: utf-7\nx = 1\n", ()),
        ("a.js", "function f() { return x }\n", "function f() { return\nx }\n", ()),
        ("a.jsx", "x = <p>a <b/></p>\n", "x = <p>a<b/></p>\n", ()),
        ("a.jsx", "x = <p><i/> <b/></p>\n", "x = <p><i/><b/></p>\n", ()),
        ("a.py", "# a\nx = 1\n", "# a\rrun()\nx = 1\n", ()),
        ("a.js", "// a\nx = 1\n", "// a\u2028run()\nx = 1\n", ()),
        ("A.java", "// a\nclass A {}\n", "// a \\u000a class B {}\nclass A {}\n", ()),
        ("a.c", "// a\nint x;\n", "// a \\\nint x;\n", ()),
        ("a.py", "# /// script\n# a = []\n# ///\n", "# /// script\n# a = [1]\n# ///\n", ()),
        ("a.yaml", "a: |+\n  x\nb: 1\n", "a: |+\n  x\n\nb: 1\n", ()),
        ("a.go", "package a\n", "//go:build linux\n\npackage a\n", ()),
        ("a.sh", "#!/bin/sh\nls\n", "#!/bin/bash\nls\n", ()),
        ("a.sh", "rm -r a/b\n", "rm -r a /b\n", ()),
        ("a.sh", "rm -r $a/b\n", "rm -r $a /b\n", ()),
        ("a.sh", "ls\n", "ls\r\n", ()),
        ("a.sh", "cat <<E\na\nE\n", "cat <<E\n a\nE\n", ()),
        ("a.c", "#define F(x) x\n", "#define F (x) x\n", ()),
        ("a.css", "a :hover {}\n", "a:hover {}\n", ()),
        ("a.css", "a { margin: 1 -2 }\n", "a { margin: 1-2 }\n", ()),
        ("a.rb", "x = %w[a b]\n", "x = %w[ab]\n", ()),
        ("a.lua", "x = [[a b]]\n", "x = [[a  b]]\n", ()),
        ("a.sql", "SELECT 'a b';\n", "SELECT 'a  b';\n", ()),
        ("a.yaml", "a:\n  b: 1\n  c: 2\n", "a:\n  b: 1\nc: 2\n", ()),
        ("a.yaml", "a: |\n  x\n   y\n", "a: |\n  x\n  y\n", ()),
        ("a.md", "a\n\nb\n", "a\nb\n", ()),
        ("a.html", "<b>a</b> <i>b</i>\n", "<b>a</b><i>b</i>\n", ()),
        (".env", 'A="x\n# y\n"\n', 'A="x\n# y\n\n"\n', ()),
        ("a.py", "x = 1\n", "x = (1\n", ("no longer parses",)),
        ("a.py", "class A:\n    x = 1\n", "class A:\n", ("no longer parses",)),
        ("a.json", '{"a": 1}', '{"a": 1,}', ("no longer parses",)),
        ("a.toml", "a = 1\n", "a = 1\na = 2\n", ("no longer parses",)),
        ("a.py", "x = (1\n", "x = (2\n", ()),
        ("a.py", "x = 1\n", "type X[T] = list[T]\n", ()),
    ],
)
def test_marks_are_certain(path, before, after, marks):
    labels = label(path, before.encode(), after.encode())
    assert labels.marks == marks
    if not marks:
        assert any(not {"formatting only", "comments only"} & set(s.marks) for s in labels.symbols)


@pytest.mark.parametrize(
    "broken",
    ["def broken(:\n    pass\n", "x = (1,\n", "x = 'open\n", "if x\n    y = [\n", "class\n"],
)
@pytest.mark.parametrize("place", ["import os", "class Cart", "def greet"])
def test_a_syntax_error_elsewhere_changes_no_label(broken, place):
    before = CART.replace(place, f"{broken}\n\n{place}")
    after = before.replace("= []", "= ()").replace("hello", "hi")
    assert changes("cart.py", before, after) == ["modified Cart.clear", "modified greet"]


def test_an_open_bracket_in_a_method_does_not_hide_the_next():
    before = CART.replace("if line.active)", "if line.active")
    assert changes("cart.py", before, before.replace("= []", "= ()")) == ["modified Cart.clear"]


def test_an_image_a_syntax_error_and_an_import_are_each_labelled():
    image, broken, imported = label_many(
        [
            ("logo.png", b"\x89PNG\0a", b"\x89PNG\0b"),
            ("a.py", b"def f():\n    pass\n", b"def f(:\n    pass\n"),
            ("b.py", b"x = 1\n", b"import os\nx = 1\n"),
        ]
    )
    assert image == Labels(binary=True)
    assert (broken.marks, [s.name for s in broken.symbols]) == (("no longer parses",), ["f"])
    assert [(s.kind, s.name) for s in imported.symbols] == [("top-level", "")]


def test_a_file_that_was_put_back_has_no_labels():
    assert label("cart.py", CART.encode(), CART.encode()) == Labels()


def test_an_unknown_language_has_only_its_lines_counted():
    assert label("a.txt", b"a\nb\n", b"a\nc\nd") == Labels(added=2, removed=1)
    assert label("a.txt", None, b"a\nb") == Labels(added=2)


def test_text_that_is_not_utf8():
    before = "# caf\xe9\ndef f():\n    return '\xe9'\n".encode("latin-1")
    labels = label("a.py", before, before.replace(b"return", b"yield"))
    assert ([s.name for s in labels.symbols], labels.marks) == (["f"], ())


def test_labels_survive_the_cache():
    labels = label("cart.py", CART.encode(), CART.replace("greet(name", "größe(x").encode())
    assert labels.symbols
    assert Labels.loads(labels.dumps()) == labels
