"""Each listed change has a selector that takes it and no other."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cowtask.semantic import NoMatchError, label, select


def headings(*names):
    return "".join(f"# {name}\n\n{name} is @.\n\n" for name in names)


# Each "@" is one change, and they stand in the order of the names.
NAMESAKES = {
    "a.css": (".btn { top: @ }\n.btn.primary { top: @ }\n", [".btn", ".btn.primary"]),
    "a.json": ('{\n "login": @,\n "login.title": @\n}\n', ["login", "login.title"]),
    "a.toml": ("[a]\n# @\n\nx = @\n\n[a.b]\n# @\n\ny = 0\n", ["a", "a.x", "a.b"]),
    "numbers.md": (headings("1.2", "1.2.1"), ["1.2", "1.2.1"]),
    "hunks.md": (headings("a", "#1", "#0", "#L1", "#=1"), ["a", "#1", "#0", "#L1", "#=1"]),
    "signs.md": (headings("a", "=a", "==a", "="), ["a", "=a", "==a", "="]),
    "nested.md": ("# a\n@\n## b\n@\n# a > b\n@\n# =a\n@\n", ["a", "a › b", "a > b", "=a"]),
    "a.py": ("x = @\nclass Cart(B@):\n    def f(self):\n        @\n", ["", "Cart", "Cart.f"]),
    "a.rs": (
        "struct Cart([u8; @]);\n#[cfg(v@)]\nimpl Cart {\n    fn f() { @; }\n}\n",
        ["Cart", "impl Cart", "Cart.f"],
    ),
    "a.go": ("package a\ntype Cart [@]int\nfunc (c Cart) f() { g(@) }\n", ["Cart", "Cart.f"]),
}


def filled(text, changed):
    first, *rest = text.split("@")
    return (
        first + "".join(f"{1 + (at in changed)}{part}" for at, part in enumerate(rest))
    ).encode()


@pytest.mark.parametrize("path", NAMESAKES)
def test_a_selector_takes_its_own_change_alone(path):
    text, names = NAMESAKES[path]
    every = set(range(len(names)))
    before, after = filled(text, ()), filled(text, every)
    symbols = label(path, before, after).symbols
    assert [symbol.name for symbol in symbols] == names
    for at, symbol in enumerate(symbols):
        assert select(path, before, after, [symbol.selector]) == filled(text, {at})
        without = select(path, before, after, [symbol.selector], invert=True)
        assert without == filled(text, every - {at})


@pytest.mark.parametrize(
    ("path", "selector", "taken"),
    [
        ("a.py", "Cart", {1, 2}),
        ("a.py", "=Cart", {1}),
        ("a.py", "=Cart.f", {2}),
        ("a.py", "=", {0}),
        ("a.rs", "Cart", {0, 1, 2}),
        ("a.rs", "impl Cart", {1, 2}),
        ("a.go", "Cart", {0, 1}),
        ("hunks.md", "#1", {0, 1, 2, 3, 4}),
        ("signs.md", "=a", {1}),
    ],
)
def test_a_bare_name_keeps_its_meaning(path, selector, taken):
    text, names = NAMESAKES[path]
    before, after = filled(text, ()), filled(text, range(len(names)))
    assert select(path, before, after, [selector]) == filled(text, taken)


@pytest.mark.parametrize("selector", ["=f", "=Cart", "="])
def test_an_exact_selector_is_never_shortened_and_names_a_change(selector):
    text = NAMESAKES["a.py"][0]
    with pytest.raises(NoMatchError):
        select("a.py", filled(text, ()), filled(text, {2}), [selector])


@settings(max_examples=100, derandomize=True, database=None, deadline=None)
@given(st.lists(st.text("a.=#1 >", min_size=1, max_size=4), min_size=1, max_size=5, unique=True))
def test_any_names_are_told_apart(keys):
    tree = {key: dict.fromkeys(keys, 1) if at % 2 else 1 for at, key in enumerate(keys)}
    text = json.dumps(tree, indent=1).replace(": 1", ": @")
    before, after = filled(text, ()), filled(text, range(99))
    symbols = label("a.json", before, after).symbols
    assert len(symbols) == text.count("@")
    for at, symbol in enumerate(symbols):
        assert select("a.json", before, after, [symbol.selector]) == filled(text, {at})
