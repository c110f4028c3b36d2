"""Settling conflicts hunk by hunk."""

import pytest
from playwright.sync_api import expect

from cowtask import semantic
from cowtask.runner import ConflictVersions
from cowtask.runner.web.conflicts import split

HEADING = b"License\n=======\n"
LINES = "".join(f"line {number}\n" for number in range(1, 41))


def conflict_of(base, mine, task, style="merge"):
    names = ("the task", "the workspace")
    marked = semantic.merge("a.txt", base, task, mine, names=names, style=style).marked
    versions = ConflictVersions(path="a.txt", base=base, task=task, mine=mine, marked=marked)
    return split(versions, mine)


@pytest.mark.parametrize("style", ["merge", "diff3", "zdiff3"])
@pytest.mark.parametrize("end", [b"\n", b"\r\n"])
@pytest.mark.parametrize(
    ("mine", "task"),
    [
        (b"top\nmine\nend\n", b"top\ntask\nend\n"),
        (b"top\nend\n", b"top\ntask\nend\n"),
        (b"top\nold\nmine", b"top\nold\ntask\n"),
        (b"top\nold\nmine\n", b"top\nold\ntask"),
        (b"top\n" + HEADING + b"mine\nend\n", b"top\ntask\nend\n"),
        (b"top\nmine\nend\n", b"top\n" + HEADING + b"task\nend\n"),
        (b"top\nChanges\n=======\nend\n", b"top\n" + HEADING + b"task\nend\n"),
        (b"top\ncaf\xe9\nend\n", b"top\nth\xe9\nend\n"),
    ],
)
def test_choosing_a_side_gives_its_very_bytes(mine, task, end, style):
    base, mine, task = (each.replace(b"\n", end) for each in (b"top\nold\nend\n", mine, task))
    conflict = conflict_of(base, mine, task, style)
    assert (conflict.settled(["mine"]), conflict.settled(["task"])) == (mine, task)


@pytest.mark.parametrize(
    ("mine", "typed", "expected"),
    [
        (b"a\nmine\nz\n", "x\ny", b"a\nx\ny\nz\n"),
        (b"a\nmine\nz\n", "", b"a\nz\n"),
        (b"a\r\nmine\r\nz\r\n", "x\ny\n", b"a\r\nx\r\ny\r\nz\r\n"),
        (b"a\nmine", "x", b"a\nx"),
        (b"a\nmine\n", "é\udce9", b"a\n\xc3\xa9\xe9\n"),
    ],
)
def test_an_edit_ends_its_lines_as_the_file_does(mine, typed, expected):
    conflict = conflict_of(mine.replace(b"mine", b"old"), mine, mine.replace(b"mine", b"task"))
    assert conflict.settled([{"text": typed}]) == expected


def changed(**words):
    text = LINES
    for name, word in words.items():
        text = text.replace(f"line {name[1:]}\n", f"{word}\n")
    return text


@pytest.mark.slow
@pytest.mark.parametrize("markers", [False, True])
def test_each_hunk_gets_its_own_choice_and_the_rest_is_merged(project, run, serve, page, markers):
    project.write({"a.txt": LINES})
    run("sed -i -E 's,^line (2|12|22)$,<b>task</b>,; s/^line 30$/only task/' a.txt")
    mine = changed(n2="mine", n12="mine", n22="mine", n39="only mine")
    project.write({"a.txt": mine})
    if markers:
        project.cli("sync", "--markers")
    page.goto(f"{serve()}/conflicts")
    hunks = page.get_by_role("group")
    expect(hunks.first.locator(".own")).to_have_text(["mine", "<b>task</b>"])
    hunks.nth(0).get_by_label("Mine").check()
    hunks.nth(1).get_by_label("The task's").check()
    expect(page.get_by_role("button", name="Resolve a.txt")).to_be_disabled()
    hunks.nth(2).get_by_label("Edited").check()
    expect(page.get_by_label("Text of hunk 3")).to_have_value("mine\n<b>task</b>\n")
    page.get_by_label("Text of hunk 3").fill("both")
    page.reload()
    expect(page.get_by_label("Text of hunk 3")).to_have_value("both")
    page.get_by_role("button", name="Resolve a.txt").click()
    dialog = page.get_by_role("dialog")
    expect(dialog.locator("ins")).to_have_text(["<b>task</b>", "both", "only task"])
    dialog.get_by_role("button", name="Resolve").click()
    expect(page.get_by_text("No file is in conflict")).to_be_visible()
    assert project.read("a.txt") == mine
    project.cli("commit")
    kept = {"n30": "only task", "n39": "only mine"}
    assert project.read("a.txt") == changed(n2="mine", n12="<b>task</b>", n22="both", **kept)


