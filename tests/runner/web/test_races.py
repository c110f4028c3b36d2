"""No key or click is lost, whenever the server's answers come."""

from contextlib import contextmanager

import pytest
from playwright.sync_api import expect


@contextmanager
def held(page, request, cause):
    """The answer to a request that `cause` leads to reaches the page only after the block."""
    page.evaluate("name => network.hold(name)", request)
    cause()
    page.evaluate("name => network.reached(name)", request)
    yield
    page.evaluate("name => network.release(name)", request)


def being_read(page):
    return held(page, "task", lambda: page.evaluate("dispatchEvent(new Event('focus'))"))


def test_a_key_acts_or_says_why_not(run, serve, page):
    run("echo flask > requirements.txt")
    status, dialog = page.get_by_role("status"), page.get_by_role("dialog")
    page.goto(serve())
    expect(page.get_by_text("Held by policy")).to_be_visible()
    page.keyboard.press("x")
    expect(status).to_have_text("Go to a file first, with j.")

    # A key in the same frame as the answer to a question.
    page.keyboard.press("Control+Shift+Backspace")
    dialog.get_by_role("button", name="Cancel").evaluate("""async cancel => {
        cancel.click();
        await new Promise((resolve) => scheduler.postTask(resolve, {priority: "user-blocking"}));
        const key = {key: "Enter", ctrlKey: true, shiftKey: true, bubbles: true};
        document.body.dispatchEvent(new KeyboardEvent("keydown", key));
    }""")
    approve = dialog.get_by_role("button", name="Approve and commit")
    expect(approve).to_be_visible()

    # The outcome is told only once the next action can start.
    with held(page, "commit", approve.click):
        expect(page.get_by_role("button", name="Undo checkpoint 1")).to_be_visible()
        page.keyboard.press("Control+Shift+U")
        expect(status).to_contain_text("Still working")
        page.evaluate("network.hold('task')")
    page.evaluate("network.reached('task')")
    assert "Committed" not in status.inner_text()
    page.evaluate("network.release('task')")
    expect(status).to_contain_text("Committed")
    page.keyboard.press("Control+Shift+U")
    expect(dialog).to_contain_text("Undo checkpoint 1?")
    page.keyboard.press("Escape")

    page.evaluate("location.hash = '#/'")
    with held(page, "task", page.locator(".board h3 a").click):
        page.keyboard.press("e")
        expect(status).to_have_text("The task is not loaded yet.")


def test_a_reading_takes_away_no_click_mark_or_focus(project, run, serve, page):
    project.write({"a.txt": "".join(f"{number}\n" for number in range(20))})
    run("sed -i s/^10/ten/ a.txt; echo b > b.txt")
    page.goto(serve())
    card = page.get_by_role("region", name="a.txt")
    expect(card.locator(".row")).to_have_count(7)

    with being_read(page):
        page.get_by_role("button", name="Ask for changes").hover()
        page.mouse.down()
    page.mouse.up()
    page.get_by_role("textbox", name="Note").fill("Once.")
    with held(page, "tell", lambda: page.keyboard.press("Control+Enter")):
        page.keyboard.press("Control+Enter")
    expect(page.get_by_role("status")).to_contain_text("Saved")
    assert len(project.task().queued_notes()) == 1

    whole = card.get_by_role("button", name="Whole file")
    shown = card.locator(".diff").element_handle()
    with held(page, "file", whole.click):
        whole.click()
        shown.wait_for_element_state("hidden")
    assert card.locator(".row").count() == 7

    with being_read(page):
        page.get_by_role("region", name="b.txt").get_by_label("Reviewed").check()
    assert "1 reviewed" in page.locator(".summary").inner_text()

    card.focus()
    run("sed -i s/^ten/TEN/ a.txt")
    expect(card.locator("ins")).to_have_text("TEN")
    expect(card).to_be_focused()


def test_a_reading_that_failed_is_tried_again(run, serve, page):
    run("echo a > a.txt")
    page.route("**/api/task", lambda route: route.abort(), times=1)
    page.goto(serve())
    expect(page.locator("ins")).to_have_text("a")


@pytest.mark.slow
def test_a_dialog_waits_for_the_one_that_is_open(run, serve, page):
    run("echo a > a.txt")
    page.goto(serve())
    with held(page, "commit", page.get_by_role("button", name="Commit all").click):
        page.get_by_role("button", name="Ask for changes").click()
    expect(page.get_by_role("status")).to_be_empty()
    expect(page.locator("dialog h2")).to_have_text(["Ask for changes"])
    page.keyboard.press("Escape")
    expect(page.locator("dialog h2")).to_have_text(["Commit 1 change?"])
