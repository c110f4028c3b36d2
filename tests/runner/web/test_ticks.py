"""What moves is exactly what shows as ticked."""

import re

import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from playwright.sync_api import expect


def apart(line):
    """Enough unchanged lines to part two hunks."""
    return "".join(line.replace("N", str(number)) + "\n" for number in range(8))


STEPS = apart("        step(N)")
# Each "@" is one edit. Beside the text stand the symbol and the hunk of each.
FILES = {
    "a.css": (".btn { top: @ }\n.btn.primary { top: @ }\n", [(".btn", 1), (".btn.primary", 1)]),
    "a.json": (
        '{\n "login": "@",\n' + apart(' "kN": 0,') + ' "login.title": "@"\n}\n',
        [("login", 1), ("login.title", 2)],
    ),
    "a.md": (
        f"# 1.2\n@\n{apart('N')}@\n# 1.2.1\n@\n{apart('xN')}# #1\n@\n",
        [("1.2", 1), ("1.2", 2), ("1.2.1", 2), ("#1", 3)],
    ),
    "a.rs": (
        "#[cfg(@)]\nimpl Cart {\n    fn total() { @; }\n}\n",
        [("impl Cart", 1), ("Cart.total", 1)],
    ),
    "new.py": (
        f"x = '@'\n\nclass Cart(@):\n    def f(self):\n        '@'\n{STEPS}        '@'\n",
        [("the top level", 1), ("Cart", 1), ("Cart.f", 1), ("Cart.f", 2)],
    ),
}
OLD_PATHS = {path: path.replace("new", "old") for path in FILES}
BOXES = {f"Select {path}": (path, range(len(edits))) for path, (_, edits) in FILES.items()}
for path, (_, edits) in FILES.items():
    for at, (symbol, hunk) in enumerate(edits):
        BOXES.setdefault(f"Select {symbol} in {path}", (path, []))[1].append(at)
        if edits[-1][1] > 1:
            BOXES.setdefault(f"Select hunk {hunk} of {path}", (path, []))[1].append(at)
MOVE = "Select the move of new.py"
BOXES |= {MOVE: ("new.py", ["move"]), "Select new.py": ("new.py", [*range(4), "move"])}
SHOWN = """boxes => Object.fromEntries(boxes.map(
    box => [box.ariaLabel, box.indeterminate ? "some" : box.checked ? "all" : "none"]))"""


def press(place, name):
    place.get_by_role("button", name=name, exact=True).click()


def box(page, label):
    return page.locator(f'input[aria-label="{label}"]')


def decide(page, verb):
    press(page, f"{verb} selected")
    press(page.get_by_role("dialog"), verb)
    expect(page.get_by_role("status")).to_contain_text(re.compile("Committed|Discarded"))


@pytest.fixture
def scene(project, run, serve, page):
    """Makes the task anew, and opens its page."""
    page.set_viewport_size({"width": 1440, "height": 3000})
    address = serve() + "#/tasks/default"

    def begin():
        page.goto("about:blank")
        if project.workspace.task_names():
            project.task().rollback()
        (project.root / "new.py").unlink(missing_ok=True)
        project.write({OLD_PATHS[path]: FILES[path][0].replace("@", "OLD") for path in FILES})
        run("sed -i s/OLD/NEW/ *; mv old.py new.py")
        page.goto(address)
        expect(page.locator("input.tick")).to_have_count(len(BOXES))

    return begin


def moved(project, verb, path):
    """The edits of a file that were committed or discarded."""
    read, word = (project.read, "NEW") if verb == "Commit" else (project.in_copy, "OLD")
    paths = project.snapshot() if verb == "Commit" else [i.path for i in project.task().listdir()]
    (now,) = {path, OLD_PATHS[path]} & set(paths)
    text = read(now)
    assert re.sub("OLD|NEW", "@", text) == FILES[path][0]
    edits = {at for at, each in enumerate(re.findall("OLD|NEW", text)) if each == word}
    return edits | ({"move"} if now == f"{word.lower()}.py" else set())


def check(project, page, scene, clicks, verb):
    scene()
    for label in clicks:
        was = box(page, label).is_checked()
        box(page, label).click()
        assert box(page, label).is_checked() != was
    shown = page.locator("input.tick").evaluate_all(SHOWN)
    if set(shown.values()) == {"none"}:
        expect(page.get_by_role("button", name="Commit selected")).to_have_count(0)
    else:
        decide(page, verb)
    found = {path: moved(project, verb, path) for path in FILES}
    truth = {
        label: "all" if found[path] >= set(own) else "some" if found[path] & set(own) else "none"
        for label, (path, own) in BOXES.items()
    }
    assert shown == truth


