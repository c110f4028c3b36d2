"""Properties over generated files. A file is written from a tree of names and numbers."""

import json
import tomllib
from collections import Counter
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from cowtask.semantic import BrokenSelectionError, hunk_symbols, hunks, label, merge, select

FIXTURES = sorted(p for p in (Path(__file__).parent / "fixtures").iterdir() if p.is_file())
quick = settings(
    max_examples=40,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)


def indented(text):
    return "".join(f"    {line}" if line.strip() else line for line in text.splitlines(True))


def python(tree):
    return "\n".join(
        f"class {name}:\n" + indented(python(value) or "pass\n")
        if isinstance(value, dict)
        else f"# About {name}.\n@mark\ndef {name}():\n    return {value}\n"
        for name, value in tree.items()
    )


def rust(tree):
    return "\n".join(
        f"struct {name} {{\n" + "".join(f"    {k}: [u8; {v}],\n" for k, v in value.items()) + "}\n"
        if isinstance(value, dict)
        else f"#[inline]\nfn {name}() -> u8 {{\n    {value}\n}}\n"
        for name, value in tree.items()
    )


def toml(tree):
    keys = "".join(f"{k} = {v}\n" for k, v in tree.items() if not isinstance(v, dict))
    return keys + "".join(f"\n[{k}]\n{toml(v)}" for k, v in tree.items() if isinstance(v, dict))


def yaml(tree):
    return "".join(
        f"{name}:\n{indented(yaml(value))}" if isinstance(value, dict) else f"{name}: {value}\n"
        for name, value in tree.items()
    )


def markdown(tree, level="#"):
    return "".join(
        f"{level} {name}\n\n" + (markdown(v, "##") if isinstance(v, dict) else f"Text {v}.\n\n")
        for name, v in tree.items()
    )


WRITERS = {
    "a.py": lambda tree: "import os\n\n" + python(tree),
    "a.rs": rust,
    "a.json": lambda tree: json.dumps(tree, indent=2) + "\n",
    "a.toml": toml,
    "a.yaml": yaml,
    "a.md": markdown,
}
READERS = {"a.json": json.loads, "a.toml": tomllib.loads}
numbers = st.integers(0, 3)
members = st.dictionaries(st.sampled_from(["w", "x", "y", "z"]), numbers, max_size=3)
saving = st.sampled_from([str, str, str.rstrip, lambda text: text.replace("\n", "\r\n")])


@st.composite
def edited(draw, tree, names=("a", "b", "c", "D", "E", "F")):
    entries = list(tree.items())
    for name in draw(st.lists(st.sampled_from(names), min_size=1, max_size=3, unique=True)):
        place = next((i for i, entry in enumerate(entries) if entry[0] == name), None)
        action = draw(st.sampled_from(["edit", "edit", "delete", "move"]))
        if place is None:
            new = (name, draw(members if name.isupper() else numbers))
            entries.insert(draw(st.integers(0, len(entries))), new)
        elif action == "edit":
            value = edited(tree[name], ("w", "x", "y", "z")) if name.isupper() else numbers
            entries[place] = (name, draw(value))
        else:
            entry = entries.pop(place)
            if action == "move":
                entries.insert(draw(st.integers(0, len(entries))), entry)
    return dict(entries)


def versions(data, path, count):
    base = data.draw(edited(data.draw(edited({}))))
    save = data.draw(saving)
    trees = [base, *(data.draw(edited(base)) for _ in range(count - 1))]
    return [save(WRITERS[path](tree)).encode() for tree in trees]


def names(path, before, after):
    return [symbol.name for symbol in label(path, before, after).symbols]


@pytest.mark.parametrize("path", WRITERS)
@quick
@given(data=st.data())
def test_committing_symbols_one_at_a_time_equals_committing_the_file(path, data):
    current, after = versions(data, path, 2)
    for _ in range(30):
        for name in data.draw(st.permutations(names(path, current, after))):
            with suppress(BrokenSelectionError):
                current = select(path, current, after, [name])
                READERS.get(path, str)(current.decode() or "{}" * (path == "a.json"))
                break
    assert current == after


@pytest.mark.parametrize("path", WRITERS)
@quick
@given(data=st.data())
def test_undoing_a_symbol_restores_it(path, data):
    before, after = versions(data, path, 2)
    for name in names(path, before, after):
        with suppress(BrokenSelectionError):
            committed = select(path, before, after, [name])
            assert committed != before
            made = names(path, before, committed)
            assert select(path, before, committed, made, invert=True) == before
            assert select(path, committed, before, names(path, committed, before)) == before


@pytest.mark.parametrize("path", WRITERS)
@quick
@given(data=st.data())
def test_a_merge_never_loses_a_line(path, data):
    texts = versions(data, path, 3)
    result = merge(path, *texts)
    if result.content is None:
        assert result.conflicts
        texts.append(result.marked)
    else:
        READERS.get(path, str)(result.content.decode())
        texts.append(result.content)
    base, ours, theirs, merged = (
        Counter(line.rstrip(b",") for line in text.splitlines() if line.strip()) for text in texts
    )
    for side, other in ((ours, theirs), (theirs, ours)):
        assert not (side - base) - (base - other) - merged
        if result.content is not None:
            assert not {line for line in base if line not in side} & set(merged - other)


@pytest.mark.parametrize("fixture", FIXTURES, ids=lambda path: path.name)
@settings(quick, max_examples=12)
@given(data=st.data())
def test_the_labels_of_any_edit_cover_all_of_it(fixture, data):
    before = fixture.read_bytes()
    lines = before.splitlines(keepends=True)
    places = st.integers(1, len(lines) - 1)
    for target, origin in data.draw(st.lists(st.tuples(places, places), min_size=1, max_size=4)):
        line = lines[origin]
        lines[target] = data.draw(st.sampled_from([b"", b"\n", line, line[:-3], b" " + line]))
    after = b"".join(lines)
    assert label(fixture.name, before, after).reason is None
    found = names(fixture.name, before, after)
    assert len(set(found)) == len(found)
    assert select(fixture.name, before, after, found) == after
    assert select(fixture.name, before, after, found, invert=True) == before


@pytest.mark.parametrize("path", WRITERS)
@quick
@given(data=st.data())
def test_a_hunk_names_each_symbol_that_has_a_share_in_it(path, data):
    """The symbols that only some hunks name are all in those hunks."""
    base = data.draw(edited(data.draw(edited({}))))
    trees = base, data.draw(edited(base))
    # What stays between the names keeps their hunks apart.
    filler = {name: {f"k{name}{n}".lower(): 7 + n for n in range(8)} for name in "abcDEF"}
    wide = (
        {k: v for name in tree for k, v in {name: tree[name], **filler[name]}.items()}
        | {k: v for name in filler if name not in tree for k, v in filler[name].items()}
        for tree in trees
    )
    before, after = (WRITERS[path](tree).encode() for tree in wide)
    shares = hunk_symbols(path, before, after)
    assert len(shares) == len(hunks(path, before, after))
    symbols = {each.name: each.selector for each in label(path, before, after).symbols}
    assert {name for names in shares for name in names} == symbols.keys()
    for number, names in enumerate(shares, 1):
        elsewhere = {name for other in shares if other is not names for name in other}
        if elsewhere.isdisjoint(names):
            try:
                by_hunk = select(path, before, after, [f"#{number}"])
                by_symbol = select(path, before, after, [symbols[name] for name in names])
            except BrokenSelectionError:
                continue
            assert by_hunk.replace(b",", b"").split() == by_symbol.replace(b",", b"").split()
