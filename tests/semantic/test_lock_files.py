import json

import pytest

from cowtask.semantic import label, merge, outline, select


def npm(packages):
    entries = {name: {"version": v, "files": [{"sum": "0" * 2000}]} for name, v in packages.items()}
    return json.dumps({"name": "shop", "packages": entries, "last": True}, indent=2) + "\n"


def pnpm(packages):
    entries = (f"\n  {n}:\n    version: {v}\n    sum: {'0' * 2000}\n" for n, v in packages.items())
    return "# Generated.\nimporters:\n- a: 1\n  b: 2\n\npackages:\n" + "".join(entries)


def cargo(packages):
    entry = '\n[[package]]\nname = "{}"\nversion = "{}"\n\n[package.source]\nsum = "{}"\n'
    return "version = 3\n" + "".join(entry.format(n, v, "0" * 2000) for n, v in packages.items())


FORMATS = pytest.mark.parametrize(
    ("path", "write", "name"),
    [
        ("package-lock.json", npm, "packages.{}"),
        ("pnpm-lock.yaml", pnpm, "packages.{}"),
        ("Cargo.lock", cargo, "package[{}]"),
    ],
)


@FORMATS
def test_ten_megabytes_are_labelled_by_package(path, write, name):
    packages = {f"p{n}": "1.0" for n in range(5200)}
    before, after = write(packages).encode(), write(packages | {"p7": "2.0", "q": "1"}).encode()
    assert len(before) > 10 << 20
    labels = label(path, before, after)
    assert (labels.reason, labels.marks) == (None, ())
    assert [(s.change, s.name) for s in labels.symbols] == [
        ("modified", name.format("p7")),
        ("created", name.format("q")),
    ]


@FORMATS
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_packages_are_selected_and_merged(path, write, name, ending):
    packages = {f"p{n}": "1.0" for n in range(600)}
    base, ours, theirs, both = (
        write(packages | dict.fromkeys(new, "1")).replace("\n", ending).encode()
        for new in ("", "a", "b", "ab")
    )
    assert select(path, base, both, [name.format("a")]) == ours
    assert merge(path, base, ours, theirs).content == both


def test_large_json_that_breaks_is_marked():
    before = npm({f"p{n}": "1.0" for n in range(600)}).encode()
    assert label("a.json", before, before.replace(b"true", b"yes")).marks == ("no longer parses",)


def test_yaml_of_more_lines_than_the_grammar_counts():
    found = outline("a.yaml", b"first:\n" + b"- 1\n" * 40_000 + b"last:\n  inner: 1\n")
    assert [symbol.name for symbol in found.symbols] == ["first", "last", "last.inner"]
