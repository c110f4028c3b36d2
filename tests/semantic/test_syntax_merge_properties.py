"""Random edits by two sides, judged by a model of what each meant."""

import ast
import random
import re
from pathlib import Path

import pytest

from cowtask.semantic import merge
from cowtask.semantic.languages import language_of
from cowtask.semantic.syntax_merge.orders import ORDERS
from cowtask.semantic.syntax_merge.reading import read_tree
from cowtask.semantic.syntax_merge.result import attempt
from cowtask.semantic.syntax_merge.tree import Writer

# The path, the text around the list, and an entry with its key and value.
FREE = [
    ("a.py", "x = {@}\n", "'{}': {}"),
    ("a.ts", "f({@})\n", "{}: {}"),
    ("a.rs", "const X: S = S {@};\n", "{}: {}"),
    ("A.java", "@A(@)\nclass B {}\n", "{} = {}"),
    ("A.cs", "var a = new A {@};\n", "{} = {}"),
    ("a.kt", "val a = f(@)\n", "{} = {}"),
    ("a.php", "<?php\n$a = [@];\n", "'{}' => {}"),
    ("a.rb", "x = {@}\n", "{}: {}"),
    ("a.json", "{@}\n", '"{}": {}'),
    ("pyproject.toml", "[project]\ndependencies = [@]\n", '"{}=={}"'),
]
ORDERED = [
    ("a.py", "f(@)\n"),
    ("a.js", "app.use([@])\n"),
    ("a.rs", "const X: T = f(@);\n"),
    ("a.json", '{"paths": [@]}\n'),
]


def merged(path, *texts):
    versions = [text.encode() for text in texts]
    found = attempt(language_of(path, *versions), path, *versions)
    return found and found.content.decode()


def listed(around, entries, is_tall):
    inside = ",".join(f"\n    {e}" for e in entries) + "\n" if is_tall else ", ".join(entries)
    return inside.join(around.rsplit("@", 1))


@pytest.mark.parametrize(("path", "around", "entry"), FREE, ids=[row[0] for row in FREE])
def test_keys_merge_as_their_values_say_and_stay_sorted(path, around, entry):
    def edited(base):
        side = {k: v + (chance.random() < 0.2) * chance.randint(1, 2) for k, v in base.items()}
        side.pop(chance.choice(keys), None)
        return side | {k: chance.randint(1, 2) for k in chance.sample(keys, 2) if k not in base}

    keys, clean, accepted = [f"k{letter}" for letter in "abcdefghijkl"], 0, 0
    for seed in range(15):
        chance = random.Random(seed)
        base = dict.fromkeys(chance.sample(keys, 4), 1)
        versions = base, edited(base), edited(base)
        texts = [
            listed(
                around, [entry.format(*pair) for pair in sorted(v.items())], chance.random() < 0.3
            )
            for v in versions
        ]
        values = {key: [version.get(key) for version in versions] for key in keys}
        result = merged(path, *texts)
        assert result == merged(path, texts[0], texts[2], texts[1]), seed
        if any(len(set(three)) == 3 for three in values.values()):
            assert result is None, seed
            continue
        clean += 1
        if result:
            accepted += 1
            wanted = {key: c if b == a else b for key, (a, b, c) in values.items()}
            found = [(key, int(value)) for key, value in re.findall(r"\b(k\w)\W+(\d)", result)]
            assert found == [pair for pair in wanted.items() if pair[1]], seed
    assert accepted > 0.7 * clean > 0


@pytest.mark.parametrize(("path", "around"), ORDERED, ids=[row[0] for row in ORDERED])
def test_additions_at_one_place_of_an_ordered_list_conflict(path, around):
    for seed in range(10):
        chance = random.Random(seed)
        base = [str(number) for number in range(chance.randint(0, 4))]
        at = chance.randint(0, len(base))
        versions = [[*base[:at], *new, *base[at:]] for new in ([], ["7"], ["8", "9"])]
        texts = (listed(around, each, chance.random() < 0.3) for each in versions)
        assert merge(path, *(text.encode() for text in texts)).content is None, seed


