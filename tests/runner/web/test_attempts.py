"""The grid of attempts."""

import pytest
from playwright.sync_api import expect

from support.pages import press

pytestmark = pytest.mark.slow

CODE = "def f():\n    return 0\n\n\ndef g():\n    return 0\n"
AGENT = """
case $COWTASK_ATTEMPT in
  1) sed -i '2s/0/1/' a.py;;
  2) sed -i '2s/0/1  # one/; 6s/0/"<i>2"/' a.py; echo new > b.txt;;
  3) sed -i '2s/0/3/; 6s/0/3/' a.py;;
esac
"""


@pytest.fixture
def grid(project, serve, page):
    project.write({"a.py": CODE})
    check = "grep 'return 1' a.py && grep 2 a.py || { echo '<b>wrong'; exit 1; }"
    project.cli("try", "fix", "--check", check, "--", "sh", "-ec", AGENT)
    page.goto(serve())
    page.get_by_role("link", name="Compare 3 attempts of fix").click()
    return page.get_by_role("table")


def test_a_cell_opens_its_diff_and_only_that_is_taken(project, page, grid):
    def row(name):
        heading = page.get_by_role("rowheader", name=name, exact=True)
        return grid.get_by_role("row").filter(has=heading).get_by_role("cell")

    expect(grid.locator("thead .badge")).to_have_text(["failed", "passed", "failed"])
    expect(row("f")).to_have_text(["A", "A", "B"])
    expect(row("g")).to_have_text(["·", "A", "B"])
    grid.get_by_role("button", name="failed: output of").first.click()
    expect(grid.locator("pre")).to_contain_text("<b>wrong")

    row("g").nth(1).get_by_role("button").click()
    expect(grid.locator("ins")).to_have_text(['    return "<i>2"'])
    grid.get_by_label("Into").select_option("fix-1")
    grid.get_by_role("button", name="Take").click()
    dialog = page.get_by_role("dialog")
    expect(dialog.locator("ins")).to_have_text(['    return "<i>2"'])
    dialog.get_by_role("button", name="Take").click()
    expect(page.get_by_role("status")).to_contain_text("Took g")
    expect(row("g")).to_have_text(["A", "A", "B"])
    assert project.in_copy("a.py", "fix-1") == CODE.replace("0", "1", 1).replace("0", '"<i>2"')
    assert project.changes("fix-1") == {"a.py": "modified"}

    row("b.txt").get_by_role("button").click()
    grid.get_by_role("button", name="Take").click()
    dialog.get_by_role("button", name="Take").click()
    # The grid can be redrawn while the page still refuses another action.
    expect(page.get_by_role("status")).to_contain_text("Took b.txt")
    expect(row("b.txt")).to_have_text(["A", "A", "·"])
    expect(grid.locator("thead .badge").first).to_have_text("stale")
    page.get_by_role("button", name="Check again").click()
    dialog.get_by_role("button", name="Run checks").click()
    expect(page.get_by_role("status")).to_have_text("fix-1, fix-2 passed")
    assert project.read("a.py") == CODE


def test_what_changed_after_the_preview_is_not_taken(project, run, page, grid):
    grid.get_by_role("button", name="g in a.py in fix-3").click()
    grid.get_by_label("Into").select_option("fix-1")
    grid.get_by_role("button", name="Take").click()
    dialog = page.get_by_role("dialog")
    expect(dialog.locator("ins")).to_have_text(["    return 3"])
    run("sed -i '6s/3/4/' a.py", name="fix-3")
    dialog.get_by_role("button", name="Take").click()
    expect(dialog.locator("ins")).to_have_text(["    return 4"])
    assert project.in_copy("a.py", "fix-1") == CODE.replace("0", "1", 1)


def test_attempts_that_run_or_wait_their_turn_are_shown_and_stopped(project, serve, page):
    project.cli("try", "fix", "-n", "2", "--jobs", "1", "--detach", "--", "sleep", "300")
    try:
        page.goto(serve())
        badges = page.get_by_role("region", name="Running").locator(".badge")
        expect(badges).to_have_text(["Waiting for its turn", "Working"])
        page.get_by_role("link", name="Compare 2 attempts of fix").click()
        page.get_by_role("button", name="Stop the attempts").click()
        page.get_by_role("dialog").get_by_role("button", name="Stop").click()
        expect(page.get_by_role("status")).to_have_text("Stopped 2 attempts")
        expect(page.locator("thead .badge")).to_have_text(["stopped", "skipped"])
    finally:
        project.cli("stop", "fix")


def test_checks_that_run_again_keep_nothing_waiting_and_can_be_stopped(project, run, serve, page):
    check = "if test -e slow; then sleep 300; fi"
    project.cli("try", "fix", "-n", "2", "--check", check, "--", "touch", "a")
    run("touch slow", name="fix-1")
    run("touch b", name="other")
    address, dialog = serve(), page.get_by_role("dialog")
    try:
        page.goto(f"{address}#/compare/fix")
        press(page, "Check again")
        press(dialog, "Run checks")
        expect(page.locator("thead .badge")).to_have_text(["checking", "passed"])
        page.goto(f"{address}#/tasks/other")
        press(page, "Commit all")
        press(dialog, "Commit")
        expect(page.get_by_role("status")).to_contain_text("Committed 1 change")
        page.go_back()
        press(page, "Stop the attempts")
        press(dialog, "Stop")
        expect(page.locator("thead .badge")).to_have_text(["stale", "passed"])
    finally:
        project.cli("stop", "fix")
