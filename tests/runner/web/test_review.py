"""Reviewing and deciding, in the browser."""

import re
import subprocess

import pytest
from playwright.sync_api import expect

from support.project import TASK

CART = "def total(prices):\n    return sum(prices)\n\n\ndef count(prices):\n    return 0\n"
NUMBERS = "".join(f"line {number}\n" for number in range(1, 41))


def press(place, name):
    place.get_by_role("button", name=name, exact=True).click()


def agree(page, name):
    press(page.get_by_role("dialog"), name)


def file(page, path):
    return page.get_by_role("region", name=path, exact=True)


def test_one_symbol_is_committed_and_one_hunk_discarded(project, run, serve, page):
    project.write({"cart.py": CART, "docs/n.txt": NUMBERS})
    run(
        "sed -i 's/sum(prices)/round(sum(prices))/; s/return 0/return len(prices)/' cart.py;"
        " sed -i 's/^line 3$/line three/; s/^line 30$/line thirty/' docs/n.txt"
    )
    page.goto(serve(folder="docs"))
    expect(file(page, "cart.py").locator("ins .keyword").first).to_have_text("return")
    expect(file(page, "docs/n.txt").locator("ins .word")).to_have_text(["three", "thirty"])

    page.get_by_label("Select total in cart.py").check()
    expect(page.get_by_text("1 symbol selected")).to_be_visible()
    press(page, "Commit selected")
    agree(page, "Commit")
    expect(page.get_by_role("status")).to_have_text("Committed 1 change · checkpoint 1")
    assert project.read("cart.py") == CART.replace("sum(prices)", "round(sum(prices))")

    page.get_by_label("Select docs/n.txt").check()
    page.get_by_label("Select hunk 1 of docs/n.txt").uncheck()
    press(page, "Discard selected")
    agree(page, "Discard")
    expect(file(page, "docs/n.txt").locator("ins")).to_have_text(["line three"])
    assert project.in_copy("docs/n.txt") == NUMBERS.replace("line 3\n", "line three\n")
    assert project.read("docs/n.txt") == NUMBERS


def test_keys_approve_commit_undo_and_roll_back(project, run, serve, page):
    run("echo flask > requirements.txt")
    page.goto(serve())
    expect(page.get_by_text("Held by policy")).to_be_visible()
    page.keyboard.press("Control+Shift+Enter")
    asked = page.get_by_role("dialog").locator("section", has_text="Needs your approval")
    expect(asked).to_contain_text(re.compile("requirements.txt.*dependency manifest"))
    agree(page, "Approve and commit")
    expect(page.get_by_role("status")).to_have_text("Committed 1 change · checkpoint 1")
    assert project.read("requirements.txt") == "flask\n"
    assert project.workspace.history().entries[0].approved == ("requirements.txt",)

    expect(page.get_by_role("button", name="Undo checkpoint 1")).to_be_visible()
    page.keyboard.press("Control+Shift+U")
    agree(page, "Undo")
    expect(page.get_by_role("status")).to_have_text("Undid checkpoint 1 (1 change)")
    assert project.snapshot() == {}

    run("echo a > a.txt")
    # The page may show the file from a moment when the turn was open, or the sandbox still ran.
    page.reload()
    expect(file(page, "a.txt")).to_be_visible()
    page.keyboard.press("Control+Shift+Backspace")
    expect(page.get_by_role("dialog")).to_contain_text("Your workspace and the task's home stay")
    agree(page, "Roll back")
    expect(page.get_by_text("No file changes")).to_be_visible()
    assert project.changes() == {}


def test_nothing_unseen_is_committed(project, run, serve, page):
    run("echo flask > requirements.txt")
    page.goto(serve())
    press(page, "Approve and commit")
    expect(page.get_by_role("dialog")).to_be_visible()
    run("echo unseen >> requirements.txt")
    agree(page, "Approve and commit")
    expect(page.get_by_role("dialog")).to_contain_text("no longer those that were reviewed")
    assert project.snapshot() == {}


def test_the_page_follows_a_running_command(project, serve, page):
    page.goto(serve())
    expect(page.get_by_text("No tasks yet")).to_be_visible()
    script = "echo one > a.txt; read go; echo two > b.txt; read go || true"
    command = [TASK, "run", "-m", "Write two files", "--", "sh", "-c", script]
    with subprocess.Popen(command, cwd=project.root, stdin=subprocess.PIPE, bufsize=0) as agent:
        page.get_by_role("link", name="Write two files").click()
        # A tick on the file while it is still empty would end when it is written.
        expect(file(page, "a.txt").locator("ins")).to_have_text("one")
        page.get_by_label("Select a.txt").check()
        expect(page.locator(".banner")).to_contain_text("A turn is under way")
        agent.stdin.write(b"\n")
        expect(file(page, "b.txt").locator("ins")).to_have_text("two")
        expect(page.locator(".standing")).to_have_text("Working")
        expect(page.get_by_label("Select a.txt")).to_be_checked()
        expect(page.get_by_label("Select a.txt")).to_be_focused()
    expect(page.locator(".standing")).to_have_text("Ready")
    serve.process.terminate()
    expect(page.get_by_role("alert")).to_contain_text("The server has stopped")


