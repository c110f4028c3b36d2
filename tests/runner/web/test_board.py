"""The board of tasks, and watching and stopping a run."""

import pytest
from playwright.sync_api import expect

from cowtask.runner.web.styles import pieces
from support.busy_shop import busy_shop

WAIT = "until test -e go; do sleep 0.05; done"


@pytest.fixture
def detach(project):
    yield lambda script: project.cli("run", "--detach", "--", "sh", "-c", script)
    project.cli("stop")


@pytest.mark.parametrize(
    ("codes", "classes"),
    [
        ("0;1;31;104", "bold ink-red paper-blue"),
        ("0;30;40", "ink-grey paper-grey"),
        ("0;38;5;34;48;5;255", "ink-green paper-plain"),
        ("0;7;38;2;215;119;87", "inverse ink-red"),
        ("0;38;2;9999;0;9999", "ink-magenta"),
        ("0;38;5;9999", "ink-plain"),
    ],
)
def test_a_colour_becomes_one_of_the_pages_own(codes, classes):
    assert pieces(f"a\x1b[{codes}mb\x1b[0mc") == [("a", ""), ("b", classes), ("c", "")]


@pytest.mark.slow
def test_the_board_sorts_tasks_by_who_waits_and_links_their_ports(project, serve, page, tmp_path):
    with busy_shop(project, tmp_path / "served") as host:
        address = serve()
        page.goto(address)

        def column(name):
            return page.get_by_role("region", name=name).locator("li > header > code")

        expect(column("Waiting for you")).to_have_text(["rates", "postage", "lint"])
        expect(column("Running")).to_have_text(["preview"])
        expect(column("To review")).to_have_text(["prices-3", "prices-2", "prices-1", "codes"])
        expect(column("Nothing to commit")).to_have_text(["typo"])
        badges = page.get_by_role("region", name="To review").locator(".badge")
        expect(badges).to_have_text(["Passed", *["A check failed"] * 2, "Held by policy"])
        with page.context.expect_page() as opened:
            page.locator("a.port").click()
        expect(opened.value.get_by_role("link", name="cart.py", exact=True)).to_be_visible()
        assert opened.value.evaluate("[document.referrer, window.opener]") == ["", None]
        opened.value.close()
        page.get_by_role("button", name=f"Deny {host}", exact=True).click()
        expect(column("Waiting for you")).to_have_text(["postage", "lint"])


@pytest.mark.slow
def test_a_screen_follows_its_run_as_text_until_it_is_stopped(project, detach, serve, page):
    first = r"\033[2J\033[H\033[31m<img src=x>\033[m\033]8;;http://x\007link\033]8;;\007"
    detach(rf"touch kept; printf '{first}\nold'; {WAIT}; printf '\rnew'; sleep 300")
    page.goto(f"{serve()}/screen")
    lines = page.locator(".terminal > div")
    expect(lines).to_have_text(["<img src=x>link", "old"])
    expect(lines.locator(".ink-red")).to_have_text("<img src=x>")
    assert page.locator(".terminal :is(img, a)").count() == 0
    project.cli("run", "--", "touch", "go")
    expect(lines).to_have_text(["<img src=x>link", "new"])

    # A run that the dialog did not list is not stopped by it.
    page.get_by_role("button", name="Stop default").click()
    dialog = page.get_by_role("dialog")
    expect(dialog.get_by_role("listitem")).to_have_count(1)
    detach("sleep 301")
    dialog.get_by_role("button", name="Stop").click()
    expect(dialog.get_by_role("listitem")).to_have_count(2)
    assert [each.running for each in project.task().detached_runs()] == [True, True]
    dialog.get_by_role("button", name="Stop").click()
    expect(page.get_by_role("status")).to_have_text("Stopped 2 runs")
    expect(page.locator(".screen .badge")).to_have_text("stopped")
    assert not project.task().status().running
    assert "kept" in project.changes()