@pytest.mark.parametrize("examples", [3, pytest.param(20, marks=pytest.mark.slow)])
def test_what_moves_is_what_shows_as_ticked(project, page, scene, examples):
    @settings(
        max_examples=examples,
        derandomize=True,
        database=None,
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(
        st.lists(st.sampled_from(sorted(BOXES)), min_size=7, max_size=16),
        st.sampled_from(["Commit", "Discard"]),
    )
    def holds(clicks, verb):
        check(project, page, scene, clicks, verb)

    holds()


@pytest.mark.parametrize("verb", ["Commit", "Discard"])
def test_a_name_takes_no_longer_one_and_no_member_and_no_move(project, page, scene, verb):
    names = (".btn in a.css", "login in a.json", "1.2 in a.md", "#1 in a.md", "impl Cart in a.rs")
    check(project, page, scene, [f"Select {name}" for name in (*names, "Cart in new.py")], verb)


def test_hunks_and_symbols_show_each_other(page, scene):
    scene()
    section, later = (box(page, f"Select {name} in a.md") for name in ("1.2", "1.2.1"))
    first, second = (box(page, f"Select hunk {number} of a.md") for number in (1, 2))
    section.check()
    expect(first).to_be_checked()
    expect(second).to_be_checked(indeterminate=True)
    second.click()
    expect(later).to_be_checked()
    first.uncheck()
    expect(section).to_be_checked(indeterminate=True)
    expect(page.locator(".summary")).to_have_text("1 hunk selected")


def test_one_key_of_a_new_file_needs_no_box_for_its_frame(project, run, serve, page):
    run(r"""printf '{\n "a": 1,\n "b": 2\n}\n' > a.json""")
    page.goto(serve())
    expect(page.locator(".symbols")).to_contain_text("is there as long as any symbol is")
    expect(page.locator(".symbols input")).to_have_count(2)
    box(page, "Select b in a.json").check()
    decide(page, "Discard")
    assert project.in_copy("a.json") == '{\n "a": 1\n}\n'


def test_a_file_that_became_a_folder_is_ticked_with_what_is_under_it(project, run, serve, page):
    project.write({"a": "a file\n"})
    run("rm a; mkdir a; echo b > a/b; echo c > a/c; echo d > d")
    page.goto(serve())
    box(page, "Select a/b").check()
    shown = page.locator("input.tick").evaluate_all(SHOWN)
    decide(page, "Commit")
    ticked = {label.removeprefix("Select ") for label in shown if shown[label] == "all"}
    assert ticked == project.snapshot().keys() == {"a", "a/b", "a/c"}


def test_a_tick_offers_what_it_needs(project, run, serve, page):
    cart = "def total(prices):\n    return sum(prices)\n\n\ndef count(prices):\n    return 0\n"
    project.write({"cart.py": cart})
    run(
        "sed -i -e '1i from money import rounded' -e 's/sum(/rounded(/; s/n 0/n 1/' cart.py;"
        r" printf 'def rounded(x):\n    return x\n\n\ndef show(x):\n    print(x)\n' > money.py"
    )
    page.goto(serve())
    box(page, "Select total in cart.py").check()
    needed = ["the top level in cart.py (for rounded)", "rounded in money.py"]
    expect(page.locator(".needs li")).to_have_count(2)
    assert set(page.locator(".needs li").all_text_contents()) == set(needed)
    press(page, "Tick what it needs")
    expect(page.locator(".summary")).to_have_text("3 symbols selected")
    expect(page.locator(".needs")).to_be_empty()
    decide(page, "Commit")
    assert project.read("money.py") == "def rounded(x):\n    return x\n"
    assert project.read("cart.py") == "from money import rounded\n" + cart.replace("sum", "rounded")


def test_breaks_stand_at_the_symbol_that_is_called_or_calls(project, run, serve, page):
    text = "def {}(prices):\n    return {}(prices) * 100 + len(prices) - 1\n"
    project.write({"cart.py": text.format("total", "sum"), "tax.py": text.format("rate", "max")})
    run(
        "sed -i s/total/amount/ cart.py;"
        r" printf 'import tax\n\ndef bill():\n    tax.rate([])\n' > bill.py"
    )
    report = "from cart import total\n\ndef report():\n    total([])\n"
    project.write({"report.py": report, "tax.py": text.format("share", "max")})
    page.goto(serve())
    called, caller = (
        page.locator("li", has=box(page, f"Select {name}"))
        for name in ("amount in cart.py", "bill in bill.py")
    )
    expect(called).to_contain_text("Breaks report.py::report, line 4, in your workspace")
    expect(caller).to_contain_text("Line 4 uses rate of tax.py, which was renamed to share")