@pytest.mark.slow
def test_an_edit_meanwhile_voids_the_dialog_and_keeps_what_was_typed(project, run, serve, page):
    project.write({"a.txt": LINES})
    run("sed -i 's/^line 2$/task/' a.txt")
    project.write({"a.txt": changed(n2="mine")})
    page.goto(f"{serve()}/conflicts")
    page.get_by_label("Edited").check()
    page.get_by_label("Text of hunk 1").fill("typed")
    page.get_by_role("button", name="Resolve a.txt").click()
    dialog = page.get_by_role("dialog")
    expect(dialog.locator("ins")).to_have_text("typed")
    project.write({"a.txt": changed(n2="mine", n30="later")})
    dialog.get_by_role("button", name="Resolve").click()
    expect(dialog).to_contain_text("Nothing was done")
    project.write({"a.txt": changed(n2="mine again", n30="later")})
    dialog.get_by_role("button", name="Resolve").click()
    expect(dialog).to_contain_text("have changed again")
    assert project.in_copy("a.txt") == changed(n2="task")
    dialog.get_by_role("button", name="Close").click()
    expect(page.locator(".own")).to_have_text(["mine again", "task"])
    page.get_by_label("Edited").check()
    expect(page.get_by_label("Text of hunk 1")).to_have_value("typed")
    page.get_by_role("button", name="Resolve a.txt").click()
    dialog.get_by_role("button", name="Resolve").click()
    expect(page.get_by_text("No file is in conflict")).to_be_visible()
    assert project.in_copy("a.txt") == changed(n2="typed", n30="later")


@pytest.mark.slow
def test_what_has_no_hunks_is_settled_as_a_whole(project, run, serve, page):
    project.write({"a.bin": b"\0old", "gone.txt": "old\n"})
    run(r"printf '\0task' > a.bin; rm gone.txt")
    project.write({"a.bin": b"\0mine", "gone.txt": "mine\n"})
    page.goto(f"{serve()}/conflicts")
    for name in ("Keep the task's: a.bin", "Keep mine: gone.txt"):
        page.get_by_role("button", name=name).click()
        page.get_by_role("dialog").get_by_role("button", name="Resolve").click()
        expect(page.get_by_role("status")).to_contain_text(f"Resolved {name.split()[-1]}")
    project.cli("commit")
    assert (project.read("a.bin"), project.read("gone.txt")) == ("\0task", "mine\n")


@pytest.mark.slow
def test_conflicts_in_moved_new_and_oddly_named_files(project, run, serve, page):
    odd = "a::b *<i>.txt"
    project.write({"old.txt": LINES, odd: "old\r\n", "code.py": "a = 1\n\n\nz = 1\n"})
    run(
        "mv old.txt new.txt; sed -i 's/^line 2$/task/' new.txt; echo task > both.txt;"
        f"printf 'task\\r\\n' > '{odd}'; sed -i '1a def f(): return 1' code.py"
    )
    mine = {"old.txt": changed(n2="mine", n30="later"), "both.txt": "mine\n", odd: "mine\r\n"}
    project.write(mine | {"code.py": "a = 1\n\n\nz = 1\ndef f(): return 2\n"})
    page.set_viewport_size({"width": 1440, "height": 2000})
    page.goto(f"{serve()}/conflicts")
    for path in (odd, "both.txt", "code.py", "new.txt"):
        card = page.get_by_role("region", name=path)
        expect(card.get_by_role("group").first).to_be_visible()
        for choice in card.get_by_label("The task's").all():
            choice.check()
        card.get_by_role("button", name="Resolve").click()
        expect(page.get_by_role("dialog").locator("del")).to_have_count(1)
        page.get_by_role("dialog").get_by_role("button", name="Resolve").click()
        expect(card).to_have_count(0)
    project.cli("commit", "--approve")
    assert {name: entry[2].decode() for name, entry in project.snapshot().items()} == {
        odd: "task\r\n",
        "both.txt": "task\n",
        "code.py": "a = 1\ndef f(): return 1\n\n\nz = 1\n",
        "new.txt": changed(n2="task", n30="later"),
    }