class Program:
    """Calls in nested blocks. Each has a name of its own, so it can be traced through a merge."""

    def __init__(self, chance, names):
        self.chance, self.names = chance, names

    def statement(self, depth):
        number = next(self.names)
        if depth and self.chance.random() < 0.4:
            return ast.If(ast.Name(f"c{number}"), self.block(depth - 1), [])
        return ast.parse(f"f{number}(x, 0, 0 + y)").body[0]

    def block(self, depth):
        return [self.statement(depth) for _ in range(self.chance.randint(2, 3))]

    def edit(self, root):
        chance = self.chance
        blocks = [node.body for node in ast.walk(root) if hasattr(node, "body")]
        block = chance.choice(blocks)
        at = chance.randrange(len(block))
        kind = chance.choice(["value", "value", "add", "delete", "wrap", "unwrap", "move"])
        if kind == "value" and isinstance(block[at], ast.Expr):
            block[at].value.args[chance.randrange(2)] = ast.Name(f"v{next(self.names)}")
        elif kind == "add":
            block.insert(at + chance.randrange(2), self.statement(0))
        elif kind == "wrap":
            block[at : at + 3] = [ast.If(ast.Name(f"c{next(self.names)}"), block[at : at + 3], [])]
        elif kind == "unwrap" and isinstance(block[at], ast.If):
            block[at : at + 1] = block[at].body
        elif len(block) > 1 and isinstance(block[at], ast.Expr):
            call, other = block.pop(at), chance.choice(blocks)
            if kind == "move":
                other.insert(chance.randint(0, len(other)), call)


def traced(text):
    """For each call in order, its two first arguments and the conditions above it."""

    def walk(block, above):
        for node in block:
            if isinstance(node, ast.If):
                yield from walk(node.body, {*above, node.test.id})
            else:
                yield node.value.func.id, (*map(ast.unparse, node.value.args[:2]), above)

    calls = list(walk(ast.parse(text).body, set()))
    assert len(calls) == len(dict(calls))
    return dict(calls)


def check_program(seed):
    program = Program(random.Random(seed), iter(range(1000)))
    texts = [ast.unparse(ast.Module(program.block(2), [])) + "\n"]
    for _ in range(2):
        side = ast.parse(texts[0])
        for _ in range(program.chance.randint(1, 2)):
            program.edit(side)
        texts.append(ast.unparse(side) + "\n")
    result = merged("a.py", *texts)
    assert result == merged("a.py", texts[0], texts[2], texts[1]), texts
    if result is None:
        return False
    base, ours, theirs, got = map(traced, [*texts, result])
    kept = {*ours, *theirs} - {name for name in base if name not in ours or name not in theirs}
    assert set(got) == kept, (texts, result)
    for name in base:
        present = [side[name] for side in (ours, theirs) if name in side]
        if name not in got:
            # A call that is deleted, with a new one in its place, reads as a renamed call.
            heirs = [got[new][:2] for new in got if new not in base]
            assert all(each[:2] in (base[name][:2], *heirs) for each in present), (texts, result)
            continue
        for old, a, b, new in zip(base[name][:2], *present, got[name], strict=False):
            assert {new} == ({a, b} - {old} or {old}), (texts, result)
    for side, other in ((ours, theirs), (theirs, ours)):
        order = [name for name in side if name in got]
        for index, first in enumerate(order):
            # A condition may be lost only if the other side took it from some call.
            lifted = {c for n in base if n in other for c in base[n][2] - other[n][2]}
            assert side[first][2] - got[first][2] <= lifted, (texts, result)
            for second in order[index + 1 :]:
                if list(got).index(first) > list(got).index(second):
                    assert reorders(base, other), (texts, result)
    return True


def reorders(base, side):
    return [name for name in base if name in side] != [name for name in side if name in base]


def test_each_call_keeps_its_arguments_conditions_and_order():
    assert sum(map(check_program, [*range(60), 182, 229, 372])) > 35


@pytest.mark.slow
def test_many_more_programs():
    assert sum(map(check_program, range(60, 2000))) > 1200


SAMPLES = [
    file
    for file in sorted(Path(__file__).with_name("fixtures").rglob("*"))
    if file.is_file() and (known := language_of(file.name)) and known.name in ORDERS
]


@pytest.mark.parametrize("file", SAMPLES, ids=lambda file: file.name)
def test_a_tree_is_written_as_it_was_read(file):
    data = file.read_bytes()
    assert Writer(read_tree(language_of(file.name, data), file.name, data)).text == data
