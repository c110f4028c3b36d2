"""A large file is merged on excerpts. That must save the work and change no result."""

import random

import pytest

from cowtask.semantic import excerpts, merge, workers


def functions(numbers, indent=""):
    return "".join(f"{indent}def f{n}(x):\n{indent}    return x + {n}\n\n" for n in numbers)


PYTHON = (
    "from dataclasses import dataclass\n\n@dataclass\nclass A:\n    a: int\n\n"
    + functions(range(20))
    + "class Wide:\n"
    + functions(range(20, 40), "    ")
    + "@dataclass\nclass B(A):\n    b: int\n"
)
C = "".join(f"int f{n}(int x)\n{{\n\treturn x + {n};\n}}\n\n" for n in range(30))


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


@pytest.mark.parametrize(("path", "base"), [("a.py", PYTHON), ("a.c", C)], ids=["python", "c"])
def test_random_edits_merge_as_in_the_whole_file(both_ways, path, base):
    chance, lines = random.Random(1), base.splitlines(keepends=True)

    def edited(near):
        at = min(max(near + chance.randint(-3, 3), 0), len(lines) - 1)
        line, block = lines[at], "".join(chance.choice([lines[6:9], lines[5:10], lines[-5:]]))
        new = chance.choice(["", line.replace("x", "y"), line * 2, block + line, "\n" + line])
        return "".join([*lines[:at], new, *lines[at + 1 :]])

    cut = 0
    for _ in range(40):
        here = chance.randrange(len(lines))
        there = chance.choice([here, chance.randrange(len(lines))])
        cut += both_ways(path, base, edited(here), edited(there))[1]
    assert cut > 10


def test_a_large_file_is_parsed_once(monkeypatch):
    base = functions(range(3000)).encode()
    ours, theirs = base.replace(b"+ 7\n", b"- 7\n"), base.replace(b"+ 2000\n", b"- 2000\n")
    sizes, start = [], workers.Worker.start

    def counting(job, language, *arguments):
        sizes.extend(map(len, arguments))
        return start(job, language, *arguments)

    monkeypatch.setattr(workers.Worker, "start", counting)
    assert merge("a.py", base, ours, theirs).content == ours.replace(b"+ 2000\n", b"- 2000\n")
    assert sum(sizes) < 1.1 * len(base)