def test_a_conflict_shows_both_sides(project, run, serve, page):
    project.write({"a.txt": "old\n"})
    run("echo theirs > a.txt")
    page.goto(serve())
    expect(page.locator(".standing")).to_have_text("Ready")
    for mine in ("mine", "mine again"):
        project.write({"a.txt": f"{mine}\n"})
        expect(page.locator("ins")).to_have_text([mine, "theirs"])
    expect(page.locator(".standing")).to_have_text("In conflict")
    page.keyboard.press("Control+Shift+Enter")
    expect(page.get_by_role("dialog", name="In conflict")).to_contain_text("a.txt")
    agree(page, "Sync with markers")
    agree(page, "Sync")
    expect(file(page, "a.txt")).to_contain_text("Conflict markers remain")
    expect(page.locator(".banner")).to_contain_text(["Conflict markers remain in 1 file"])
    expect(file(page, "a.txt")).to_contain_text("<<<<<<<")
    for stale in ("in conflict with your workspace", "Sync with markers", "In your workspace"):
        expect(page.get_by_text(stale)).to_have_count(0)
    assert project.read("a.txt") == "mine again\n"


def test_marks_and_choices_outlast_the_server(project, run, serve, page):
    run("echo a > a.txt; echo b > b.txt")
    page.goto(serve())
    expect(page.locator("ins")).to_have_count(2)
    for key, request in (("j", None), ("r", "mark"), ("j", None), ("r", "mark"), ("e", "prefer")):
        if request:
            with page.expect_response(f"**/api/{request}"):
                page.keyboard.press(key)
        else:
            page.keyboard.press(key)
    run("echo again >> b.txt")
    page.goto(serve())
    expect(file(page, "a.txt").get_by_label("Reviewed")).to_be_checked()
    expect(file(page, "b.txt").get_by_label("Reviewed")).not_to_be_checked()
    expect(page.get_by_role("button", expanded=False)).to_have_count(2)


def test_a_file_opens_whole_in_either_layout_and_takes_a_note(project, run, serve, page):
    project.write({"n.txt": NUMBERS})
    run("sed -i 's/^line 20$/twenty/' n.txt")
    page.goto(serve())
    expect(page.locator(".row")).to_have_count(7)
    press(page, "Whole file")
    expect(page.locator(".row")).to_have_count(40)
    page.set_viewport_size({"width": 1023, "height": 900})
    expect(page.locator(".row")).to_have_count(41)

    page.locator("button.number.added").click()
    page.get_by_role("textbox", name="Note").fill("Use digits.")
    agree(page, "Save note")
    expect(page.locator(".notes")).to_contain_text("task run default --")
    note = "the user asked for changes in n.txt, line 20: Use digits."
    assert project.task().queued_notes() == (note,)


@pytest.mark.slow
def test_5000_files_and_a_long_diff_are_drawn_only_where_they_are_seen(run, serve, page):
    run("mkdir many; seq 5000 | split -l 1 -a 4 -d - many/; seq 20000 > long.txt")
    asked = []
    page.on("request", lambda sent: sent.url.endswith("api/file") and asked.append(sent))
    page.goto(serve())
    # Plain selectors, since finding by role visits every element.
    page.locator(".bar [type=checkbox]").check()
    expect(page.locator(".summary")).to_contain_text("5,001 files selected")
    long, last = (page.locator(f'.file[aria-label="{path}"]') for path in ("long.txt", "many/4999"))
    long.locator(".toggle").click()
    expect(long.locator("ins").first).to_have_text("1")
    long.evaluate("card => card.scrollIntoView({block: 'end'})")
    expect(long.locator("ins").last).to_have_text("20000")
    page.locator(".index").evaluate("list => list.scrollTo(0, list.scrollHeight)")
    page.locator('.index [title="many/4999"]').click()
    expect(last.locator("ins")).to_have_text("5000")
    expect(last).to_be_in_viewport()
    expect(page.locator(".bar")).to_be_in_viewport()
    assert len(asked) < 100
    assert page.locator(".file:not(:empty)").count() < 100
    assert page.locator(".index button").count() < 100
    assert page.locator(".row").count() < 1000
