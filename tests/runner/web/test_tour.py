"""A walk through every screen and dialog, in both browsers and under an accessibility checker.

With TEST_WEB_PICTURES=FOLDER, the checked walks leave a picture of each stop there.
"""

import os
from pathlib import Path

import pytest

from support.browsers import Chromium, firefox
from support.busy_shop import busy_shop

WIDE, NARROW = (1440, 900), (420, 900)
SET_THEME = "(theme) => void (document.documentElement.dataset.theme = theme)"
OVERFLOW = "() => document.documentElement.scrollWidth - document.documentElement.clientWidth"


def asked(browser, control, title):
    browser.press(control)
    browser.sees(title, "dialog h2")


def agree(browser, control, outcome):
    browser.press(control)
    browser.sees(outcome, "#toast")


def visit(browser, title):
    browser.press("cowtask")
    browser.press(title)
    browser.sees(title, "h1")


def main_tour(browser, project, host):
    """Yields the name of each stop while the page stands there."""
    browser.sees("Fix a typo in the README", ".timeline")
    yield "board"
    agree(browser, f"Allow {host}", f"Allowed {host} for rates")

    browser.press("Screen of preview")
    browser.sees("GET /cart <b>200</b>", ".terminal")
    yield "screen"
    asked(browser, "Stop preview", "Stop preview?")
    yield "stop"
    agree(browser, "Stop", "Stopped 1 run")
    assert project.task("preview").latest_run().stopped

    browser.press("cowtask")
    browser.press("Resolve postage")
    browser.press("All mine")
    browser.press("Edited")
    browser.press("Text of hunk 1")
    browser.call("() => document.activeElement.select()")
    browser.type("FREE_FROM = 45")
    yield "conflicts"
    asked(browser, "Resolve shipping.py", "Resolve shipping.py?")
    yield "resolve"
    agree(browser, "Resolve", "Resolved shipping.py")
    assert project.in_copy("shipping.py", "postage") == project.read("shipping.py").replace(
        "60", "45"
    )

    browser.press("cowtask")
    browser.press("Compare 3 attempts of prices")
    browser.press(".: discount in cart.py in prices-2")
    browser.sees("100 - percent", "ins")
    yield "attempts"
    asked(browser, "Take", "Take discount in cart.py from prices-2 into prices-3?")
    yield "take"
    agree(browser, "Take", "Took discount")
    assert "100 - percent" in project.in_copy("cart.py", "prices-3")

    visit(browser, "Add discount codes")
    browser.sees("SPRING takes off", "ins")
    yield "review"
    asked(browser, "Approve and commit", "Commit all 3 changes?")
    yield "commit"
    agree(browser, "Approve and commit", "checkpoint 2")
    assert "SPRING" in project.read("codes.py")
    browser.press("Timeline.*")
    browser.sees("codes.py", ".timeline")
    yield "timeline"
    browser.press("Checkpoints")
    browser.sees("The history verifies")
    yield "checkpoints"
    asked(browser, "Undo checkpoint 2", "Undo checkpoint 2?")
    yield "undo"
    agree(browser, "Undo", "Undid checkpoint 2")
    assert "codes.py" not in project.snapshot()


def whole_tour(browser, project, host):
    for control, title, stop in [
        ("Keys", "Keys", "keys"),
        (f"Always allow {host}", "Always allow", "always"),
    ]:
        asked(browser, control, title)
        yield stop
        browser.press("Cancel|Close")

    visit(browser, "Lower the postage")
    browser.sees("FREE_FROM = 60", "ins")
    yield "review-conflict"
    for control, title, stop in [
        ("Commit all", "In conflict", "refusal"),
        ("Sync with markers", "into the copy?", "sync"),
        ("Roll back", "Roll back", "rollback"),
        ("Ask for changes", "Ask for changes", "note"),
    ]:
        asked(browser, control, title)
        yield stop
        browser.press("Cancel|Close")
    browser.press("Conflicts.*")
    asked(browser, "Keep mine: legacy.py", "Keep your side")
    yield "resolve-whole"
    browser.press("Cancel")

    visit(browser, "Add discount codes")
    asked(browser, "Approve and commit", "Commit")
    browser.press("Squash")
    browser.sees("gains 1 commit", "dialog")
    yield "squash"
    browser.press("Cancel")
    browser.press("Select codes.py")
    yield "ticked"
    browser.press("Timeline.*")
    asked(browser, "Fork from.*", "Fork from step")
    yield "fork"
    browser.press("Cancel")

    visit(browser, "Turn on the linter")
    browser.sees("line-length", "ins")
    yield "failed"
    browser.press("cowtask")
    browser.press("Compare 3 attempts of prices")
    browser.press("failed: output of .* in prices-1")
    browser.sees("no percentage", "pre")
    yield "check-output"
    asked(browser, "Check again", "Check 3 tasks again?")
    yield "check"
    browser.press("Cancel")

    browser.call("() => void (location.hash = '#/tasks/nobody')")
    browser.sees("nobody", ".empty-state")
    yield "no-such-task"
    browser.press("cowtask")
    yield from main_tour(browser, project, host)


@pytest.fixture
def browser_named(request):
    if request.param == "chromium":
        yield Chromium(request.getfixturevalue("page"))
    else:
        with firefox() as browser:
            yield browser


@pytest.fixture
def host(project, tmp_path):
    with busy_shop(project, tmp_path / "served") as asked_for:
        yield asked_for


def test_the_main_screens_and_actions_work_in_firefox(project, host, serve):
    with firefox() as browser:
        browser.resize(*WIDE)
        browser.open(serve())
        problems = {stop: browser.violations() for stop in main_tour(browser, project, host)}
        assert browser.faults() == []
    assert {stop: found for stop, found in problems.items() if found} == {}


@pytest.mark.slow
@pytest.mark.timeout(1200)
@pytest.mark.parametrize("size", [WIDE, NARROW], ids=["wide", "narrow"])
@pytest.mark.parametrize("browser_named", ["chromium", "firefox"], indirect=True)
def test_every_screen_and_dialog_fits_and_is_accessible(project, host, serve, browser_named, size):
    browser, problems = browser_named, {}
    browser.resize(*size)
    browser.open(serve())
    for stop in whole_tour(browser, project, host):
        if browser.call(OVERFLOW) > 0:
            problems.setdefault("the page scrolls sideways", []).append(stop)
        for theme in ("dark", "light"):
            browser.call(SET_THEME, theme)
            for found in browser.violations():
                problems.setdefault(found, []).append(f"{stop}, {theme}")
            if folder := os.environ.get("TEST_WEB_PICTURES"):
                name = f"{type(browser).__name__}-{size[0]}-{stop}-{theme}.png"
                browser.photograph(str(Path(folder, name.lower())))
    assert browser.faults() == []
    assert not problems, "\n".join(f"{stops}: {found}" for found, stops in problems.items())
