"""A large file is merged on excerpts. That must save the work and change no result."""

import random
import re

import pytest

from cowtask.semantic import excerpts, merge, workers


def functions(numbers, indent=""):
    return "".join(f"{indent}def f{n}(x):\n{indent}    return x + {n}\n\n" for n in numbers)


def rows(template, count=20):
    return "".join(template.format(n=n) for n in range(count))


PYTHON = (
    "from dataclasses import dataclass\n\n@dataclass\nclass A:\n    a: int\n\n"
    + functions(range(20))
    + "class Wide:\n"
    + functions(range(20, 40), "    ")
    + "@dataclass\nclass B(A):\n    b: int\n"
)
C = "".join(f"int f{n}(int x)\n{{\n\treturn x + {n};\n}}\n\n" for n in range(30))
SAMPLES = {
    "functions.py": PYTHON,
    "data.py": "import a\n"
    + rows("v{n} = x({n})\nregister(v{n})  # why\n", 12)
    + "D = {\n"
    + rows('    "k{n:02}": x({n}),\n')
    + "}\nclass A:\n"
    + rows("    a{n}: int = x({n})\n"),
    "a.c": C,
    "a.rs": "".join(
        f"impl {name} {{\n" + rows(f"    fn f{{n}}(x: {name}) {{{{}}}}\n") + "}\n" for name in "AB"
    ),
    "a.ts": "class A {\n" + rows("  f{n}(x) {{ return x + {n}; }}\n", 40) + "}\n",
}


@pytest.fixture
def both_ways(monkeypatch):
    """Merges whole and on excerpts. Gives the result, and whether anything was cut."""
    stood = []
    real = excerpts.Excerpts.stand_for

    def stand_for(self, versions):
        stood.append(real(self, versions))
        return stood[-1]

    def run(path, *texts):
        versions = [text.encode() for text in texts]
        stood.clear()
        whole = merge(path, *versions)
        with monkeypatch.context() as patch:
            patch.setattr(excerpts, "LEAST_BYTES", 0)
            patch.setattr(excerpts.Excerpts, "stand_for", stand_for)
            assert merge(path, *versions) == whole, texts
        return whole, any(stood)

    return run


@pytest.mark.parametrize(
    ("ours", "theirs", "conflict"),
    [
        (("x + 3\n", "x - 3\n"), ("x + 30\n", "x - 30\n"), None),
        (("x + 19\n", "x + 19\n\ndef g():\n    pass\n"), ("x + 19\n", "x - 19\n"), None),
        (("x + 30\n", "x * 30\n"), ("x + 30\n", "x - 30\n"), "both changed line 99"),
        (("def f1(", "def g("), ("def f18(", "def g("), "both define g"),
        (("a: int", "a: int = 0"), ("b: int", "b: int\n    y: int"), "the merged file would have"),
        (("a: int", "a: int\n    z: int = 0"), ("    b: int", "    b: int = 1"), None),
        (
            ("    def f21(", "class Other:\n    def f21("),
            ("x + 38\n", "x + 38\n\n    def g(x):\n        pass\n"),
            None,
        ),
    ],
)
def test_excerpts_merge_as_the_whole_file_does(both_ways, ours, theirs, conflict):
    result, was_cut = both_ways("a.py", PYTHON, PYTHON.replace(*ours), PYTHON.replace(*theirs))
    assert was_cut
    assert "".join(result.conflicts).startswith(conflict) if conflict else result.content


def test_nothing_is_cut_from_what_a_side_has_made_a_string(both_ways):
    quoted = PYTHON.replace("def f1(", '"""\ndef f1(').replace("def f18(", '"""\ndef f18(')
    result, was_cut = both_ways("a.py", PYTHON, quoted, PYTHON.replace("x + 30", "x - 30"))
    assert result.content
    assert not was_cut


def test_namesakes_that_two_changed_headers_bring_together_are_found(both_ways):
    def block(name):
        own = [f"{name}{n}" for n in range(10)]
        names = [*own[:5], "new", *own[5:]]
        return f"impl {name} {{\n" + "".join(f"    fn {n}_() {{}}\n" for n in names) + "}\n"

    base = block("A") + block("B")
    ours, theirs = (base.replace(f"impl {name}", "impl C") for name in "AB")
    result, was_cut = both_ways("a.rs", base, ours, theirs)
    assert was_cut
    assert result.conflicts[0] == "both define C.new_"


