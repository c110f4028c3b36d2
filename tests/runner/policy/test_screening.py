"""A commit that shows no labels must get the verdicts that it would get with them."""

import random
from pathlib import Path

import pytest

from cowtask.runner.patch import FILE, Change, Entry
from cowtask.runner.review import verdicts
from cowtask.runner.state.state import State

FIXTURES = Path(__file__).parents[2] / "semantic/fixtures"
FILES = {path.name: path.read_bytes() for path in sorted(FIXTURES.iterdir()) if path.is_file()} | {
    "checks.py": b"def test_a():\n    pass\n\nclass BTest:\n    def b(self): pass\n",
    "checks.js": b"describe('a', () => {\nit('b', () => {});\n});\nit('c', () => {});\n",
    "checks.rb": b"it 'adds' do\n  1\nend\nit('b') { 2 }\n",
    "Checks.java": b"class A {\nvoid testB() {}\nvoid c() {}\n}\n",
    "CartSpec.kt": b"fun a() {}\nfun b() {}\n",
}
RULES = {
    "none": "",
    "paths": '[[rules]]\nverdict = "deny"\npath = "*.c*"\nchange = "modified"\n',
    "count": '[[rules]]\nverdict = "ask"\npath = "*"\nmore_than = 1\n',
    "symbols": '[[rules]]\nverdict = "ask"\npath = "*::Cart*"\n',
    "kinds": '[[rules]]\nverdict = "ask"\nkind = "function"\n',
}


def changes_of(chance, name):
    """One file edited, moved, created or deleted, perhaps with its lost lines in another."""
    lines = FILES[name].splitlines(keepends=True)
    start = chance.randrange(len(lines))
    stop = start + chance.choice([0, 1, 1, 2, 4])
    added = chance.choice([b"", b"", b"\n", b"(\n", b" ", "\u202e\n".encode()])
    old, new = FILES[name], b"".join([*lines[:start], added, *lines[stop:]])
    return chance.choice(
        [
            *[{name: (old, new)}] * 4,
            {name: (old, new), f"new-{name}": (None, b"".join(lines[start:stop]))},
            {name: (old, None), f"new-{name}": (None, new)},
            {name: (old, None), "other.py": (b"a = 1\n", b"a = 2\n")},
            {name: (None, new)},
        ]
    )


@pytest.mark.parametrize("rounds", [1, pytest.param(8, marks=pytest.mark.slow)])
@pytest.mark.parametrize("rules", RULES)
def test_random_changes_get_the_same_verdicts(project, rules, rounds):
    project.configure(RULES[rules])
    project.sh("true")
    chance, bare, held = random.Random(f"{rules} {rounds}"), 0, 0
    with State(project.root, "", project.state, project.notices) as state:

        def entry(data):
            return None if data is None else Entry(FILE, 0o644, state.store.put(data), len(data))

        for name in [*FILES] * rounds * (1 + 2 * (rules == "none")):
            changes = changes_of(chance, name).items()
            patch = {path: Change(*map(entry, two)) for path, two in changes if two[0] != two[1]}
            quick, full = (verdicts.judge(state, patch, labels=each) for each in (False, True))
            assert [each for _, each in quick.items] == [each for _, each in full.items], changes
            bare += quick.items != full.items
            held += bool(full.paths("ask", "deny"))
    assert held
    assert bool(bare) == (rules not in ("symbols", "kinds"))
