"""The board of tasks, and watching and stopping a run."""

import json
import shlex
import subprocess

import pytest
from playwright.sync_api import expect

from cowtask.runner.web.styles import pieces
from support.agents import wait_until
from support.agents_real import KEY, RealAgent
from support.busy_shop import busy_shop
from support.levels import OVERLAY, need_level
from support.project import TASK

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
        page.get_by_role("button", name=f"Always deny {host}").click()
        expect(page.get_by_role("dialog")).to_contain_text("on your own machine or network")
        assert project.task("rates").questions()
        page.get_by_role("dialog").get_by_role("button", name="Always deny").click()
        expect(column("Waiting for you")).to_have_text(["postage", "lint"])
        curl = ["curl", "-s", "--noproxy", "", "-o", "/dev/null", "-w", "%{http_code}", host]
        assert project.cli("run", "other", "--net", "ask", "--", *curl).stdout == "403"


@pytest.mark.slow
def test_a_screen_follows_its_run_as_text_until_it_is_stopped(project, detach, serve, page):
    first = r"\033[2J\033[H\033[31m<img src=x>\033[m\033]8;;http://x\007link\033]8;;\007"
    detach(rf"touch kept; printf '{first}\nold'; {WAIT}; printf '\rnew'; sleep 300")
    page.goto(f"{serve()}/screen")
    lines = page.locator(".terminal p")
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


@pytest.mark.slow
def test_a_long_screen_shows_its_end_unless_the_user_has_scrolled_up(project, detach, serve, page):
    detach(f"seq 300; {WAIT}; seq 301 400; rm go; {WAIT}; seq 401 500")
    page.goto(f"{serve()}/screen")

    def line(number):
        return page.locator(".terminal").get_by_text(str(number), exact=True)

    expect(line(300)).to_be_in_viewport()
    project.cli("run", "--", "touch", "go")
    expect(line(400)).to_be_in_viewport()
    line(100).scroll_into_view_if_needed()
    project.cli("run", "--", "touch", "go")
    expect(line(500)).to_be_attached()
    expect(line(100)).to_be_in_viewport()


@pytest.mark.slow
@pytest.mark.timeout(1200)
def test_a_real_agent_that_asks_is_seen_and_stopped(project, scratch_home, tmp_path, serve, page):
    project.level = need_level(OVERLAY)
    agent = RealAgent("claude", project, tmp_path)
    answers = {
        "hasCompletedOnboarding": True,
        "customApiKeyResponses": {"approved": [KEY[-20:]], "rejected": []},
        "projects": {str(project.root): {"hasTrustDialogAccepted": True}},
    }
    (scratch_home / ".claude.json").write_text(json.dumps(answers))
    start = [*agent.task("run"), "--detach", "--", "claude", "--permission-mode", "default", "make"]
    # The model lasts as long as this command does.
    script = f"{shlex.join(start)} && {TASK} attach"
    command = [*agent.beside_a_model(["shell", "echo x > made.txt"]), "sh", "-c", script]
    quiet = dict.fromkeys(("stdin", "stdout"), subprocess.DEVNULL)
    with subprocess.Popen(command, cwd=project.root, env=agent.env, **quiet) as process:
        try:
            wait_until(lambda: project.workspace.task_names() or process.poll() is not None)
            page.goto(serve().partition("#")[0])
            waiting = page.get_by_role("region", name="Waiting for you")
            expect(waiting).to_contain_text("Waiting for your answer")
            waiting.get_by_role("link", name="Screen").click()
            expect(page.locator(".terminal")).to_contain_text("Do you want to proceed?")
            expect(page.locator(".terminal")).to_contain_text("echo x > made.txt")
            page.get_by_role("button", name="Stop default").click()
            page.get_by_role("dialog").get_by_role("button", name="Stop").click()
            expect(page.locator(".screen .badge")).to_have_text("stopped")
        finally:
            project.cli("stop")
    assert project.changes() == {}