@pytest.mark.parametrize(
    ("base", "ours", "theirs"),
    [
        (
            "class A:\n" + rows("    a{n}: int\n") + "    z: int\n",
            ("class A", "@dataclass\nclass A"),
            ("a3: int", "a3: int = 0"),
        ),
        (
            "class A(Enum):\n" + rows("    A{n} = {n}\n") + "    Z = 99\n",
            ("A1 = 1\n", "A1 = 1\n    B = 100\n"),
            ("Z = 99", "Z = 100"),
        ),
        (
            "class A:\n"
            + functions(range(3), "    ")
            + "    a: int\n    b: int = 0\n    c: int\n\n"
            + functions(range(3, 6), "    ")
            + "    z: int\n",
            ("class A", "@dataclass\nclass A"),
            ("z: int", "y: int"),
        ),
    ],
    ids=["dataclass", "enum", "among methods"],
)
def test_the_fields_of_a_record_or_an_enum_are_all_checked(both_ways, base, ours, theirs):
    result, _ = both_ways("a.py", base, base.replace(*ours), base.replace(*theirs))
    assert result.conflicts[0].startswith("the merged file would")


@pytest.mark.parametrize(("middle", "added"), [("k25", "xy"), ("zzz", "yx")])
def test_a_dict_is_sorted_only_if_all_of_it_is(both_ways, middle, added):
    keys = [middle if n == 25 else f"k{n}" for n in range(10, 40)]

    def with_keys(*more):
        return "D = {\n" + "".join(f'    "{key}": 1,\n' for key in (*keys, *more)) + "}\n"

    result, was_cut = both_ways("a.py", with_keys(), with_keys("y"), with_keys("x"))
    assert was_cut
    assert result.content == with_keys(*added).encode()


@pytest.mark.parametrize("seeds", [range(15), pytest.param(range(15, 250), marks=pytest.mark.slow)])
@pytest.mark.parametrize("path", SAMPLES)
def test_random_edits_merge_as_in_the_whole_file(both_ways, path, seeds):
    base = SAMPLES[path]
    lines = base.splitlines(keepends=True)

    def edited(chance, near):
        at = min(max(near + chance.randint(-2, 2), 0), len(lines) - 1)
        line, far = lines[at], chance.randrange(len(lines))
        block = "".join(lines[far : far + chance.choice([1, 1, 3, 5])])
        fresh = re.sub(r"\d+", str(chance.choice([7, 100, 101])), line)
        new = ["", line.replace("x", "y"), fresh, fresh + line, block + line, "\n" + line]
        result = [*lines[:at], chance.choice(new), *lines[at + 1 :]]
        if chance.random() < 0.2:
            result.insert(far, result.pop(at))
        return "".join(result)

    cut = 0
    for chance in map(random.Random, seeds):
        here = chance.randrange(len(lines))
        there = chance.choice([here, here, chance.randrange(len(lines))])
        cut += both_ways(path, base, edited(chance, here), edited(chance, there))[1]
    assert cut >= len(seeds) / 5


@pytest.mark.parametrize(
    "base",
    [
        functions(range(3000)),
        "class A:\n" + rows("    field_{n} = x + {n}\n", 3000),
        "D = {\n" + rows('    "key {n}":\n        x + {n}\n    ,\n', 3000) + "}\n",
        rows("# About it.\nvariable_{n} = x + {n}\n", 3000),
        rows("class C{n}:\n    a = x + {n}\n\n", 3000),
    ],
    ids=["functions", "fields", "dict", "statements", "classes"],
)
def test_a_large_file_is_parsed_once(monkeypatch, base):
    base = base.encode()
    ours, theirs = base.replace(b"+ 7\n", b"- 7\n"), base.replace(b"+ 2000\n", b"- 2000\n")
    sizes, start = [], workers.Worker.start

    def counting(job, language, *arguments):
        sizes.extend(map(len, arguments))
        return start(job, language, *arguments)

    monkeypatch.setattr(workers.Worker, "start", counting)
    assert merge("a.py", base, ours, theirs).content == ours.replace(b"+ 2000\n", b"- 2000\n")
    assert sum(sizes) < 1.1 * len(base)
